package dev.stepline.producers.agent;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.tuple;

import dev.stepline.producers.link.Frame;
import dev.stepline.producers.link.Hello;
import dev.stepline.producers.link.RankFeed;
import dev.stepline.producers.link.StepRecords;
import dev.stepline.producers.link.WorkerProgress;
import dev.stepline.schemas.avro.EngineDetail;
import dev.stepline.schemas.avro.Pulse;
import dev.stepline.schemas.avro.StepMark;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

class PulseTakerTest {
  private static final long SECOND = 1_000_000_000;

  private final PulseTaker pulses = new PulseTaker();
  private final RankFeed feed =
      new RankFeed(
          new Hello("engine", null, 0, 1, 1, null, null, null, true, null),
          1,
          0,
          event -> {},
          new RankFeed.Listener() {});

  private Pulse afterProgress(long steps, long beforeSeconds) {
    feed.accept(
        Frame.ofJson(
            Frame.PROGRESS,
            1,
            new WorkerProgress(
                steps,
                beforeSeconds * SECOND,
                steps,
                0,
                0,
                0,
                "absent",
                null,
                false,
                0,
                null,
                0,
                false)));
    return pulses.tick(feed);
  }

  private void step(Long gpuEndNs) {
    StepMark mark = new StepMark();
    mark.setEngine(EngineDetail.newBuilder().setGpuEndNs(gpuEndNs).build());
    pulses.observe(new StepRecords.Step(mark, false));
  }

  @Test
  void anIdleWorkerIsNotStuckAHeldOneIsAndAFrozenOneIsUnheardToo() {
    assertThat(pulses.tick(feed)).isNull();
    assertThat(
            List.of(
                afterProgress(5, 1),
                afterProgress(5, 2),
                afterProgress(5, 2),
                afterProgress(5, 2),
                pulses.tick(feed),
                afterProgress(9, 6)))
        .extracting(pulse -> pulse.getStuckNs() / SECOND, pulse -> pulse.getUnheardNs() / SECOND)
        .containsExactly(
            tuple(0L, 0L),
            tuple(0L, 0L),
            tuple(1L, 0L),
            tuple(2L, 0L),
            tuple(3L, 1L),
            tuple(0L, 0L));
  }

  @Test
  void aWorkerStaysStuckAfterThePluginStopsWaitingForItsGpu() {
    step(1L);
    IntStream.range(0, 60).forEach(second -> afterProgress(5, 1));
    step(null);

    assertThat(List.of(afterProgress(6, 61), afterProgress(6, 62)))
        .allMatch(pulse -> pulse.getStuckNs() >= 60 * SECOND);
    step(2L);
    assertThat(afterProgress(7, 63).getStuckNs()).isZero();
  }

  @Test
  void aStepWithNoGpuTimesBeforeAnIdleSpellIsNoHang() {
    step(1L);
    afterProgress(1, 1);
    step(null);

    assertThat(List.of(afterProgress(2, 2), afterProgress(2, 3)))
        .allMatch(pulse -> pulse.getStuckNs() == 0);
  }
}
