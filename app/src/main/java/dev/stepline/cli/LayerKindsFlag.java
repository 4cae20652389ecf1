package dev.stepline.cli;

import java.nio.file.Path;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** The model's config, for the kinds of its layers. */
final class LayerKindsFlag {
  static final String DESCRIPTION =
      "The model's config.json, or its folder: names the kinds of its layers.";

  @Option(
      names = {"--config", "--model-config"},
      paramLabel = "FILE",
      description = DESCRIPTION)
  private @Nullable Path config;

  @Nullable Path config() {
    return config;
  }
}
