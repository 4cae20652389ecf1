package dev.stepline.analysis.causes;

import dev.stepline.analysis.avro.Verdict;
import dev.stepline.analysis.reconcile.Robust;
import dev.stepline.schemas.Cause;
import dev.stepline.schemas.Text;
import dev.stepline.schemas.avro.Certainty;
import dev.stepline.schemas.avro.Evidence;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.ToDoubleFunction;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * Says where a regression's extra time is, from captured steps. It rests on the lengths of kernels
 * and on differences between ranks, which a profiler leaves nearly alone, never on the gaps.
 *
 * <p>A part is blamed when it holds half of the extra time. The host is blamed when the GPU's work
 * has grown by under 30% of it. In between, the cause is unsettled.
 */
final class CaptureDiagnosis {
  static final double BLAME_SHARE = 0.5;
  private static final double CLEAR_SHARE = 0.3;
  private static final double MANY_MORE_LAUNCHES = 3;
  private static final long FEWEST_MORE_LAUNCHES = 30;

  private final List<SlowStep> steps;
  private final boolean compared;
  private final double excessNs;

  CaptureDiagnosis(List<SlowStep> all) {
    List<SlowStep> paired = all.stream().filter(step -> step.healthy() != null).toList();
    List<SlowStep> alike = paired.stream().filter(SlowStep::isOfSameSize).toList();
    this.compared = !paired.isEmpty();
    this.steps = !alike.isEmpty() ? alike : compared ? paired : all;
    this.excessNs = median(SlowStep::excessNs);
  }

  Verdict verdict() {
    Verdict verdict = blame();
    List<Evidence> evidence = new ArrayList<>(verdict.getEvidence());
    evidence.add(Verdicts.whole("extra_per_step_ns", excessNs));
    evidence.add(new Evidence(Verdicts.CAPTURED_STEP, steps.get(0).profile().getStep()));
    if (compared) {
      evidence.add(new Evidence("healthy_step", steps.get(0).like().getStep()));
    }
    verdict.setEvidence(evidence);
    return verdict;
  }

  private Verdict blame() {
    Verdict straggler = straggler();
    if (straggler != null) {
      return straggler;
    } else if (!compared) {
      return withNothingToCompare();
    }
    double growthNs = median(SlowStep::workGrowthNs);
    if (growthNs >= BLAME_SHARE * excessNs) {
      return new KernelDiagnosis(steps, growthNs, certainty()).verdict();
    } else if (growthNs <= CLEAR_SHARE * excessNs) {
      return host(growthNs);
    }
    return Verdicts.unsettled(
        "the GPU's work has grown by "
            + duration(growthNs)
            + " a step, which is only part of the extra "
            + duration(excessNs),
        Verdicts.whole("gpu_work_growth_ns", growthNs));
  }

  private Certainty certainty() {
    return compared && steps.get(0).covered() && steps.get(0).isOfSameSize()
        ? Certainty.CONFIRMED
        : Certainty.LIKELY;
  }

  private @Nullable Verdict straggler() {
    Map<Integer, Long> votes =
        steps.stream()
            .collect(
                Collectors.groupingBy(
                    step -> step.profile().getLateRank(), TreeMap::new, Collectors.counting()));
    int rank = Collections.max(votes.entrySet(), Map.Entry.comparingByValue()).getKey();
    double lateNs = median(step -> step.profile().getLateRank() == rank ? step.lateGrowthNs() : 0);
    if (lateNs < BLAME_SHARE * excessNs) {
      return null;
    }
    double ownWorkNs =
        median(
            step ->
                step.profile().getRank() == rank
                    ? step.profile().getWorkNs() - step.profile().getPeerWorkNs()
                    : 0);
    Verdict verdict =
        Verdicts.of(
            Cause.STRAGGLER,
            compared ? Certainty.CONFIRMED : Certainty.LIKELY,
            "the other ranks wait "
                + duration(lateNs)
                + " a step in collectives for rank "
                + rank
                + (ownWorkNs >= BLAME_SHARE * lateNs
                    ? ", whose GPU work takes longer than theirs"
                    : ", whose host launches its work late"),
            Verdicts.whole("peers_wait_ns", lateNs),
            Verdicts.whole("extra_gpu_work_ns", ownWorkNs));
    verdict.setRanks(List.of(rank));
    LayerDiagnosis where =
        ownWorkNs < BLAME_SHARE * lateNs
            ? null
            : LayerDiagnosis.of(
                steps.stream().filter(step -> step.profile().getRank() == rank).toList(),
                ownWorkNs);
    return where == null ? verdict : where.extend(verdict);
  }

  private Verdict host(double growthNs) {
    double launches = median(step -> step.profile().getLaunches());
    double healthyLaunches = median(step -> step.like().getLaunches());
    Evidence growth = Verdicts.whole("gpu_work_growth_ns", growthNs);
    if (launches >= MANY_MORE_LAUNCHES * healthyLaunches
        && launches >= healthyLaunches + FEWEST_MORE_LAUNCHES) {
      return Verdicts.of(
          Cause.GRAPH_FALLBACK,
          certainty(),
          "steps no longer run as CUDA graphs: "
              + Text.number(Math.round(launches))
              + " launches a step, where there were "
              + Text.number(Math.round(healthyLaunches)),
          Verdicts.whole("launches", launches),
          Verdicts.whole("healthy_launches", healthyLaunches),
          growth);
    }
    return Verdicts.of(
        Cause.HOST_BOUND,
        certainty(),
        "the GPU's work is as it was, and it waits "
            + duration(excessNs - Math.max(0, growthNs))
            + " longer a step for the host",
        growth);
  }

  /** Healthy work fitted in the reference's period, and cannot have been next to nothing. */
  private Verdict withNothingToCompare() {
    double workNs = median(step -> step.profile().getWorkNs());
    double expectedNs = median(SlowStep::expectedNs);
    Evidence work = Verdicts.whole("gpu_work_ns", workNs);
    if (workNs - expectedNs >= BLAME_SHARE * excessNs) {
      return Verdicts.unsettled(
          "the GPU's work alone now takes longer than a healthy step, but no healthy capture of such steps shows which kernel grew",
          work);
    } else if (workNs < BLAME_SHARE * excessNs + CLEAR_SHARE * expectedNs) {
      return Verdicts.of(
          Cause.HOST_BOUND,
          Certainty.LIKELY,
          "the GPU works for only "
              + duration(workNs)
              + " of a step's "
              + duration(expectedNs + excessNs),
          work);
    }
    return Verdicts.unsettled(
        "a capture shows no late rank, and there is no healthy capture of such steps to compare it with",
        work);
  }

  private double median(ToDoubleFunction<SlowStep> figure) {
    return Robust.median(steps.stream().mapToDouble(figure).toArray());
  }

  static String duration(double ns) {
    return Text.duration(Math.round(ns));
  }
}
