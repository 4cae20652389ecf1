package dev.stepline.analysis.efficiency;

import static java.util.Objects.requireNonNullElse;

import dev.stepline.analysis.reconcile.Robust;
import dev.stepline.schemas.avro.GpuSample;
import java.util.Arrays;
import java.util.stream.IntStream;
import java.util.stream.LongStream;

/**
 * One GPU's energy over time, taken as even between two samples. It comes from the energy counter,
 * and from power readings where there is none or it was reset. Across a gap it is unknown.
 */
public final class EnergyCurve {
  private static final long MISSING = -1;
  private static final double MOST_WATTS = 20_000;
  private static final int GAP_IN_USUAL_INTERVALS = 10;
  private static final long SHORTEST_GAP_NS = 1_000_000_000;

  private final long[] timesNs;
  private final double[] joules;
  private final int[] gapsBefore;
  private final long intervalNs;
  private boolean usesPower;

  /** Takes samples in time order, and ignores any others. */
  public static final class Builder {
    private final LongStream.Builder timesNs = LongStream.builder();
    private final LongStream.Builder millijoules = LongStream.builder();
    private final LongStream.Builder milliwatts = LongStream.builder();
    private long latestNs = Long.MIN_VALUE;

    public void add(GpuSample sample) {
      Long timeNs = sample.getTimeNs();
      if (timeNs != null
          && timeNs > latestNs
          && (sample.getEnergyMillijoules() != null || sample.getPowerMilliwatts() != null)) {
        latestNs = timeNs;
        timesNs.add(timeNs);
        millijoules.add(requireNonNullElse(sample.getEnergyMillijoules(), MISSING));
        milliwatts.add(requireNonNullElse(sample.getPowerMilliwatts(), MISSING));
      }
    }

    public EnergyCurve build() {
      return new EnergyCurve(
          timesNs.build().toArray(), millijoules.build().toArray(), milliwatts.build().toArray());
    }
  }

  private EnergyCurve(long[] timesNs, long[] millijoules, long[] milliwatts) {
    this.timesNs = timesNs;
    joules = new double[timesNs.length];
    gapsBefore = new int[timesNs.length];
    intervalNs =
        timesNs.length < 2
            ? 0
            : (long)
                Robust.median(
                    IntStream.range(1, timesNs.length)
                        .mapToDouble(i -> timesNs[i] - timesNs[i - 1])
                        .toArray());
    long gapNs = Math.max(SHORTEST_GAP_NS, GAP_IN_USUAL_INTERVALS * intervalNs);
    double[] counterWatts = counterWatts(millijoules, gapNs);
    for (int i = 1; i < timesNs.length; i++) {
      double watts = counterWatts[i];
      if (watts == 0 && milliwatts[i - 1] >= 0 && milliwatts[i] >= 0) {
        watts = (milliwatts[i - 1] + milliwatts[i]) / 2e3;
        usesPower = true;
      }
      long lengthNs = timesNs[i] - timesNs[i - 1];
      gapsBefore[i] = gapsBefore[i - 1] + (watts == 0 || lengthNs > gapNs ? 1 : 0);
      joules[i] = joules[i - 1] + watts * lengthNs / 1e9;
    }
  }

  /**
   * Up to each sample; 0 where the counter does not tell. The driver may update it less often than
   * it is read, so a rise is spread back to the previous one.
   */
  private double[] counterWatts(long[] millijoules, long gapNs) {
    double[] watts = new double[timesNs.length];
    int from = 0;
    for (int i = 1; i < timesNs.length; i++) {
      if (millijoules[i] != millijoules[from]) {
        long lengthNs = timesNs[i] - timesNs[from];
        double mean = (millijoules[i] - millijoules[from]) * 1e6 / lengthNs;
        if (millijoules[from] >= 0 && mean > 0 && mean < MOST_WATTS && lengthNs <= gapNs) {
          Arrays.fill(watts, from + 1, i + 1, mean);
        }
        from = i;
      }
    }
    return watts;
  }

  /** NaN unless samples cover all of it. */
  public double joulesBetween(long fromNs, long toNs) {
    if (!hasReadings() || fromNs < timesNs[0] || toNs > timesNs[timesNs.length - 1]) {
      return Double.NaN;
    }
    int first = intervalEnd(fromNs + 1);
    int last = intervalEnd(toNs);
    return gapsBefore[last] > gapsBefore[first - 1]
        ? Double.NaN
        : joulesAt(last, toNs) - joulesAt(first, fromNs);
  }

  private int intervalEnd(long timeNs) {
    int found = Arrays.binarySearch(timesNs, timeNs);
    return Math.max(1, Math.min(timesNs.length - 1, found >= 0 ? found : -found - 1));
  }

  private double joulesAt(int end, long timeNs) {
    double part = (double) (timeNs - timesNs[end - 1]) / (timesNs[end] - timesNs[end - 1]);
    return joules[end - 1] + part * (joules[end] - joules[end - 1]);
  }

  boolean hasReadings() {
    return timesNs.length > 1;
  }

  long intervalNs() {
    return intervalNs;
  }

  boolean usesPower() {
    return usesPower;
  }
}
