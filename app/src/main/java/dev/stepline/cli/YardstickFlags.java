package dev.stepline.cli;

import dev.stepline.connectors.storage.S3Options;
import dev.stepline.schemas.BadInputException;
import dev.stepline.workflow.Yardsticks;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** The yardstick that kernels are held against, and what a run may not say of how it was served. */
final class YardstickFlags {
  @Option(
      names = "--yardstick",
      paramLabel = "YARDSTICK",
      description =
          "Hold each kernel against its time alone, from this folder or s3://bucket/prefix.")
  private @Nullable String location;

  @Option(
      names = "--gpu",
      paramLabel = "NAME",
      description = "With --yardstick, for a run that does not name its GPU.")
  private @Nullable String gpu;

  @Option(
      names = "--tensor-parallel",
      paramLabel = "N",
      description = "With --yardstick, for a trace of a rank that works with others.")
  private @Nullable Integer tensorParallel;

  @Option(
      names = "--graph-sizes",
      paramLabel = "N",
      split = ",",
      description =
          "With --yardstick, the tokens of each CUDA graph. Default: a live run's, else vLLM's defaults.")
  private List<Long> graphSizes = new ArrayList<>();

  /** Null when none is given. */
  @Nullable Yardsticks open(S3Options s3) {
    if (location != null) {
      return new Yardsticks(new Yardsticks.Options(location, gpu, tensorParallel, graphSizes), s3);
    } else if (gpu != null || tensorParallel != null || !graphSizes.isEmpty()) {
      throw new BadInputException("--gpu, --tensor-parallel and --graph-sizes need --yardstick");
    }
    return null;
  }
}
