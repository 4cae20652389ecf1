package dev.stepline.producers.input;

import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.nio.ByteOrder;

/** Looks at eight bytes of text at once, as a long whose lowest byte is the first. */
public final class EightBytes {
  private static final VarHandle LONGS =
      MethodHandles.byteArrayViewVarHandle(long[].class, ByteOrder.LITTLE_ENDIAN);
  private static final long ONES = 0x0101010101010101L;
  private static final long HIGH_BITS = ONES << 7;

  private EightBytes() {}

  public static long at(byte[] text, int index) {
    return (long) LONGS.get(text, index);
  }

  /** How many come before the first quote, backslash, zero or byte beyond ASCII; up to 8. */
  public static int plainOf(long bytes) {
    // Subtracting 1 sets the high bit of a zero byte, and disturbs only the bytes after it.
    long zeroed =
        (bytes - ONES) | ((bytes ^ ('"' * ONES)) - ONES) | ((bytes ^ ('\\' * ONES)) - ONES);
    return Long.numberOfTrailingZeros((zeroed | bytes) & HIGH_BITS) / Byte.SIZE;
  }
}
