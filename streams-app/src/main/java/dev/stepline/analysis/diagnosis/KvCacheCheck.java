package dev.stepline.analysis.diagnosis;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import dev.stepline.analysis.settings.Threshold;
import dev.stepline.schemas.RuleId;
import dev.stepline.schemas.Text;
import dev.stepline.schemas.avro.KvFigures;
import dev.stepline.schemas.avro.Severity;
import dev.stepline.schemas.avro.StreamKind;
import java.util.List;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The KV cache came to 95% of its size, critical if requests were preempted; or a test never used
 * half of it. A live run warns when it stays that full, and leaves preemptions to their own rule.
 * Device memory says nothing of this, as vLLM reserves the cache when it starts.
 */
final class KvCacheCheck implements LiveCheck {
  static final int FEWEST_SCRAPES = 3;
  static final String NO_SCRAPES =
      "vLLM's metrics gave under " + FEWEST_SCRAPES + " readings of the KV cache lately";
  static final String ADVICE =
      "Raise --gpu-memory-utilization, use an FP8 KV cache, or lower --max-num-seqs.";

  @Override
  public RuleId id() {
    return RuleId.KV_CACHE;
  }

  @Override
  public StreamKind needs() {
    return StreamKind.METRICS;
  }

  @Override
  public CheckResult ofTest(Tested test) {
    List<Tested.Phase> preempting =
        test.phases().stream().filter(phase -> preemptionsOf(phase) > 0).toList();
    return preempting.isEmpty()
        ? test.highestPhase(
            KvCacheCheck::mostShare, test.whyNoMetrics(), phase -> judge(test, phase))
        : CheckResult.worstOf(
            preempting.stream().flatMap(phase -> Stream.ofNullable(judge(test, phase))));
  }

  static @Nullable Double mostShare(Tested.Phase phase) {
    KvFigures cache = phase.server().getKvCache();
    return cache == null ? null : Double.valueOf(cache.getMostShare());
  }

  static long preemptionsOf(Tested.Phase phase) {
    KvFigures cache = phase.server().getKvCache();
    return cache == null ? 0 : requireNonNullElse(cache.getPreemptions(), 0L);
  }

  private static @Nullable Draft judge(Tested test, Tested.Phase phase) {
    KvFigures cache = requireNonNull(phase.server().getKvCache());
    long preemptions = preemptionsOf(phase);
    String summary = "The KV cache was at most " + Text.percent(cache.getMostShare()) + " full";
    Draft draft;
    if (preemptions > 0) {
      draft =
          phase
              .finding(
                  Severity.CRITICAL,
                  "The KV cache ran out: "
                      + Text.count(preemptions, "preemption")
                      + " made requests wait and be computed again")
              .sized((double) preemptions)
              .advise(ADVICE);
    } else if (cache.getMostShare() >= test.limit(Threshold.KV_FULL)) {
      draft =
          phase
              .finding(
                  Severity.WARNING,
                  "The KV cache came to " + Text.percent(cache.getMostShare()) + " of its size")
              .advise(ADVICE);
    } else if (cache.getMostShare() < test.limit(Threshold.KV_SPARE)) {
      draft =
          phase
              .finding(Severity.INFO, summary)
              .advise(
                  cache.getMostShare() <= 0
                      ? ""
                      : "It has room for about "
                          + Draft.figure(1 / cache.getMostShare())
                          + " times as many such requests at once.");
    } else {
      return null;
    }
    return draft
        .real("most_usage_share", cache.getMostShare())
        .real("mean_usage_share", cache.getMeanShare())
        .whole("preemptions", cache.getPreemptions())
        .whole("scrapes", cache.getScrapes());
  }

  @Override
  public CheckResult ofWindow(Window window) {
    Double share = window.kvShare();
    if (share == null) {
      return CheckResult.notChecked(NO_SCRAPES);
    }
    return share < window.limit(Threshold.KV_FULL) || window.sums().getExplained()
        ? CheckResult.QUIET
        : CheckResult.of(
            window
                .finding(
                    Severity.WARNING,
                    "The KV cache stays "
                        + Text.percent(share)
                        + " full, so new requests must wait for room")
                .real("mean_usage_share", share)
                .advise(ADVICE));
  }
}
