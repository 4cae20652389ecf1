package dev.stepline.producers.input;

import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/** Makes strings of ASCII bytes. A trace repeats few, so most are neither copied nor hashed. */
public final class StringCache {
  private static final int SLOT_BITS = 12;
  private static final int MOST_BYTES = 2048;
  private static final long SCATTER = 0x9E3779B97F4A7C15L;

  /** Its first and last eight bytes are all there is to a short text. */
  @SuppressWarnings("ArrayRecordComponent") // Entries are never compared.
  private record Entry(long head, long tail, byte[] bytes, String text) {}

  private final @Nullable Entry[] entries = new Entry[1 << SLOT_BITS];

  public String get(byte[] bytes, int start, int end) {
    int length = end - start;
    if (length == 0 || length > MOST_BYTES) {
      return new String(bytes, start, length, StandardCharsets.US_ASCII);
    }
    long head = EightBytes.at(bytes, start) << Math.max(0, Long.SIZE - Byte.SIZE * length);
    long tail = length > Long.BYTES ? EightBytes.at(bytes, end - Long.BYTES) : 0;
    int slot = (int) (((head * SCATTER + tail + length) * SCATTER) >>> (Long.SIZE - SLOT_BITS));
    Entry entry = entries[slot];
    if (entry == null
        || entry.head != head
        || entry.tail != tail
        || entry.bytes.length != length
        || (length > 2 * Long.BYTES && !Arrays.equals(entry.bytes, 0, length, bytes, start, end))) {
      entry = entry(head, tail, Arrays.copyOfRange(bytes, start, end));
      entries[slot] = entry;
    }
    return entry.text;
  }

  /** Interned if short, as a key is then compared with a constant by its address. */
  private static Entry entry(long head, long tail, byte[] bytes) {
    String text = new String(bytes, StandardCharsets.US_ASCII);
    return new Entry(head, tail, bytes, bytes.length <= 2 * Long.BYTES ? text.intern() : text);
  }
}
