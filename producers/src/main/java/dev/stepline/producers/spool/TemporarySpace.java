package dev.stepline.producers.spool;

import dev.stepline.schemas.BadInputException;
import java.io.File;

/** Refuses to write on before the temporary folder is full, as other programs need it too. */
public final class TemporarySpace {
  private static final long CHECK_EVERY_BYTES = 16_000_000;
  private static final long LEAST_FREE_BYTES = 100_000_000;

  private final File folder;
  private long uncheckedBytes;

  public TemporarySpace() {
    this(new File(System.getProperty("java.io.tmpdir")));
  }

  TemporarySpace(File folder) {
    this.folder = folder;
  }

  /** Call it before writing so many bytes there. */
  public void take(long bytes) {
    uncheckedBytes += bytes;
    if (uncheckedBytes < CHECK_EVERY_BYTES) {
      return;
    }
    uncheckedBytes = 0;
    // A file system that does not tell its size says 0 of both.
    if (folder.getUsableSpace() < LEAST_FREE_BYTES && folder.getTotalSpace() > 0) {
      throw new BadInputException(
          "the temporary folder "
              + folder
              + " has under "
              + LEAST_FREE_BYTES / 1_000_000
              + " MB free; name another with STEPLINE_JAVA_OPTS=-Djava.io.tmpdir=FOLDER");
    }
  }
}
