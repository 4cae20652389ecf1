package dev.stepline.analysis.causes;

import dev.stepline.analysis.avro.Verdict;
import dev.stepline.analysis.reconcile.Robust;
import dev.stepline.schemas.Cause;
import dev.stepline.schemas.Text;
import dev.stepline.schemas.avro.Certainty;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.ToDoubleFunction;
import org.jspecify.annotations.Nullable;

/** Says which part of the GPU's work has grown: copies, a kernel, some layers, or all of it. */
final class KernelDiagnosis {
  /** In a verdict's evidence, it says that every kernel is slower. */
  static final String ALL_KERNELS = "all_kernels_slower_share";

  private static final int MOST_SHOWN_CHARS = 80;

  /** A kernel stands out when it has slowed this many times as much as the rest. */
  private static final double STANDS_OUT = 2.5;

  private final List<SlowStep> steps;
  private final double growthNs;
  private final Certainty certainty;

  /** Means over the steps, by kernel name. */
  private final Map<String, Double> nowNs = new TreeMap<>();

  private final Map<String, Double> healthyNs = new TreeMap<>();

  KernelDiagnosis(List<SlowStep> steps, double growthNs, Certainty certainty) {
    this.steps = steps;
    this.growthNs = growthNs;
    this.certainty = certainty;
    for (SlowStep step : steps) {
      step.profile()
          .getKernelNs()
          .forEach((name, ns) -> nowNs.merge(name, (double) ns / steps.size(), Double::sum));
      step.healthyKernelNs()
          .forEach((name, ns) -> healthyNs.merge(name, ns / steps.size(), Double::sum));
    }
  }

  Verdict verdict() {
    Verdict copies = copies();
    if (copies != null) {
      return copies;
    }
    Verdict slower = slower();
    Verdict ofKernel = slower != null ? slower : swapped();
    LayerDiagnosis where = LayerDiagnosis.of(steps, growthNs);
    if (where == null) {
      return ofKernel != null ? ofKernel : spread();
    }
    // A lower clock slows some groups more than others, but in every layer that runs them.
    if (ofKernel == null && where.isConfined()) {
      return where.support(Verdicts.of(Cause.SLOW_LAYERS, certainty, where.figures()));
    }
    return where.extend(ofKernel != null ? ofKernel : spread());
  }

  private @Nullable Verdict copies() {
    double copyNs = mean(step -> step.profile().getCopyNs());
    double healthyCopyNs = mean(step -> step.like().getCopyNs());
    if (copyNs - healthyCopyNs < CaptureDiagnosis.BLAME_SHARE * growthNs) {
      return null;
    }
    double bytes = mean(step -> step.profile().getCopyBytes());
    double healthyBytes = mean(step -> step.like().getCopyBytes());
    return Verdicts.of(
        Cause.SLOW_COPIES,
        certainty,
        "copies take "
            + CaptureDiagnosis.duration(copyNs)
            + " a step, where they took "
            + CaptureDiagnosis.duration(healthyCopyNs)
            + ", for "
            + Text.number(Math.round(bytes))
            + " bytes against "
            + Text.number(Math.round(healthyBytes)),
        Verdicts.whole("copy_ns", copyNs),
        Verdicts.whole("healthy_copy_ns", healthyCopyNs),
        Verdicts.whole("copy_bytes", bytes),
        Verdicts.whole("healthy_copy_bytes", healthyBytes));
  }

  private @Nullable Verdict slower() {
    String name =
        nowNs.keySet().stream()
            .filter(healthyNs::containsKey)
            .max(Comparator.comparingDouble(each -> now(each) - healthy(each)))
            .orElse(null);
    if (name == null) {
      return null;
    }
    double ownNs = now(name) - healthy(name);
    List<String> rest =
        nowNs.keySet().stream().filter(other -> healthy(other) > 0 && !other.equals(name)).toList();
    double restShare =
        rest.isEmpty()
            ? 0
            : Robust.weightedMedian(
                rest.stream().mapToDouble(other -> now(other) / healthy(other) - 1).toArray(),
                rest.stream().mapToDouble(this::healthy).toArray());
    if (ownNs < CaptureDiagnosis.BLAME_SHARE * growthNs
        || ownNs / Math.max(1, healthy(name)) < STANDS_OUT * restShare) {
      return null;
    }
    return ofKernel(
        Cause.SLOW_KERNEL,
        name,
        shown(name)
            + " takes "
            + CaptureDiagnosis.duration(now(name))
            + " a step, where it took "
            + CaptureDiagnosis.duration(healthy(name)),
        now(name),
        healthy(name));
  }

  private @Nullable Verdict swapped() {
    Map<String, Double> come = new TreeMap<>(nowNs);
    come.keySet().removeAll(healthyNs.keySet());
    Map<String, Double> gone = new TreeMap<>(healthyNs);
    gone.keySet().removeAll(nowNs.keySet());
    // At another size most kernels may differ as a matter of course.
    boolean bySize =
        certainty != Certainty.CONFIRMED
            && total(gone) > CaptureDiagnosis.BLAME_SHARE * total(healthyNs);
    if (come.isEmpty()
        || bySize
        || total(come) - total(gone) < CaptureDiagnosis.BLAME_SHARE * growthNs) {
      return null;
    }
    String name = longest(come);
    return ofKernel(
        Cause.SWAPPED_KERNEL,
        name,
        shown(name)
            + (gone.isEmpty() ? " is new" : " runs in place of " + shown(longest(gone)))
            + ": new kernels take "
            + CaptureDiagnosis.duration(total(come))
            + " a step"
            + (gone.isEmpty()
                ? ""
                : ", and those that have gone took " + CaptureDiagnosis.duration(total(gone))),
        total(come),
        total(gone));
  }

  private Verdict spread() {
    double share = growthNs / Math.max(1, mean(step -> step.profile().getWorkNs()) - growthNs);
    return Verdicts.unsettled(
        "the GPU's work as a whole is "
            + Text.percent(share)
            + " slower and no kernel stands out, as when a GPU is clocked down or shared",
        Verdicts.share(ALL_KERNELS, share));
  }

  private Verdict ofKernel(
      Cause cause, String name, String explanation, double kernelNs, double healthyKernelNs) {
    Verdict verdict =
        Verdicts.of(
            cause,
            certainty,
            explanation,
            Verdicts.whole("kernel_ns", kernelNs),
            Verdicts.whole("healthy_kernel_ns", healthyKernelNs));
    verdict.setKernel(name);
    return verdict;
  }

  private double now(String name) {
    return nowNs.getOrDefault(name, 0.0);
  }

  private double healthy(String name) {
    return healthyNs.getOrDefault(name, 0.0);
  }

  private double mean(ToDoubleFunction<SlowStep> figure) {
    return steps.stream().mapToDouble(figure).average().orElseThrow();
  }

  private static double total(Map<String, Double> kernelNs) {
    return kernelNs.values().stream().mapToDouble(Double::doubleValue).sum();
  }

  private static String longest(Map<String, Double> kernelNs) {
    return Collections.max(kernelNs.entrySet(), Map.Entry.comparingByValue()).getKey();
  }

  private static String shown(String name) {
    return Text.shorten(name, MOST_SHOWN_CHARS);
  }
}
