package dev.stepline.analysis;

import static org.assertj.core.api.Assertions.assertThat;

import dev.stepline.schemas.avro.Correction;
import dev.stepline.schemas.avro.CorrectionMode;
import dev.stepline.schemas.avro.Shape;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

class MatchedTest {
  private static final long MS = TestRun.MS;

  private final TestRun run = new TestRun(CorrectionMode.MATCHED);

  private void rows(int count, long wallNs, int decodeTokens, boolean profiled) {
    IntStream.range(0, count)
        .forEach(i -> run.row(0, wallNs, TestRun.decode(decodeTokens), profiled));
  }

  @Test
  void aStallCaughtInACaptureSurvives() {
    rows(20, 10 * MS, 4, false);
    rows(4, 12 * MS, 4, true);
    rows(1, 102 * MS, 4, true);
    rows(20, 10 * MS, 4, false);
    Outcome outcome = run.analyse();

    assertThat(outcome.correction(20))
        .extracting(Correction::getCorrectedWallNs, Correction::getSamples)
        .containsExactly(10 * MS, 16);
    assertThat(outcome.correction(24))
        .extracting(Correction::getBaselineWallNs, Correction::getCorrectedWallNs)
        .containsExactly(10 * MS, 100 * MS);
  }

  @Test
  void stepsThatBorderACaptureAreNoBaseline() {
    rows(3, 10 * MS, 4, false);
    rows(1, 50 * MS, 4, false);
    rows(3, 12 * MS, 4, true);
    rows(1, 50 * MS, 4, false);
    assertThat(run.analyse().correction(4))
        .extracting(Correction::getBaselineWallNs, Correction::getSamples)
        .containsExactly(10 * MS, 3);
  }

  @Test
  void aCorrectionIsNeverLongerThanMeasured() {
    rows(20, 10 * MS, 4, false);
    rows(5, 9 * MS, 4, true);
    assertThat(run.analyse().correction(22))
        .extracting(Correction::getMode, Correction::getCorrectedWallNs)
        .containsExactly(CorrectionMode.MATCHED, 9 * MS);
  }

  @Test
  void twoComparableStepsAreTooFew() {
    rows(20, 10 * MS, 4, false);
    rows(2, 12 * MS, 4, true);
    rows(3, 40 * MS, 64, true);
    Outcome outcome = run.analyse();

    assertThat(outcome.steps())
        .allMatch(step -> step.getCorrection().getMode() == CorrectionMode.NONE);
    assertThat(outcome.correction(20).getReason()).contains("under 3 steps");
    assertThat(outcome.correction(22).getReason()).contains("of this shape");
  }

  @Test
  void aNearShapeStandsInOnlyWhenTheSameOneIsNotThere() {
    rows(5, 10 * MS, 100, false);
    rows(30, 11 * MS, 101, false);
    rows(3, 12 * MS, 100, true);
    rows(1, 13 * MS, 102, true);
    Outcome outcome = run.analyse();

    assertThat(outcome.correction(35))
        .extracting(Correction::getBaselineWallNs, Correction::getReason)
        .containsExactly(10 * MS, null);
    assertThat(outcome.correction(38).getBaselineWallNs()).isEqualTo(11 * MS);
    assertThat(outcome.correction(38).getReason()).contains("nearly the same shape");
  }

  @Test
  void stepsBeyondTheHorizonAreNoBaseline() {
    rows(20, 10 * MS, 4, false);
    rows(200, 20 * MS, 64, false);
    rows(5, 12 * MS, 4, true);
    assertThat(run.analyse().correction(220).getMode()).isEqualTo(CorrectionMode.NONE);
  }

  @Test
  void theBaselineFollowsTheKvLength() {
    for (long step = 0; step < 45; step++) {
      boolean profiled = step >= 40;
      run.row(
          0,
          10 * MS + 50_000 * step + (profiled ? MS : 0),
          new Shape(0L, 4L, 4L, 1000 + 4 * step, null),
          profiled);
    }
    assertThat(run.analyse().correction(42).getCorrectedWallNs()).isEqualTo(10 * MS + 50_000 * 42);
  }

  @Test
  void theShortEndOfALongCaptureIsCorrectedToo() {
    rows(30, 10 * MS, 4, false);
    rows(129, 12 * MS, 4, true);
    assertThat(run.analyse().steps())
        .allMatch(step -> step.getCorrection().getCorrectedWallNs() == 10 * MS);
  }
}
