package dev.stepline.producers.nvbit;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.stepline.producers.input.InputFile;
import dev.stepline.producers.input.Limits;
import java.io.BufferedInputStream;
import java.io.EOFException;
import java.io.IOException;
import java.io.InputStream;
import java.util.Arrays;
import java.util.zip.GZIPInputStream;
import org.jspecify.annotations.Nullable;
import org.tukaani.xz.BasicArrayCache;
import org.tukaani.xz.XZInputStream;

/** The lines of a tracer's file as bytes, with xz, gzip and byte order marks taken off. */
final class Lines implements AutoCloseable {
  private static final byte[] XZ = {(byte) 0xFD, '7', 'z', 'X', 'Z', 0};
  private static final byte[] GZIP = {0x1f, (byte) 0x8b};
  private static final int READ_BYTES = 64 * 1024;

  /** Over what xz's highest level needs. */
  private static final int MOST_XZ_KIB = 128 * 1024;

  private final BufferedInputStream stored;
  private @Nullable InputStream text;

  /** Spare bytes follow the data, so that eight can be looked at anywhere in it. */
  private byte[] bytes = new byte[READ_BYTES + Long.BYTES];

  private int start;
  private int end;
  private int next;
  private int filled;
  private long number;
  private long textBytes;
  private boolean exhausted;
  private boolean packingCut;

  Lines(InputStream stored) {
    this.stored = new BufferedInputStream(stored, READ_BYTES);
  }

  /** Moves to the next line, if there is one. */
  boolean next() throws IOException {
    start = next;
    int at = start;
    while (true) {
      byte[] data = bytes;
      for (int limit = filled; at < limit; at++) {
        if (data[at] == '\n') {
          return take(at, at + 1);
        }
      }
      at -= start;
      if (!fill()) {
        return filled > start && take(filled, filled);
      }
    }
  }

  private boolean take(int lineEnd, int nextStart) {
    end = lineEnd;
    next = nextStart;
    number++;
    return true;
  }

  /** Moves what is unread to the front, and reads more. */
  private boolean fill() throws IOException {
    filled -= start;
    System.arraycopy(bytes, start, bytes, 0, filled);
    start = 0;
    next = 0;
    if (filled > Limits.ROW_BYTES) {
      throw Limits.exceededBytes("line " + (number + 1) + " is", Limits.ROW_BYTES);
    } else if (filled + Long.BYTES == bytes.length) {
      bytes = Arrays.copyOf(bytes, 2 * bytes.length);
    }
    int count = -1;
    try {
      count = exhausted ? -1 : text().read(bytes, filled, bytes.length - Long.BYTES - filled);
    } catch (EOFException e) {
      packingCut = true;
    }
    exhausted = count < 0;
    filled += Math.max(0, count);
    textBytes += Math.max(0, count);
    if (textBytes > Limits.FILE_BYTES) {
      throw Limits.exceededBytes("its text is", Limits.FILE_BYTES);
    }
    return !exhausted;
  }

  private InputStream text() throws IOException {
    if (text == null) {
      stored.mark(XZ.length);
      byte[] head = stored.readNBytes(XZ.length);
      stored.reset();
      InputStream plain = stored;
      if (Arrays.equals(head, XZ)) {
        plain = new XZInputStream(stored, MOST_XZ_KIB, BasicArrayCache.getInstance());
      } else if (Arrays.equals(Arrays.copyOf(head, GZIP.length), GZIP)) {
        plain = new GZIPInputStream(stored, READ_BYTES);
      }
      text = InputFile.asUtf8(plain);
    }
    return text;
  }

  byte[] bytes() {
    return bytes;
  }

  int start() {
    return start;
  }

  /** Before the line feed. */
  int end() {
    return end;
  }

  long number() {
    return number;
  }

  /** Only the last line can lack its line feed. */
  boolean isTerminated() {
    return next > end;
  }

  /** Whether the compressed data stopped short of its end. */
  boolean isPackingCut() {
    return packingCut;
  }

  String line() {
    return new String(bytes, start, end - start, UTF_8).strip();
  }

  @Override
  public void close() throws IOException {
    (text == null ? stored : text).close();
  }
}
