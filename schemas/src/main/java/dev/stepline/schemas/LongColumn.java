package dev.stepline.schemas;

import java.nio.ByteBuffer;
import java.util.Arrays;

/** A column of zig-zag varints, as Avro writes longs. A column of zeros takes no bytes. */
public final class LongColumn {
  private static final int MOST_VARINT_BYTES = 10;

  private LongColumn() {}

  /** Appends values. */
  public static final class Writer {
    private byte[] bytes = new byte[64];
    private int size;
    private boolean anyNonZero;

    public void add(long value) {
      if (size + MOST_VARINT_BYTES > bytes.length) {
        bytes = Arrays.copyOf(bytes, bytes.length * 2);
      }
      anyNonZero |= value != 0;
      long rest = (value << 1) ^ (value >> 63);
      while ((rest & ~0x7FL) != 0) {
        bytes[size++] = (byte) (rest | 0x80);
        rest >>>= 7;
      }
      bytes[size++] = (byte) rest;
    }

    public ByteBuffer toBytes() {
      return ByteBuffer.wrap(Arrays.copyOf(bytes, anyNonZero ? size : 0));
    }
  }

  /** Reads values in order, leaving the buffer that it was given untouched. */
  public static final class Reader {
    private final byte[] bytes;
    private int position;

    public Reader(ByteBuffer column) {
      bytes = new byte[column.remaining()];
      column.duplicate().get(bytes);
    }

    public long next() {
      if (bytes.length == 0) {
        return 0;
      }
      long value = 0;
      for (int shift = 0; shift < Long.SIZE && position < bytes.length; shift += 7) {
        byte next = bytes[position++];
        value |= (next & 0x7FL) << shift;
        if (next >= 0) {
          return (value >>> 1) ^ -(value & 1);
        }
      }
      throw new BadInputException("a column has fewer values than the batch has rows");
    }
  }
}
