package dev.stepline.producers.torch;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;

import com.code_intelligence.jazzer.junit.FuzzTest;
import java.math.BigDecimal;

class MicrosecondsFuzzTest {
  @FuzzTest
  void aTimeIsExactOrInvalid(byte[] data) {
    String text = new String(data, ISO_8859_1);

    long ns = Microseconds.toNs(data, 0, data.length);

    if (ns != Microseconds.INVALID) {
      BigDecimal error = new BigDecimal(text).movePointRight(3).subtract(BigDecimal.valueOf(ns));
      assertThat(error.abs()).isLessThanOrEqualTo(new BigDecimal("0.5"));
    }
  }
}
