package dev.stepline.workflow;

import dev.stepline.analysis.layers.LayerFinder;
import java.nio.file.Path;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * How layers are found, and which pass is looked into. Null leaves a choice to Stepline.
 *
 * @param config a model's {@code config.json} or its folder
 * @param categories files of rules that go before the built-in ones
 */
public record LayerOptions(
    @Nullable Path config,
    List<Path> categories,
    LayerFinder.Overrides overrides,
    @Nullable Integer rank,
    @Nullable Integer pass) {
  public static final LayerOptions DEFAULTS =
      new LayerOptions(null, List.of(), LayerFinder.Overrides.NONE, null, null);

  public LayerOptions withConfig(Path file) {
    return new LayerOptions(file, categories, overrides, rank, pass);
  }

  public LayerOptions withPass(int number) {
    return new LayerOptions(config, categories, overrides, rank, number);
  }
}
