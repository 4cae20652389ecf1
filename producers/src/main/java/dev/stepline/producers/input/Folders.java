package dev.stepline.producers.input;

import dev.stepline.schemas.BadInputException;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;

/** Lists a user's folder. */
public final class Folders {
  private Folders() {}

  /** Its entries by name. A failure is a {@link BadInputException} that names the folder. */
  public static List<Path> list(Path folder) {
    try (Stream<Path> listing = Files.list(folder)) {
      return listing.sorted().toList();
    } catch (IOException e) {
      throw BadInputException.of(folder, e);
    }
  }
}
