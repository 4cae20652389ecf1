package dev.stepline.producers.load;

import java.util.Arrays;
import java.util.SplittableRandom;

/** When requests fall due at a rate, counted from the first. */
final class Arrivals {

  private Arrivals() {}

  /**
   * Random arrivals are a Poisson process with a known count: uniform times, sorted. The last is
   * where even arrivals would put it, so the rate is the one asked for, not just on average.
   */
  static long[] offsetsNs(int count, double perSecond, boolean even, SplittableRandom random) {
    long[] offsetsNs = new long[count];
    for (int i = 1; i < count; i++) {
      double place = even || i == count - 1 ? i : random.nextDouble() * (count - 1);
      offsetsNs[i] = Math.round(place * 1e9 / perSecond);
    }
    Arrays.sort(offsetsNs);
    return offsetsNs;
  }
}
