package dev.stepline.producers.load;

import static java.nio.charset.StandardCharsets.UTF_16;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.stepline.schemas.BadInputException;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class PromptsTest {

  @TempDir Path folder;

  private static List<String> made(long seed, long salt) {
    MadePrompts prompts = new MadePrompts(seed, salt);
    return Stream.generate(() -> prompts.next("rag", 30).text()).limit(2000).toList();
  }

  private static List<String> afterTags(List<String> prompts) {
    return prompts.stream().map(prompt -> prompt.substring(prompt.indexOf('\n'))).toList();
  }

  @Test
  void aSeedFixesTheTextButNoTwoPromptsOpenAlike() {
    assertThat(made(1, 0)).isEqualTo(made(1, 0));
    assertThat(afterTags(made(1, 5)))
        .isEqualTo(afterTags(made(1, 6)))
        .isNotEqualTo(afterTags(made(2, 5)));
    assertThat(
            Stream.concat(made(1, 5).stream(), made(1, 6).stream())
                .map(prompt -> prompt.substring(0, prompt.indexOf('\n'))))
        .doesNotHaveDuplicates();
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "one\ntwo",
        "\uFEFFone\r\n\r\n two \r\n",
        "{\"prompt\": \"one\"}\n\n{\"messages\": [{\"role\": \"user\", \"content\": \"two\"}]}\n",
        "[\"one\", {\"prompt\": \"two\", \"max_tokens\": \"5\"}]"
      })
  void aFileIsSentAsWrittenAndItsRepeatsAreTagged(String text) throws IOException {
    PromptFile file = new PromptFile(Files.writeString(folder.resolve("prompts"), text));

    assertThat(Stream.generate(() -> file.next(() -> "tag ").text()).limit(3))
        .containsExactly("one", "two", "tag one");
  }

  @Test
  void aFileMayBeUtf16() throws IOException {
    Path file = Files.writeString(folder.resolve("prompts"), "caf\u00e9", UTF_16);

    assertThat(new PromptFile(file).next(() -> "").text()).isEqualTo("caf\u00e9");
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      value = {
        "' '|it has no prompts",
        "'// mine\n{\"prompt\": \"a\"}'|line 1: not JSON",
        "'{\"prompt\": \"a\"}\n{\"prompt\": '|line 2: not JSON",
        "'{\"prompt\": \"a\"}\n{\"question\": \"b\"}'|line 2: expected \"prompt\"",
        "{\"prompt\": \"a\", \"max_tokens\": 0}|line 1: max_tokens"
      })
  void aBadFileIsNamedWithItsLine(String text, String said) throws IOException {
    Path file = Files.writeString(folder.resolve("prompts"), text);

    assertThatThrownBy(() -> new PromptFile(file))
        .isInstanceOf(BadInputException.class)
        .hasMessageContaining(file + ": " + said);
  }
}
