package dev.stepline.producers.torch;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.core.StreamReadFeature;
import com.fasterxml.jackson.core.io.JsonEOFException;
import com.fasterxml.jackson.core.json.JsonReadFeature;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.Text;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.SequenceInputStream;
import java.nio.charset.StandardCharsets;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * The parser of one trace. PyTorch sometimes writes an event with raw quotes, bare words or invalid
 * UTF-8 in it, so this can step over one event and go on at the next.
 */
final class TraceJson {
  private static final int MOST_EVENT_BYTES = 256 * 1024;
  private static final JsonFactory FACTORY =
      JsonFactory.builder()
          .enable(
              JsonReadFeature.ALLOW_BACKSLASH_ESCAPING_ANY_CHARACTER,
              JsonReadFeature.ALLOW_UNESCAPED_CONTROL_CHARS,
              JsonReadFeature.ALLOW_NON_NUMERIC_NUMBERS,
              JsonReadFeature.ALLOW_TRAILING_COMMA)
          .disable(StreamReadFeature.AUTO_CLOSE_SOURCE)
          .build();

  private final RewindableInput input;
  private JsonParser parser;

  /** The file offset of the parser's first byte. */
  private long originOffset;

  TraceJson(InputStream content) throws IOException {
    input = new RewindableInput(content);
    parser = FACTORY.createParser(input);
  }

  JsonParser parser() {
    return parser;
  }

  /** Where the current token starts, in the uncompressed text. */
  long tokenOffset() {
    return originOffset + parser.currentTokenLocation().getByteOffset();
  }

  BadInputException refusal(JsonProcessingException fault) {
    long offset = originOffset + parser.currentLocation().getByteOffset();
    if (fault instanceof JsonEOFException || input.endsBy(offset)) {
      return new BadInputException(
          "the trace is cut off at byte " + offset + "; was it still being written?");
    }
    return new BadInputException(
        "broken JSON at byte " + offset + ": " + Text.shorten(fault.getOriginalMessage(), 100));
  }

  /**
   * Moves to the event after the broken one. Returns false unless that is sure to pass over no
   * other event.
   *
   * @param firstKey the key that the broken event, and so presumably the next, begins with
   */
  boolean resumeAfter(long eventOffset, String firstKey, boolean insideObject) throws IOException {
    if (!input.seek(eventOffset)) {
      return false;
    }
    Pattern boundary =
        Pattern.compile("\\}\\s*,\\s*(\\{\\s*\"" + Pattern.quote(firstKey) + "\"\\s*:)");
    StringBuilder text = new StringBuilder();
    Matcher next = boundary.matcher(text);
    while (!next.reset().find()) {
      byte[] more = input.readNBytes(Math.max(1024, text.length()));
      if (more.length == 0 || text.length() >= MOST_EVENT_BYTES) {
        return false;
      }
      // One character a byte, so that indexes are offsets.
      text.append(new String(more, StandardCharsets.ISO_8859_1));
    }
    String skipped = text.substring(0, next.start(1));
    long nextOffset = eventOffset + next.start(1);
    if (skipped.indexOf("\"ph\"") != skipped.lastIndexOf("\"ph\"") || !input.seek(nextOffset)) {
      return false;
    }
    byte[] opening = (insideObject ? "{\"traceEvents\":[" : "[").getBytes(UTF_8);
    parser.close();
    parser =
        FACTORY.createParser(new SequenceInputStream(new ByteArrayInputStream(opening), input));
    originOffset = nextOffset - opening.length;
    while (!parser.isExpectedStartArrayToken()) {
      parser.nextToken();
    }
    return true;
  }
}
