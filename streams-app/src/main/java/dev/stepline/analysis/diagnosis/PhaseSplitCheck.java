package dev.stepline.analysis.diagnosis;

import static java.util.Objects.requireNonNull;

import dev.stepline.analysis.settings.Threshold;
import dev.stepline.schemas.RuleId;
import dev.stepline.schemas.Text;
import dev.stepline.schemas.avro.EngineTimes;
import dev.stepline.schemas.avro.Severity;
import org.jspecify.annotations.Nullable;

/**
 * How a request's time divides into prefill and decoding; a warning when prefill has over half. The
 * engine's own times leave out the queue. The client's do not, so where requests queue they say
 * nothing of prefill.
 */
final class PhaseSplitCheck implements Check {
  @Override
  public RuleId id() {
    return RuleId.PHASE_SPLIT;
  }

  @Override
  public CheckResult ofTest(Tested test) {
    return test.highestPhase(
        PhaseSplitCheck::prefillShare,
        "requests queued or came all at once, so it needs vLLM's own times from its metrics",
        phase -> judge(test, phase));
  }

  private static @Nullable Double prefillShare(Tested.Phase phase) {
    EngineTimes engine = phase.server().getEngineTimes();
    if (engine != null) {
      return (double) engine.getPrefillNs() / (engine.getPrefillNs() + engine.getDecodeNs());
    }
    return BatchingCheck.queues(phase) || phase.client().timePerToken() == null
        ? null
        : phase.client().split().prefillShare();
  }

  private static Draft judge(Tested test, Tested.Phase phase) {
    double share = requireNonNull(prefillShare(phase));
    boolean high = share > test.limit(Threshold.PREFILL_HIGH);
    Draft draft =
        phase
            .finding(
                high ? Severity.WARNING : Severity.INFO,
                "Prefill takes "
                    + Text.percent(share)
                    + " of a request's time and decoding "
                    + Text.percent(1 - share)
                    + (phase.server().getEngineTimes() == null
                        ? ", as the client sees it"
                        : ", by the engine's clock"))
            .real("prefill_share", share)
            .real("prefill_tokens_per_second", phase.client().split().prefillTokensPerSecond())
            .real("decode_tokens_per_second", phase.client().split().decodeTokensPerSecond());
    if (high) {
      draft.advise(
          "Shorten prompts, or share their prefixes with prefix caching on. Halving prefill would take "
              + Text.percent(share / 2)
              + " off that time.");
    } else if (share < test.limit(Threshold.PREFILL_LOW)) {
      draft.advise(
          "Work on decoding, as with quantised weights or speculative decoding: no change to prefill can gain more than "
              + Text.percent(share)
              + ".");
    }
    return draft;
  }
}
