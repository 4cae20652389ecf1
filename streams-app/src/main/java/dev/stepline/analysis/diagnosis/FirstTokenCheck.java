package dev.stepline.analysis.diagnosis;

import static java.util.Objects.requireNonNull;

import dev.stepline.analysis.load.Distribution;
import dev.stepline.analysis.settings.Threshold;
import dev.stepline.schemas.RuleId;
import dev.stepline.schemas.Text;
import dev.stepline.schemas.VllmMetrics;
import dev.stepline.schemas.avro.Severity;
import dev.stepline.schemas.avro.StreamKind;
import org.jspecify.annotations.Nullable;

/**
 * The median time to the first token is over 500 ms, critical over 2 s; or its tail is five times
 * the median. A live run has only the mean and no SLA, so it only informs, from 2 s.
 */
final class FirstTokenCheck implements LiveCheck {
  private static final String ADVICE =
      "If requests queue, add replicas or raise --max-num-seqs. If prompts are long, share their prefixes with prefix caching on, or raise --max-num-batched-tokens.";

  @Override
  public RuleId id() {
    return RuleId.FIRST_TOKEN;
  }

  @Override
  public StreamKind needs() {
    return StreamKind.METRICS;
  }

  @Override
  public CheckResult ofTest(Tested test) {
    return test.worstPhase(
        phase -> phase.client().firstToken() != null,
        "no reply had a timed token",
        phase -> judge(test, phase));
  }

  private static @Nullable Draft judge(Tested test, Tested.Phase phase) {
    Distribution times = requireNonNull(phase.client().firstToken());
    long medianNs = times.percentileNs(50);
    Tail tail = Tail.of(times);
    if (medianNs > test.limit(Threshold.FIRST_TOKEN_WARNING)) {
      Distribution wait = phase.client().clientWait();
      boolean held = wait != null && 2 * wait.percentileNs(50) > medianNs;
      return phase
          .finding(
              medianNs > test.limit(Threshold.FIRST_TOKEN_CRITICAL)
                  ? Severity.CRITICAL
                  : Severity.WARNING,
              "The first token takes "
                  + Text.duration(medianNs)
                  + " at the median, and "
                  + Text.duration(times.percentileNs(0))
                  + " at best")
          .sized((double) medianNs)
          .whole("p50_ns", medianNs)
          .whole("quickest_ns", times.percentileNs(0))
          .whole("mean_prompt_tokens", phase.client().promptTokens() / phase.client().succeeded())
          .whole("samples", times.count())
          .advise(
              held
                  ? "Most of it is spent in the client, behind --concurrency: raise that, or lower --rate."
                  : ADVICE);
    }
    return tail == null || !tail.exceeds(test.limit(Threshold.FIRST_TOKEN_TAIL))
        ? null
        : tail.finding(phase, "The time to the first token")
            .advise(
                "Some requests queue or wait for others' prompts; a closed loop's first ones all arrive at once. Join the test to the server's run with --run to see which.");
  }

  @Override
  public CheckResult ofWindow(Window window) {
    Long meanNs =
        window.meanNs(VllmMetrics.FIRST_TOKEN_SECONDS, VllmMetrics.FIRST_TOKENS, Tail.FEWEST);
    if (meanNs == null) {
      return CheckResult.notChecked(
          "vLLM's metrics count under " + Tail.FEWEST + " first tokens lately");
    }
    return meanNs <= window.limit(Threshold.FIRST_TOKEN_CRITICAL)
        ? CheckResult.QUIET
        : CheckResult.of(
            window
                .finding(
                    Severity.INFO,
                    "The first token takes "
                        + Text.duration(meanNs)
                        + " on average, by vLLM's metrics")
                .whole("mean_ns", meanNs)
                .advise(ADVICE));
  }
}
