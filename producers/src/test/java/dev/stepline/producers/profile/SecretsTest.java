package dev.stepline.producers.profile;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class SecretsTest {
  private static final String TOKEN = "hf_madeUpForThisTest";
  private final Secrets secrets =
      new Secrets(Map.of("HF_TOKEN", TOKEN, "HF_TOKEN_PATH", "/keys/of/mine"));

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      quoteCharacter = '`',
      value = {
        "python loop.py --login hf_madeUpForThisTest | HF_TOKEN",
        "env VLLM_API_KEY='another-made-up' python loop.py | VLLM_API_KEY",
        "python loop.py --hf-token anotherMadeUp | --hf-token",
        "OTHER_TOKEN=$HF_TOKEN python loop.py --token \"$HF_TOKEN\" |",
        "python loop.py --keys /keys/of/mine --max-tokens 10000000 --stop-token endoftext |"
      })
  void aCommandMayNameASecretButNotSpellItOut(String line, String name) {
    assertThat(secrets.firstIn(List.of("sh", "-c", line)).orElse(null)).isEqualTo(name);
  }

  @Test
  void oneThatStraddlesTwoChunksIsHiddenToo(@TempDir Path folder) throws IOException {
    String start = "\u00e9" + "x".repeat((1 << 20) - 7);
    Path log = Files.writeString(folder.resolve("log"), start + TOKEN + "\r" + TOKEN);
    secrets.hideIn(log);
    String stars = "*".repeat(TOKEN.length());
    assertThat(Files.readString(log)).isEqualTo(start + stars + "\r" + stars);
  }
}
