package dev.stepline.faults;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.stepline.connectors.Cleanup;
import java.io.PrintStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Random;
import org.junit.jupiter.api.Test;

/**
 * The long rounds, which {@code scripts/fault-check} runs. Surefire's default names leave it out.
 */
class FaultCheck {
  @Test
  void run() throws Exception {
    Path folder = Path.of(System.getProperty("stepline.faults.folder"));
    long seed = Long.getLong("stepline.faults.seed");
    int instances = Integer.getInteger("stepline.faults.instances", 0);
    Scoreboard score;
    if (instances > 0) {
      score = SharingRound.run(folder, instances, Integer.getInteger("stepline.faults.runs"), seed);
    } else {
      try (Cleanup cleanup = new Cleanup();
          PrintStream progress =
              new PrintStream(Files.newOutputStream(folder.resolve("progress")), true, UTF_8)) {
        score =
            new FaultRound(folder, seed, cleanup)
                .run(
                    Mishap.longRound(Integer.getInteger("stepline.faults.kills"), new Random(seed)),
                    progress::println);
      }
    }
    Files.writeString(folder.resolve("result.md"), score.text());
    assertThat(score.faults()).isEmpty();
  }
}
