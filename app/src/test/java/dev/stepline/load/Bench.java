package dev.stepline.load;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import dev.stepline.testing.Cli;
import java.io.IOException;
import java.util.Arrays;
import java.util.List;
import java.util.stream.Stream;

/** Runs the commands against a scripted server, and no other. */
final class Bench {

  private Bench() {}

  /** The words are split at spaces; what follows them is not. */
  static Object[] arguments(ScriptedServer server, String words, Object... more) {
    return Stream.of(
            words.split(" ", -1), new String[] {"--model", "m", "--base-url", server.url()}, more)
        .flatMap(Arrays::stream)
        .toArray();
  }

  static Cli run(ScriptedServer server, String words, Object... more) {
    return Cli.run(arguments(server, words, more));
  }

  static JsonNode json(int status, ScriptedServer server, String words, Object... more)
      throws IOException {
    Cli cli = run(server, words + " --json", more);
    assertThat(cli.status()).as(cli.err()).isEqualTo(status);
    return Cli.JSON.readTree(cli.out());
  }

  static double ms(JsonNode result, String pointer) {
    return result.requiredAt(pointer).asDouble() / 1e6;
  }

  static List<String> values(JsonNode result, String... names) {
    return Stream.of(names).map(name -> result.requiredAt("/" + name).asText()).toList();
  }

  /** Each item's named fields, with spaces between. */
  static List<String> rows(JsonNode items, String... names) {
    return items.valueStream().map(item -> String.join(" ", values(item, names))).toList();
  }
}
