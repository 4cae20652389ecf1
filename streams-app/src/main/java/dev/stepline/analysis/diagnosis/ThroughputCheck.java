package dev.stepline.analysis.diagnosis;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import dev.stepline.analysis.settings.Threshold;
import dev.stepline.schemas.RuleId;
import dev.stepline.schemas.avro.Severity;

/** With four or more requests in flight, the server gives under 10 output tokens a second. */
final class ThroughputCheck implements Check {
  private static final int FEWEST_IN_FLIGHT = 4;

  @Override
  public RuleId id() {
    return RuleId.LOW_THROUGHPUT;
  }

  @Override
  public CheckResult ofTest(Tested test) {
    return test.highestPhase(
        phase -> isLoaded(phase) ? phase.client().outputTokensPerSecond() : null,
        "no phase had " + FEWEST_IN_FLIGHT + " requests in flight",
        phase -> {
          double rate = requireNonNull(phase.client().outputTokensPerSecond());
          return rate >= test.limit(Threshold.LEAST_THROUGHPUT)
              ? null
              : phase
                  .finding(
                      Severity.WARNING,
                      "The server gives only "
                          + Draft.figure(rate)
                          + " output tokens a second with "
                          + Draft.figure(phase.inFlight())
                          + " requests in flight")
                  .real("output_tokens_per_second", rate)
                  .real("prompt_tokens_per_second", phase.client().promptTokensPerSecond())
                  .advise(
                      "Check that the whole model is on the GPU. If it does not fit, quantise it or take a smaller one.");
        });
  }

  private static boolean isLoaded(Tested.Phase phase) {
    return phase.load().getRatePerSecond() == null
        ? Math.min(requireNonNullElse(phase.load().getConcurrency(), 1), phase.load().getRequests())
            >= FEWEST_IN_FLIGHT
        : phase.inFlight() >= FEWEST_IN_FLIGHT;
  }
}
