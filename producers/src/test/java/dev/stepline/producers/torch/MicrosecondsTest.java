package dev.stepline.producers.torch;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class MicrosecondsTest {
  @ParameterizedTest
  @CsvSource({
    "1767189312000000.123, 1767189312000000123",
    "1623212388426902, 1623212388426902000",
    "10.5, 10500",
    "0, 0",
    "1.2346, 1235",
    "1e-3, 1",
    "-2.5, -2500"
  })
  void keepsEveryNanosecond(String text, long ns) {
    assertThat(Microseconds.toNs(text.getBytes(UTF_8), 0, text.length())).isEqualTo(ns);
  }

  @ParameterizedTest
  @ValueSource(strings = {"", "NaN", "null", "1e999999999", "18446744073709551615"})
  void knowsWhatIsNoTime(String text) {
    assertThat(Microseconds.toNs(text.getBytes(UTF_8), 0, text.length()))
        .isEqualTo(Microseconds.INVALID);
  }
}
