package dev.stepline.analysis.intake;

import dev.stepline.analysis.avro.Signal;
import dev.stepline.analysis.avro.StreamCursor;
import dev.stepline.analysis.avro.StreamNote;
import dev.stepline.analysis.state.RunMemory;
import dev.stepline.analysis.state.StoredQueue;
import dev.stepline.analysis.state.StoredValue;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.Counter;
import dev.stepline.schemas.GpuOp;
import dev.stepline.schemas.avro.BatchHeader;
import dev.stepline.schemas.avro.StreamId;
import dev.stepline.schemas.avro.StreamState;
import java.util.function.Consumer;
import org.apache.avro.specific.SpecificRecord;
import org.jspecify.annotations.Nullable;

/**
 * The arrival side of one stream: drops repeated batches, counts what is missing, and keeps the
 * watermark. Subclasses check and queue the rows. What it counts waits in notes, each with a place
 * in time, so that no interleaving of streams changes the segment that reports it.
 */
public abstract class Inbox {
  static final long NEVER_NS = Long.MIN_VALUE + 1;

  protected final StoredValue<StreamCursor> cursor;
  private final StoredQueue<StreamNote> notes;
  private final StoredQueue<Signal> signals;
  private final boolean live;
  private final Counter droppedRows;

  Inbox(RunMemory memory, String key, boolean live, Counter droppedRows) {
    this.cursor = memory.value(key + "/cursor", StreamCursor.newBuilder().build());
    this.notes = memory.queue(key + "/notes", StreamNote.class);
    this.signals = memory.queue(key + "/signals", Signal.class);
    this.live = live;
    this.droppedRows = droppedRows;
  }

  /** Takes a batch. One with bad rows counts as lost, and is then reported by an exception. */
  public final void accept(BatchHeader header, SpecificRecord batch) {
    StreamCursor seen = cursor.get();
    Arrival arrival = new Arrival(header, reachedNs());
    boolean overtaken =
        header.getEpoch() == seen.getEpoch()
            ? header.getNumber() < seen.getNextNumber()
            : header.getEpoch() < seen.getEpoch();
    boolean marker = header.getState() == StreamState.ABANDONED;
    try {
      if (!seen.getEnded() && !overtaken) {
        if (marker) {
          abandon(arrival);
        } else {
          takeNext(batch, arrival);
        }
      } else if (!marker && !seen.getEnded()) {
        // After the stream's end, whether the run is still open depends on the other topics.
        arrival.count(Counter.DUPLICATE_BATCHES, 1);
      }
    } finally {
      if (arrival.hasNews()) {
        notes.add(arrival.note());
      }
    }
  }

  private void takeNext(SpecificRecord batch, Arrival arrival) {
    BatchHeader header = arrival.header();
    StreamCursor edited = cursor.edit();
    if (edited.getGivenUpUntilNs() > edited.getWatermarkNs()) {
      lose(edited.getGivenUpUntilNs());
      edited.setWatermarkNs(edited.getGivenUpUntilNs());
    }
    countSkipped(arrival);
    try {
      take(batch, arrival);
    } catch (BadInputException e) {
      arrival.count(Counter.REJECTED_BATCHES, 1);
      lose(reachNs(header));
      throw e;
    } finally {
      edited.setEpoch(header.getEpoch());
      edited.setNextNumber(header.getNumber() + 1);
      edited.setWatermarkNs(Math.max(edited.getWatermarkNs(), header.getWatermarkNs()));
      edited.setEnded(header.getState() == StreamState.FINISHED);
      edited.setSilent(false);
    }
  }

  private void countSkipped(Arrival arrival) {
    BatchHeader header = arrival.header();
    StreamCursor seen = cursor.get();
    boolean sameEpoch = header.getEpoch() == seen.getEpoch();
    long skipped = header.getNumber() - (sameEpoch ? seen.getNextNumber() : 0);
    boolean newEpoch = !sameEpoch && seen.getEpoch() >= 0;
    if (newEpoch && droppedRows == Counter.DROPPED_SAMPLES) {
      // Their source is the agent itself, whose count starts again with it.
      cursor.edit().setRowsAccounted(0);
    }
    arrival.count(Counter.LOST_BATCHES, skipped);
    arrival.count(Counter.BROKEN_STREAMS, newEpoch && !seen.getSilent() ? 1 : 0);
    arrival.count(Counter.PRODUCER_DROPS, header.getDroppedRecords());
    arrival.setAfterLoss(skipped > 0 || newEpoch);
  }

  private void abandon(Arrival arrival) {
    StreamCursor edited = cursor.edit();
    long untilNs = arrival.header().getWatermarkNs();
    arrival.count(Counter.BROKEN_STREAMS, edited.getSilent() ? 0 : 1);
    account(arrival, 0);
    if (live && untilNs != Long.MAX_VALUE && !edited.getSilent()) {
      fallSilent();
    }
    edited.setSilent(true);
    if (live && untilNs != Long.MAX_VALUE) {
      edited.setGivenUpUntilNs(Math.max(edited.getGivenUpUntilNs(), untilNs));
    } else {
      lose(Long.MAX_VALUE);
      edited.setEnded(true);
    }
  }

  /** Counts, and gives, the rows that the source made before these and that never came. */
  final long account(Arrival arrival, long rows) {
    Long rowsSoFar = arrival.header().getRowsSoFar();
    if (rowsSoFar == null) {
      return 0;
    }
    long knownRows = cursor.get().getRowsAccounted() + rows + arrival.header().getRowsLeftOut();
    long dropped = Math.max(0, rowsSoFar - knownRows);
    cursor.edit().setRowsAccounted(Math.max(cursor.get().getRowsAccounted(), rowsSoFar));
    arrival.count(droppedRows, dropped);
    return dropped;
  }

  public final boolean hasEnded() {
    return cursor.get().getEnded();
  }

  /** Nothing that is placed earlier will come. */
  public final long passedNs() {
    return hasEnded() ? Long.MAX_VALUE : reachedNs();
  }

  /** The latest time that its batches or markers have named. */
  public final long reachedNs() {
    return Math.max(cursor.get().getWatermarkNs(), givenUpUntilNs());
  }

  public final long givenUpUntilNs() {
    return cursor.get().getGivenUpUntilNs();
  }

  public final StreamPosition position(StreamId id) {
    StreamCursor seen = cursor.get();
    long heardUntilNs =
        seen.getWatermarkNs() > seen.getGivenUpUntilNs() ? seen.getWatermarkNs() : NEVER_NS;
    return new StreamPosition(
        id,
        Math.max(0, seen.getEpoch()),
        seen.getNextNumber(),
        heardUntilNs,
        seen.getGivenUpUntilNs(),
        seen.getEnded());
  }

  public final @Nullable StreamNote oldestNote() {
    return notes.peek();
  }

  public final StreamNote removeNote() {
    return notes.remove();
  }

  /** Hands over, and forgets, the readings that are placed before this time. */
  public final void drainSignalsBefore(long timeNs, Consumer<Object> taker) {
    for (Signal next = signals.peek();
        next != null && next.getPlaceNs() < timeNs;
        next = signals.peek()) {
      taker.accept(signals.remove().getValue());
    }
  }

  /** Queues a reading for the rules, never before the time that its stream has passed. */
  final void signal(long timeNs, Object value) {
    signals.add(new Signal(Math.max(timeNs, reachedNs()), value));
  }

  /** A live stream is about to be given up on for a while. */
  void fallSilent() {}

  /** Checks all the rows before it queues any. */
  abstract void take(SpecificRecord batch, Arrival arrival);

  /** Notes that rows may be missing from the watermark up to this time. */
  void lose(long untilNs) {
    cursor.edit().setInLoss(true);
  }

  /** The latest time that a batch can speak for. */
  static long reachNs(BatchHeader header) {
    return header.getState() == StreamState.OPEN ? header.getWatermarkNs() : Long.MAX_VALUE;
  }

  static void require(boolean holds, String rule) {
    if (!holds) {
      throw new BadInputException(rule);
    }
  }

  static boolean fits(@Nullable String text) {
    return text == null || text.length() <= GpuOp.MOST_NAME_CHARS;
  }
}
