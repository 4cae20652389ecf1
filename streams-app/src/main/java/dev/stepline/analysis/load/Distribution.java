package dev.stepline.analysis.load;

import static java.util.Objects.requireNonNull;

import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** Exact percentiles of at least one duration. Equal values are held once, with their count. */
public final class Distribution {

  private final long[] valuesNs;

  /** How many values are at or under each. */
  private final long[] ranks;

  private final double meanNs;

  private Distribution(Map<Long, long[]> counts) {
    valuesNs = counts.keySet().stream().mapToLong(Long::longValue).toArray();
    Arrays.sort(valuesNs);
    ranks = new long[valuesNs.length];
    long seen = 0;
    double sumNs = 0;
    for (int i = 0; i < valuesNs.length; i++) {
      long count = requireNonNull(counts.get(valuesNs[i]))[0];
      seen += count;
      ranks[i] = seen;
      sumNs += (double) valuesNs[i] * count;
    }
    meanNs = sumNs / seen;
  }

  public long count() {
    return ranks[ranks.length - 1];
  }

  public long meanNs() {
    return Math.round(meanNs);
  }

  /** From 0 to 100, interpolated between the two nearest values as NumPy does. */
  public long percentileNs(double percent) {
    double position = percent / 100 * (count() - 1);
    long belowNs = at((long) Math.floor(position));
    long aboveNs = at((long) Math.ceil(position));
    return belowNs + Math.round((aboveNs - belowNs) * (position - Math.floor(position)));
  }

  /** Whether one value at least is expected above this percentile: 100 values for the 99th. */
  public boolean supports(double percent) {
    return supports(count(), percent);
  }

  /** Null for a percentile above the median that too few values support. */
  public @Nullable Long shownNs(double percent) {
    return percent <= 50 || supports(percent) ? percentileNs(percent) : null;
  }

  static boolean supports(long count, double percent) {
    return percent == 100 || count * (100 - percent) >= 100 - 1e-6;
  }

  private long at(long index) {
    int found = Arrays.binarySearch(ranks, index + 1);
    return valuesNs[found >= 0 ? found : -found - 1];
  }

  /** Gathers the values. */
  public static final class Builder {
    private final Map<Long, long[]> counts = new HashMap<>();

    public void add(@Nullable Long valueNs) {
      if (valueNs != null) {
        counts.computeIfAbsent(valueNs, unused -> new long[1])[0]++;
      }
    }

    /** Null if there were none. */
    public @Nullable Distribution build() {
      return counts.isEmpty() ? null : new Distribution(counts);
    }
  }
}
