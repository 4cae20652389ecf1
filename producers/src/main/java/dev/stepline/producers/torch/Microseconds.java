package dev.stepline.producers.torch;

import java.math.BigDecimal;
import java.math.RoundingMode;
import java.nio.charset.StandardCharsets;

/** Reads a trace's decimal microseconds exactly: a double would lose the nanoseconds. */
final class Microseconds {
  static final long INVALID = Long.MIN_VALUE;

  static final int MOST_CHARS = 100;
  private static final int FRACTION_DIGITS = 3;

  /** The year 2096; sums of two such times still fit a long. */
  private static final long MOST_NS = 4_000_000_000_000_000_000L;

  private Microseconds() {}

  /** The text between these indexes in nanoseconds, or {@link #INVALID}. */
  static long toNs(byte[] text, int start, int end) {
    long value = 0;
    int fractionDigits = -1;
    for (int i = start; i < end; i++) {
      byte c = text[i];
      if (c == '.' && fractionDigits < 0) {
        fractionDigits = 0;
      } else if (c >= '0'
          && c <= '9'
          && fractionDigits < FRACTION_DIGITS
          && (fractionDigits >= 0 || value < MOST_NS / 10_000)) {
        value = value * 10 + (c - '0');
        fractionDigits += fractionDigits < 0 ? 0 : 1;
      } else {
        return unusual(text, start, end - start);
      }
    }
    for (int digits = Math.max(0, fractionDigits); digits < FRACTION_DIGITS; digits++) {
      value *= 10;
    }
    boolean hasDigits = end - start > (fractionDigits < 0 ? 0 : 1);
    return hasDigits ? value : INVALID;
  }

  /** Signs, exponents, long fractions, and what is no number at all. */
  private static long unusual(byte[] text, int offset, int length) {
    if (length > MOST_CHARS) {
      return INVALID;
    }
    try {
      BigDecimal micros =
          new BigDecimal(new String(text, offset, length, StandardCharsets.US_ASCII));
      if (Math.abs(micros.scale()) > MOST_CHARS) {
        return INVALID;
      }
      long ns =
          micros
              .movePointRight(FRACTION_DIGITS)
              .setScale(0, RoundingMode.HALF_EVEN)
              .longValueExact();
      return Math.abs(ns) > MOST_NS ? INVALID : ns;
    } catch (NumberFormatException | ArithmeticException e) {
      return INVALID;
    }
  }
}
