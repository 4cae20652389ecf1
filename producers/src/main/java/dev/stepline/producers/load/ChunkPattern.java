package dev.stepline.producers.load;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/**
 * A chunk that has been parsed, with a hole where its text was. Most chunks of a reply differ only
 * there, and comparing their bytes costs far less than parsing them.
 */
final class ChunkPattern {

  private final byte[] chunk;
  private final int textStart;
  private final int tailBytes;

  /** The text runs from after its opening quote to its closing one. */
  ChunkPattern(byte[] data, int length, int textStart, int textEnd) {
    chunk = Arrays.copyOf(data, length);
    this.textStart = textStart;
    tailBytes = length - textEnd;
  }

  /** Null unless this is the same chunk with other text, all of it ASCII with no escapes. */
  @Nullable String textOf(byte[] data, int length) {
    int textEnd = length - tailBytes;
    if (textEnd <= textStart
        || !Arrays.equals(data, 0, textStart, chunk, 0, textStart)
        || !Arrays.equals(data, textEnd, length, chunk, chunk.length - tailBytes, chunk.length)) {
      return null;
    }
    for (int at = textStart; at < textEnd; at++) {
      if (data[at] < ' ' || data[at] == '"' || data[at] == '\\') {
        return null;
      }
    }
    return new String(data, textStart, textEnd - textStart, ISO_8859_1);
  }
}
