package dev.stepline.producers.profile;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.stepline.schemas.BadInputException;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;

/** The small JSON files that a profile and its stages exchange. */
public final class JsonFiles {
  /** Of all of them, and the same as the plugin's. */
  public static final int FORMAT_VERSION = 1;

  public static final ObjectMapper MAPPER = new ObjectMapper();

  private JsonFiles() {}

  public static ObjectNode versioned() {
    return MAPPER.createObjectNode().put("format_version", FORMAT_VERSION);
  }

  public static JsonNode read(Path file) {
    try (InputStream in = Files.newInputStream(file)) {
      return MAPPER.readTree(in);
    } catch (IOException e) {
      throw BadInputException.of(file, e);
    }
  }

  /** As it would be after a write and a read, so that it can be compared with a stored one. */
  public static ObjectNode asRead(ObjectNode json) {
    try {
      return (ObjectNode) MAPPER.readTree(MAPPER.writeValueAsBytes(json));
    } catch (IOException e) {
      throw BadInputException.of("the workload is not plain JSON", e);
    }
  }

  /** A reader finds the old content or the new, whenever this process is killed. */
  public static void write(Path file, Object content) {
    Path partial = file.resolveSibling("." + file.getFileName() + ".part");
    try {
      MAPPER.writerWithDefaultPrettyPrinter().writeValue(partial.toFile(), content);
      Files.move(partial, file, StandardCopyOption.ATOMIC_MOVE);
    } catch (IOException e) {
      throw BadInputException.of(file, e);
    }
  }
}
