package dev.stepline.producers.load;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.stepline.schemas.BadInputException;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Nothing here connects. */
class ServerUrlTest {

  @ParameterizedTest
  @CsvSource({
    "http://h:8000, http://h:8000/v1/chat/completions",
    "h:8000/, http://h:8000/v1/chat/completions",
    "http://my_vllm:8000/v1/, http://my_vllm:8000/v1/chat/completions",
    "HTTPS://h/api/v1/chat/completions/, https://h/api/v1/chat/completions",
    "http://[::1]:81/v1/completions, http://[::1]:81/v1/completions",
    "https://h/v1beta/openai, https://h/v1beta/openai/chat/completions",
    "https://h/proxy?key=secret, https://h/proxy/v1/chat/completions"
  })
  void theApisPathIsAddedWhereItIsMissing(String given, String endpoint) {
    assertThat(ServerUrl.of(given, null)).hasToString(endpoint);
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "",
        "ftp://secret",
        "http://secret:99999",
        "http://me:secret@h",
        "a secret",
        "mailto:secret://"
      })
  void aRefusalDoesNotRepeatTheUrl(String given) {
    assertThatThrownBy(() -> ServerUrl.of(given, null))
        .isInstanceOf(BadInputException.class)
        .hasMessageNotContaining("secret");
  }

  @ParameterizedTest
  @CsvSource({
    "vLLM, http://localhost:8000/v1/chat/completions, VLLM_API_KEY",
    "sglang, http://localhost:30000/v1/chat/completions, OPENAI_API_KEY",
    "ollama, http://localhost:11434/v1/chat/completions, OLLAMA_API_KEY",
    "openrouter, https://openrouter.ai/api/v1/chat/completions, OPENROUTER_API_KEY",
    "openai, https://api.openai.com/v1/chat/completions, OPENAI_API_KEY"
  })
  void aBackEndSetsTheAddressAndTheKeysVariable(String name, String endpoint, String variable) {
    Backend backend = Backend.named(name);

    assertThat(ServerUrl.of(backend.usualUrl(), null)).hasToString(endpoint);
    assertThat(backend.keyVariables()).startsWith("STEPLINE_API_KEY", variable);
  }
}
