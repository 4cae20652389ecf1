package dev.stepline.faults;

import static org.assertj.core.api.Assertions.assertThat;

import dev.stepline.connectors.Cleanup;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;

/** Every kind of fault once, on real processes. */
class FaultRoundTest {
  @Test
  @Timeout(600)
  void nothingIsLostInSilenceOrDoubled(@TempDir Path folder) throws Exception {
    try (Cleanup cleanup = new Cleanup()) {
      Scoreboard score = new FaultRound(folder, 1, cleanup).run(Mishap.shortRound(), line -> {});
      assertThat(score.faults()).as(score.text()).isEmpty();
    }
  }
}
