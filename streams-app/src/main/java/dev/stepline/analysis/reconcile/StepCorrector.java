package dev.stepline.analysis.reconcile;

import static java.util.Objects.requireNonNull;

import dev.stepline.analysis.avro.ClosedStep;
import dev.stepline.schemas.IntervalUnion;
import dev.stepline.schemas.LongColumn;
import dev.stepline.schemas.Text;
import dev.stepline.schemas.WorkRows;
import dev.stepline.schemas.avro.Correction;
import dev.stepline.schemas.avro.CorrectionMode;
import dev.stepline.schemas.avro.StepTimeline;
import dev.stepline.schemas.avro.StepWork;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.Map;
import java.util.function.LongUnaryOperator;
import org.jspecify.annotations.Nullable;

/** Fits an estimated wall to a step's GPU work, and moves that work to its corrected times. */
public final class StepCorrector {
  /** A step with its own work. */
  public record Corrected(StepTimeline step, List<OpenChunk> chunks) {}

  private final StepTimeline measured;
  private final List<OpenChunk> chunks;
  private final List<Long> nextStepWorkNs;
  private final long toNs;
  private final long fromNs;

  private StepCorrector(ClosedStep closed, List<OpenChunk> chunks) {
    this.measured = closed.getStep();
    this.nextStepWorkNs = closed.getNextStepWorkNs();
    this.chunks = chunks;
    this.toNs = requireNonNull(measured.getEndNs());
    this.fromNs = toNs - measured.getWallNs();
  }

  /**
   * Leaves its arguments as they are.
   *
   * @param waitsNs the time that each collective, by row, spent waiting for other ranks
   */
  public static Corrected apply(
      ClosedStep closed,
      List<OpenChunk> chunks,
      Correction estimate,
      @Nullable Map<Long, Long> waitsNs) {
    StepTimeline step = closed.getStep();
    StepTimeline result =
        new StepTimeline(
            step.getRank(),
            step.getMark(),
            step.getEndNs(),
            step.getWallNs(),
            step.getPeriodNs(),
            null,
            step.getFlags(),
            estimate,
            null);
    if (step.getWork() == null) {
      return new Corrected(result, chunks);
    }
    StepWork work = StepWork.newBuilder(step.getWork()).build();
    work.setCorrectedIdleNs(work.getIdleNs());
    result.setWork(work);
    if (estimate.getMode() == CorrectionMode.NONE
        && waitsNs == null
        && closed.getNextStepWorkNs().isEmpty()) {
      return new Corrected(result, chunks);
    }
    return new StepCorrector(closed, chunks).correct(result, work, waitsNs);
  }

  private Corrected correct(StepTimeline result, StepWork work, @Nullable Map<Long, Long> waitsNs) {
    IntervalUnion busy = nextStepWork(LongUnaryOperator.identity());
    IntervalUnion working = waitsNs == null ? busy : nextStepWork(LongUnaryOperator.identity());
    long stepRow = 0;
    for (OpenChunk chunk : chunks) {
      WorkRows rows = chunk.rows();
      for (int row = 0; row < rows.size(); row++) {
        busy.add(rows.startNs(row), rows.endNs(row));
        if (waitsNs != null) {
          working.add(rows.startNs(row) + waitsNs.getOrDefault(stepRow++, 0L), rows.endNs(row));
        }
      }
    }
    long floorNs = working.totalWithinNs(fromNs, toNs);
    if (work.getIdleNs() != null) {
      work.setIdleNs(measured.getWallNs() - busy.totalWithinNs(fromNs, toNs));
      work.setCorrectedIdleNs(work.getIdleNs());
    }
    if (waitsNs != null) {
      work.setCollectiveWaitNs(busy.totalWithinNs(fromNs, toNs) - floorNs);
    }
    if (result.getCorrection().getMode() == CorrectionMode.NONE) {
      return new Corrected(result, chunks);
    }
    result.setCorrection(noShorterThan(floorNs, result.getCorrection()));
    long wallNs = result.getCorrection().getCorrectedWallNs();
    GapWarp warp = new GapWarp(working, fromNs, toNs, wallNs);
    if (waitsNs == null) {
      // With no waiting to shorten, all work keeps its length, and only the gaps give way.
      work.setCorrectedIdleNs(work.getIdleNs() == null ? null : wallNs - floorNs);
      return new Corrected(result, chunks.stream().map(chunk -> shift(chunk, warp)).toList());
    }
    IntervalUnion correctedBusy = nextStepWork(warp::map);
    List<OpenChunk> moved = chunks.stream().map(chunk -> move(chunk, warp, correctedBusy)).toList();
    if (work.getIdleNs() != null) {
      work.setCorrectedIdleNs(wallNs - correctedBusy.totalWithinNs(fromNs, fromNs + wallNs));
    }
    return new Corrected(result, moved);
  }

  /** The GPU is not idle while it runs the next step's work, and that takes room in this wall. */
  private IntervalUnion nextStepWork(LongUnaryOperator place) {
    IntervalUnion work = new IntervalUnion();
    for (int i = 0; i < nextStepWorkNs.size(); i += 2) {
      work.add(
          place.applyAsLong(nextStepWorkNs.get(i)), place.applyAsLong(nextStepWorkNs.get(i + 1)));
    }
    return work;
  }

  private static Correction noShorterThan(long floorNs, Correction estimate) {
    Correction fitted = Correction.newBuilder(estimate).build();
    fitted.setLowNs(Math.max(floorNs, requireNonNull(estimate.getLowNs())));
    fitted.setHighNs(Math.max(floorNs, requireNonNull(estimate.getHighNs())));
    if (estimate.getCorrectedWallNs() < floorNs) {
      fitted.setCorrectedWallNs(floorNs);
      fitted.setLimitedByGpuWork(true);
      fitted.setReason(
          "its GPU work does not fit in "
              + Text.duration(estimate.getCorrectedWallNs())
              + ", so it is as short as that work allows");
    }
    return fitted;
  }

  private static OpenChunk shift(OpenChunk chunk, GapWarp warp) {
    var shifts = new LongColumn.Writer();
    WorkRows rows = chunk.rows();
    for (int row = 0; row < rows.size(); row++) {
      shifts.add(rows.timed(row) ? warp.map(rows.startNs(row)) - rows.startNs(row) : 0);
    }
    return chunk.moved(shifts.toBytes(), ByteBuffer.allocate(0));
  }

  private OpenChunk move(OpenChunk chunk, GapWarp warp, IntervalUnion correctedBusy) {
    var shifts = new LongColumn.Writer();
    var changes = new LongColumn.Writer();
    WorkRows rows = chunk.rows();
    for (int row = 0; row < rows.size(); row++) {
      long startNs = rows.timed(row) ? warp.map(rows.startNs(row)) : rows.startNs(row);
      long endNs = rows.timed(row) ? warp.map(rows.endNs(row)) : rows.endNs(row);
      shifts.add(startNs - rows.startNs(row));
      changes.add(endNs - startNs - rows.durationNs(row));
      correctedBusy.add(startNs, endNs);
    }
    return chunk.moved(shifts.toBytes(), changes.toBytes());
  }
}
