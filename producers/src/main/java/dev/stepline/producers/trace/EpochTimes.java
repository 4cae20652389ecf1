package dev.stepline.producers.trace;

import dev.stepline.producers.input.Limits;

/** Moves a trace's times to the epoch, and keeps them where any two can be subtracted. */
public final class EpochTimes {
  private static final long MOST_SECONDS = 4_000_000_000L;

  private EpochTimes() {}

  public static long of(long clockBaseNs, long traceNs) {
    // As doubles, which do not wrap round.
    if (Math.abs((double) clockBaseNs + traceNs) > MOST_SECONDS * 1e9) {
      throw Limits.exceeded("a time in it is", MOST_SECONDS, "s from 1970");
    }
    return clockBaseNs + traceNs;
  }
}
