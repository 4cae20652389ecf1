package dev.stepline.analysis;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.stepline.analysis.reconcile.BaselinePairing;
import dev.stepline.schemas.avro.Correction;
import dev.stepline.schemas.avro.CorrectionMode;
import dev.stepline.schemas.avro.StepTimeline;
import java.util.Arrays;
import java.util.List;
import org.junit.jupiter.api.Test;

class PairedTest {
  private final TestRun run = new TestRun(CorrectionMode.PAIRED);

  /** 30 of work, two pieces of it overlapping, and 70 of gaps. */
  private void gappyStep() {
    run.step(0, 0, 100);
    run.kernel(0, "a", 1, 20, 30);
    run.kernel(0, "b", 2, 28, 40);
    run.kernel(0, "c", 3, 80, 90);
  }

  @Test
  void gapsShrinkWhileDurationsAndOverlapsStay() {
    gappyStep();
    run.baseline(0, 0, 64L, 65L, 90L);
    Outcome outcome = run.analyse();

    assertThat(outcome.correction(0))
        .extracting(Correction::getCorrectedWallNs, Correction::getSamples)
        .containsExactly(65L, 3);
    assertThat(outcome.correctedTimes(0)).containsExactly(10L, 20L, 18L, 30L, 50L, 60L);
    assertThat(outcome.steps().get(0).getWork().getCorrectedIdleNs()).isEqualTo(35);
  }

  @Test
  void aStepIsNeverShorterThanItsWork() {
    gappyStep();
    run.baseline(0, 0, 10L);
    Outcome outcome = run.analyse();

    assertThat(outcome.correction(0))
        .extracting(
            Correction::getBaselineWallNs,
            Correction::getCorrectedWallNs,
            Correction::getLimitedByGpuWork,
            Correction::getLowNs)
        .containsExactly(10L, 30L, true, 30L);
    assertThat(outcome.correctedTimes(0)).containsExactly(0L, 10L, 8L, 20L, 20L, 30L);
  }

  @Test
  void theNextStepsWorkInsideAWallIsNeitherIdleTimeNorAGap() {
    run.step(0, 0, 5);
    run.kernel(0, "main", 1, 0, 40);
    run.kernel(0, "side", 2, 99, 100);
    run.step(0, 10, 15);
    run.kernel(0, "main", 11, 45, 140);
    run.baseline(0, 0, 50L);
    Outcome outcome = run.analyse();

    assertThat(outcome.steps().get(0).getWork().getIdleNs()).isEqualTo(5);
    assertThat(outcome.correction(0).getCorrectedWallNs()).isEqualTo(95);
  }

  @Test
  void aLongerBaselineIsTakenToo() {
    gappyStep();
    run.baseline(0, 0, 170L);
    assertThat(run.analyse().correctedTimes(0)).containsExactly(40L, 50L, 48L, 60L, 140L, 150L);
  }

  @Test
  void waitingInsideACollectiveIsAGap() {
    for (int rank = 0; rank < 2; rank++) {
      run.step(rank, 0, 100);
      run.baseline(rank, 0, 40L);
    }
    run.kernel(0, "gemm", 0, 0, 30);
    run.kernel(0, "ncclAllReduce", 1, 30, 100);
    run.kernel(1, "gemm", 0, 60, 90);
    run.kernel(1, "ncclAllReduce", 1, 90, 100);
    Outcome outcome = run.analyse();

    assertThat(outcome.steps())
        .extracting(step -> step.getWork().getCollectiveWaitNs())
        .containsExactly(60L, 0L);
    assertThat(outcome.correctedTimes(0))
        .containsExactly(0L, 30L, 30L, 40L)
        .isEqualTo(outcome.correctedTimes(1));
  }

  @Test
  void aStepWithNoTwinStaysAsMeasuredAndSaysWhy() {
    gappyStep();
    run.baseline(0, 1, 50L);
    assertThat(run.analyse().correction(0))
        .extracting(Correction::getMode, Correction::getCorrectedWallNs, Correction::getReason)
        .containsExactly(CorrectionMode.NONE, 100L, "the baseline has no such step");
  }

  @Test
  void halfTheStepsAgreeingIsEnoughButFewerIsRefused() {
    BaselinePairing pairing = new BaselinePairing(table(true, 4, 4, 4, 4));
    pairing.addRepeat("half", table(false, 4, 9, 9, 4));
    assertThat(pairing.stepsByRank().get(0))
        .extracting(step -> step.getWallsNs().size())
        .containsExactly(1, 0, 0, 1);

    assertThatThrownBy(() -> pairing.addRepeat("other.csv", table(false, 4, 9, 9, 9)))
        .hasMessageContainingAll("other.csv", "refused", "1 of 4", "step 1:", "decode 9");
  }

  private static List<StepTimeline> table(boolean profiled, int... decodeTokens) {
    TestRun table = new TestRun(CorrectionMode.NONE);
    Arrays.stream(decodeTokens)
        .forEach(tokens -> table.row(0, 100, TestRun.decode(tokens), profiled));
    return table.analyse().steps();
  }
}
