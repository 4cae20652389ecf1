package dev.stepline.analysis.intake;

import dev.stepline.analysis.avro.StreamCursor;
import dev.stepline.analysis.state.Counters;
import dev.stepline.analysis.state.RunMemory;
import dev.stepline.analysis.state.StoredValue;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.Counter;
import dev.stepline.schemas.GpuOp;
import dev.stepline.schemas.avro.BatchHeader;
import dev.stepline.schemas.avro.StreamState;
import org.apache.avro.specific.SpecificRecord;
import org.jspecify.annotations.Nullable;

/**
 * The arrival side of one stream: drops repeated batches, notices skipped ones, and keeps the
 * watermark. Subclasses check and queue the rows.
 */
public abstract class Inbox {
  protected final StoredValue<StreamCursor> cursor;
  private final Counters counters;

  Inbox(RunMemory memory, String key, Counters counters) {
    this.cursor = memory.value(key + "/cursor", StreamCursor.newBuilder().build());
    this.counters = counters;
  }

  /** Takes a batch. One with bad rows counts as lost, and is then reported by an exception. */
  public final void accept(BatchHeader header, SpecificRecord batch) {
    StreamCursor seen = cursor.get();
    boolean sameEpoch = header.getEpoch() == seen.getEpoch();
    boolean abandoned = header.getState() == StreamState.ABANDONED;
    boolean repeated =
        sameEpoch ? header.getNumber() < seen.getNextNumber() : header.getEpoch() < seen.getEpoch();
    if (seen.getEnded() || (repeated && !abandoned)) {
      counters.add(Counter.DUPLICATE_BATCHES, 1);
      return;
    }
    if (abandoned) {
      counters.add(Counter.BROKEN_STREAMS, 1);
      lose(Long.MAX_VALUE);
      cursor.edit().setEnded(true);
      return;
    }
    long skipped = header.getNumber() - (sameEpoch ? seen.getNextNumber() : 0);
    boolean newEpoch = !sameEpoch && seen.getEpoch() >= 0;
    counters.add(Counter.LOST_BATCHES, skipped);
    counters.add(Counter.BROKEN_STREAMS, newEpoch ? 1 : 0);
    counters.add(Counter.PRODUCER_DROPS, header.getDroppedRecords());
    try {
      take(header, batch, skipped > 0 || newEpoch);
    } catch (BadInputException e) {
      lose(reachNs(header));
      throw e;
    } finally {
      StreamCursor edited = cursor.edit();
      edited.setEpoch(header.getEpoch());
      edited.setNextNumber(header.getNumber() + 1);
      edited.setWatermarkNs(Math.max(edited.getWatermarkNs(), header.getWatermarkNs()));
      edited.setEnded(header.getState() == StreamState.FINISHED);
    }
  }

  public final boolean hasEnded() {
    return cursor.get().getEnded();
  }

  /** Checks all the rows before it queues any. */
  abstract void take(BatchHeader header, SpecificRecord batch, boolean afterLoss);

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
