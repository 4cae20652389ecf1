package dev.stepline.analysis.compare;

import dev.stepline.analysis.places.LayerGrid;
import dev.stepline.schemas.KernelTotal;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * One step, over all its ranks.
 *
 * @param position its place among the steps of its side
 * @param kvTokens 0 when unknown
 * @param tokens prefill and decode together; 0 when unknown
 * @param scale what its measured time was multiplied by, to allow for its tokens
 * @param valueNs its period, or its kernel time
 * @param wallNs stands in for the period against a side that has no clock
 * @param kernels what makes up the kernel time; empty for a period
 * @param layers the same by layer; null for a period, and where they are not known
 */
record Sample(
    long position,
    long kvTokens,
    long tokens,
    double scale,
    long valueNs,
    long wallNs,
    List<KernelTotal> kernels,
    @Nullable LayerGrid layers) {
  private static final long GOLDEN_RATIO_BITS = 0x9E3779B97F4A7C15L;

  Sample byWall() {
    return valued(wallNs);
  }

  Sample valued(long otherNs) {
    return new Sample(position, kvTokens, tokens, scale, otherNs, wallNs, kernels, layers);
  }

  Sample scaled(double by) {
    return new Sample(
        position,
        kvTokens,
        tokens,
        scale * by,
        Math.round(valueNs * by),
        Math.round(wallNs * by),
        kernels.stream()
            .map(
                kernel ->
                    new KernelTotal(
                        kernel.name(), kernel.count(), Math.round(kernel.totalNs() * by)))
            .toList(),
        layers == null ? null : layers.scaled(group -> by));
  }

  /**
   * Each level of thinning keeps half of the one before. Positions are hashed, so that a pattern
   * such as every fourth step is neither lost nor magnified.
   */
  boolean survives(int level) {
    return Long.numberOfLeadingZeros(position * GOLDEN_RATIO_BITS) >= level;
  }

  /** Roughly, in units of a period's sample. */
  int memory() {
    return 1 + kernels.size() + (layers == null ? 0 : layers.rows());
  }
}
