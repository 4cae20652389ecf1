package dev.stepline.schemas;

import java.nio.ByteBuffer;
import java.util.Arrays;

/** A column of zig-zag varints, as Avro writes longs. A column of zeros takes no bytes. */
public final class LongColumn {
  private static final int MOST_VARINT_BYTES = 10;

  private LongColumn() {}

  /** Appends values. */
  public static final class Writer {
    private static final int FIRST_BYTES = 512;

    /**
     * Empty until a value is not zero: a zero is one zero byte, which a new array holds already.
     */
    private byte[] bytes = new byte[0];

    private int size;

    public void add(long value) {
      if (value == 0) {
        size++;
        return;
      }
      if (size + MOST_VARINT_BYTES > bytes.length) {
        bytes = Arrays.copyOf(bytes, Math.max(FIRST_BYTES, 2 * size + MOST_VARINT_BYTES));
      }
      byte[] into = bytes;
      int at = size;
      long rest = (value << 1) ^ (value >> 63);
      while ((rest & ~0x7FL) != 0) {
        into[at++] = (byte) (rest | 0x80);
        rest >>>= 7;
      }
      into[at] = (byte) rest;
      size = at + 1;
    }

    public int sizeBytes() {
      return size;
    }

    public ByteBuffer toBytes() {
      return ByteBuffer.wrap(Arrays.copyOf(bytes, bytes.length == 0 ? 0 : size));
    }
  }

  /** Reads values in order, leaving the buffer that it was given untouched. */
  public static final class Reader {
    private final byte[] bytes;
    private int position;

    public Reader(ByteBuffer column) {
      if (column.hasArray()
          && column.arrayOffset() == 0
          && column.remaining() == column.array().length) {
        bytes = column.array();
      } else {
        bytes = new byte[column.remaining()];
        column.get(column.position(), bytes);
      }
    }

    public long next() {
      byte[] from = bytes;
      if (from.length == 0) {
        return 0;
      }
      long value = 0;
      int at = position;
      for (int shift = 0; shift < Long.SIZE && at < from.length; shift += 7) {
        byte next = from[at++];
        value |= (next & 0x7FL) << shift;
        if (next >= 0) {
          position = at;
          return (value >>> 1) ^ -(value & 1);
        }
      }
      throw new BadInputException("a column has fewer values than the batch has rows");
    }
  }

  /** A whole column at once, which is quicker than reading several in step. */
  static long[] read(ByteBuffer column, int rows) {
    long[] values = new long[rows];
    if (column.hasRemaining()) {
      Reader reader = new Reader(column);
      byte[] bytes = reader.bytes;
      int at = 0;
      for (int row = 0; row < rows; row++) {
        // Most values take one byte or two.
        if (at + 1 < bytes.length && (bytes[at] >= 0 || bytes[at + 1] >= 0)) {
          long zigZag = bytes[at++];
          if (zigZag < 0) {
            zigZag = (zigZag & 0x7F) | (bytes[at++] << 7);
          }
          values[row] = (zigZag >>> 1) ^ -(zigZag & 1);
        } else {
          reader.position = at;
          values[row] = reader.next();
          at = reader.position;
        }
      }
    }
    return values;
  }
}
