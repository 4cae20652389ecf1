package dev.stepline.producers.torch;

import java.io.IOException;
import java.io.InputStream;

/** A stream that can go back over its last megabyte, so that parsing can resume after a fault. */
final class RewindableInput extends InputStream {
  private static final int KEPT_BYTES = 1 << 20;

  private final InputStream source;
  private final byte[] window = new byte[2 * KEPT_BYTES];
  private long windowOffset;
  private int filled;
  private int position;
  private boolean exhausted;

  RewindableInput(InputStream source) {
    this.source = source;
  }

  /** Goes to an offset that has been read before; false when it is too far back. */
  boolean seek(long offset) {
    if (offset < windowOffset || offset > windowOffset + filled) {
      return false;
    }
    position = (int) (offset - windowOffset);
    return true;
  }

  boolean endsBy(long offset) {
    return exhausted && windowOffset + filled <= offset;
  }

  @Override
  public int read() throws IOException {
    return fill() ? window[position++] & 0xFF : -1;
  }

  @Override
  public int read(byte[] into, int offset, int length) throws IOException {
    if (length == 0 || !fill()) {
      return length == 0 ? 0 : -1;
    }
    int count = Math.min(length, filled - position);
    System.arraycopy(window, position, into, offset, count);
    position += count;
    return count;
  }

  private boolean fill() throws IOException {
    if (position < filled) {
      return true;
    }
    if (filled == window.length) {
      System.arraycopy(window, KEPT_BYTES, window, 0, KEPT_BYTES);
      windowOffset += KEPT_BYTES;
      filled = KEPT_BYTES;
      position = KEPT_BYTES;
    }
    int count = source.read(window, filled, Math.min(window.length - filled, KEPT_BYTES / 8));
    exhausted = count < 0;
    filled += Math.max(0, count);
    return !exhausted;
  }
}
