package dev.stepline.schemas;

import java.util.Arrays;

/** The time covered by any of a set of intervals, added in any order. */
public final class IntervalUnion {
  private long[] startsNs = new long[16];
  private long[] endsNs = new long[16];
  private int size;
  private boolean merged = true;

  public void add(long startNs, long endNs) {
    if (endNs <= startNs) {
      return;
    }
    if (size > 0 && startNs >= startsNs[size - 1] && startNs <= endsNs[size - 1]) {
      endsNs[size - 1] = Math.max(endsNs[size - 1], endNs);
      return;
    }
    if (size == startsNs.length) {
      merge();
      if (size > startsNs.length * 2L / 3) {
        startsNs = Arrays.copyOf(startsNs, startsNs.length * 3 / 2);
        endsNs = Arrays.copyOf(endsNs, startsNs.length);
      }
    }
    merged &= size == 0 || startNs > endsNs[size - 1];
    startsNs[size] = startNs;
    endsNs[size++] = endNs;
  }

  public long totalNs() {
    return totalWithinNs(Long.MIN_VALUE, Long.MAX_VALUE);
  }

  public long totalWithinNs(long fromNs, long toNs) {
    merge();
    long totalNs = 0;
    for (int i = 0; i < size; i++) {
      long startNs = Math.max(startsNs[i], fromNs);
      long endNs = Math.min(endsNs[i], toNs);
      totalNs += endNs > startNs ? endNs - startNs : 0;
    }
    return totalNs;
  }

  /** How many disjoint pieces there are; they are numbered in time order. */
  public int pieces() {
    merge();
    return size;
  }

  public long startNs(int piece) {
    merge();
    return startsNs[piece];
  }

  public long endNs(int piece) {
    merge();
    return endsNs[piece];
  }

  /** A union does not depend on which start belongs to which end, so each sorts alone. */
  private void merge() {
    if (merged) {
      return;
    }
    Arrays.sort(startsNs, 0, size);
    Arrays.sort(endsNs, 0, size);
    int last = 0;
    for (int i = 1; i < size; i++) {
      if (startsNs[i] > endsNs[last]) {
        startsNs[++last] = startsNs[i];
      }
      endsNs[last] = endsNs[i];
    }
    size = last + 1;
    merged = true;
  }
}
