package dev.stepline.workflow;

import dev.stepline.producers.sweep.DimensionFile;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * Where a sweep's sizes come from. Files and a config add up.
 *
 * @param config a model's {@code config.json}, or its folder
 * @param tensorParallel null for the ranks of the run, or else 1
 * @param run one whose steps give tokens, batches and lengths, and whose trace may give products
 */
public record SweepSources(
    Map<DimensionFile, Path> files,
    @Nullable Path config,
    @Nullable Integer tensorParallel,
    @Nullable Inputs run,
    List<Long> tokens,
    List<Long> batches,
    List<Long> lengths) {

  /** One model at the usual loads. */
  public static SweepSources of(Path config, int tensorParallel) {
    return new SweepSources(
        Map.of(), config, tensorParallel, null, List.of(), List.of(), List.of());
  }
}
