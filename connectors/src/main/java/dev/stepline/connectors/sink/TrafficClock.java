package dev.stepline.connectors.sink;

/**
 * How long a partition has been written to, by its records' timestamps. A pause counts for a minute
 * at most, so neither an outage of the analysis nor one wild timestamp makes a segment overdue.
 */
final class TrafficClock {
  private static final long LONGEST_PAUSE_MS = 60_000;

  private long latestMs = Long.MAX_VALUE;
  private long nowMs;

  long advance(long timestampMs) {
    if (timestampMs > latestMs) {
      nowMs += Math.min(LONGEST_PAUSE_MS, timestampMs - latestMs);
    }
    latestMs = Math.max(0, timestampMs);
    return nowMs;
  }
}
