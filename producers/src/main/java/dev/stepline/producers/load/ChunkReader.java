package dev.stepline.producers.load;

import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.JsonToken;
import com.fasterxml.jackson.databind.JsonNode;
import java.io.IOException;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Reads the chunks of one reply, of either API, and keeps what they have said so far. It runs for
 * every token, so it builds no tree but for usage and errors.
 */
final class ChunkReader {

  private static final JsonFactory FACTORY = RequestBodies.JSON.getFactory();

  private final StringBuilder content = new StringBuilder();
  private final StringBuilder reasoning = new StringBuilder();
  private final StringBuilder toolCalls = new StringBuilder();
  private @Nullable String id;
  private @Nullable String finishReason;
  private @Nullable JsonNode usage;
  private @Nullable JsonNode error;
  private boolean sawChoice;
  private boolean sawReasoning;
  private @Nullable ChunkPattern pattern;

  // The latest string of output that was parsed: where it went, and where it was in its chunk.
  private StringBuilder lastOutput = content;
  private int lastTextChars;
  private int lastTextStart;
  private int lastTextEnd;

  /** What a chunk held. */
  enum Held {
    OUTPUT,
    /** A choice with no text, such as a special token's. */
    BLANK,
    OTHER
  }

  Held read(byte[] data, int length) throws IOException {
    String text = pattern == null ? null : pattern.textOf(data, length);
    if (text != null) {
      lastOutput.append(text);
      return Held.OUTPUT;
    }
    pattern = null;
    int charsBefore = outputChars();
    Held held = parse(data, length);
    // With output in two places, the pattern's fixed part would hold some.
    if (lastTextChars > 0 && lastTextStart > 0 && outputChars() - charsBefore == lastTextChars) {
      pattern = new ChunkPattern(data, length, lastTextStart, lastTextEnd);
    }
    return held;
  }

  private Held parse(byte[] data, int length) throws IOException {
    int charsBefore = outputChars();
    lastTextChars = 0;
    sawChoice = false;
    sawReasoning = false;
    try (JsonParser json = FACTORY.createParser(data, 0, length)) {
      if (json.nextToken() != JsonToken.START_OBJECT) {
        throw new IOException("it is not an object");
      }
      for (String name = json.nextFieldName(); name != null; name = json.nextFieldName()) {
        if (json.nextToken() != JsonToken.VALUE_NULL) {
          readField(name, json);
        }
      }
      if (json.nextToken() != null) {
        throw new IOException("no blank line parts it from the next");
      }
    }
    if (outputChars() > charsBefore) {
      return Held.OUTPUT;
    }
    return sawChoice && finishReason == null ? Held.BLANK : Held.OTHER;
  }

  private void readField(String name, JsonParser json) throws IOException {
    switch (name) {
      case "id" -> id = id == null ? json.getValueAsString() : id;
      case "choices" -> {
        while (json.currentToken() != JsonToken.END_ARRAY && isInArray(json)) {
          json.nextToken();
          sawChoice |= json.currentToken() == JsonToken.START_OBJECT;
          readOutput(json);
        }
      }
      case "usage" -> usage = json.readValueAsTree();
      // Older vLLM servers put an error's own fields at the top.
      case "message" ->
          error = json.currentToken().isScalarValue() ? json.readValueAsTree() : error;
      case "error" -> error = json.readValueAsTree();
      default -> {}
    }
    json.skipChildren();
  }

  private static boolean isInArray(JsonParser json) {
    return json.getParsingContext().inArray();
  }

  /** A choice, or its delta. */
  private void readOutput(JsonParser json) throws IOException {
    if (json.currentToken() != JsonToken.START_OBJECT) {
      json.skipChildren();
      return;
    }
    for (String name = json.nextFieldName(); name != null; name = json.nextFieldName()) {
      if (json.nextToken() == JsonToken.VALUE_NULL) {
        continue;
      }
      switch (name) {
        case "delta" -> readOutput(json);
        case "content", "text", "refusal" -> append(json, content);
        // Some servers send the same text under both names.
        case "reasoning", "reasoning_content" ->
            sawReasoning = sawReasoning || append(json, reasoning);
        case "tool_calls", "function_call" -> appendCalls(json.readValueAsTree());
        case "finish_reason" ->
            finishReason = json.getText().isEmpty() ? finishReason : json.getText();
        case "error" -> error = json.readValueAsTree();
        default -> {}
      }
      json.skipChildren();
    }
  }

  private boolean append(JsonParser json, StringBuilder to) throws IOException {
    int charsBefore = to.length();
    if (json.currentToken() == JsonToken.VALUE_STRING) {
      to.append(json.getTextCharacters(), json.getTextOffset(), json.getTextLength());
      if (to.length() > charsBefore) {
        lastOutput = to;
        lastTextChars = to.length() - charsBefore;
        lastTextStart = (int) json.currentTokenLocation().getByteOffset() + 1;
        lastTextEnd = (int) json.currentLocation().getByteOffset() - 1;
      }
    } else if (json.currentToken() == JsonToken.START_ARRAY) {
      json.<JsonNode>readValueAsTree().findValuesAsText("text").forEach(to::append);
    }
    return to.length() > charsBefore;
  }

  private void appendCalls(JsonNode calls) {
    for (String part : List.of("name", "arguments")) {
      calls.findValues(part).forEach(value -> toolCalls.append(value.asText("")));
    }
  }

  int outputChars() {
    return content.length() + reasoning.length() + toolCalls.length();
  }

  String content() {
    return content.toString();
  }

  String allOutput() {
    return reasoning.toString() + content + toolCalls;
  }

  boolean showedReasoning() {
    return reasoning.length() > 0;
  }

  @Nullable String id() {
    return id;
  }

  @Nullable String finishReason() {
    return finishReason;
  }

  @Nullable JsonNode error() {
    return error;
  }

  /** A count in the latest usage figures; null unless it is there and possible. */
  @Nullable Long usage(String pointer) {
    JsonNode count = usage == null ? null : usage.at(pointer);
    return count != null && count.isNumber() && count.canConvertToInt() && count.asLong() >= 0
        ? count.asLong()
        : null;
  }
}
