package dev.stepline.analysis.yardstick;

import static java.util.Objects.requireNonNull;

import dev.stepline.analysis.efficiency.GpuPeaks;
import dev.stepline.analysis.efficiency.Roofs;
import dev.stepline.analysis.sweep.CaseCost;
import dev.stepline.analysis.sweep.DataType;
import dev.stepline.analysis.sweep.Dim;
import dev.stepline.analysis.sweep.SweepCase;
import org.jspecify.annotations.Nullable;

/**
 * A result with its rates and its rank.
 *
 * @param roofs null for a CPU, and for a GPU whose peaks are not known
 * @param rivals the results of its shape and type, on its device and from its source, itself
 *     included
 * @param bestNs the least median among them
 */
public record SoloRow(SoloResult result, @Nullable Roofs roofs, int rivals, double bestNs) {
  private @Nullable CaseCost cost() {
    SweepCase known = result.sweepCase();
    return known == null ? null : known.cost();
  }

  /** Counted from the shape, over all of its GPUs. */
  public @Nullable Double flopsPerSecond() {
    CaseCost cost = cost();
    return cost == null ? null : 1e9 * cost.flops() / result.timeNs().median();
  }

  /** The least traffic that the shape needs, not what the kernel moved. */
  public @Nullable Double bytesPerSecond() {
    CaseCost cost = cost();
    return cost == null ? null : 1e9 * cost.bytes() / result.timeNs().median();
  }

  /**
   * The least time that the roofs allow over the time taken. Null where no GPU could be so fast.
   */
  public @Nullable Double roofShare() {
    return hasRoof() && !isOverPeak() ? shareOf(requireNonNull(roofs).peaks()) : null;
  }

  public boolean isOverPeak() {
    return hasRoof() && shareOf(requireNonNull(roofs).ceiling()) > 1;
  }

  /** Which roof it would meet first: compute or memory. */
  public @Nullable String bound() {
    if (roofShare() == null) {
      return null;
    }
    GpuPeaks peaks = requireNonNull(roofs).peaks();
    return computeShare(peaks) > memoryShare(peaks) ? "compute" : "memory";
  }

  /** No peak is known for products in FP32. */
  private boolean hasRoof() {
    SweepCase known = result.sweepCase();
    return roofs != null
        && known != null
        && known.cost() != null
        && !(known.type() == DataType.FP32 && KernelTypes.multiplies(known.operation()));
  }

  private double shareOf(GpuPeaks peaks) {
    long gpus = requireNonNull(result.sweepCase()).shape().sizes().getOrDefault(Dim.GPUS, 1L);
    return Math.max(computeShare(peaks), memoryShare(peaks)) / gpus;
  }

  private double computeShare(GpuPeaks peaks) {
    boolean fp8 = requireNonNull(result.sweepCase()).type().isFp8();
    return requireNonNull(flopsPerSecond())
        / (fp8 ? peaks.fp8FlopsPerSecond() : peaks.flopsPerSecond());
  }

  private double memoryShare(GpuPeaks peaks) {
    return requireNonNull(bytesPerSecond()) / peaks.bytesPerSecond();
  }

  /** Null for a kernel with no shape. */
  public @Nullable Double timesBest() {
    return result.sweepCase() == null ? null : result.timeNs().median() / bestNs;
  }
}
