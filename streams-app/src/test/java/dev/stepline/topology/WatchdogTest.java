package dev.stepline.topology;

import static org.assertj.core.api.Assertions.assertThat;

import dev.stepline.analysis.RunPosition;
import dev.stepline.analysis.intake.StreamPosition;
import dev.stepline.schemas.Batches;
import dev.stepline.schemas.avro.StreamId;
import dev.stepline.schemas.avro.StreamKind;
import java.time.Duration;
import java.util.List;
import org.apache.kafka.streams.processor.TaskId;
import org.junit.jupiter.api.Test;

class WatchdogTest {
  private static final long SECOND = 1_000_000_000;
  private static final long SETTLE_NS = 70 * SECOND;

  private final Watchdog watchdog = new Watchdog(Duration.ofSeconds(10), Duration.ofSeconds(100));

  private static StreamPosition at(int rank, long nextNumber, long givenUpUntilNs) {
    return new StreamPosition(
        new StreamId(StreamKind.STEPS, rank),
        0,
        nextNumber,
        nextNumber * SECOND,
        givenUpUntilNs,
        false);
  }

  /** The rank and the watermark of each marker. */
  private List<List<Long>> after(long seconds, long settleNs, StreamPosition... streams) {
    watchdog.report(new TaskId(0, 0), List.of(new RunPosition("run", settleNs, List.of(streams))));
    return watchdog.advance(seconds * SECOND).stream()
        .map(Batches::headerOf)
        .map(header -> List.of((long) header.getStream().getIndex(), header.getWatermarkNs()))
        .toList();
  }

  @Test
  void aSilentStreamIsGivenUpOnAsFarAsTheOthersHaveCome() {
    assertThat(after(0, SETTLE_NS, at(0, 5, 0), at(1, 5, 0))).isEmpty();
    assertThat(after(9, SETTLE_NS, at(0, 14, 0), at(1, 5, 0))).isEmpty();
    assertThat(after(1, SETTLE_NS, at(0, 15, 0), at(1, 5, 0)))
        .containsExactly(List.of(1L, 15 * SECOND));
    assertThat(after(1, SETTLE_NS, at(0, 15, 0), at(1, 5, 15 * SECOND))).isEmpty();
    assertThat(after(1, SETTLE_NS, at(0, 17, 0), at(1, 6, 15 * SECOND))).isEmpty();
  }

  @Test
  void aSilentRunIsFlushedAndMuchLaterEnded() {
    after(0, SETTLE_NS, at(0, 5, 0));
    assertThat(after(10, SETTLE_NS, at(0, 5, 0))).containsExactly(List.of(0L, 75 * SECOND));
    assertThat(after(80, SETTLE_NS, at(0, 5, 75 * SECOND))).isEmpty();
    assertThat(after(10, SETTLE_NS, at(0, 5, 75 * SECOND)))
        .containsExactly(List.of(0L, Long.MAX_VALUE));
  }

  @Test
  void aRecordIsWaitedForOnlySoLong() {
    assertThat(after(50, 0)).isEmpty();
    assertThat(after(99, 0)).isEmpty();
    assertThat(after(1, 0)).containsExactly(List.of(-1L, Long.MAX_VALUE));
    assertThat(after(1, 0)).isEmpty();
  }

  @Test
  void aFiniteRunIsGivenUpOnOnlyOnceAllOfItIsSilent() {
    after(0, 0, at(0, 5, 0), at(1, 5, 0));
    assertThat(after(20, 0, at(0, 6, 0), at(1, 5, 0))).isEmpty();
    assertThat(after(10, 0, at(0, 6, 0), at(1, 5, 0)))
        .containsExactly(List.of(0L, Long.MAX_VALUE), List.of(1L, Long.MAX_VALUE));
  }
}
