package dev.stepline.connectors.yardstick;

import dev.stepline.connectors.Cleanup;
import dev.stepline.connectors.storage.Storage;
import dev.stepline.schemas.BadInputException;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.apache.commons.io.FileUtils;

/** Stores files that are made in memory. */
public final class SmallFiles {
  private SmallFiles() {}

  /** Each replaces the file of its name whole. */
  public static void store(Storage folder, Map<String, byte[]> contents) {
    try (Cleanup cleanup = new Cleanup()) {
      Path staging = Files.createTempDirectory("stepline-files-");
      cleanup.onClose(() -> FileUtils.deleteQuietly(staging.toFile()));
      List<Path> files = new ArrayList<>();
      for (Map.Entry<String, byte[]> file : contents.entrySet()) {
        files.add(Files.write(staging.resolve(file.getKey()), file.getValue()));
      }
      folder.replace(files);
    } catch (IOException e) {
      throw BadInputException.ofTemporaryFolder(e);
    }
  }
}
