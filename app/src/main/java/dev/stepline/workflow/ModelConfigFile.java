package dev.stepline.workflow;

import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.core.json.JsonReadFeature;
import com.fasterxml.jackson.databind.DeserializationFeature;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.json.JsonMapper;
import dev.stepline.analysis.layers.ModelLayers;
import dev.stepline.analysis.places.RunKinds;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.Text;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/** Reads a model's {@code config.json}, given the file or its folder. */
final class ModelConfigFile {
  private static final int MOST_CONFIG_BYTES = 16 << 20;
  private static final String CONFIG = "config.json";

  private ModelConfigFile() {}

  /** Bad input, found here or by {@code parse}, is reported with the file's name. */
  static <T> T read(Path fileOrFolder, Function<JsonNode, T> parse) {
    Path file = Files.isDirectory(fileOrFolder) ? fileOrFolder.resolve(CONFIG) : fileOrFolder;
    try (InputStream in = Files.newInputStream(file)) {
      byte[] bytes = in.readNBytes(MOST_CONFIG_BYTES + 1);
      if (bytes.length > MOST_CONFIG_BYTES) {
        throw new BadInputException("it is over 16 MB, so it is not a model's " + CONFIG);
      }
      // Python writes Infinity and NaN into some configs.
      JsonMapper json =
          JsonMapper.builder()
              .enable(JsonReadFeature.ALLOW_NON_NUMERIC_NUMBERS)
              .enable(DeserializationFeature.FAIL_ON_TRAILING_TOKENS)
              .build();
      return parse.apply(json.readTree(bytes));
    } catch (JsonProcessingException e) {
      throw new BadInputException(
          file
              + ": it is not JSON"
              + (e.getLocation() == null ? "" : ", at line " + e.getLocation().getLineNr())
              + "; expected a model's "
              + CONFIG,
          e);
    } catch (IOException | BadInputException e) {
      throw BadInputException.of(file, e);
    }
  }

  /** One for each layer; empty with no config. */
  static List<String> layerKinds(@Nullable Path fileOrFolder) {
    return fileOrFolder == null
        ? List.of()
        : read(
            fileOrFolder,
            json -> {
              List<String> kinds = ModelLayers.of(json).kinds();
              if (kinds.size() > RunKinds.MOST_LAYERS) {
                throw new BadInputException(
                    "it gives over " + Text.number(RunKinds.MOST_LAYERS) + " layers");
              }
              return kinds;
            });
  }
}
