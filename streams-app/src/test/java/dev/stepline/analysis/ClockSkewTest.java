package dev.stepline.analysis;

import static org.assertj.core.api.Assertions.assertThat;

import dev.stepline.schemas.avro.Certainty;
import dev.stepline.schemas.avro.Evidence;
import dev.stepline.schemas.avro.Finding;
import dev.stepline.schemas.avro.FindingState;
import dev.stepline.schemas.avro.Pulse;
import dev.stepline.schemas.avro.StepMark;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

class ClockSkewTest {
  private static final long SECOND = LiveEvents.SECOND;

  private final LiveEvents live = new LiveEvents(2);

  /** A hundred steps on both ranks, with rank 1's clock so far ahead. */
  private void second(int second, long aheadNs) {
    live.send(0, second * 100L, second * 100L + 100, step -> false);
    List<StepMark> marks = LiveEvents.steps(second * 100L, second * 100L + 100, step -> false);
    for (StepMark mark : marks) {
      mark.setBeginNs(mark.getBeginNs() + aheadNs);
      mark.setHostEndNs(mark.getHostEndNs() + aheadNs);
      mark.getEngine().setGpuEndNs(mark.getEngine().getGpuEndNs() + aheadNs);
    }
    live.send(1, marks, second * 100L + 100, (second + 1) * SECOND + aheadNs);
  }

  private Outcome end() {
    live.finish(0);
    live.finish(1);
    return live.analyse();
  }

  @Test
  void aClockMinutesAheadIsNamedAndCostsNoStep() {
    IntStream.range(0, 5).forEach(second -> second(second, 300 * SECOND));
    Outcome outcome = end();
    assertThat(outcome.steps()).hasSize(1000);
    assertThat(outcome.published("clock-skew"))
        .singleElement()
        .satisfies(
            finding -> {
              assertThat(finding.getRanks()).containsExactly(1);
              assertThat(finding.getEvidence())
                  .containsExactly(new Evidence("skew_ns", 300 * SECOND));
            });
  }

  @Test
  void aSecondOrTwoIsNoFinding() {
    IntStream.range(0, 5).forEach(second -> second(second, 2 * SECOND));
    assertThat(end().published("clock-skew")).isEmpty();
  }

  @Test
  void itClosesOnceTheClockIsSetAndNoStepIsLost() {
    IntStream.range(0, 6).forEach(second -> second(second, second < 3 ? 300 * SECOND : 0));
    Outcome outcome = end();
    assertThat(outcome.steps()).hasSize(1200);
    assertThat(outcome.published("clock-skew"))
        .extracting(Finding::getState)
        .containsExactly(FindingState.OPEN, FindingState.CLOSED);
  }

  @Test
  void aHangIsNotBlamedOnTheRankWhoseReportsAreOlder() {
    for (int second = 1; second < 30; second++) {
      live.pulse(0, second * SECOND, new Pulse(100L * second, 0L, 0L, false));
      live.pulse(1, second * SECOND, new Pulse(30_000L, second * SECOND, 0L, false));
    }
    Finding hang = live.analyse().published("hung-rank").get(0);
    assertThat(hang.getCertainty()).isEqualTo(Certainty.UNSETTLED);
    assertThat(hang.getRanks()).containsExactly(0, 1);
  }
}
