package dev.stepline.analysis.steps;

import static java.util.Objects.requireNonNull;

import dev.stepline.analysis.avro.ArrivedStep;
import dev.stepline.analysis.avro.ClosedStep;
import dev.stepline.analysis.avro.RankProgress;
import dev.stepline.analysis.intake.StepInbox;
import dev.stepline.analysis.intake.WorkInbox;
import dev.stepline.analysis.state.RunMemory;
import dev.stepline.analysis.state.StoredQueue;
import dev.stepline.analysis.state.StoredValue;
import dev.stepline.schemas.GpuOp;
import dev.stepline.schemas.Shapes;
import dev.stepline.schemas.StepFlag;
import dev.stepline.schemas.WorkColumnsCodec;
import dev.stepline.schemas.WorkRows;
import dev.stepline.schemas.avro.StepMark;
import dev.stepline.schemas.avro.StepTimeline;
import dev.stepline.schemas.avro.WorkChunk;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.EnumSet;
import java.util.List;
import java.util.Set;
import java.util.function.Consumer;
import java.util.function.ObjLongConsumer;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Windows one rank's work by step. A captured step owns what was launched from its start until the
 * next step's start, whenever that work ran. It closes once the kernel stream has passed that time;
 * any other step closes at once. Because the GPU lags the host, a captured step is then held until
 * the next one closes, whose work may have run within its wall.
 */
public final class StepCloser {
  /** No work of a step that begins this long after another has ended ran within that one. */
  private static final long UNRELATED_AFTER_NS = 100_000_000;

  private final int rank;
  private final @Nullable StepInbox marks;
  private final @Nullable WorkInbox work;
  private final StoredValue<RankProgress> progress;
  private final StoredQueue<ClosedStep> closed;

  /** Where a step's launches end, and whether a later step is known to begin there. */
  private record Reach(long untilNs, boolean certain) {}

  public StepCloser(
      RunMemory memory, int rank, @Nullable StepInbox marks, @Nullable WorkInbox work) {
    this.rank = rank;
    this.marks = marks;
    this.work = work;
    this.progress = memory.value("rank/" + rank, RankProgress.newBuilder().build());
    this.closed = memory.queue("closed/" + rank, ClosedStep.class);
  }

  /** Closes what can be closed, telling the listener each step and its place in its capture. */
  public void advance(ObjLongConsumer<ClosedStep> listener) {
    while (marks != null) {
      ArrivedStep next = progress.get().getWaiting();
      if (next == null) {
        if (marks.peek() == null) {
          releaseHeldIfOver(marks.passedNs());
          return;
        }
        next = marks.remove();
        progress.edit().setWaiting(next);
        releaseHeldIfOver(next.getPlaceNs());
      }
      if (work == null || !next.getMark().getCaptured()) {
        close(next, null, listener);
        continue;
      }
      Reach reach = reachOf(next.getMark(), marks);
      if (reach == null || !work.hasPassed(reach.untilNs())) {
        return;
      }
      close(next, reach, listener);
    }
  }

  /** Every step that is placed before this time has been closed. */
  public long closedUntilNs() {
    ArrivedStep waiting = progress.get().getWaiting();
    if (waiting != null) {
      return waiting.getPlaceNs();
    }
    return marks == null ? Long.MAX_VALUE : marks.passedNs();
  }

  /** Every step that is placed before this time has been removed. */
  public long removedUntilNs() {
    ClosedStep oldest = closed.isEmpty() ? progress.get().getHeld() : closed.peek();
    return oldest == null ? closedUntilNs() : oldest.getPlaceNs();
  }

  /** Steps of other ranks that are placed before this time need not wait for this one's next. */
  public long absentUntilNs() {
    if (progress.get().getWaiting() != null || progress.get().getHeld() != null) {
      return Long.MIN_VALUE;
    }
    return marks == null || marks.hasEnded() ? Long.MAX_VALUE : marks.givenUpUntilNs();
  }

  public @Nullable ClosedStep oldestClosed() {
    return closed.peek();
  }

  /** Removes the oldest closed step and gives its chunks, unattributed ones among them. */
  public List<WorkChunk> removeOldest() {
    ClosedStep step = closed.remove();
    if (step.getRows() == 0) {
      return List.of();
    }
    StepMark mark = step.getStep().getMark();
    long beginNs = requireNonNull(mark.getBeginNs());
    List<WorkChunk> chunks = new ArrayList<>();
    var own = chunker(mark.getStep(), chunks::add);
    var unattributed = chunker(null, chunks::add);
    long[] ownRows = {0};
    requireNonNull(work)
        .release(
            step.getRows(),
            (rows, row) -> {
              if (!isLaunchedSince(beginNs, rows, row)) {
                unattributed.add(rows, row);
              } else if (++ownRows[0] <= GpuOp.MOST_IN_STEP) {
                own.add(rows, row);
              }
            });
    own.flush();
    unattributed.flush();
    return chunks;
  }

  private static boolean isLaunchedSince(long beginNs, WorkRows rows, int row) {
    return rows.launched(row) && rows.launchNs(row) >= beginNs;
  }

  /** Once every stream has ended: the work that came after the last captured step. */
  public void drainRest(Consumer<WorkChunk> taker) {
    if (work != null) {
      var rest = chunker(null, taker);
      work.drainRest(rest::add);
      rest.flush();
    }
  }

  private static @Nullable Reach reachOf(StepMark mark, StepInbox marks) {
    Long captureEndNs = mark.getCaptureEndNs();
    if (captureEndNs != null) {
      return new Reach(captureEndNs, true);
    }
    Reach hostRangeOnly = new Reach(requireNonNull(mark.getHostEndNs()), false);
    ArrivedStep following = marks.peek();
    if (following != null) {
      Long beginNs = following.getMark().getBeginNs();
      return following.getAfterLoss() || beginNs == null ? hostRangeOnly : new Reach(beginNs, true);
    } else if (!marks.hasEnded()) {
      return null;
    }
    return marks.isInLoss() ? hostRangeOnly : new Reach(Long.MAX_VALUE, true);
  }

  private void close(
      ArrivedStep arrived, @Nullable Reach reach, ObjLongConsumer<ClosedStep> listener) {
    StepMark mark = arrived.getMark();
    RankProgress state = progress.edit();
    boolean follows = !arrived.getAfterLoss() && !mark.getPredecessorUnknown();
    long captureOffset = !mark.getProfiled() ? -1 : follows ? state.getCaptureSteps() : 0;
    Set<StepFlag> flags = EnumSet.noneOf(StepFlag.class);
    if (captureOffset == 0) {
      flags.add(StepFlag.FIRST_OF_CAPTURE);
    }
    ClosedStep held = state.getHeld();
    if (reach != null && follows && held != null && lacksWork(held.getStep())) {
      flags.add(StepFlag.AFTER_INCOMPLETE);
    }

    WorkTally tally = reach == null ? null : collectWork(mark, reach, flags);
    StepTimeline step =
        StepTimes.of(
            rank, arrived, tally == null ? Long.MIN_VALUE : tally.lastEndNs(), state, flags);
    step.setFlags(flags.stream().map(StepFlag::key).toList());
    ClosedStep closedStep =
        new ClosedStep(
            step,
            state.getClosedSteps(),
            tally == null ? 0 : tally.allRows(),
            List.of(),
            arrived.getPlaceNs(),
            arrived.getNotBeforeNs(),
            tally == null ? 0 : tally.rowsOverLimit());
    if (tally == null) {
      releaseHeld();
      closed.add(closedStep);
    } else {
      tally.complete(step, state.getUnattributedUntilNs());
      state.setUnattributedUntilNs(
          Math.max(state.getUnattributedUntilNs(), tally.unattributedEndNs()));
      if (held != null) {
        tally.reportTo(held);
      }
      releaseHeld();
      state.setHeld(closedStep);
    }

    state.setWaiting(null);

    state.setClosedSteps(state.getClosedSteps() + 1);
    state.setCaptureSteps(captureOffset + 1);
    listener.accept(closedStep, captureOffset);
  }

  private static boolean lacksWork(StepTimeline step) {
    return Stream.of(StepFlag.LOST_DATA, StepFlag.UNTIMED_WORK, StepFlag.MISSING_WORK)
        .anyMatch(flag -> flag.isOn(step));
  }

  /** A live engine may go idle for hours, and its last captured step must not wait for that. */
  private void releaseHeldIfOver(long nextPlaceNs) {
    ClosedStep held = progress.get().getHeld();
    if (held != null
        && (nextPlaceNs == Long.MAX_VALUE
            || (held.getStep().getMark().getEngine() != null
                && nextPlaceNs - UNRELATED_AFTER_NS
                    >= requireNonNull(held.getStep().getEndNs())))) {
      releaseHeld();
    }
  }

  private void releaseHeld() {
    ClosedStep held = progress.get().getHeld();
    if (held != null) {
      closed.add(held);
      progress.edit().setHeld(null);
    }
  }

  private WorkTally collectWork(StepMark mark, Reach reach, Set<StepFlag> flags) {
    WorkInbox inbox = requireNonNull(work);
    long beginNs = requireNonNull(mark.getBeginNs());
    WorkTally tally = new WorkTally(flags);
    inbox.holdBefore(
        reach.untilNs(),
        (rows, row) -> {
          if (isLaunchedSince(beginNs, rows, row)) {
            tally.add(rows, row);
          } else {
            tally.addUnattributed(rows, row);
          }
        });
    // An engine's step with tokens always launches something, so a collector that saw nothing
    // failed.
    boolean unseen =
        mark.getEngine() != null && tally.isEmpty() && !Shapes.isEmpty(mark.getShape());
    if (!reach.certain()
        || inbox.lostWithin(beginNs, reach.untilNs())
        || unseen
        || tally.rowsOverLimit() > 0) {
      flags.add(StepFlag.LOST_DATA);
    }
    return tally;
  }

  private WorkColumnsCodec.Chunker chunker(@Nullable Long step, Consumer<WorkChunk> taker) {
    ByteBuffer none = ByteBuffer.allocate(0);
    return new WorkColumnsCodec.Chunker(
        columns -> taker.accept(new WorkChunk(rank, step, columns, none, none)));
  }
}
