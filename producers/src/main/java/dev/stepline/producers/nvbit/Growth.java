package dev.stepline.producers.nvbit;

import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.function.BooleanSupplier;
import java.util.function.LongConsumer;
import org.apache.commons.io.input.ProxyInputStream;

/**
 * Waits for files that a tracer is still writing. No tracer says that it has finished, so it has
 * once nothing has come for a while.
 */
final class Growth {
  private static final Duration POLL = Duration.ofMillis(200);

  private final long quietNs;
  private final Runnable beforeWaiting;
  private final LongConsumer bytesRead;
  private long heardNs = System.nanoTime();
  private boolean over;

  Growth(Duration quiet, Runnable beforeWaiting, LongConsumer bytesRead) {
    this.quietNs = quiet.toNanos();
    this.beforeWaiting = beforeWaiting;
    this.bytesRead = bytesRead;
    this.over = quiet.isZero();
  }

  static Growth ofFinishedFiles(LongConsumer bytesRead) {
    return new Growth(Duration.ZERO, () -> {}, bytesRead);
  }

  void noteNews() {
    heardNs = System.nanoTime();
  }

  boolean isOver() {
    return over;
  }

  /** Waits a little; false, at once, when nothing more is expected. */
  boolean await() {
    over = over || System.nanoTime() - heardNs > quietNs;
    if (over) {
      return false;
    }
    beforeWaiting.run();
    try {
      Thread.sleep(POLL.toMillis());
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      over = true;
    }
    return true;
  }

  /** A file that ends only once it is known to be closed, or nothing more is expected. */
  InputStream open(Path file, BooleanSupplier isClosed) throws IOException {
    return new ProxyInputStream(Files.newInputStream(file)) {
      @Override
      public int read() throws IOException {
        byte[] one = new byte[1];
        return read(one, 0, 1) < 0 ? -1 : one[0] & 0xFF;
      }

      @Override
      public int read(byte[] into) throws IOException {
        return read(into, 0, into.length);
      }

      @Override
      public int read(byte[] into, int offset, int length) throws IOException {
        int count = in.read(into, offset, length);
        for (boolean last = over; count < 0 && !last; ) {
          // Its last bytes can come between a read and the news that it is closed.
          last = isClosed.getAsBoolean() || !await();
          count = in.read(into, offset, length);
        }
        if (count > 0) {
          noteNews();
          bytesRead.accept(count);
        }
        return count;
      }
    };
  }
}
