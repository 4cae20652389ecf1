package dev.stepline.analysis.steps;

import static java.util.Objects.requireNonNull;

import dev.stepline.analysis.avro.ClosedStep;
import dev.stepline.schemas.GpuOp;
import dev.stepline.schemas.IntervalUnion;
import dev.stepline.schemas.StepFlag;
import dev.stepline.schemas.WorkRows;
import dev.stepline.schemas.avro.StepTimeline;
import dev.stepline.schemas.avro.StepWork;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.stream.Stream;

/** Adds up the work that one step launched. */
final class WorkTally {
  /** Further pieces are joined to the last, which keeps a stored step small. */
  private static final int MOST_REPORTED_PIECES = 8192;

  private final IntervalUnion unattributed = new IntervalUnion();
  private final StepWork work = new StepWork();
  private final IntervalUnion busy = new IntervalUnion();
  private final Set<StepFlag> flags;
  private long lastEndNs = Long.MIN_VALUE;
  private long rowsSeen;
  private long unattributedRows;

  /** Adds to the step's flags as it meets their causes. */
  WorkTally(Set<StepFlag> flags) {
    this.flags = flags;
  }

  /** A row past the limit is only counted. */
  void add(WorkRows rows, int row) {
    if (++rowsSeen > GpuOp.MOST_IN_STEP) {
      return;
    }
    if (rows.firstOfLaunch(row)) {
      work.setLaunches(work.getLaunches() + 1);
      work.setLaunchCostNs(work.getLaunchCostNs() + rows.launchCostNs(row));
    }
    switch (rows.kind(row)) {
      case KERNEL -> {
        work.setKernels(work.getKernels() + 1);
        work.setKernelNs(work.getKernelNs() + rows.durationNs(row));
        work.setUntimedKernels(work.getUntimedKernels() + (rows.timed(row) ? 0 : 1));
      }
      case COPY -> work.setCopies(work.getCopies() + 1);
      case MEMSET -> work.setMemsets(work.getMemsets() + 1);
      case GRAPH -> work.setGraphs(work.getGraphs() + 1);
      case MISSING -> {
        flags.add(StepFlag.MISSING_WORK);
        return;
      }
    }
    if (rows.timed(row)) {
      busy.add(rows.startNs(row), rows.endNs(row));
      lastEndNs = Math.max(lastEndNs, rows.endNs(row));
    } else {
      flags.add(StepFlag.UNTIMED_WORK);
    }
  }

  long rowsOverLimit() {
    return Math.max(0, rowsSeen - GpuOp.MOST_IN_STEP);
  }

  boolean isEmpty() {
    return work.getLaunches() == 0;
  }

  long lastEndNs() {
    return lastEndNs;
  }

  void addUnattributed(WorkRows rows, int row) {
    unattributedRows++;
    unattributed.add(rows.startNs(row), rows.endNs(row));
  }

  long allRows() {
    return rowsSeen + unattributedRows;
  }

  long unattributedEndNs() {
    return unattributed.pieces() == 0
        ? Long.MIN_VALUE
        : unattributed.endNs(unattributed.pieces() - 1);
  }

  /**
   * Gives the step its work. Missing data is never idle time, so an incomplete step's stays
   * unknown.
   *
   * @param earlierUnattributedEndNs when the unattributed work met before this step ends
   */
  void complete(StepTimeline step, long earlierUnattributedEndNs) {
    long endNs = requireNonNull(step.getEndNs());
    long fromNs = endNs - step.getWallNs();
    step.setWork(work);
    if (!flags.contains(StepFlag.LOST_DATA)) {
      work.setBusyNs(busy.totalNs());
    }
    if (!StepFlag.isIncomplete(step)) {
      work.setIdleNs(step.getWallNs() - busy.totalWithinNs(fromNs, endNs));
    }
    if (earlierUnattributedEndNs > fromNs || unattributed.totalWithinNs(fromNs, endNs) > 0) {
      flagUnattributedWork(step);
    }
  }

  /** Tells the step before which of this work ran within its wall. */
  void reportTo(ClosedStep previous) {
    StepTimeline step = previous.getStep();
    long endNs = requireNonNull(step.getEndNs());
    if (unattributed.totalWithinNs(endNs - step.getWallNs(), endNs) > 0) {
      flagUnattributedWork(step);
    }
    List<Long> timesNs = new ArrayList<>();
    for (int piece = 0; piece < busy.pieces() && busy.startNs(piece) < endNs; piece++) {
      if (piece < MOST_REPORTED_PIECES) {
        timesNs.addAll(List.of(busy.startNs(piece), busy.endNs(piece)));
      } else {
        timesNs.set(timesNs.size() - 1, busy.endNs(piece));
      }
    }
    previous.setNextStepWorkNs(timesNs);
  }

  private static void flagUnattributedWork(StepTimeline step) {
    step.setFlags(
        Stream.concat(step.getFlags().stream(), Stream.of(StepFlag.UNATTRIBUTED_WORK.key()))
            .distinct()
            .toList());
    requireNonNull(step.getWork()).setIdleNs(null);
  }
}
