package dev.stepline.workflow;

import dev.stepline.connectors.storage.Storage;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.Keys;
import java.io.IOException;
import java.nio.channels.FileChannel;
import java.nio.channels.OverlappingFileLockException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.function.Supplier;
import org.apache.commons.io.FileUtils;

/** What one service keeps across restarts. Only one service at a time can have it. */
final class DataFolder implements AutoCloseable {
  private final Path folder;
  private final FileChannel lock;

  DataFolder(Path folder) {
    this.folder = folder;
    try {
      lock =
          FileChannel.open(
              Files.createDirectories(folder).resolve("lock"),
              StandardOpenOption.CREATE,
              StandardOpenOption.WRITE);
      if (!locks(lock)) {
        lock.close();
        throw new BadInputException(
            folder + ": another serve is using it; give each its own --data-dir");
      }
      removeScratch();
      Files.createDirectories(scratch());
    } catch (IOException e) {
      throw BadInputException.of(folder, e);
    }
  }

  /** Each role has its own, so that both can run on one machine. */
  static Path defaultFor(String out, ServeOptions.Role role) {
    String suffix = role == ServeOptions.Role.ALL ? "" : "-" + Keys.of(role);
    return Storage.isS3(out)
        ? StateHome.folder("serve" + suffix, out)
        : Path.of(out, ".stepline" + suffix);
  }

  static boolean remembers(Path folder, String name) {
    return Files.exists(folder.resolve(name));
  }

  private static boolean locks(FileChannel file) throws IOException {
    try {
      return file.tryLock() != null;
    } catch (OverlappingFileLockException heldInThisProcess) {
      return false;
    }
  }

  /** For temporary files. It is emptied at each start, so kills leave nothing to pile up. */
  Path scratch() {
    return folder.resolve("stepline-scratch");
  }

  /** The data folder may be one that the user has other things in, so no link is followed. */
  private void removeScratch() throws IOException {
    if (Files.isSymbolicLink(scratch())) {
      Files.delete(scratch());
    } else {
      FileUtils.deleteQuietly(scratch().toFile());
    }
  }

  Path broker() {
    return folder.resolve("kafka");
  }

  /** State is of one cluster's log, and means nothing on another. */
  Path state(String clusterId) {
    return folder.resolve("state").resolve(clusterId.replaceAll("\\W", "_"));
  }

  /** The value from the first start, which this supplier gave. */
  String remembered(String name, Supplier<String> first) {
    Path file = folder.resolve(name);
    try {
      if (!Files.exists(file) || Files.size(file) == 0) {
        Files.writeString(file, first.get());
      }
      return Files.readString(file).strip();
    } catch (IOException e) {
      throw BadInputException.of(file, e);
    }
  }

  @Override
  public void close() throws IOException {
    removeScratch();
    lock.close();
  }
}
