package dev.stepline.producers.smi;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import com.code_intelligence.jazzer.junit.FuzzTest;
import dev.stepline.producers.testing.Fuzzing;
import java.io.IOException;
import java.util.List;

class SmiLogFuzzTest {
  @FuzzTest
  void eachSampleIsOfItsOwnLine(byte[] data) throws IOException {
    long lines = new String(data, UTF_8).lines().count();
    Fuzzing.read(
        data,
        new SmiLogReader(List.of("timestamp", "utilization.gpu", "power.draw")),
        contents -> {
          assertThat(contents.samples()).isNotEmpty();
          // Gzip has no lines to count.
          if (data[0] != 0x1f) {
            assertThat(contents.samples().size()).isLessThanOrEqualTo(lines);
          }
        });
  }
}
