package dev.stepline.producers.torch;

import dev.stepline.producers.input.Limits;
import java.io.IOException;
import java.io.InputStream;
import java.util.Arrays;

/**
 * The part of a trace that is being read. From the start of an item (an event, or a field outside
 * the events) to the start of the next, bytes stay where they are, so indexes into them hold.
 */
final class ByteWindow {
  private static final int READ_BYTES = 256 * 1024;

  private final InputStream source;
  private final int readBytes;

  /** After the last byte is a 0, at which every loop stops anyway, and room to read a long. */
  private byte[] bytes;

  private int filled;
  private int itemStart;
  private long firstOffset;
  private boolean exhausted;

  ByteWindow(InputStream source) {
    this(source, READ_BYTES);
  }

  ByteWindow(InputStream source, int readBytes) {
    this.readBytes = readBytes;
    this.bytes = new byte[readBytes];
    this.source = source;
  }

  /** Another array after {@link #extend}. */
  byte[] bytes() {
    return bytes;
  }

  int filled() {
    return filled;
  }

  /** In the uncompressed text. */
  long offsetOf(int index) {
    return firstOffset + index;
  }

  /** Lets go of what lies before this index, and returns where that byte is now. */
  int startItem(int index) throws IOException {
    itemStart = index;
    // Reading early spares nearly every item a stop in its middle.
    if (!exhausted && filled - index < readBytes / 16) {
      System.arraycopy(bytes, index, bytes, 0, filled - index + 1);
      filled -= index;
      firstOffset += index;
      itemStart = 0;
      extend();
    }
    return itemStart;
  }

  /** Reads on; false at the end of the file. */
  boolean extend() throws IOException {
    int allowed = Limits.VALUE_BYTES - (filled - itemStart);
    if (exhausted) {
      return false;
    } else if (allowed <= 0) {
      throw Limits.exceededBytes(
          "the event or field at byte " + offsetOf(itemStart) + " takes", Limits.VALUE_BYTES);
    } else if (filled + Long.BYTES == bytes.length) {
      bytes = Arrays.copyOf(bytes, bytes.length + Math.min(bytes.length, allowed));
    }
    int wanted = Math.min(Math.min(readBytes, allowed), bytes.length - Long.BYTES - filled);
    int count = source.readNBytes(bytes, filled, wanted);
    filled += count;
    bytes[filled] = 0;
    exhausted = count < wanted;
    return count > 0;
  }
}
