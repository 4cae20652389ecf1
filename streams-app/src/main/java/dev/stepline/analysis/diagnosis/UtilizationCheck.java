package dev.stepline.analysis.diagnosis;

import static java.util.Objects.requireNonNull;

import dev.stepline.analysis.settings.Threshold;
import dev.stepline.schemas.RuleId;
import dev.stepline.schemas.Text;
import dev.stepline.schemas.avro.Severity;
import dev.stepline.schemas.avro.StreamKind;
import org.jspecify.annotations.Nullable;

/**
 * The share of the time in which a kernel runs, in a test's busiest phase: critical under 40%, a
 * warning under 70%, and told over 95%. A load that leaves the server idle only informs. Another
 * run is judged only while its engine is busy and its steps are not slow; it warns under 40%.
 */
final class UtilizationCheck implements LiveCheck {
  private static final String HOST_BOUND =
      "The GPU waits for the host: check that CUDA graphs and asynchronous scheduling are on, and that the server has CPU cores to spare.";

  @Override
  public RuleId id() {
    return RuleId.GPU_UTILIZATION;
  }

  @Override
  public StreamKind needs() {
    return StreamKind.NVML;
  }

  @Override
  public CheckResult ofTest(Tested test) {
    return test.highestPhase(
        phase -> phase.server().getMeanUtilizationPct(),
        test.whyNoGpus(),
        phase -> judge(test, phase));
  }

  private static @Nullable Draft judge(Tested test, Tested.Phase phase) {
    double share = requireNonNull(phase.server().getMeanUtilizationPct()) / 100;
    String summary = "A kernel was running for " + Text.percent(share) + " of the time";
    if (share > test.limit(Threshold.UTILIZATION_SATURATED)) {
      return phase
          .finding(Severity.INFO, summary)
          .real("utilization_share", share)
          .advise(
              "There is no idle time to win. That is no share of the peak: larger batches may still give more, as the roofline shows.");
    } else if (share >= test.limit(Threshold.UTILIZATION_WARNING)) {
      return null;
    }
    boolean light = phase.load().getRatePerSecond() != null && phase.inFlight() < 2;
    return phase
        .finding(
            share < test.limit(Threshold.UTILIZATION_CRITICAL)
                ? Severity.CRITICAL
                : Severity.WARNING,
            summary + ", with " + Draft.figure(phase.inFlight()) + " requests in flight")
        .atMost(light ? Severity.INFO : Severity.CRITICAL)
        .real("utilization_share", share)
        .real("requests_in_flight", phase.inFlight())
        .advise(
            light
                ? "The load leaves the server idle: raise --rate."
                : "Raise the concurrency. If that does not help: " + HOST_BOUND);
  }

  @Override
  public CheckResult ofWindow(Window window) {
    if (window.ownGpus().isEmpty() || !window.isBusy()) {
      return CheckResult.notChecked(
          "it needs samples of the run's own GPUs while unprofiled steps keep the engine busy");
    }
    // The busiest GPU, since an idle one beside it is the imbalance that another rule tells of.
    double share =
        window.ownGpus().stream().mapToDouble(GpuTally::meanUtilizationPct).max().orElseThrow()
            / 100;
    return share >= window.limit(Threshold.UTILIZATION_CRITICAL) || window.sums().getExplained()
        ? CheckResult.QUIET
        : CheckResult.of(
            window
                .finding(
                    Severity.WARNING,
                    "The engine is busy, but a kernel is running for only "
                        + Text.percent(share)
                        + " of the time")
                .real("utilization_share", share)
                .advise(HOST_BOUND));
  }
}
