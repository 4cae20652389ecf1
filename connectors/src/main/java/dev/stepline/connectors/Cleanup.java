package dev.stepline.connectors;

import dev.stepline.schemas.BadInputException;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.concurrent.CancellationException;
import java.util.function.Supplier;
import org.apache.commons.io.FileUtils;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Closes things in reverse order: at the end of a block, or on Ctrl-C if that comes first. */
public final class Cleanup implements AutoCloseable {
  private static final Logger LOG = LoggerFactory.getLogger(Cleanup.class);

  private final Deque<AutoCloseable> open = new ArrayDeque<>();
  private final Thread onExit = new Thread(this::closeAll, "stepline-cleanup");
  private volatile boolean closing;

  public Cleanup() {
    Runtime.getRuntime().addShutdownHook(onExit);
  }

  /** Whether the process is being ended, in which case failures are its doing and not news. */
  public static boolean isExiting() {
    try {
      Runtime.getRuntime().removeShutdownHook(new Thread(() -> {}));
      return false;
    } catch (IllegalStateException exiting) {
      return true;
    }
  }

  /** Ctrl-C waits for this, so nothing is ever left half open. */
  public synchronized <T extends AutoCloseable> T open(Supplier<T> opener) {
    requireOpen();
    T resource = opener.get();
    open.push(resource);
    return resource;
  }

  public synchronized void onClose(AutoCloseable action) {
    requireOpen();
    open.push(action);
  }

  public synchronized Path temporaryFolder(String prefix) {
    requireOpen();
    try {
      Path folder = Files.createTempDirectory(prefix);
      open.push(() -> FileUtils.deleteQuietly(folder.toFile()));
      return folder;
    } catch (IOException e) {
      throw BadInputException.ofTemporaryFolder(e);
    }
  }

  @Override
  public void close() {
    closeAll();
    if (!isExiting()) {
      Runtime.getRuntime().removeShutdownHook(onExit);
    }
  }

  private void requireOpen() {
    if (closing) {
      throw new CancellationException();
    }
  }

  private void closeAll() {
    closing = true;
    synchronized (this) {
      while (!open.isEmpty()) {
        try {
          open.pop().close();
        } catch (Exception e) {
          LOG.debug("could not clean up", e);
        }
      }
    }
  }
}
