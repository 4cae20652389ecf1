package dev.stepline.analysis;

import static java.util.Objects.requireNonNull;

import dev.stepline.analysis.avro.ClosedStep;
import dev.stepline.analysis.reconcile.Corrections;
import dev.stepline.analysis.reconcile.Estimator;
import dev.stepline.analysis.reconcile.OpenChunk;
import dev.stepline.analysis.steps.StepCloser;
import dev.stepline.schemas.StepFlag;
import dev.stepline.schemas.avro.Correction;
import dev.stepline.schemas.avro.StepTimeline;
import java.util.List;
import java.util.stream.Stream;

/** One rank's way from its streams to steps that are ready to be corrected. */
record RankLane(StepCloser closer, Estimator estimator) {
  void advance() {
    closer.advance(estimator::observe);
  }

  /** Whether the correction of this closed step can no longer change. */
  boolean isReady(ClosedStep step) {
    return !step.getStep().getMark().getProfiled()
        || estimator.isReady(step, closer.closedUntilNs());
  }

  /** A closed step with its estimate, its own work, and the unattributed work met on the way. */
  record Released(
      ClosedStep closed, Correction estimate, List<OpenChunk> own, List<OpenChunk> unattributed) {
    long workRows() {
      return Stream.concat(own.stream(), unattributed.stream())
          .mapToLong(chunk -> chunk.stored().getWork().getRows())
          .sum();
    }
  }

  Released release() {
    ClosedStep closed = requireNonNull(closer.oldestClosed());
    StepTimeline step = closed.getStep();
    Correction estimate;
    if (!step.getMark().getProfiled()) {
      estimate = step.getCorrection();
    } else if (StepFlag.LOST_DATA.isOn(step)) {
      estimate = Corrections.none(step, "part of its data was lost");
    } else {
      estimate = estimator.estimate(closed);
    }
    estimator.release(closed);
    List<OpenChunk> chunks = OpenChunk.of(closer.removeOldest());
    if (chunks.isEmpty()) {
      return new Released(closed, estimate, chunks, chunks);
    }
    return new Released(
        closed,
        estimate,
        chunks.stream().filter(chunk -> chunk.stored().getStep() != null).toList(),
        chunks.stream().filter(chunk -> chunk.stored().getStep() == null).toList());
  }
}
