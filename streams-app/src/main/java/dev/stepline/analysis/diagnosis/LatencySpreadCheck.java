package dev.stepline.analysis.diagnosis;

import static java.util.Objects.requireNonNull;

import dev.stepline.analysis.settings.Threshold;
import dev.stepline.schemas.RuleId;

/** The tail of latency is five times its median. It needs 20 requests in a phase. */
final class LatencySpreadCheck implements Check {
  @Override
  public RuleId id() {
    return RuleId.LATENCY_SPREAD;
  }

  @Override
  public CheckResult ofTest(Tested test) {
    return test.worstPhase(
        phase -> Tail.of(phase.client().latency()) != null,
        "no phase has " + Tail.FEWEST + " requests that succeeded",
        phase -> {
          Tail tail = requireNonNull(Tail.of(phase.client().latency()));
          return !tail.exceeds(test.limit(Threshold.LATENCY_TAIL))
              ? null
              : tail.finding(phase, "Latency")
                  .advise(
                      (test.test().getFixedOutput()
                              ? ""
                              : "Replies were free to differ in length, which alone can do this. ")
                          + "Join the test to the server's run with --run to see what held the slowest up.");
        });
  }
}
