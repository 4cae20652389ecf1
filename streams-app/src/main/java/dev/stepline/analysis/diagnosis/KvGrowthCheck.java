package dev.stepline.analysis.diagnosis;

import static java.util.Objects.requireNonNull;

import dev.stepline.analysis.settings.Threshold;
import dev.stepline.schemas.RuleId;
import dev.stepline.schemas.Text;
import dev.stepline.schemas.avro.KvFigures;
import dev.stepline.schemas.avro.Severity;
import dev.stepline.schemas.avro.StreamKind;
import org.jspecify.annotations.Nullable;

/**
 * The KV cache grew in a phase to over 80% of its size, a warning over 90%. A live run informs when
 * it averages over 80%. From full on, the cache's own rule tells of it.
 */
final class KvGrowthCheck implements LiveCheck {
  @Override
  public RuleId id() {
    return RuleId.KV_GROWTH;
  }

  @Override
  public StreamKind needs() {
    return StreamKind.METRICS;
  }

  @Override
  public CheckResult ofTest(Tested test) {
    return test.highestPhase(
        KvCacheCheck::mostShare, test.whyNoMetrics(), phase -> judge(test, phase));
  }

  private static @Nullable Draft judge(Tested test, Tested.Phase phase) {
    KvFigures cache = requireNonNull(phase.server().getKvCache());
    double most = cache.getMostShare();
    Double growth = cache.getGrowthSharePerSecond();
    if (growth == null
        || most <= test.limit(Threshold.KV_GROWTH_INFO)
        || most >= test.limit(Threshold.KV_FULL)
        || KvCacheCheck.preemptionsOf(phase) > 0) {
      return null;
    }
    return phase
        .finding(
            most > test.limit(Threshold.KV_GROWTH_WARNING) ? Severity.WARNING : Severity.INFO,
            "The KV cache grew by "
                + Draft.figure(100 * growth)
                + " points a second, to "
                + Text.percent(most)
                + " of its size")
        .real("most_usage_share", most)
        .real("mean_usage_share", cache.getMeanShare())
        .real("growth_per_second_share", growth)
        .advise(adviceAt(most));
  }

  private static String adviceAt(double share) {
    return Text.percent(1 / share - 1)
        + " more tokens in flight would fill it. "
        + KvCacheCheck.ADVICE;
  }

  @Override
  public CheckResult ofWindow(Window window) {
    Double share = window.kvShare();
    if (share == null) {
      return CheckResult.notChecked(KvCacheCheck.NO_SCRAPES);
    }
    return share <= window.limit(Threshold.KV_GROWTH_INFO)
            || share >= window.limit(Threshold.KV_FULL)
            || window.sums().getExplained()
        ? CheckResult.QUIET
        : CheckResult.of(
            window
                .finding(
                    Severity.INFO,
                    "The KV cache has grown to " + Text.percent(share) + " of its size, on average")
                .real("mean_usage_share", share)
                .advise(adviceAt(share)));
  }
}
