package dev.stepline.analysis.instructions;

import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/**
 * Lines up two sequences in order, with as many pairs as can be. Often several ways are as good, as
 * when one of two equal neighbours is missing. Only the pairs that all of them share are kept:
 * those on both the earliest and the latest best path, between which all others lie.
 */
final class SequenceAlignment {
  static final int UNPAIRED = -1;

  /** It has a partner in some best way, but not the same one in all. */
  static final int AMBIGUOUS = -2;

  private static final long MOST_CELLS = 16_000_000;
  private static final int FIRST_SLACK = 4;
  private static final int OUTSIDE = Integer.MIN_VALUE / 2;

  /** Whether the left sequence's i-th and the right's j-th can be a pair. */
  interface Likeness {
    boolean test(int i, int j);
  }

  private final int leftSize;
  private final int rightSize;
  private final Likeness alike;
  private final int lowestShift;
  private final int width;

  /** The most pairs from (i, j) on, for those j - i that a path with few unpaired can reach. */
  private final int[] pairsFrom;

  private SequenceAlignment(
      int leftSize, int rightSize, Likeness alike, int lowestShift, int width) {
    this.leftSize = leftSize;
    this.rightSize = rightSize;
    this.alike = alike;
    this.lowestShift = lowestShift;
    this.width = width;
    this.pairsFrom = new int[(leftSize + 1) * width];
    for (int i = leftSize; i >= 0; i--) {
      for (int j = Math.min(rightSize, i + lowestShift + width - 1);
          j >= Math.max(0, i + lowestShift);
          j--) {
        int best = i == leftSize && j == rightSize ? 0 : Math.max(at(i + 1, j), at(i, j + 1));
        pairsFrom[i * width + j - i - lowestShift] = Math.max(best, viaPair(i, j));
      }
    }
  }

  /**
   * For each of the left, its partner's index, {@link #UNPAIRED} or {@link #AMBIGUOUS}. Null when
   * the sequences are too long for how much they differ.
   */
  static int @Nullable [] of(int leftSize, int rightSize, Likeness alike) {
    for (int slack = FIRST_SLACK; ; slack *= 2) {
      int lowest = Math.max(-leftSize, Math.min(0, rightSize - leftSize) - slack);
      int highest = Math.min(rightSize, Math.max(0, rightSize - leftSize) + slack);
      int width = highest - lowest + 1;
      if ((leftSize + 1L) * width > MOST_CELLS) {
        return null;
      }
      SequenceAlignment table = new SequenceAlignment(leftSize, rightSize, alike, lowest, width);
      if (Math.min(leftSize, rightSize) - table.at(0, 0) <= slack) {
        return table.sharedPairs();
      }
    }
  }

  private int at(int i, int j) {
    int column = j - i - lowestShift;
    return i > leftSize || j > rightSize || column < 0 || column >= width
        ? OUTSIDE
        : pairsFrom[i * width + column];
  }

  private int viaPair(int i, int j) {
    return i < leftSize && j < rightSize && alike.test(i, j) ? 1 + at(i + 1, j + 1) : OUTSIDE;
  }

  private int[] sharedPairs() {
    int[] earliest = path(1, 0);
    int[] latest = path(0, 1);
    Arrays.setAll(earliest, i -> earliest[i] == latest[i] ? latest[i] : AMBIGUOUS);
    return earliest;
  }

  /** The best path that leaves one side's elements unpaired whenever it can. */
  private int[] path(int leftStep, int rightStep) {
    int[] partners = new int[leftSize];
    Arrays.fill(partners, UNPAIRED);
    for (int i = 0, j = 0; at(i, j) > 0; ) {
      if (at(i + leftStep, j + rightStep) == at(i, j)) {
        i += leftStep;
        j += rightStep;
      } else if (viaPair(i, j) == at(i, j)) {
        partners[i++] = j++;
      } else {
        i += rightStep;
        j += leftStep;
      }
    }
    return partners;
  }
}
