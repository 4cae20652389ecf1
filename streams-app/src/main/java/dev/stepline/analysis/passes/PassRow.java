package dev.stepline.analysis.passes;

import dev.stepline.schemas.GpuOp;
import java.util.Comparator;
import java.util.List;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * One layer of a pass, or what comes before or after its layers.
 *
 * @param layer null outside the layers
 * @param work in launch order
 * @param feedForward the place in the work where a layer's second half begins
 * @param wallNs from its first start to its last end, less any time that an earlier row has taken
 * @param correctedWallNs the same with the profiler's overhead out; null when there is no
 *     correction
 */
public record PassRow(
    @Nullable Integer layer,
    String kind,
    List<PlacedWork> work,
    int feedForward,
    long wallNs,
    @Nullable Long correctedWallNs) {
  public static final String BEFORE = "before the layers";
  public static final String BETWEEN = "between these";
  public static final String AFTER = "after the layers";

  /** Null when it has no timed work. */
  public @Nullable Long startNs() {
    return timed().map(GpuOp::startNs).min(Comparator.naturalOrder()).orElse(null);
  }

  public @Nullable Long endNs() {
    return timed().map(GpuOp::endNs).max(Comparator.naturalOrder()).orElse(null);
  }

  private Stream<GpuOp> timed() {
    return work.stream().map(PlacedWork::op).filter(GpuOp::timed);
  }

  public TimeByCategory byCategory() {
    return TimeByCategory.of(work.stream());
  }

  /** Null outside the layers. */
  public @Nullable String half(int place) {
    return layer == null ? null : place < feedForward ? "attention" : "feed-forward";
  }
}
