package dev.stepline.analysis.rules;

import dev.stepline.analysis.avro.JudgedStep;
import dev.stepline.analysis.avro.RuleClock;
import dev.stepline.analysis.diagnosis.Diagnostics;
import dev.stepline.analysis.reference.Yardstick;
import dev.stepline.analysis.settings.RuleSettings;
import dev.stepline.analysis.state.RunMemory;
import dev.stepline.analysis.state.StoredValue;
import dev.stepline.schemas.RuleId;
import dev.stepline.schemas.WorkRows;
import dev.stepline.schemas.avro.CaptureRequest;
import dev.stepline.schemas.avro.Finding;
import dev.stepline.schemas.avro.GpuSample;
import dev.stepline.schemas.avro.LoadSummary;
import dev.stepline.schemas.avro.MetricSample;
import dev.stepline.schemas.avro.RankStatus;
import dev.stepline.schemas.avro.ReferencePoint;
import dev.stepline.schemas.avro.RequestRecord;
import dev.stepline.schemas.avro.RunRecord;
import dev.stepline.schemas.avro.Severity;
import dev.stepline.schemas.avro.StepTimeline;
import dev.stepline.schemas.avro.TracedKernel;
import dev.stepline.schemas.avro.UncheckedRule;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Runs the rules over steps and readings, in the run's own order, and publishes what changes. A
 * rule is asked when it says that it has news, and after each capture and each segment.
 */
public final class Findings {

  private final Yardstick yardstick;
  private final ClockSkewRule clocks;
  private final List<Rule> rules;
  private final Diagnostics diagnostics;

  /** They are asked only when a segment ends, and kept apart so that they cost a step nothing. */
  private final List<Rule> servingRules;

  private final Ledger ledger;
  private final StoredValue<RuleClock> clock;

  public Findings(
      RunMemory memory,
      RunRecord run,
      RuleSettings settings,
      Consumer<Finding> subscribers,
      Consumer<CaptureRequest> requests) {

    this.yardstick = new Yardstick(memory, run.getReference(), settings);
    this.clocks = new ClockSkewRule(memory);
    KvPressureRule pressure = new KvPressureRule(memory, settings, yardstick);
    RegressionRule regression = new RegressionRule(memory, run, settings, yardstick, requests);
    GraphSizeRule graphs = new GraphSizeRule(memory, settings, yardstick);
    this.rules =
        List.of(
            regression,
            new StallRule(memory, settings, yardstick, regression::isOpen),
            pressure,
            new LongPrefillRule(memory, settings, yardstick, pressure),
            graphs,
            PerStageRule.of(
                memory,
                run,
                own ->
                    new GpuIdleRule(
                        own, settings, () -> regression.isSuspected() || graphs.runsEagerly())),
            new DistortionRule(memory, settings),
            new IncompleteCaptureRule(memory),
            PerStageRule.of(memory, run, own -> new DominantKernelRule(own, settings)),
            new UncoalescedAccessRule(settings),
            new DivergenceRule(settings),
            new SpillRule(settings),
            new TensorCoreRule(),
            new OverheadBudgetRule(memory),
            clocks);
    this.diagnostics =
        new Diagnostics(
            memory,
            run,
            settings,
            yardstick::busyNs,
            () -> regression.isSuspected() || pressure.isPreempting());
    this.servingRules = ServingRule.allOf(diagnostics);
    this.ledger = new Ledger(memory, "findings", run, settings, subscribers);
    this.clock = memory.value("rule-clock", RuleClock.newBuilder().build());
  }

  public void observeTraced(List<TracedKernel> launches) {
    rules.forEach(rule -> rule.observeTraced(launches));
  }

  /** Call before the step's work. */
  public void beginStep(List<StepTimeline> ranks) {
    boolean profiled = ranks.stream().anyMatch(step -> step.getMark().getProfiled());
    RuleClock edited = clock.edit();
    edited.setNowNs(ranks.get(0).getEndNs());
    if (edited.getInCapture() && !profiled) {
      rules.forEach(rule -> publish(rule));
    }
    edited.setInCapture(profiled);
    rules.forEach(rule -> rule.observe(ranks));
  }

  public void observeWork(int rank, @Nullable Long step, WorkRows rows) {

    rules.forEach(rule -> rule.observeWork(rank, step, rows));
  }

  public void endStep(List<StepTimeline> ranks) {
    JudgedStep judged = yardstick.judge(ranks);
    for (Rule rule : rules) {
      if (rule.endStep(ranks, judged)) {
        publish(rule);
      }
    }
  }

  public void observeRequest(RequestRecord request) {
    diagnostics.observeRequest(request);
  }

  /** Call after a load test's requests. Null for any other run. */
  public @Nullable LoadSummary endRequests() {
    return diagnostics.endRequests();
  }

  /** Takes a GPU sample, a metric or a status from the stream of this number. */
  public void observeSignal(int stream, Object value) {
    diagnostics.observeSignal(stream, value);
    for (Rule rule : rules) {
      if (value instanceof GpuSample sample) {
        rule.observeSample(stream, sample);
      } else if (value instanceof MetricSample sample) {
        rule.observeMetric(sample);
      } else if (value instanceof RankStatus status && rule.observeStatus(status)) {
        publish(rule);
      }
    }
  }

  /** Every finding in its latest state and with its latest evidence. */
  public List<Finding> endSegment(Map<String, Long> counters) {
    for (Rule rule : rules) {
      rule.observeEnd(counters);
      publish(rule);
    }
    diagnostics.endSegment();
    // Captures tell of an idle GPU better than its samples do.
    boolean idle =
        ledger.findings().stream()
            .anyMatch(
                finding ->
                    finding.getRule().equals(RuleId.GPU_IDLE.key()) && !Ledger.isClosed(finding));
    for (Rule rule : servingRules) {
      ledger.update(
          rule.id(),
          idle && rule.id() == RuleId.GPU_UTILIZATION ? Map.of() : rule.judge(),
          clock.get().getNowNs());
    }
    return ledger.findings().stream()
        .sorted(Comparator.comparingDouble(InstructionRule::timeShareOf).reversed())
        .toList();
  }

  /** The findings as last published, after one that says that the analysis has failed. */
  public List<Finding> endAfter(String failure, @Nullable Long step) {
    ledger.update(
        RuleId.ANALYSIS_FAILED,
        Map.of(
            "",
            Finding.newBuilder()
                .setSeverity(Severity.CRITICAL)
                .setFirstStep(step)
                .setLastStep(step)
                .setSummary(
                    "Stepline failed on this run's data, and analyses no more of it: " + failure)
                .setSuggestion(
                    "Restart the engine to begin a new run. For a bug report, save this one with stepline record, and replay it with STEPLINE_LOG=error.")),
        clock.get().getNowNs());
    return ledger.findings().stream()
        .sorted(
            Comparator.comparing(
                finding -> !finding.getRule().equals(RuleId.ANALYSIS_FAILED.key())))
        .toList();
  }

  /** How far this rank's clock is ahead of the one that places the steps; 0 while they agree. */
  public long clockAheadNs(int rank) {
    return clocks.aheadNs(rank);
  }

  public List<UncheckedRule> notChecked() {
    List<UncheckedRule> unchecked = new ArrayList<>();
    // A load test has no steps of its own, so the rules about them are not even missed.
    for (Rule rule :
        diagnostics.isLoadTest()
            ? servingRules
            : Stream.concat(rules.stream(), servingRules.stream()).toList()) {
      String reason = rule.whyNotChecked();
      if (reason != null) {
        unchecked.add(new UncheckedRule(rule.id().key(), reason));
      }
    }
    return unchecked;
  }

  /** The reference that a run's steps teach, given in (step, rank) order. */
  public static List<ReferencePoint> referenceOf(RunRecord run, List<StepTimeline> steps) {
    Findings findings =
        new Findings(
            RunMemory.volatileOnly(), run, RuleSettings.DEFAULTS, finding -> {}, request -> {});
    List<StepTimeline> ranks = new ArrayList<>();
    for (StepTimeline step : steps) {
      if (!ranks.isEmpty() && ranks.get(0).getMark().getStep() != step.getMark().getStep()) {
        findings.endStep(ranks);
        ranks.clear();
      }
      ranks.add(step);
    }
    return findings.yardstick.reference().points();
  }

  private void publish(Rule rule) {
    ledger.update(rule.id(), rule.judge(), clock.get().getNowNs());
  }
}
