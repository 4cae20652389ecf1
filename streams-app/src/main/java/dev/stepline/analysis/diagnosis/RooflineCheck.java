package dev.stepline.analysis.diagnosis;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import dev.stepline.analysis.settings.Threshold;
import dev.stepline.schemas.RuleId;
import dev.stepline.schemas.Text;
import dev.stepline.schemas.avro.RooflineFigures;
import dev.stepline.schemas.avro.Severity;

/**
 * Whether a typical decoding step of the most productive phase is bound by memory or by compute. It
 * warns when the step reaches under 30% of both peaks, unless its counts are only lower bounds.
 */
final class RooflineCheck implements Check {
  @Override
  public RuleId id() {
    return RuleId.ROOFLINE;
  }

  @Override
  public CheckResult ofTest(Tested test) {
    return test.highestPhase(
        phase -> {
          RooflineFigures step = phase.server().getDecode();
          return step == null || step.getBandwidthShare() == null || step.getComputeShare() == null
              ? null
              : phase.client().outputTokensPerSecond();
        },
        requireNonNullElse(
            test.server().getWhyNoRoofline(), "no phase has a decoding step with a place under it"),
        phase -> judge(test, phase));
  }

  private static Draft judge(Tested test, Tested.Phase phase) {
    RooflineFigures step = requireNonNull(phase.server().getDecode());
    double compute = requireNonNull(step.getComputeShare());
    double bandwidth = requireNonNull(step.getBandwidthShare());
    double share = Math.max(compute, bandwidth);
    boolean low =
        share < test.limit(Threshold.ROOFLINE_LOW) && !step.getAccuracy().equals("lower_bound");
    String advice =
        low
            ? "The time goes elsewhere: to the host, to launches or to traffic between GPUs. A capture shows which."
            : compute > bandwidth
                ? "Larger batches will add little; FP8 or more GPUs will."
                : "Larger batches share each read of the weights, and quantised weights or an FP8 KV cache shrink it.";
    return phase
        .finding(
            low ? Severity.WARNING : Severity.INFO,
            (low
                    ? "Decoding is far from both peaks"
                    : "Decoding is " + (compute > bandwidth ? "compute" : "memory") + "-bound")
                + ": a step of "
                + Draft.figure(step.getTokens())
                + " tokens reaches "
                + switch (step.getAccuracy()) {
                  case "counted" -> "";
                  case "lower_bound" -> "at least ";
                  default -> "about ";
                }
                + Text.percent(bandwidth)
                + " of the memory bandwidth and "
                + Text.percent(compute)
                + " of the FLOP/s")
        .real("bandwidth_share", bandwidth)
        .real("compute_share", compute)
        .whole("step_ns", step.getTimeNs())
        .real("flops_per_byte", step.getFlopsPerSecond() / step.getBytesPerSecond())
        .advise(
            advice
                + " On the roof, this step would take "
                + Text.duration(Math.round(step.getTimeNs() * share))
                + ", not "
                + Text.duration(step.getTimeNs())
                + ".");
  }
}
