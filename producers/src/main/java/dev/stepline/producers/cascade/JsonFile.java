package dev.stepline.producers.cascade;

import static java.util.Objects.requireNonNullElse;

import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.core.JsonToken;
import com.fasterxml.jackson.core.StreamReadConstraints;
import com.fasterxml.jackson.core.json.JsonReadFeature;
import com.fasterxml.jackson.core.util.JsonParserDelegate;
import com.fasterxml.jackson.databind.DeserializationFeature;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.cfg.JsonNodeFeature;
import com.fasterxml.jackson.databind.json.JsonMapper;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.stepline.producers.input.InputFile;
import dev.stepline.producers.input.Limits;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.JsonFaults;
import dev.stepline.schemas.Progress;
import dev.stepline.schemas.Text;
import java.io.IOException;
import java.math.RoundingMode;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Reads the JSON files of a run directory. Every failure names the file, and the line if any. */
final class JsonFile {
  /** Python writes NaN. Decimals stay as they were written, which a double's text would not. */
  static final JsonMapper MAPPER =
      JsonMapper.builder(
              JsonFactory.builder()
                  .enable(JsonReadFeature.ALLOW_NON_NUMERIC_NUMBERS)
                  .streamReadConstraints(
                      StreamReadConstraints.builder()
                          .maxNestingDepth(Limits.NESTING)
                          .maxStringLength(Limits.VALUE_BYTES)
                          .build())
                  .build())
          .enable(DeserializationFeature.USE_BIG_DECIMAL_FOR_FLOATS)
          .disable(JsonNodeFeature.STRIP_TRAILING_BIGDECIMAL_ZEROES)
          .build();

  private static final long MOST_TREE_BYTES = 64_000_000;

  /** A time or count above this could overflow when two are added. */
  static final long MOST_NUMBER = 4_000_000_000_000_000_000L;

  /** Takes a parser that stands at a value's first token, and leaves it at the last. */
  interface Reader {
    void read(JsonParser json) throws IOException;
  }

  /** The same for one field of an object. */
  interface FieldReader {
    void read(String name) throws IOException;
  }

  private JsonFile() {}

  static void read(Path path, Progress progress, Reader reader) {
    try (InputFile file = new InputFile(path, progress);
        JsonParser json = MAPPER.createParser(file.open())) {
      if (json.nextToken() == null) {
        throw new BadInputException("the file is empty");
      }
      try {
        reader.read(json);
      } catch (BadInputException e) {
        throw BadInputException.of("line " + json.currentLocation().getLineNr(), e);
      }
    } catch (JsonProcessingException e) {
      throw new BadInputException(path + ": " + JsonFaults.describe(e), e);
    } catch (IOException | BadInputException e) {
      throw BadInputException.of(path, e);
    }
  }

  /** An empty object when there is no such file. With no names, all its fields are kept. */
  static ObjectNode object(Path path, String... names) {
    ObjectNode fields = MAPPER.createObjectNode();
    if (Files.exists(path)) {
      List<String> wanted = List.of(names);
      read(
          path,
          Progress.NONE,
          json ->
              forEachField(
                  json,
                  "the file",
                  name -> {
                    if (wanted.isEmpty() || wanted.contains(name)) {
                      fields.set(name, tree(json));
                    }
                  }));
    }
    return fields;
  }

  /** An object with just this field. The file is read no further. */
  static ObjectNode firstField(Path path, String wanted) {
    ObjectNode fields = MAPPER.createObjectNode();
    read(
        path,
        Progress.NONE,
        json -> {
          for (String name = json.nextFieldName(); name != null; name = json.nextFieldName()) {
            json.nextToken();
            if (name.equals(wanted)) {
              fields.set(name, tree(json));
              return;
            }
            json.skipChildren();
          }
        });
    return fields;
  }

  /** Skips whatever the reader leaves unread. */
  static void forEachField(JsonParser json, String what, FieldReader reader) throws IOException {
    if (json.currentToken() != JsonToken.START_OBJECT) {
      throw new BadInputException(what + " must be a JSON object");
    }
    for (String name = json.nextFieldName(); name != null; name = json.nextFieldName()) {
      json.nextToken();
      reader.read(name);
      json.skipChildren();
    }
  }

  static void forEachItem(JsonParser json, String what, Reader reader) throws IOException {
    if (json.currentToken() != JsonToken.START_ARRAY) {
      throw new BadInputException(what + " must be a JSON array");
    }
    while (json.nextToken() != JsonToken.END_ARRAY) {
      reader.read(json);
    }
  }

  /** The value at the parser, which is held in memory and so has a limit. */
  static JsonNode tree(JsonParser json) throws IOException {
    if (json.currentToken().isScalarValue()) {
      return requireNonNullElse(MAPPER.readTree(json), MAPPER.nullNode());
    }
    long untilByte = json.currentLocation().getByteOffset() + MOST_TREE_BYTES;
    return MAPPER.readTree(
        new JsonParserDelegate(json) {
          private int tokens;

          @Override
          public JsonToken nextToken() throws IOException {
            if (++tokens % 64 == 0 && currentLocation().getByteOffset() > untilByte) {
              throw Limits.exceededBytes("one value takes", MOST_TREE_BYTES);
            }
            return super.nextToken();
          }
        });
  }

  /** A count or a time, rounded if a simulator made it; null when it is absent or null. */
  static @Nullable Long number(JsonNode object, String name) {
    Long value = signed(object, name);
    if (value != null && value < 0) {
      throw new BadInputException(name + " is negative");
    }
    return value;
  }

  static @Nullable Long signed(JsonNode object, String name) {
    JsonNode value = object.path(name);
    if (!object.hasNonNull(name)) {
      return null;
    } else if (!value.isNumber() || !(Math.abs(value.doubleValue()) <= MOST_NUMBER)) {
      throw new BadInputException(
          name + " must be a finite number, not " + Text.shorten(value.toString(), 40));
    }
    // A double cannot hold an epoch time to the nanosecond.
    return Math.abs(value.doubleValue()) < 0.5
        ? 0
        : value.decimalValue().setScale(0, RoundingMode.HALF_UP).longValue();
  }

  static long required(JsonNode object, String name) {
    Long value = number(object, name);
    if (value == null) {
      throw new BadInputException("a record has no " + name);
    }
    return value;
  }
}
