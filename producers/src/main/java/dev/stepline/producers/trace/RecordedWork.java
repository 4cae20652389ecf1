package dev.stepline.producers.trace;

import dev.stepline.schemas.GpuOp;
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

  /** Profilers write a time that they could not get as 0 to 0, or as ending before it starts. */
  boolean isTimed() {
    return durationNs > 0 || (durationNs == 0 && startNs != 0);
  }
}
