package dev.stepline.analysis.steps;

import static java.util.Objects.requireNonNull;

import dev.stepline.schemas.GpuOp;
import dev.stepline.schemas.IntervalUnion;
import dev.stepline.schemas.StepFlag;
import dev.stepline.schemas.avro.StepTimeline;
import dev.stepline.schemas.avro.StepWork;
import java.util.Set;

/** Adds up the work that one step launched. */
final class WorkTally {
  private final StepWork work = new StepWork();
  private final IntervalUnion busy = new IntervalUnion();
  private final Set<StepFlag> flags;
  private long lastEndNs = Long.MIN_VALUE;

  /** Adds to the step's flags as it meets their causes. */
  WorkTally(Set<StepFlag> flags) {
    this.flags = flags;
  }

  void add(GpuOp op) {
    if (op.firstOfLaunch()) {
      work.setLaunches(work.getLaunches() + 1);
      work.setLaunchCostNs(work.getLaunchCostNs() + op.launchCostNs());
    }
    switch (op.kind()) {
      case KERNEL -> {
        work.setKernels(work.getKernels() + 1);
        work.setKernelNs(work.getKernelNs() + op.durationNs());
        work.setUntimedKernels(work.getUntimedKernels() + (op.timed() ? 0 : 1));
      }
      case COPY -> work.setCopies(work.getCopies() + 1);
      case MEMSET -> work.setMemsets(work.getMemsets() + 1);
      case GRAPH -> work.setGraphs(work.getGraphs() + 1);
      case MISSING -> {
        flags.add(StepFlag.MISSING_WORK);
        return;
      }
    }
    if (op.timed()) {
      busy.add(op.startNs(), op.endNs());
      lastEndNs = Math.max(lastEndNs, op.endNs());
    } else {
      flags.add(StepFlag.UNTIMED_WORK);
    }
  }

  long lastEndNs() {
    return lastEndNs;
  }

  /** Missing data is never idle time, so an incomplete step's idle time stays unknown. */
  StepWork summarise(StepTimeline step) {
    long endNs = requireNonNull(step.getEndNs());
    if (!flags.contains(StepFlag.LOST_DATA)) {
      work.setBusyNs(busy.totalNs());
    }
    if (!StepFlag.isIncomplete(step)) {
      work.setIdleNs(step.getWallNs() - busy.totalWithinNs(endNs - step.getWallNs(), endNs));
    }
    return work;
  }
}
