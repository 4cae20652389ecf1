package dev.stepline.workflow;

import static org.assertj.core.api.Assertions.assertThat;

import dev.stepline.schemas.avro.RecordingEnd;
import java.time.Duration;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

class ReplayPaceTest {
  @Test
  @Timeout(60)
  void nothingIsSentEarlyAndALongPauseIsShortened() throws InterruptedException {
    ReplayPace pace = new ReplayPace(100, List.of());
    long startNs = System.nanoTime();
    // Five seconds, a step back, five more, and then a day that counts as ten seconds.
    for (long publishedMs : new long[] {1_000, 6_000, 2_000, 11_000, 86_400_000}) {
      pace.await(publishedMs, new RecordingEnd());
    }
    assertThat(Duration.ofNanos(System.nanoTime() - startNs)).isGreaterThan(Duration.ofMillis(195));
  }
}
