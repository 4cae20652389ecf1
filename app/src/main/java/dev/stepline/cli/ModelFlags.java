package dev.stepline.cli;

import dev.stepline.analysis.efficiency.Hardware;
import dev.stepline.schemas.BadInputException;
import java.nio.file.Path;
import java.util.Objects;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** The model and the hardware, for the roofline. */
final class ModelFlags {
  @Option(
      names = {"--config", "--model-config"},
      paramLabel = "FILE",
      description = "The model's config.json, or its folder: adds the roofline.")
  private @Nullable Path config;

  @Option(
      names = "--gpu",
      paramLabel = "NAME",
      description = "Such as 'H100 SXM'. Default: the run's.")
  private @Nullable String gpu;

  @Option(
      names = "--peak-tflops",
      paramLabel = "N",
      description = "One GPU's dense peak, in TFLOP/s.")
  private @Nullable Double peakTflops;

  @Option(
      names = "--peak-gbps",
      paramLabel = "N",
      description = "One GPU's memory bandwidth, in GB/s.")
  private @Nullable Double peakGbps;

  @Option(
      names = "--tensor-parallel",
      paramLabel = "N",
      description = "Default: the run's ranks in one pipeline stage.")
  private @Nullable Integer tensorParallel;

  @Option(
      names = "--pipeline-parallel",
      paramLabel = "N",
      description = "Default: a live run's, else 1.")
  private @Nullable Integer pipelineParallel;

  @Option(
      names = "--weight-bits",
      paramLabel = "N",
      description = "For weights quantised at load time. Default: the config's.")
  private @Nullable Double weightBits;

  @Option(
      names = "--kv-bits",
      paramLabel = "N",
      description = "8 for an FP8 KV cache. Default: 16.")
  private @Nullable Double kvBits;

  @Nullable Path config() {
    return config;
  }

  Hardware hardware() {
    if (config == null
        && Stream.of(gpu, peakTflops, peakGbps, weightBits, kvBits).anyMatch(Objects::nonNull)) {
      throw new BadInputException("the roofline needs --config: the model's config.json");
    }
    return hardwareForAnyConfig();
  }

  /** For a caller that can find the config by itself. */
  Hardware hardwareForAnyConfig() {
    return new Hardware(
        gpu, peakTflops, peakGbps, tensorParallel, pipelineParallel, weightBits, kvBits);
  }
}
