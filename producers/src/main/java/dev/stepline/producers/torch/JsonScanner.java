package dev.stepline.producers.torch;

import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.core.io.NumberInput;
import com.fasterxml.jackson.core.json.JsonReadFeature;
import dev.stepline.producers.input.EightBytes;
import dev.stepline.producers.input.Limits;
import dev.stepline.producers.input.StringCache;
import dev.stepline.schemas.Text;
import java.io.IOException;
import java.util.Arrays;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * Steps through a trace's JSON, and checks all of it. Four fifths of a trace are of no use to
 * Stepline, and this passes over them without making tokens, as a general parser must. Jackson
 * still decodes each string that is not plain ASCII, and a fuzz test holds the rest to its rules.
 *
 * <p>As PyTorch needs, it allows trailing commas, NaN and Infinity, raw control characters, and a
 * backslash before any character.
 */
final class JsonScanner {
  static final JsonFactory JACKSON =
      JsonFactory.builder()
          .enable(
              JsonReadFeature.ALLOW_BACKSLASH_ESCAPING_ANY_CHARACTER,
              JsonReadFeature.ALLOW_UNESCAPED_CONTROL_CHARS,
              JsonReadFeature.ALLOW_NON_NUMERIC_NUMBERS,
              JsonReadFeature.ALLOW_TRAILING_COMMA)
          .build();

  private static final Set<String> WORDS =
      Set.of("null true false NaN Infinity +Infinity -Infinity +INF -INF".split(" "));
  private static final int MOST_WORD_BYTES = 20;
  private static final int END = -1;

  /** What a value is. A word is null, true, false, NaN or an infinity. */
  enum Kind {
    OBJECT,
    ARRAY,
    STRING,
    INTEGER,
    FRACTION,
    WORD
  }

  private final ByteWindow window;
  private final StringCache strings = new StringCache();
  private byte[] bytes;
  private int position;
  private int depth;
  private boolean justOpened;

  // The latest key or scalar, without its quotes.
  private int start;
  private int end;
  private @Nullable String decoded;

  JsonScanner(ByteWindow window) {
    this.window = window;
    this.bytes = window.bytes();
  }

  /** Call it before each event, and each field outside them. */
  void startItem() throws IOException {
    position = window.startItem(position);
    bytes = window.bytes();
  }

  /** Goes on at an index of the window, where an element of an array at this depth begins. */
  void resumeAt(int index, int arrayDepth) {
    bytes = window.bytes();
    position = index;
    depth = arrayDepth;
    justOpened = true;
  }

  int index() {
    return position;
  }

  int depth() {
    return depth;
  }

  long offset() {
    return window.offsetOf(position);
  }

  boolean isAtEnd() throws IOException {
    return peek() == END;
  }

  /** Moves to the object's next value, with its key as the text; false after the closing brace. */
  boolean nextField() throws IOException, BrokenJsonException {
    if (!hasNext('}')) {
      return false;
    }
    expect('"');
    scanString();
    expect(':');
    return true;
  }

  /** Moves to the array's next value; false after the closing bracket. */
  boolean nextElement() throws IOException, BrokenJsonException {
    return hasNext(']');
  }

  /** Reads a scalar, or goes into an object or array. */
  Kind value() throws IOException, BrokenJsonException {
    int first = peek();
    if (first == '"') {
      position++;
      scanString();
      return Kind.STRING;
    } else if (first != '{' && first != '[') {
      return scanNumber();
    } else if (++depth > Limits.NESTING) {
      throw Limits.exceeded("at byte " + offset() + " its JSON is nested", Limits.NESTING, "deep");
    }
    position++;
    justOpened = true;
    return first == '{' ? Kind.OBJECT : Kind.ARRAY;
  }

  /** Passes over the rest of an object or array that has been entered. */
  void leave(Kind kind) throws IOException, BrokenJsonException {
    while (kind == Kind.OBJECT ? nextField() : kind == Kind.ARRAY && nextElement()) {
      Kind inner = value();
      if (inner == Kind.OBJECT || inner == Kind.ARRAY) {
        leave(inner);
      }
    }
  }

  /** Of the latest key or scalar. */
  String text() {
    return decoded != null ? decoded : strings.get(bytes, start, end);
  }

  /** The latest scalar, if it is or spells a number. An integer that is too large wraps round. */
  long asLong(Kind kind, long otherwise) {
    if (kind == Kind.STRING || kind == Kind.FRACTION) {
      return end - start > Microseconds.MOST_CHARS
          ? otherwise
          : NumberInput.parseAsLong(text(), otherwise);
    } else if (kind != Kind.INTEGER) {
      return otherwise;
    }
    boolean negative = bytes[start] == '-';
    long value = 0;
    for (int at = negative ? start + 1 : start; at < end; at++) {
      value = value * 10 + (bytes[at] - '0');
    }
    return negative ? -value : value;
  }

  /** The latest scalar as a time in microseconds; see {@link Microseconds#toNs}. */
  long asNs() {
    return Microseconds.toNs(bytes, start, end);
  }

  private boolean hasNext(char closing) throws IOException, BrokenJsonException {
    int next = peek();
    if (next != closing && !justOpened) {
      if (next != ',') {
        throw unexpected(position, "',' or '" + closing + "'");
      }
      position++;
      next = peek();
    }
    justOpened = false;
    if (next != closing) {
      return true;
    }
    position++;
    depth--;
    return false;
  }

  private void expect(char wanted) throws IOException, BrokenJsonException {
    if (bytes[position] != wanted && peek() != wanted) {
      throw unexpected(position, "'" + wanted + "'");
    }
    position++;
  }

  /** Moves to the next byte that is not white space, and gives it. */
  private int peek() throws IOException {
    do {
      byte[] text = bytes;
      int at = position;
      byte next = text[at];
      while (next == ' ' || next == '\n' || next == '\r' || next == '\t') {
        next = text[++at];
      }
      position = at;
      if (next != 0 || at < window.filled()) {
        return next & 0xFF;
      }
    } while (extend());
    return END;
  }

  private void scanString() throws IOException, BrokenJsonException {
    byte[] text = bytes;
    int at = position;
    int plain;
    do {
      plain = EightBytes.plainOf(EightBytes.at(text, at));
      at += plain;
    } while (plain == Long.BYTES);
    start = position;
    decoded = null;
    end = text[at] == '"' ? at : scanUnusualString(at);
    position = end + 1;
  }

  /** Returns the index of its closing quote. */
  private int scanUnusualString(int from) throws IOException, BrokenJsonException {
    int at = from;
    for (int next = byteAt(at); next != '"'; next = byteAt(++at)) {
      if (next == END || (next == '\\' && byteAt(++at) == END)) {
        throw unexpected(at, "'\"'");
      }
    }
    // The spaces keep Jackson from taking a zero byte for a sign of UTF-16.
    byte[] quoted = new byte[at - start + 5];
    Arrays.fill(quoted, 0, 3, (byte) ' ');
    System.arraycopy(bytes, start - 1, quoted, 3, at - start + 2);
    try (JsonParser string = JACKSON.createParser(quoted)) {
      decoded = string.nextTextValue();
    } catch (JsonProcessingException e) {
      throw broken(start, Text.shorten(e.getOriginalMessage(), 100));
    }
    return at;
  }

  private Kind scanNumber() throws IOException, BrokenJsonException {
    start = position;
    decoded = null;
    int first = bytes[start] == '-' ? start + 1 : start;
    int at = afterDigits(first);
    if (at == first) {
      return scanWord();
    } else if (bytes[first] == '0' && at > first + 1) {
      throw broken(at, "a number begins with 0");
    }
    int wholeEnd = at;
    if (bytes[at] == '.') {
      at = afterSomeDigits(at + 1);
    }
    if (bytes[at] == 'e' || bytes[at] == 'E') {
      int sign = byteAt(at + 1);
      at = afterSomeDigits(sign == '+' || sign == '-' ? at + 2 : at + 1);
    }
    end = at;
    position = at;
    return at == wholeEnd ? Kind.INTEGER : Kind.FRACTION;
  }

  private int afterSomeDigits(int from) throws IOException, BrokenJsonException {
    int at = afterDigits(from);
    if (at == from) {
      throw unexpected(at, "a digit");
    }
    return at;
  }

  private int afterDigits(int from) throws IOException {
    int at = from;
    do {
      byte[] text = bytes;
      while (text[at] >= '0' && text[at] <= '9') {
        at++;
      }
    } while (at == window.filled() && extend());
    return at;
  }

  private Kind scanWord() throws IOException, BrokenJsonException {
    end = bytes[start] == '-' || bytes[start] == '+' ? start + 1 : start;
    while (end - start < MOST_WORD_BYTES && Character.isLetter(byteAt(end))) {
      end++;
    }
    if (!WORDS.contains(text())) {
      throw unexpected(byteAt(end) == END ? end : start, "a value");
    }
    position = end;
    return Kind.WORD;
  }

  private int byteAt(int index) throws IOException {
    return index < window.filled() || extend() ? bytes[index] & 0xFF : END;
  }

  private boolean extend() throws IOException {
    boolean extended = window.extend();
    bytes = window.bytes();
    return extended;
  }

  private BrokenJsonException unexpected(int index, String wanted) throws IOException {
    int found = byteAt(index);
    if (found == END) {
      return new BrokenJsonException(
          "the trace is cut off at byte "
              + window.offsetOf(index)
              + "; was it still being written?");
    }
    boolean printable = found >= ' ' && found <= '~';
    String shown = printable ? "'" + (char) found + "'" : "0x" + Integer.toHexString(found);
    return broken(index + 1, "found " + shown + " in place of " + wanted);
  }

  private BrokenJsonException broken(int index, String why) {
    return new BrokenJsonException("broken JSON at byte " + window.offsetOf(index) + ": " + why);
  }
}
