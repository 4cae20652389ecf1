package dev.stepline.analysis.rules;

import static java.util.Objects.requireNonNull;

import dev.stepline.analysis.avro.JudgedStep;
import dev.stepline.analysis.avro.Regression;
import dev.stepline.analysis.avro.Span;
import dev.stepline.analysis.avro.Verdict;
import dev.stepline.analysis.causes.Verdicts;
import dev.stepline.analysis.reference.Stretch;
import dev.stepline.analysis.reference.Yardstick;
import dev.stepline.analysis.settings.RuleSettings;
import dev.stepline.analysis.settings.Threshold;
import dev.stepline.analysis.state.RunMemory;
import dev.stepline.analysis.state.StoredValue;
import dev.stepline.schemas.Cause;
import dev.stepline.schemas.RuleId;
import dev.stepline.schemas.Text;
import dev.stepline.schemas.WorkRows;
import dev.stepline.schemas.avro.CaptureRequest;
import dev.stepline.schemas.avro.Evidence;
import dev.stepline.schemas.avro.Finding;
import dev.stepline.schemas.avro.GpuSample;
import dev.stepline.schemas.avro.RunRecord;
import dev.stepline.schemas.avro.Severity;
import dev.stepline.schemas.avro.StepTimeline;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import java.util.function.Predicate;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Steps are lastingly slower than the pinned reference for their shapes; {@link Slowdowns} gives
 * the test. The finding begins at the step where the change shows best. It closes once the shapes
 * that were slow are back within half the threshold, or have not run for ten minutes while others
 * were well. One that returns within four windows is the same finding. It is critical from 50%, and
 * only informs when the source has no token counts.
 */
final class RegressionRule implements Rule {
  private static final int CHECK_EVERY_STEPS = 16;
  private static final int SAME_WITHIN_WINDOWS = 4;
  private static final long FORGET_AFTER_NS = 600_000_000_000L;
  private static final int FEWEST_OF_A_GROUP = 8;

  /** Over half, so that earlier wander is not taken for the start. */
  private static final double ONSET_SHARE = 0.6;

  private static final double MOST_ONSET_EXCESS = 0.5;

  private final Yardstick yardstick;
  private final Slowdowns slowdowns;
  private final RegressionCauses causes;
  private final double criticalShare;

  private final StoredValue<Regression> state;

  RegressionRule(
      RunMemory memory,
      RunRecord run,
      RuleSettings settings,
      Yardstick yardstick,
      Consumer<CaptureRequest> requests) {
    this.yardstick = yardstick;
    this.slowdowns = new Slowdowns(yardstick, settings);
    this.state = memory.value("rule/step-regression", Regression.newBuilder().build());
    this.causes = new RegressionCauses(memory, run, settings, yardstick, state, requests);
    this.criticalShare = settings.get(Threshold.REGRESSION_CRITICAL);
  }

  @Override
  public RuleId id() {
    return RuleId.STEP_REGRESSION;
  }

  @Override
  public void observe(List<StepTimeline> ranks) {
    causes.observe(ranks);
  }

  @Override
  public void observeWork(int rank, @Nullable Long step, WorkRows rows) {
    causes.observeWork(rank, step, rows);
  }

  @Override
  public void observeSample(int stream, GpuSample sample) {
    causes.observeSample(stream, sample);
  }

  @Override
  public boolean endStep(List<StepTimeline> ranks, @Nullable JudgedStep step) {
    boolean explained = causes.endStep(step, slowdowns);
    if (step == null) {
      return false;
    }
    boolean wasOpen = state.get().getOpen();
    if (wasOpen) {
      count(step);
    }
    boolean due = yardstick.steps() % CHECK_EVERY_STEPS == 0;
    if (due && wasOpen) {
      follow();
    } else if (due) {
      openIfSlow();
    }
    if (state.get().getOpen() && (due || explained)) {
      causes.weigh(step);
    } else if (!state.get().getOpen()) {
      yardstick.learn();
    }
    return (due || explained) && (wasOpen || state.get().getOpen());
  }

  boolean isOpen() {
    return state.get().getOpen();
  }

  /** One is open, or the latest steps look as if one is about to. */
  boolean isSuspected() {
    return state.get().getOpen() || !yardstick.isQuiet();
  }

  private void openIfSlow() {
    Span before = state.get().getSpan();
    long afterStep = before == null ? Long.MIN_VALUE : before.getLastStep();
    Stretch slow = slowdowns.slowStretch(afterStep);
    if (slow == null) {
      return;
    }
    Slowdowns.Lane lane = slowdowns.slowLane(slow.steps().get(0).getStep());
    Stretch candidates =
        kept(
            step ->
                step.getStep() > afterStep
                    && (lane.test(step) || step.equals(slow.steps().get(0))));
    long firstStep =
        candidates
            .steps()
            .get(
                candidates.changePoint(
                    ONSET_SHARE * Math.min(MOST_ONSET_EXCESS, slow.slowdown()), 1))
            .getStep();
    Regression edited = state.edit();
    if (before == null
        || firstStep - afterStep > (long) SAME_WITHIN_WINDOWS * slowdowns.windowSteps()) {
      edited.setSpan(null);
      edited.setSlowGroups(List.of());
      edited.setVerdict(null);
    }
    causes.lookAgain();
    edited.setCountedFromStep(firstStep);
    edited.setOpen(true);
    edited.setCritical(false);

    edited.setLane(lane.name());
    Stretch since =
        kept(
            step -> step.getStep() == firstStep || (step.getStep() > firstStep && lane.test(step)));
    noteSlow(since);
    // Where shapes are too scattered for any group to have enough steps, one each must do.
    addGroups(
        slowdowns.slowGroups(
            since,
            slowdowns.slowGroups(since, FEWEST_OF_A_GROUP).findAny().isPresent()
                ? FEWEST_OF_A_GROUP
                : 1));
    yardstick.last(Yardstick.KEPT_STEPS).stream()
        .filter(step -> step.getStep() >= firstStep)
        .forEach(this::count);
    causes.explainByLatestCapture(slowdowns);
  }

  private void addGroups(Stream<Integer> groups) {
    state
        .edit()
        .setSlowGroups(
            Stream.concat(state.get().getSlowGroups().stream(), groups)
                .distinct()
                .sorted()
                .toList());
  }

  /** Only shapes that were seen slow can show a recovery: others' reference may be slow itself. */
  private void follow() {
    Regression regression = state.edit();
    long firstStep = regression.getCountedFromStep();
    Stretch all = slowdowns.window(step -> step.getStep() >= firstStep, slowdowns.windowSteps());
    if (all != null) {
      addGroups(slowdowns.slowGroups(all, FEWEST_OF_A_GROUP));
    }
    Stretch alike =
        slowdowns.window(
            step -> step.getStep() >= firstStep && Slowdowns.isSlowGroup(regression, step),
            slowdowns.windowSteps());
    double wellShare = slowdowns.threshold() / 2;
    if (alike == null) {
      regression.setOpen(
          all == null
              || all.mean(Stretch::likelyExcess) >= wellShare
              || yardstick.busyNs() - regression.getSlowAtBusyNs() < FORGET_AFTER_NS);
    } else if (alike.mean(Stretch::likelyExcess) < wellShare) {
      close();
    } else if (alike.leastMean(4, Stretch::likelyExcess) >= wellShare) {
      regression.setLane(slowdowns.slowLane(firstStep).name());
      noteSlow(alike);
    }
  }

  private void noteSlow(Stretch stretch) {
    Regression edited = state.edit();
    edited.setSlowdown(stretch.slowdown());
    edited.setSlowAtBusyNs(yardstick.busyNs());
    edited.setCritical(edited.getSlowdown() >= criticalShare * (edited.getCritical() ? 0.5 : 1));
  }

  /** The finding ends where the steps became well again, not where that was certain. */
  private void close() {
    Regression edited = state.edit();
    Span span = span();
    Stretch alike =
        kept(
            step ->
                step.getStep() > edited.getCountedFromStep()
                    && Slowdowns.isSlowGroup(edited, step));
    int firstWell =
        alike.changePoint(Math.min(slowdowns.threshold(), edited.getSlowdown() / 2), -1);
    long lastSlowStep =
        firstWell > 0 ? alike.steps().get(firstWell - 1).getStep() : edited.getCountedFromStep();
    for (JudgedStep step : yardstick.last(Yardstick.KEPT_STEPS)) {
      if (step.getStep() <= lastSlowStep) {
        span.setLastStep(step.getStep());
        span.setEndNs(step.getEndNs());
      } else if (Stretch.counts(step)) {
        span.setSteps(span.getSteps() - 1);
        span.setLostNs(span.getLostNs() - lostNs(step));
        span.setPeriodsNs(span.getPeriodsNs() - step.getPoint().getPeriodNs());
      }
    }
    edited.setOpen(false);
  }

  private void count(JudgedStep step) {
    Regression edited = state.edit();
    if (Stretch.counts(step)) {
      edited.setSpan(Spans.add(edited.getSpan(), step, lostNs(step)));
    } else {
      span().setLastStep(step.getStep());
      span().setEndNs(step.getEndNs());
    }
  }

  private static long lostNs(JudgedStep step) {
    return step.getPoint().getPeriodNs() - Stretch.expected(step).getPeriodNs();
  }

  private Stretch kept(Predicate<JudgedStep> chosen) {
    return new Stretch(
        yardstick.last(Yardstick.KEPT_STEPS).stream()
            .filter(step -> Stretch.counts(step) && chosen.test(step))
            .toList());
  }

  private Span span() {
    return requireNonNull(state.get().getSpan());
  }

  @Override
  public Map<String, Finding.Builder> judge() {
    Regression regression = state.get();
    Span span = regression.getSpan();
    if (span == null) {
      return Map.of();
    }
    Verdict verdict = requireNonNull(regression.getVerdict());
    long healthyNs = Math.max(1, span.getPeriodsNs() - span.getLostNs());
    double meanSlowdown = (double) span.getLostNs() / healthyNs;
    boolean vague = !yardstick.knowsTokens();
    List<Evidence> evidence =
        new ArrayList<>(
            List.of(
                Verdicts.share("slowdown_share", meanSlowdown),
                new Evidence("period_ns", span.getPeriodsNs() / Math.max(1, span.getSteps())),
                new Evidence("reference_ns", healthyNs / Math.max(1, span.getSteps())),
                new Evidence("steps_judged", span.getSteps())));
    evidence.addAll(verdict.getEvidence());
    Severity severity =
        vague ? Severity.INFO : regression.getCritical() ? Severity.CRITICAL : Severity.WARNING;
    Finding.Builder finding =
        Spans.finding(span, regression.getOpen(), severity)
            .setSummary(
                describe(regression, meanSlowdown, vague)
                    + (Verdicts.isSettled(verdict) ? ": " : ". The cause is not settled: ")
                    + verdict.getExplanation())
            .setRanks(verdict.getRanks())
            .setKernel(verdict.getKernel())
            .setLayer(verdict.getLayer())
            .setEvidence(evidence);
    return Map.of(
        Spans.key(span),
        Spans.blame(finding, Cause.of(verdict.getCause()), verdict.getCertainty()));
  }

  private static String describe(Regression regression, double meanSlowdown, boolean vague) {
    String than =
        vague
            ? " slower than earlier ones, which with no token counts could be a change of traffic"
            : " slower than the reference for their shapes";
    if (!regression.getOpen()) {
      return "Steps were " + Text.percent(meanSlowdown) + than;
    }
    return switch (Slowdowns.Lane.valueOf(regression.getLane())) {
          case ALL -> "Steps";
          case DECODE -> "Decode steps";
          case PREFILL -> "Steps with prompts";
        }
        + " are "
        + Text.percent(regression.getSlowdown())
        + than;
  }

  @Override
  public @Nullable String whyNotChecked() {
    if (yardstick.judgedSteps() < slowdowns.windowSteps()) {
      return "it needs "
          + slowdowns.windowSteps()
          + " unprofiled steps of shapes that earlier healthy steps had; the run has "
          + yardstick.judgedSteps();
    }
    int latest = yardstick.last(Yardstick.KEPT_STEPS).size();
    int judged = kept(step -> true).steps().size();
    return 2 * judged >= latest
        ? null
        : "only "
            + Text.number(judged)
            + " of the latest "
            + Text.count(latest, "step")
            + " had shapes that earlier healthy steps had";
  }
}
