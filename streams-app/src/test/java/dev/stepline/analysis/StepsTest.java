package dev.stepline.analysis;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.tuple;

import dev.stepline.schemas.Batches;
import dev.stepline.schemas.Counter;
import dev.stepline.schemas.GpuOp;
import dev.stepline.schemas.StepFlag;
import dev.stepline.schemas.WorkColumnsCodec;
import dev.stepline.schemas.avro.BatchHeader;
import dev.stepline.schemas.avro.CorrectionMode;
import dev.stepline.schemas.avro.Finding;
import dev.stepline.schemas.avro.KernelBatch;
import dev.stepline.schemas.avro.Shape;
import dev.stepline.schemas.avro.StepBatch;
import dev.stepline.schemas.avro.StepTimeline;
import dev.stepline.schemas.avro.StepWork;
import dev.stepline.schemas.avro.StreamState;
import dev.stepline.schemas.avro.WorkColumns;
import java.util.Collections;
import java.util.List;
import org.apache.avro.specific.SpecificRecord;
import org.junit.jupiter.api.Test;

class StepsTest {
  private final TestRun run = new TestRun(CorrectionMode.NONE);

  @Test
  void aStepOwnsWhatItLaunchedWheneverThatRan() {
    run.kernel(0, "early", 5, 6, 8);
    run.step(0, 10, 20);
    run.kernel(0, "forward", 12, 50, 100);
    run.kernel(0, "sampler", 25, 100, 110);
    run.step(0, 30, 40);
    run.kernel(0, "forward", 30, 115, 160);
    Outcome outcome = run.analyse();

    assertThat(outcome.steps())
        .extracting(
            s -> s.getWork().getKernels(),
            s -> s.getWork().getBusyNs(),
            StepTimeline::getWallNs,
            s -> s.getWork().getIdleNs())
        .containsExactly(tuple(2L, 60L, 100L, 40L), tuple(1L, 45L, 50L, 5L));
    assertThat(outcome.unattributed()).containsExactly("early");
    assertThat(outcome.steps().get(0).getFlags()).containsExactly("first_of_capture");
  }

  @Test
  void workWithNoLaunchIsNeverGuessedAndLeavesIdleTimeUnknown() {
    run.step(0, 0, 100);
    run.orphan(10, 60);
    Outcome outcome = run.analyse();

    assertThat(outcome.unattributed()).containsExactly("orphan");
    assertThat(outcome.count(Counter.WORK_WITHOUT_LAUNCH)).isEqualTo(1);
    assertThat(outcome.steps().get(0).getWork().getIdleNs()).isNull();
  }

  @Test
  void whenTheGpuLagsTheHostMissingWorkIsNotTheNextStepsIdleTime() {
    run.step(0, 0, 5);
    run.op(
        0,
        new GpuOp(
            GpuOp.Kind.KERNEL,
            "untimed",
            true,
            true,
            1,
            0,
            false,
            1,
            0,
            0,
            7,
            null,
            0,
            null,
            null));
    run.step(0, 10, 15);
    run.kernel(0, "k", 11, 100, 200);
    run.step(0, 110, 115);
    run.kernel(0, "k", 111, 210, 300);
    assertThat(run.analyse().steps())
        .extracting(step -> step.getWork().getIdleNs())
        .containsExactly(null, null, 10L);
  }

  @Test
  void unattributedWorkFlagsTheWallThatItRanIn() {
    run.kernel(0, "backlog", -5, -5, 25);
    for (long step = 0; step < 5; step++) {
      run.step(0, 10 * step, 10 * step + 10);
    }
    run.kernel(0, "k", 31, 48, 50);
    run.orphan(42, 47);
    assertThat(run.analyse().steps())
        .extracting(StepFlag.UNATTRIBUTED_WORK::isOn)
        .containsExactly(true, true, true, true, false);
  }

  @Test
  void thePeriodHoldsSchedulerDelaysButNotAnIdleServer() {
    run.step(0, 0, 10);
    run.step(0, 14, 24);
    run.step(0, 500, 510).setShape(new Shape(64L, 0L, 1L, null, null));
    assertThat(run.analyse().steps())
        .extracting(StepTimeline::getPeriodNs)
        .containsExactly(10L, 14L, 10L);
  }

  @Test
  void stepsComeInStepThenRankOrderEvenWhenARankHasFewer() {
    run.step(3, 0, 10);
    run.step(3, 10, 20);
    run.step(1, 500, 510);
    assertThat(run.analyse().steps())
        .extracting(s -> s.getMark().getStep(), StepTimeline::getRank)
        .containsExactly(tuple(0L, 1), tuple(0L, 3), tuple(1L, 3));
  }

  @Test
  void aLostKernelBatchMarksItsStepsAndIsNotIdleTime() {
    List<SpecificRecord> events = fiveSteps();
    events.removeIf(
        event -> event instanceof KernelBatch batch && batch.getHeader().getNumber() == 2);
    Outcome outcome = Outcome.of(events);

    assertThat(outcome.count(Counter.LOST_BATCHES)).isEqualTo(1);
    assertThat(outcome.steps())
        .extracting(StepFlag.LOST_DATA::isOn)
        .containsExactly(false, true, true, true, false);
    assertThat(outcome.steps().get(2).getWork())
        .extracting(StepWork::getBusyNs, StepWork::getIdleNs)
        .containsOnlyNulls();
    assertThat(outcome.findings("incomplete-capture"))
        .singleElement()
        .extracting(Finding::getSummary)
        .asString()
        .contains("lost batches 1");
  }

  @Test
  void theWorkOfALostStepIsNotGivenToItsNeighbour() {
    List<SpecificRecord> events = fiveSteps();
    events.removeIf(
        event -> event instanceof StepBatch batch && batch.getHeader().getNumber() == 2);
    Outcome outcome = Outcome.of(events);

    assertThat(outcome.unattributed()).containsExactly("k2");
    assertThat(outcome.steps())
        .extracting(StepFlag.LOST_DATA::isOn)
        .containsExactly(false, true, false, false);
    assertThat(StepFlag.FIRST_OF_CAPTURE.isOn(outcome.steps().get(2))).isTrue();
  }

  @Test
  void anAbandonedStreamEndsTheWaitAndLosesTheRest() {
    List<SpecificRecord> events = fiveSteps();
    Batches.headerOf(events.get(events.size() - 1)).setState(StreamState.ABANDONED);
    Outcome outcome = Outcome.of(events);

    assertThat(outcome.count(Counter.BROKEN_STREAMS)).isEqualTo(1);
    assertThat(outcome.steps())
        .extracting(StepFlag.LOST_DATA::isOn)
        .containsExactly(false, false, false, true, true);
  }

  @Test
  void aNewEpochCountsFromZeroAgain() {
    List<SpecificRecord> events = fiveSteps();
    BatchHeader last = Batches.headerOf(events.get(events.size() - 1));
    last.setEpoch(1);
    last.setNumber(0);
    Outcome outcome = Outcome.of(events);

    assertThat(outcome.count(Counter.DUPLICATE_BATCHES) + outcome.count(Counter.LOST_BATCHES))
        .isZero();
    assertThat(outcome.steps().get(4).getWork().getKernels()).isEqualTo(1);
    assertThat(StepFlag.LOST_DATA.isOn(outcome.steps().get(4))).isTrue();
  }

  @Test
  void aBadLastBatchIsRejectedAndTheRunStillEnds() {
    List<SpecificRecord> events = fiveSteps();
    ((KernelBatch) events.get(events.size() - 1)).getWork().setRows(-1);
    Outcome outcome = Outcome.of(events);

    assertThat(outcome.rejects).singleElement().asString().contains("rows");
    assertThat(outcome.count(Counter.REJECTED_BATCHES)).isEqualTo(1);
    assertThat(StepFlag.LOST_DATA.isOn(outcome.steps().get(4))).isTrue();
  }

  /** One row a batch. */
  private List<SpecificRecord> fiveSteps() {
    for (long step = 0; step < 5; step++) {
      run.step(0, 100 * step, 100 * step + 90);
      run.kernel(0, "k" + step, 100 * step + 10, 100 * step + 20, 100 * step + 80);
    }
    return run.events(1);
  }

  @Test
  void workPastAStepsLimitIsCountedAndItsBusyTimeUnknown() {
    LiveEvents live = new LiveEvents(1);
    live.send(0, List.of(LiveEvents.captured(0)), 1, 0);
    KernelBatch first = live.last(KernelBatch.class);
    GpuOp op = WorkColumnsCodec.decode(first.getWork()).get(0);
    WorkColumns full = WorkColumnsCodec.encode(Collections.nCopies(4000, op));
    for (int batch = 0; batch < GpuOp.MOST_IN_STEP / 4000; batch++) {
      live.send(0, List.of(), 1, 0);
      live.last(KernelBatch.class).setWork(full);
    }
    live.finish(0);
    Outcome outcome = live.analyse();
    assertThat(outcome.count(Counter.DROPPED_WORK)).isOne();
    assertThat(outcome.steps().get(0).getWork().getKernels()).isEqualTo(GpuOp.MOST_IN_STEP);
    assertThat(outcome.steps().get(0).getWork().getBusyNs()).isNull();
  }
}
