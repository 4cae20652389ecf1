package dev.stepline.producers.nvbit;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.stepline.producers.input.StringCache;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.Text;

/** Reads the blank-separated fields of one line. A wrong one is a {@link BadInputException}. */
final class Fields {
  private static final byte[] DIGITS = digits();
  private static final int MOST_HEX_DIGITS = 16;
  private static final int MOST_DECIMAL_DIGITS = 19;

  private final StringCache words = new StringCache();
  private byte[] bytes = new byte[0];
  private int at;
  private int end;

  private static byte[] digits() {
    byte[] values = new byte[256];
    for (int c = 0; c < values.length; c++) {
      values[c] = (byte) (c < 128 ? Character.digit(c, 16) : -1);
    }
    return values;
  }

  void open(Lines line, int from) {
    bytes = line.bytes();
    at = from;
    end = line.end();
  }

  /** Passes over blanks, and says whether a field follows. */
  boolean hasMore() {
    while (at < end && isBlank(at)) {
      at++;
    }
    return at < end;
  }

  /** The first byte of the next field. Call {@link #hasMore} first. */
  byte peek() {
    return bytes[at];
  }

  boolean isPrefixedHexNext() {
    return hasMore() && at + 1 < end && bytes[at + 1] == 'x';
  }

  void skip(long count, String what) {
    for (long left = count; left > 0; left--) {
      requireMore(what);
      passField();
    }
  }

  String word(String what, int mostChars) {
    requireMore(what);
    int from = at;
    passField();
    if (at - from > mostChars) {
      throw expected(what, from);
    }
    return words.get(bytes, from, at);
  }

  /** With or without 0x. */
  long hex(String what) {
    requireMore(what);
    int from = at;
    int first = bytes[at] == '0' && at + 1 < end && (bytes[at + 1] | ' ') == 'x' ? at + 2 : at;
    long value = 0;
    int index = first;
    for (; index < end && DIGITS[bytes[index] & 0xFF] >= 0; index++) {
      value = (value << 4) | DIGITS[bytes[index] & 0xFF];
    }
    endNumber(index, index - first, MOST_HEX_DIGITS, what, from);
    return value;
  }

  long decimal(String what) {
    requireMore(what);
    int from = at;
    int first = bytes[at] == '-' ? at + 1 : at;
    long value = 0;
    int index = first;
    for (; index < end && bytes[index] >= '0' && bytes[index] <= '9'; index++) {
      value = 10 * value + (bytes[index] - '0');
    }
    endNumber(index, index - first, MOST_DECIMAL_DIGITS, what, from);
    return first == from ? value : -value;
  }

  int count(String what, int most) {
    requireMore(what);
    int from = at;
    long value = decimal(what);
    if (value < 0 || value > most) {
      throw expected(what, from);
    }
    return (int) value;
  }

  private void endNumber(int index, int digits, int mostDigits, String what, int from) {
    at = index;
    if (digits == 0 || digits > mostDigits || (at < end && !isBlank(at))) {
      throw expected(what, from);
    }
  }

  private void passField() {
    while (at < end && !isBlank(at)) {
      at++;
    }
  }

  private boolean isBlank(int index) {
    byte c = bytes[index];
    return c == ' ' || c == '\r' || c == '\t';
  }

  private void requireMore(String what) {
    if (!hasMore()) {
      throw new BadInputException("it ends before " + what);
    }
  }

  private BadInputException expected(String what, int from) {
    passField();
    String found = new String(bytes, from, at - from, UTF_8);
    return new BadInputException("expected " + what + ", not '" + Text.shorten(found, 40) + "'");
  }
}
