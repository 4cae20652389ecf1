package dev.stepline.analysis.reconcile;

import dev.stepline.schemas.IntervalUnion;
import java.util.Arrays;

/**
 * Maps measured times in a step's wall to corrected ones. Time in which the GPU was working keeps
 * its length and every gap is scaled alike, so durations, order and overlaps stay and no gap
 * becomes negative. Where in the step the overhead really fell is not known.
 */
final class GapWarp {
  private final long fromNs;
  private final long toNs;
  private final long[] startsNs;
  private final long[] endsNs;

  /** Element i is the work in the pieces before piece i. */
  private final long[] workBeforeNs;

  private final long gapNs;
  private final long correctedGapNs;
  private int latestPiece;

  /** The corrected wall must be no shorter than the work within the measured one. */
  GapWarp(IntervalUnion work, long fromNs, long toNs, long correctedWallNs) {
    this.fromNs = fromNs;
    this.toNs = toNs;
    int pieces = work.pieces();
    startsNs = new long[pieces];
    endsNs = new long[pieces];
    workBeforeNs = new long[pieces + 1];
    for (int i = 0; i < pieces; i++) {
      startsNs[i] = work.startNs(i);
      endsNs[i] = work.endNs(i);
      workBeforeNs[i + 1] = workBeforeNs[i] + insideWall(endsNs[i]) - insideWall(startsNs[i]);
    }
    gapNs = toNs - fromNs - workBeforeNs[pieces];
    correctedGapNs = correctedWallNs - workBeforeNs[pieces];
  }

  long map(long timeNs) {
    long insideNs = insideWall(timeNs);
    int piece = pieceAt(insideNs);
    long workNs =
        piece < 0
            ? 0
            : workBeforeNs[piece]
                + insideWall(Math.min(insideNs, endsNs[piece]))
                - insideWall(startsNs[piece]);
    long gapSoFarNs = insideNs - fromNs - workNs;
    long correctedSoFarNs =
        gapNs == 0 ? 0 : Math.round((double) gapSoFarNs / gapNs * correctedGapNs);
    return timeNs + correctedSoFarNs - gapSoFarNs;
  }

  /** The last piece that has begun, or -1. Work comes mostly in order, so it is seldom searched. */
  private int pieceAt(long timeNs) {
    if (!isLastBegun(latestPiece, timeNs) && !isLastBegun(++latestPiece, timeNs)) {
      int found = Arrays.binarySearch(startsNs, timeNs);
      latestPiece = found >= 0 ? found : -found - 2;
    }
    return latestPiece;
  }

  private boolean isLastBegun(int piece, long timeNs) {
    return piece >= 0
        && piece < startsNs.length
        && startsNs[piece] <= timeNs
        && (piece + 1 == startsNs.length || startsNs[piece + 1] > timeNs);
  }

  private long insideWall(long timeNs) {
    return Math.max(fromNs, Math.min(toNs, timeNs));
  }
}
