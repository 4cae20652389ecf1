package dev.stepline.analysis.efficiency;

import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.Calibration;
import dev.stepline.schemas.Text;
import org.jspecify.annotations.Nullable;

/**
 * What a run may not say of how it was served. Null takes the run's word, or the config's.
 *
 * @param gpu a name from the table of peaks
 * @param peakTflops dense, at the precision that the model computes in
 * @param kvBits of one value in the KV cache; null for 16
 */
public record Hardware(
    @Nullable String gpu,
    @Nullable Double peakTflops,
    @Nullable Double peakGbps,
    @Nullable Integer tensorParallel,
    @Nullable Integer pipelineParallel,
    @Nullable Double weightBits,
    @Nullable Double kvBits) {
  public static final Hardware AS_RECORDED = new Hardware(null, null, null, null, null, null, null);

  public Hardware {
    requireWithin("--peak-tflops", peakTflops, 1_000_000);
    requireWithin("--peak-gbps", peakGbps, 1_000_000);
    requireWithin("--tensor-parallel", tensorParallel, 4096);
    requireWithin("--pipeline-parallel", pipelineParallel, 4096);
    requireWithin("--weight-bits", weightBits, 32);
    requireWithin("--kv-bits", kvBits, 32);
    if (gpu != null && GpuPeaks.of(gpu) == null) {
      throw new BadInputException(
          "the peaks of '"
              + Text.shorten(gpu, 60)
              + "' are not known; give a whole name such as 'H100 SXM', or --peak-tflops and --peak-gbps");
    }
  }

  private static void requireWithin(String name, @Nullable Number value, long most) {
    if (value != null && !(value.doubleValue() >= 1 && value.doubleValue() <= most)) {
      throw new BadInputException(name + " must be from 1 to " + Text.number(most));
    }
  }

  /** Null unless both peaks are known. */
  @Nullable Roofs roofs(@Nullable String name, @Nullable Calibration measured) {
    return Roofs.of(
        name,
        measured,
        peakTflops == null ? null : 1e12 * peakTflops,
        peakGbps == null ? null : 1e9 * peakGbps);
  }

  /** With no calibration. */
  @Nullable GpuPeaks peaks(@Nullable String name) {
    Roofs roofs = roofs(name, null);
    return roofs == null ? null : roofs.peaks();
  }
}
