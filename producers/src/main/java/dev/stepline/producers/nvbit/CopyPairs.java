package dev.stepline.producers.nvbit;

import java.util.HashSet;
import java.util.Set;

/**
 * LDGSTS copies from global to shared memory, and tracers list it once for each: the shared address
 * first. Accel-Sim's grouped files keep the second line alone, and so does Stepline.
 */
final class CopyPairs {
  private final Set<Object> warpsBetweenLines = new HashSet<>();

  static boolean isCopy(String opcode) {
    return opcode.startsWith("LDGSTS");
  }

  /** Takes a line with such a copy, and says whether it is the first of its two. */
  boolean isFirst(Object warp) {
    return !warpsBetweenLines.remove(warp) && warpsBetweenLines.add(warp);
  }
}
