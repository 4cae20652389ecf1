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
 * The median time per token is over 100 ms, or the tail of the gaps between chunks is four times
 * their median. A live run has only the mean gap between the engine's outputs, and only informs.
 */
final class DecodeCheck implements LiveCheck {
  private static final String ADVICE =
      "Try smaller batches, a quantised model, more tensor parallelism or speculative decoding, and check that CUDA graphs are on and no weights are offloaded.";
  private static final int FEWEST_GAPS = 100;

  @Override
  public RuleId id() {
    return RuleId.SLOW_DECODE;
  }

  @Override
  public StreamKind needs() {
    return StreamKind.METRICS;
  }

  @Override
  public CheckResult ofTest(Tested test) {
    return test.worstPhase(
        phase -> phase.client().timePerToken() != null,
        "every reply came all at once",
        phase -> judge(test, phase));
  }

  private static @Nullable Draft judge(Tested test, Tested.Phase phase) {
    Distribution times = requireNonNull(phase.client().timePerToken());
    long medianNs = times.percentileNs(50);
    Tail gaps = Tail.of(phase.client().chunkGap());
    if (medianNs > test.limit(Threshold.DECODE_PER_TOKEN)) {
      return phase
          .finding(
              Severity.WARNING,
              "A token takes "
                  + Text.duration(medianNs)
                  + " at the median, so a user reads "
                  + Draft.figure(1e9 / medianNs)
                  + " a second")
          .sized((double) medianNs)
          .whole("p50_ns", medianNs)
          .whole("samples", times.count())
          .advise(ADVICE);
    }
    return gaps == null || !gaps.exceeds(test.limit(Threshold.DECODE_TAIL))
        ? null
        : gaps.finding(phase, "Streams stutter: the gap between chunks")
            .advise(
                "Others' prompts and preemptions hold decoding up: lower --max-num-batched-tokens. A proxy that buffers looks the same; --run tells them apart.");
  }

  @Override
  public CheckResult ofWindow(Window window) {
    Long meanNs = window.meanNs(VllmMetrics.TOKEN_GAP_SECONDS, VllmMetrics.TOKEN_GAPS, FEWEST_GAPS);
    if (meanNs == null) {
      return CheckResult.notChecked("vLLM's metrics count under " + FEWEST_GAPS + " tokens lately");
    }
    return meanNs <= window.limit(Threshold.DECODE_PER_TOKEN) || window.sums().getExplained()
        ? CheckResult.QUIET
        : CheckResult.of(
            window
                .finding(
                    Severity.INFO,
                    "A request's outputs come "
                        + Text.duration(meanNs)
                        + " apart on average, by vLLM's metrics")
                .whole("mean_ns", meanNs)
                .advise(ADVICE));
  }
}
