package dev.stepline.producers.vllm;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.EOFException;
import java.io.IOException;
import java.io.InputStream;
import java.net.HttpURLConnection;
import java.net.SocketTimeoutException;
import java.time.Duration;
import java.util.function.Consumer;

/** Reads a reply line by line, within limits on its size, its time and the memory that it takes. */
final class BodyLines {
  private static final int MOST_MEBIBYTES = 32;
  private static final int MOST_LINE_BYTES = 32 * 1024;

  private BodyLines() {}

  /**
   * An overlong line is cut. A reply that is cut off fails, since its last number may be too. The
   * caller disconnects.
   */
  static void read(HttpURLConnection connection, Duration limit, Consumer<String> lines)
      throws IOException {
    long startNs = System.nanoTime();
    byte[] chunk = new byte[8192];
    byte[] line = new byte[MOST_LINE_BYTES];
    int lineBytes = 0;
    long totalBytes = 0;
    InputStream in = connection.getInputStream();
    for (int read; (read = in.read(chunk)) >= 0; ) {
      totalBytes += read;
      if (totalBytes > MOST_MEBIBYTES << 20) {
        throw new IOException("the reply is over " + MOST_MEBIBYTES + " MiB");
      } else if (System.nanoTime() - startNs > limit.toNanos()) {
        // The socket's own limit is for each read, so a trickle never reaches it.
        throw new SocketTimeoutException();
      }
      for (int i = 0; i < read; i++) {
        if (chunk[i] == '\n') {
          lines.accept(new String(line, 0, lineBytes, UTF_8));
          lineBytes = 0;
        } else if (lineBytes < line.length) {
          line[lineBytes++] = chunk[i];
        }
      }
    }
    if (totalBytes < connection.getContentLengthLong()) {
      throw new EOFException();
    }
    lines.accept(new String(line, 0, lineBytes, UTF_8));
  }
}
