package dev.stepline.analysis.steps;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import dev.stepline.analysis.avro.ArrivedStep;
import dev.stepline.analysis.avro.RankProgress;
import dev.stepline.schemas.Shapes;
import dev.stepline.schemas.StepFlag;
import dev.stepline.schemas.avro.Correction;
import dev.stepline.schemas.avro.CorrectionMode;
import dev.stepline.schemas.avro.EngineDetail;
import dev.stepline.schemas.avro.StepMark;
import dev.stepline.schemas.avro.StepTimeline;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** Gives a step its end, wall and period. Steps overlap; these walls count no time twice. */
final class StepTimes {
  private StepTimes() {}

  /** Adds the flags that weaken those times, and notes the step as its rank's previous one. */
  static StepTimeline of(
      int rank, ArrivedStep arrived, long workEndNs, RankProgress rankState, Set<StepFlag> flags) {
    StepMark mark = arrived.getMark();
    EngineDetail engine = mark.getEngine();
    Long previousEndNs = rankState.getPreviousEndNs();
    Long beginNs = mark.getBeginNs();
    Long wallNs = mark.getWallNs();
    Long endNs = null;
    if (wallNs == null) {
      // Captured and baseline walls must come from the same source, so a record's GPU end wins.
      long gpuEndNs =
          engine == null ? workEndNs : requireNonNullElse(engine.getGpuEndNs(), Long.MIN_VALUE);
      long fromNs = Math.max(requireNonNull(beginNs), gpuFreeNs(arrived, previousEndNs));
      endNs = Math.max(Math.max(requireNonNull(mark.getHostEndNs()), gpuEndNs), fromNs);
      wallNs = endNs - fromNs;
    } else if (beginNs != null) {
      endNs = beginNs + wallNs;
    }
    long periodNs = wallNs;
    if (endNs != null && previousEndNs != null && wasBusyBefore(arrived, rankState)) {
      periodNs = Math.max(0, endNs - previousEndNs);
    }
    if (engine != null) {
      flag(arrived, engine, rankState, flags);
    }
    rankState.setPreviousStep(mark.getStep());
    rankState.setPreviousEndNs(endNs);
    Correction asMeasured =
        new Correction(CorrectionMode.NONE, 0, null, wallNs, null, null, false, null);
    return new StepTimeline(rank, mark, endNs, wallNs, periodNs, null, List.of(), asMeasured, null);
  }

  /** When the step before ended. If that is not on record, the GPU reaching this step shows it. */
  private static long gpuFreeNs(ArrivedStep arrived, @Nullable Long previousEndNs) {
    EngineDetail engine = arrived.getMark().getEngine();
    boolean follows = !arrived.getAfterLoss() && !arrived.getMark().getPredecessorUnknown();
    Long gpuBeginNs = follows || engine == null ? null : engine.getGpuBeginNs();
    return Math.max(
        requireNonNullElse(gpuBeginNs, Long.MIN_VALUE),
        requireNonNullElse(previousEndNs, Long.MIN_VALUE));
  }

  private static boolean wasBusyBefore(ArrivedStep arrived, RankProgress rankState) {
    StepMark mark = arrived.getMark();
    return !arrived.getAfterLoss()
        && !mark.getPredecessorUnknown()
        && Objects.equals(rankState.getPreviousStep(), mark.getStep() - 1)
        && Shapes.wasBusyBefore(mark);
  }

  private static void flag(
      ArrivedStep arrived, EngineDetail engine, RankProgress rankState, Set<StepFlag> flags) {
    if (engine.getTransition()) {
      flags.add(StepFlag.TRANSITION);
    }
    if (arrived.getAfterLoss()) {
      flags.add(StepFlag.AFTER_DROPPED_STEPS);
    }
    if (engine.getGpuEndNs() != null) {
      rankState.setHadGpuTimes(true);
    } else if (rankState.getHadGpuTimes() && !Shapes.isEmpty(arrived.getMark().getShape())) {
      flags.add(StepFlag.HOST_TIME_ONLY);
    }
  }
}
