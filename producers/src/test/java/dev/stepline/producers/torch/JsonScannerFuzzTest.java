package dev.stepline.producers.torch;

import static org.assertj.core.api.Assertions.assertThat;

import com.code_intelligence.jazzer.junit.FuzzTest;
import com.fasterxml.jackson.core.JsonParseException;
import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.JsonToken;
import com.fasterxml.jackson.core.exc.StreamConstraintsException;
import dev.stepline.producers.input.Limits;
import dev.stepline.producers.torch.JsonScanner.Kind;
import dev.stepline.schemas.BadInputException;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;

class JsonScannerFuzzTest {
  private static final List<String> REFUSED = List.of("refused");

  @FuzzTest
  void itReadsAndRefusesWhatJacksonDoes(byte[] data) throws IOException {
    // One character a byte. The spaces tell Jackson that it is UTF-8.
    String elements = new String(data, StandardCharsets.ISO_8859_1);
    byte[] array = ("   [" + elements + "]").getBytes(StandardCharsets.ISO_8859_1);
    try {
      assertThat(scanned(array)).isEqualTo(parsed(array));
    } catch (BadInputException | StreamConstraintsException overALimit) {
      assertThat(data.length).isGreaterThanOrEqualTo(Limits.NESTING);
    }
  }

  /** Through a window so small that tokens of every kind lie across its end. */
  private static List<String> scanned(byte[] array) throws IOException {
    JsonScanner json = new JsonScanner(new ByteWindow(new ByteArrayInputStream(array), 16));
    List<String> tokens = new ArrayList<>();
    try {
      scan(json, tokens);
      return tokens;
    } catch (BrokenJsonException e) {
      return REFUSED;
    }
  }

  private static void scan(JsonScanner json, List<String> tokens)
      throws IOException, BrokenJsonException {
    Kind kind = json.value();
    if (kind == Kind.OBJECT) {
      tokens.add("{");
      while (json.nextField()) {
        tokens.add(json.text());
        scan(json, tokens);
      }
      tokens.add("}");
    } else if (kind == Kind.ARRAY) {
      tokens.add("[");
      for (json.startItem(); json.nextElement(); json.startItem()) {
        scan(json, tokens);
      }
      tokens.add("]");
    } else {
      tokens.add(kind == Kind.INTEGER ? "#" + json.asLong(kind, 0) : json.text());
    }
  }

  private static List<String> parsed(byte[] array) throws IOException {
    List<String> tokens = new ArrayList<>();
    try (JsonParser json = JsonScanner.JACKSON.createParser(array)) {
      do {
        boolean integer = json.nextToken() == JsonToken.VALUE_NUMBER_INT;
        tokens.add(integer ? "#" + json.getBigIntegerValue().longValue() : json.getText());
      } while (!json.getParsingContext().inRoot());
      return tokens;
    } catch (JsonParseException e) {
      return REFUSED;
    }
  }
}
