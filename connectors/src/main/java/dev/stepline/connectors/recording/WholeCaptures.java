package dev.stepline.connectors.recording;

import static java.util.Objects.requireNonNullElse;

import dev.stepline.schemas.GpuOp;
import dev.stepline.schemas.avro.BatchHeader;
import dev.stepline.schemas.avro.StepMark;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Finds the stretch of one rank in which a recording has both the captured steps and their work.
 * The two travel on different topics, so at either end of a recording one can be there alone.
 */
final class WholeCaptures {
  /** A captured step, and the time up to which it owns the launches. */
  private record Reach(long beginNs, long untilNs) {}

  private final Deque<Reach> awaitingWork = new ArrayDeque<>();

  /** The latest step, if it is captured and only the next one can tell where it ends. */
  private @Nullable Long unboundedNs;

  private long workFromNs = Long.MIN_VALUE;
  private long firstWholeNs = Long.MAX_VALUE;
  private long stepsUntilNs = Long.MIN_VALUE;

  void add(StepMark mark) {
    Long beginNs = mark.getBeginNs();
    if (beginNs == null) {
      return;
    }
    if (unboundedNs != null) {
      awaitingWork.add(new Reach(unboundedNs, beginNs));
    }
    Long endNs = mark.getCaptured() ? mark.getCaptureEndNs() : null;
    if (endNs != null) {
      awaitingWork.add(new Reach(beginNs, endNs));
    }
    unboundedNs = mark.getCaptured() && endNs == null ? beginNs : null;

    stepsUntilNs = requireNonNullElse(endNs, beginNs);
  }

  /** Takes the first kernel batch of a stream that began earlier. */
  void workBeginsWith(BatchHeader header, List<GpuOp> ops) {
    // A capture's batches all carry the watermark from before it.
    workFromNs =
        Math.max(
            header.getWatermarkNs(), ops.isEmpty() ? Long.MIN_VALUE : ops.get(0).launchNs() + 1);
  }

  void workHasPassed(long timeNs) {
    while (!awaitingWork.isEmpty() && awaitingWork.getFirst().untilNs() <= timeNs) {
      long beginNs = awaitingWork.removeFirst().beginNs();
      firstWholeNs = beginNs < workFromNs ? firstWholeNs : Math.min(firstWholeNs, beginNs);
    }
  }

  /** Where the stretch begins, if the run began before the recording. */
  long fromNs() {
    return firstWholeNs;
  }

  /** Where the stretch ends, once the whole recording has been seen. */
  long untilNs(StreamExtent steps, StreamExtent work) {
    if (!awaitingWork.isEmpty()) {
      return awaitingWork.getFirst().beginNs();
    }
    return steps.hasEnded() && (unboundedNs == null || work.hasEnded())
        ? Long.MAX_VALUE
        : stepsUntilNs;
  }
}
