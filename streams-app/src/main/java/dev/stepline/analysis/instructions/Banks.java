package dev.stepline.analysis.instructions;

import dev.stepline.schemas.InstructionColumnsCodec;
import java.util.Arrays;

/**
 * Counts the bank conflicts of one shared request. There are 32 banks of 4-byte words. A pass
 * serves 128 bytes: a whole warp, half a warp at 8 bytes a lane, or a quarter at 16. Lanes that
 * want one word share it, and each further word of one bank takes another pass.
 */
final class Banks {
  private static final int BANKS = 32;
  private static final int WORD_BYTES = 4;

  private final long[] words = new long[BANKS];
  private final int[] wordsInBank = new int[BANKS];

  /** The addresses are those of the mask's lanes, in order. */
  int conflicts(long[] addresses, int mask, int laneBytes) {
    int laneWords = Math.min(BANKS, Integer.highestOneBit(Math.max(1, laneBytes / WORD_BYTES)));
    int passLanes = BANKS / laneWords;
    int conflicts = 0;
    int next = 0;
    for (int first = 0; first < InstructionColumnsCodec.LANES; first += passLanes) {
      int lanes = Integer.bitCount((int) ((mask >>> first) & ((1L << passLanes) - 1)));
      int count = 0;
      int banksInUse = 0;
      for (int lane = 0; lane < lanes; lane++) {
        long word = addresses[next++] >>> 2;
        for (int i = 0; i < laneWords; i++) {
          words[count++] = word + i;
          banksInUse |= 1 << (int) ((word + i) % BANKS);
        }
      }
      conflicts += Integer.bitCount(banksInUse) == count ? 0 : mostWordsInBank(count) - 1;
    }
    return conflicts;
  }

  private int mostWordsInBank(int count) {
    Arrays.sort(words, 0, count);
    Arrays.fill(wordsInBank, 0);
    int most = 0;
    for (int i = 0; i < count; i++) {
      if (i == 0 || words[i] != words[i - 1]) {
        most = Math.max(most, ++wordsInBank[(int) (words[i] % BANKS)]);
      }
    }
    return most;
  }
}
