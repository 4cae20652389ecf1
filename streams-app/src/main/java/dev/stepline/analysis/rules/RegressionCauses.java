package dev.stepline.analysis.rules;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import dev.stepline.analysis.avro.JudgedStep;
import dev.stepline.analysis.avro.Regression;
import dev.stepline.analysis.avro.Verdict;
import dev.stepline.analysis.causes.Captures;
import dev.stepline.analysis.causes.Throttling;
import dev.stepline.analysis.causes.Verdicts;
import dev.stepline.analysis.causes.WorkProfiler;
import dev.stepline.analysis.reference.Stretch;
import dev.stepline.analysis.reference.Yardstick;
import dev.stepline.analysis.settings.RuleSettings;
import dev.stepline.analysis.settings.Threshold;
import dev.stepline.analysis.state.RunMemory;
import dev.stepline.analysis.state.StoredValue;
import dev.stepline.schemas.Cause;
import dev.stepline.schemas.Digests;
import dev.stepline.schemas.WorkRows;
import dev.stepline.schemas.avro.CaptureRequest;
import dev.stepline.schemas.avro.Certainty;
import dev.stepline.schemas.avro.Evidence;
import dev.stepline.schemas.avro.GpuSample;
import dev.stepline.schemas.avro.RunRecord;
import dev.stepline.schemas.avro.StepTimeline;
import java.util.List;
import java.util.function.Consumer;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Weighs the evidence on an open regression, and asks for a capture while that leaves doubt: at
 * once, then at growing intervals from 20 s of busy time, eight times at most.
 */
final class RegressionCauses {
  private static final int CAPTURE_STEPS = 8;
  private static final int MOST_REQUESTS = 8;
  private static final long REQUEST_LASTS_NS = 60_000_000_000L;
  private static final int ID_BYTES = 8;

  /** A slowdown that begins this near the end of the first capture may be what that left. */
  private static final int RESIDUE_WITHIN_STEPS = 32;

  /** What explained a slowdown does not explain one that is this many times as large. */
  private static final double SECOND_FAULT_FACTOR = 2.5;

  /** A clock counts as healthy only while steps are this near their reference. */
  private static final double WELL_SHARE = 0.03;

  private static final double SAME_RANK_SHARE = 0.8;
  private static final int RANK_STEPS = 128;

  private final RunRecord run;
  private final Yardstick yardstick;
  private final Captures captures;
  private final Throttling throttling;
  private final StoredValue<Regression> state;
  private final Consumer<CaptureRequest> requests;
  private final long requestEveryNs;

  /** Lives only from a step's start to its end, between which nothing is saved. */
  private @Nullable WorkProfiler profiler;

  RegressionCauses(
      RunMemory memory,
      RunRecord run,
      RuleSettings settings,
      Yardstick yardstick,
      StoredValue<Regression> state,
      Consumer<CaptureRequest> requests) {
    this.run = run;
    this.yardstick = yardstick;
    this.captures = new Captures(memory, yardstick);
    this.throttling = new Throttling(memory, run);
    this.state = state;
    this.requests = requests;
    this.requestEveryNs =
        run.getSettings().getSegmentNs() == 0
            ? 0
            : (long) settings.get(Threshold.REGRESSION_CAPTURE_EVERY);
  }

  void observe(List<StepTimeline> ranks) {
    if (ranks.stream().anyMatch(step -> step.getMark().getProfiled())) {
      captures.noteProfiled();
      profiler = captures.hasRoom() ? WorkProfiler.of(ranks) : null;
    }
  }

  void observeWork(int rank, @Nullable Long step, WorkRows rows) {
    if (profiler != null && step != null) {
      profiler.add(rank, rows);
    }
  }

  void observeSample(int stream, GpuSample sample) {
    Stretch latest = yardstick.stretch(step -> true, Yardstick.QUARANTINE_STEPS, 0);
    boolean well = latest == null || latest.mean(Stretch::likelyExcess) < WELL_SHARE;
    throttling.add(stream, sample, well && !state.get().getOpen() && yardstick.isQuiet());
  }

  /** Says whether a capture has just told something of an open regression. */
  boolean endStep(@Nullable JudgedStep step, Slowdowns slowdowns) {
    if (profiler != null) {
      captures.add(profiler.profile());
      profiler = null;
    }
    if (step == null || !captures.noteUnprofiled(step.getStep())) {
      return false;
    } else if (!state.get().getOpen()) {
      if (yardstick.isQuiet()) {
        captures.keepAsHealthy();
      }
      return false;
    }
    // A capture from after the fault has gone would seem to blame the host.
    Stretch border =
        yardstick.stretch(
            each -> Slowdowns.isSlowGroup(state.get(), each), 2 * Captures.BORDER_STEPS, 4);
    return border != null
        && border.leastMean(2, Stretch::likelyExcess)
            >= Math.min(0.4, 0.6 * state.get().getSlowdown())
        && explainByLatestCapture(slowdowns);
  }

  boolean explainByLatestCapture(Slowdowns slowdowns) {
    Verdict verdict = captures.explain(firstStep(), slowdowns.threshold() / 2);
    Verdict known = state.get().getCaptured();
    if (verdict == null
        || (known != null
            && verdict.getCertainty().compareTo(known.getCertainty()) < 0
            && !Verdicts.findsAllKernelsSlow(verdict))) {
      return false;
    }
    state.edit().setCaptured(verdict);
    return true;
  }

  /**
   * Earlier captures may not speak for what is slow now. When one was last asked for still counts.
   */
  void lookAgain() {
    Regression edited = state.edit();
    edited.setCaptured(null);
    edited.setExplainedSlowdown(0);
    edited.setRequests(0);
  }

  void weigh(JudgedStep latest) {
    Regression regression = state.edit();
    if (regression.getExplainedSlowdown() > 0
        && regression.getSlowdown() >= SECOND_FAULT_FACTOR * regression.getExplainedSlowdown()) {
      lookAgain();
      regression.setVerdict(null);
    }
    Verdict verdict = best();
    Verdict shown = state.get().getVerdict();
    // Clocks recover before the finding closes, and that takes nothing back.
    if (shown == null || verdict.getCertainty().compareTo(shown.getCertainty()) >= 0) {
      regression.setVerdict(verdict);
    }
    if (regression.getExplainedSlowdown() == 0 && Verdicts.isSettled(verdict)) {
      regression.setExplainedSlowdown(regression.getSlowdown());
    }
    askIfInDoubt(latest);
  }

  private Verdict best() {
    Verdict captured = state.get().getCaptured();
    Verdict throttled = throttling.explain(state.get().getSlowdown(), captured);
    Long attachedStep = captures.firstCaptureEndStep();
    if (throttled != null) {
      return throttled;
    } else if (attachedStep != null
        && Math.abs(firstStep() - attachedStep) <= RESIDUE_WITHIN_STEPS
        && (!Verdicts.isSettled(captured) || Verdicts.blames(captured, Cause.HOST_BOUND))) {
      return Verdicts.of(
          Cause.OWN_OVERHEAD,
          Certainty.LIKELY,
          "it began as the run's first capture ended, so the profiler may have left it behind",
          new Evidence("first_capture_end_step", attachedStep));
    } else if (captured != null) {
      return captured;
    }
    return requireNonNullElse(
        slowRank(),
        Verdicts.unsettled(
            requestEveryNs > 0
                ? "no capture of such steps has come yet"
                : "the run has no capture of such steps"));
  }

  /** Ranks that do not wait for each other show a slow one in their own periods. */
  private @Nullable Verdict slowRank() {
    List<JudgedStep> steps = yardstick.last(RANK_STEPS);
    for (var votes :
        steps.stream()
            .flatMap(step -> Stream.ofNullable(step.getSlowRank()))
            .collect(Collectors.groupingBy(rank -> rank, Collectors.counting()))
            .entrySet()) {
      if (votes.getValue() >= SAME_RANK_SHARE * steps.size()) {
        Verdict verdict =
            Verdicts.of(
                Cause.STRAGGLER,
                Certainty.LIKELY,
                "rank " + votes.getKey() + " takes longer than the others",
                Verdicts.share("slowest_rank_share", (double) votes.getValue() / steps.size()));
        verdict.setRanks(List.of(votes.getKey()));
        return verdict;
      }
    }
    return null;
  }

  private void askIfInDoubt(JudgedStep latest) {
    Regression regression = state.get();
    Verdict verdict = requireNonNull(regression.getVerdict());
    boolean inDoubt =
        !Verdicts.isSettled(verdict)
            || (regression.getCaptured() == null && !Verdicts.blames(verdict, Cause.OWN_OVERHEAD));
    boolean due =
        regression.getRequestedAtBusyNs() == 0
            || yardstick.busyNs() - regression.getRequestedAtBusyNs()
                >= requestEveryNs * Math.max(1, regression.getRequests());
    Long nowNs = latest.getEndNs();
    if (requestEveryNs > 0
        && inDoubt
        && due
        && nowNs != null
        && regression.getRequests() < MOST_REQUESTS) {
      state.edit().setRequests(regression.getRequests() + 1);
      state.edit().setRequestedAtBusyNs(yardstick.busyNs());
      requests.accept(
          new CaptureRequest(
              run.getRunId(),
              Digests.idOf(run.getRunId() + "\n" + latest.getStep(), ID_BYTES),
              CAPTURE_STEPS,
              "steps are slow from step " + firstStep(),
              nowNs + REQUEST_LASTS_NS,
              true,
              null));
    }
  }

  private long firstStep() {
    return requireNonNull(state.get().getSpan()).getFirstStep();
  }
}
