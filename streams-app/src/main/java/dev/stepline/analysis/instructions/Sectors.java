package dev.stepline.analysis.instructions;

import dev.stepline.schemas.InstructionSums;
import java.util.Arrays;

/** Counts the 32-byte sectors of one global request. */
final class Sectors {
  private static final int SECTOR_BITS =
      Integer.numberOfTrailingZeros(InstructionSums.SECTOR_BYTES);

  private int touched;
  private int least;

  /** It may sort the addresses. */
  void count(long[] addresses, int lanes, int laneBytes) {
    for (int lane = 1; lane < lanes; lane++) {
      if (addresses[lane] < addresses[lane - 1]) {
        Arrays.sort(addresses, 0, lanes);
        break;
      }
    }
    long distinctBytes = 0;
    long sectors = 0;
    long end = addresses[0];
    long endSector = end >> SECTOR_BITS;
    for (int lane = 0; lane < lanes; lane++) {
      long from = Math.max(end, addresses[lane]);
      end = addresses[lane] + laneBytes;
      distinctBytes += end - from;
      long fromSector = Math.max(endSector, addresses[lane] >> SECTOR_BITS);
      endSector = ((end - 1) >> SECTOR_BITS) + 1;
      sectors += endSector - fromSector;
    }
    touched = (int) sectors;
    least = (int) ((distinctBytes + InstructionSums.SECTOR_BYTES - 1) >> SECTOR_BITS);
  }

  int touched() {
    return touched;
  }

  /** The fewest that could hold the bytes asked for. */
  int least() {
    return least;
  }
}
