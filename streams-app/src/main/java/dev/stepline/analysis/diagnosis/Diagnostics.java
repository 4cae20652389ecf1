package dev.stepline.analysis.diagnosis;

import static java.util.Objects.requireNonNull;

import dev.stepline.analysis.settings.RuleSettings;
import dev.stepline.analysis.state.RunMemory;
import dev.stepline.schemas.RuleId;
import dev.stepline.schemas.Stages;
import dev.stepline.schemas.avro.Finding;
import dev.stepline.schemas.avro.GpuSample;
import dev.stepline.schemas.avro.LoadSummary;
import dev.stepline.schemas.avro.LoadTest;
import dev.stepline.schemas.avro.MetricSample;
import dev.stepline.schemas.avro.RankStatus;
import dev.stepline.schemas.avro.RequestRecord;
import dev.stepline.schemas.avro.RunRecord;
import dev.stepline.schemas.avro.StreamKind;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.BooleanSupplier;
import java.util.function.LongSupplier;
import org.jspecify.annotations.Nullable;

/**
 * The checks of a server as a whole. A load test gets them all, from its requests and what was
 * learned of the server. Any other run gets those that its GPU samples and metrics allow.
 */
public final class Diagnostics {
  private static final List<Check> CHECKS =
      List.of(
          new SlaCheck(),
          new FailuresCheck(),
          new FirstTokenCheck(),
          new LatencySpreadCheck(),
          new DecodeCheck(),
          new BatchingCheck(),
          new ThroughputCheck(),
          new PhaseSplitCheck(),
          new ContextCheck(),
          new CostCheck(),
          new ScalingCheck(),
          new ParetoCheck(),
          new BackendsCheck(),
          new SlowRequestsCheck(),
          new UtilizationCheck(),
          new ThermalCheck(),
          new MultiGpuCheck(),
          new EnergyCheck(),
          new RooflineCheck(),
          new KvCacheCheck(),
          new KvGrowthCheck());

  private final RuleSettings settings;
  private final Map<RuleId, Check> checks = new LinkedHashMap<>();
  private final Watch watch;

  /** All requests come within one event, just before the run's end, so none need be stored. */
  private final Tested.@Nullable Builder requests;

  private @Nullable Tested tested;

  /**
   * Opens the run's own.
   *
   * @param busyNs the engine's busy time so far
   * @param inTrouble whether a rule about steps is telling of a slowdown or of preemptions
   */
  public Diagnostics(
      RunMemory memory,
      RunRecord run,
      RuleSettings settings,
      LongSupplier busyNs,
      BooleanSupplier inTrouble) {
    this.settings = settings;
    watch = new Watch(memory, run, busyNs, inTrouble);
    LoadTest test = watch.isLive() ? null : run.getLoadTest();
    requests = test == null ? null : new Tested.Builder(test, run.getServer(), settings);
    for (Check check : CHECKS) {
      if (test != null || (check instanceof LiveCheck live && applies(live, run))) {
        checks.put(check.id(), check);
      }
    }
  }

  /** The stages of a pipeline wait for each other, so only heat is judged there. */
  private static boolean applies(LiveCheck check, RunRecord run) {
    return run.getStreams().stream().anyMatch(stream -> stream.getKind() == check.needs())
        && (check instanceof ThermalCheck || !Stages.areSeveral(run));
  }

  public boolean isLoadTest() {
    return requests != null;
  }

  public List<RuleId> rules() {
    return List.copyOf(checks.keySet());
  }

  public void observeSignal(int stream, Object value) {
    if (requests != null) {
      return;
    } else if (value instanceof GpuSample sample) {
      watch.add(stream, sample);
    } else if (value instanceof MetricSample sample) {
      watch.add(sample);
    } else if (value instanceof RankStatus status) {
      watch.add(status);
    }
  }

  public void observeRequest(RequestRecord request) {
    if (requests != null) {
      requests.add(request);
    }
  }

  /** Null unless the run is a load test. */
  public @Nullable LoadSummary endRequests() {
    tested = requests == null ? null : requests.build();
    return tested == null ? null : tested.summary();
  }

  public void endSegment() {
    watch.endSegment();
  }

  public CheckResult resultOf(RuleId rule) {
    Check check = requireNonNull(checks.get(rule));
    return tested == null && check instanceof LiveCheck live
        ? ofWindows(live)
        : check.ofTest(requireNonNull(tested));
  }

  /**
   * In a live run a finding needs two windows in a row, and has the milder of their severities. It
   * closes after two without it, so that one lull does not make it come and go.
   */
  private CheckResult ofWindows(LiveCheck check) {
    List<CheckResult> results =
        watch.closed().stream().map(sums -> check.ofWindow(new Window(sums, settings))).toList();
    if (check.needs() == StreamKind.METRICS && !watch.hasMetrics()) {
      return CheckResult.notChecked("it needs vLLM's metrics: give the agent --vllm-url");
    } else if (results.isEmpty()) {
      return CheckResult.notChecked(
          "it needs "
              + (watch.isLive() ? "half a minute of " : "timed ")
              + (check.needs() == StreamKind.NVML ? "GPU samples" : "vLLM's metrics"));
    } else if (!watch.isLive()) {
      return results.get(0);
    }
    for (int age = 0; age + 1 < results.size(); age++) {
      Finding.Builder later = results.get(age).findings().get("");
      Finding.Builder earlier = results.get(age + 1).findings().get("");
      if (later != null && earlier != null) {
        later
            .setSeverity(Collections.min(List.of(later.getSeverity(), earlier.getSeverity())))
            .setStartNs(earlier.getStartNs());
        return results.get(age);
      } else if (later == null && earlier == null) {
        break;
      }
    }
    return new CheckResult(Map.of(), results.get(0).whyNotChecked());
  }
}
