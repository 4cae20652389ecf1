package dev.stepline.analysis.rules;

import static java.util.Objects.requireNonNullElse;

import dev.stepline.analysis.avro.JudgedStep;
import dev.stepline.analysis.avro.Pressure;
import dev.stepline.analysis.avro.Span;
import dev.stepline.analysis.causes.Verdicts;
import dev.stepline.analysis.reference.Yardstick;
import dev.stepline.analysis.settings.RuleSettings;
import dev.stepline.analysis.settings.Threshold;
import dev.stepline.analysis.state.RunMemory;
import dev.stepline.analysis.state.StoredValue;
import dev.stepline.schemas.Cause;
import dev.stepline.schemas.RuleId;
import dev.stepline.schemas.Text;
import dev.stepline.schemas.VllmMetrics;
import dev.stepline.schemas.avro.Certainty;
import dev.stepline.schemas.avro.EngineDetail;
import dev.stepline.schemas.avro.Evidence;
import dev.stepline.schemas.avro.Finding;
import dev.stepline.schemas.avro.MetricSample;
import dev.stepline.schemas.avro.Severity;
import dev.stepline.schemas.avro.StepTimeline;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The KV cache is full, and the engine preempts requests. It opens at three preemptions, each
 * within a minute of busy time of the one before, and closes after a minute without any. The time
 * that those requests lose is spent outside steps, so it is not given.
 */
final class KvPressureRule implements Rule {
  private static final long QUIET_NS = 60_000_000_000L;

  private final Yardstick yardstick;
  private final double fewestPreemptions;
  private final StoredValue<Pressure> state;

  KvPressureRule(RunMemory memory, RuleSettings settings, Yardstick yardstick) {
    this.yardstick = yardstick;
    this.fewestPreemptions = settings.get(Threshold.PREEMPTIONS);
    this.state = memory.value("rule/kv-pressure", Pressure.newBuilder().build());
  }

  @Override
  public RuleId id() {
    return RuleId.KV_PRESSURE;
  }

  @Override
  public void observeMetric(MetricSample sample) {
    if (isPreempting() && sample.getName().equals(VllmMetrics.KV_USAGE)) {
      state
          .edit()
          .setUsageShare(
              Math.max(requireNonNullElse(state.get().getUsageShare(), 0.0), sample.getValue()));
    }
  }

  @Override
  public boolean endStep(List<StepTimeline> ranks, @Nullable JudgedStep judged) {
    StepTimeline step = ranks.get(0);
    EngineDetail engine = step.getMark().getEngine();
    Long preemptions = engine == null ? null : engine.getPreemptions();
    if (preemptions != null && !state.get().getCounted()) {
      state.edit().setCounted(true);
    }
    if (engine != null && preemptions != null && preemptions > 0) {
      note(step, engine, preemptions);
      return true;
    } else if (isPreempting() && yardstick.busyNs() - state.get().getLastAtBusyNs() > QUIET_NS) {
      state.edit().setSpan(null);
      return true;
    }
    return false;
  }

  private void note(StepTimeline step, EngineDetail engine, long preemptions) {
    Pressure edited = state.edit();
    if (!isPreempting()) {
      edited.setPreemptions(0L);
      edited.setMostWaiting(null);
      edited.setUsageShare(null);
    }
    edited.setSpan(
        Spans.add(
            edited.getSpan(), step.getMark().getStep(), step.getEndNs(), step.getPeriodNs(), 0));
    edited.setPreemptions(edited.getPreemptions() + preemptions);
    edited.setLastAtBusyNs(yardstick.busyNs());
    if (engine.getWaitingRequests() != null) {
      edited.setMostWaiting(
          Math.max(requireNonNullElse(edited.getMostWaiting(), 0L), engine.getWaitingRequests()));
    }
  }

  boolean isPreempting() {
    return state.get().getSpan() != null;
  }

  @Override
  public Map<String, Finding.Builder> judge() {
    Pressure pressure = state.get();
    Span span = pressure.getSpan();
    if (span == null || pressure.getPreemptions() < fewestPreemptions) {
      return Map.of();
    }
    List<Evidence> evidence =
        new ArrayList<>(List.of(new Evidence("preemptions", pressure.getPreemptions())));
    Stream.ofNullable(pressure.getMostWaiting())
        .forEach(waiting -> evidence.add(new Evidence("most_waiting_requests", waiting)));
    Stream.ofNullable(pressure.getUsageShare())
        .forEach(usage -> evidence.add(Verdicts.share("kv_cache_usage_share", usage)));
    Finding.Builder finding =
        Spans.finding(span, true, Severity.WARNING)
            .setTimeLostNs(null)
            .setEvidence(evidence)
            .setSummary(
                "The KV cache is full: "
                    + Text.count(pressure.getPreemptions(), "preemption")
                    + " made requests wait and be computed again");
    return Map.of(Spans.key(span), Spans.blame(finding, Cause.KV_PRESSURE, Certainty.CONFIRMED));
  }

  @Override
  public @Nullable String whyNotChecked() {
    return state.get().getCounted()
        ? null
        : "it needs the plugin's step records, which count preemptions";
  }
}
