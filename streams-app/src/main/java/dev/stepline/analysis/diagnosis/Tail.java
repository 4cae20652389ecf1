package dev.stepline.analysis.diagnosis;

import dev.stepline.analysis.load.Distribution;
import dev.stepline.schemas.Text;
import dev.stepline.schemas.avro.Severity;
import org.jspecify.annotations.Nullable;

/** The median of some times, and the highest percentile that their number supports: p99 or p95. */
record Tail(long medianNs, int percentile, long tailNs, long count) {
  static final int FEWEST = 20;

  /** A tail must also lie this far above the median, or jitter in quick times would count. */
  private static final long LEAST_GAP_NS = 50_000_000;

  /** Null with too few values. */
  static @Nullable Tail of(@Nullable Distribution times) {
    if (times == null || times.count() < FEWEST) {
      return null;
    }
    int percentile = times.supports(99) ? 99 : 95;
    return new Tail(
        times.percentileNs(50), percentile, times.percentileNs(percentile), times.count());
  }

  boolean exceeds(double factor) {
    return tailNs > factor * medianNs && tailNs - medianNs >= LEAST_GAP_NS;
  }

  /** The subject is such as "Latency". */
  Draft finding(Tested.Phase phase, String subject) {
    return phase
        .finding(
            Severity.WARNING,
            subject
                + " is "
                + Text.duration(tailNs)
                + " at p"
                + percentile
                + ", against a median of "
                + Text.duration(medianNs))
        .sized((double) tailNs / Math.max(1, medianNs))
        .whole("p50_ns", medianNs)
        .whole("p" + percentile + "_ns", tailNs)
        .whole("samples", count);
  }
}
