package dev.stepline.connectors.recording;

import dev.stepline.schemas.Text;
import java.time.Instant;
import org.jspecify.annotations.Nullable;

/**
 * Which records are wanted. Times are those of publishing.
 *
 * @param run a run's id; null for all runs
 * @param toMs the first time that is not wanted
 */
public record Slice(@Nullable String run, long fromMs, long toMs) {
  public static final Slice ALL = new Slice(null, Long.MIN_VALUE, Long.MAX_VALUE);

  boolean hasStart() {
    return fromMs != Long.MIN_VALUE;
  }

  boolean hasEnd() {
    return toMs != Long.MAX_VALUE;
  }

  boolean holdsRun(@Nullable String runId) {
    return run == null || run.equals(runId);
  }

  boolean holdsTime(long publishedMs) {
    return publishedMs >= fromMs && publishedMs < toMs;
  }

  /** Such as {@code run live-1 from 2026-03-01T14:00:00Z}. */
  @Override
  public String toString() {
    return (run == null ? "any run" : "run " + Text.shorten(run, 200))
        + (hasStart() ? " from " + Instant.ofEpochMilli(fromMs) : "")
        + (hasEnd() ? " until " + Instant.ofEpochMilli(toMs) : "");
  }
}
