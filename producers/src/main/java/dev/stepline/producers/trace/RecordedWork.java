package dev.stepline.producers.trace;

import dev.stepline.schemas.GpuOp;
import java.time.Duration;
import org.jspecify.annotations.Nullable;

/**
 * A kernel, copy, memset or graph as a trace records it, on the trace's own clock.
 *
 * @param correlation {@link ProcessTrace#NO_ID} when it has none
 * @param durationNs negative when it has no valid time
 */
public record RecordedWork(
    GpuOp.Kind kind,
    String name,
    long correlation,
    long startNs,
    long durationNs,
    int device,
    long stream,
    @Nullable String geometry,
    long sizeBytes) {

  /** Anything longer has lost one of its ends. */
  public static final long MOST_DURATION_NS = Duration.ofDays(30).toNanos();

  /**
   * Profilers write a time that they could not get as 0 to 0, as ending before it starts, or as
   * lasting since the epoch.
   */
  public boolean isTimed() {
    return (durationNs > 0 && durationNs <= MOST_DURATION_NS) || (durationNs == 0 && startNs != 0);
  }
}
