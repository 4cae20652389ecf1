package dev.stepline.workflow;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.InvalidPathException;
import java.nio.file.Path;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** Finds the {@code config.json} of a served model on this host. It downloads nothing. */
public final class ModelFolders {
  private static final String CONFIG = "config.json";

  private ModelFolders() {}

  /** The model is a folder, or a name in Hugging Face's cache. Null if it is neither. */
  public static @Nullable Path configOf(String model, Map<String, String> variables) {
    try {
      Path own = Path.of(model, CONFIG);
      if (Files.isRegularFile(own)) {
        return own;
      }
      String home =
          variables.getOrDefault(
              "HF_HOME",
              variables.getOrDefault(
                      "XDG_CACHE_HOME", variables.getOrDefault("HOME", "") + "/.cache")
                  + "/huggingface");
      Path cached =
          Path.of(
              variables.getOrDefault("HF_HUB_CACHE", home + "/hub"),
              "models--" + model.replace("/", "--"));
      Path config =
          cached
              .resolve("snapshots")
              .resolve(Files.readString(cached.resolve("refs/main")).strip())
              .resolve(CONFIG);
      return Files.isRegularFile(config) ? config : null;
    } catch (IOException | InvalidPathException notThere) {
      return null;
    }
  }
}
