package dev.stepline.schemas;

import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;

/**
 * A local file that is stored with a run as it is.
 *
 * @param key its path within the run's folder, such as {@code traced/traces/kernelslist}
 */
public record Attachment(String key, Path file) {
  public Attachment {
    if (Arrays.stream(key.split("/", -1)).anyMatch(List.of("", ".", "..")::contains)) {
      throw new BadInputException("'" + Text.shorten(key, 200) + "' is no path within a run");
    }
  }
}
