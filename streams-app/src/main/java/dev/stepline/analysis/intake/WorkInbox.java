package dev.stepline.analysis.intake;

import static java.util.Objects.requireNonNullElse;

import dev.stepline.analysis.avro.LostSpan;
import dev.stepline.analysis.state.RunMemory;
import dev.stepline.analysis.state.StoredQueue;
import dev.stepline.schemas.Counter;
import dev.stepline.schemas.GpuOp;
import dev.stepline.schemas.WorkColumnsCodec;
import dev.stepline.schemas.WorkRows;
import dev.stepline.schemas.avro.BatchHeader;
import dev.stepline.schemas.avro.KernelBatch;
import dev.stepline.schemas.avro.WorkColumns;
import java.util.function.ObjIntConsumer;
import org.apache.avro.specific.SpecificRecord;

/** One rank's GPU work in launch order, waiting for its steps. */
public final class WorkInbox extends Inbox {
  private static final int MOST_BATCH_BYTES = 600 * 1024;

  private final WorkQueue waiting;

  /** Batches that closed steps have rows in. They are far smaller than a chunk for each step. */
  private final WorkQueue held;

  private final StoredQueue<LostSpan> lostSpans;

  public WorkInbox(RunMemory memory, String key, boolean live) {
    super(memory, key, live, Counter.DROPPED_WORK);
    waiting = new WorkQueue(memory, key);
    held = new WorkQueue(memory, key + "/held");
    lostSpans = memory.queue(key + "/lost", LostSpan.class);
  }

  @Override
  void take(SpecificRecord batch, Arrival arrival) {
    WorkColumns columns = ((KernelBatch) batch).getWork();
    require(WorkColumnsCodec.sizeBytes(columns) <= MOST_BATCH_BYTES, "the batch is too large");
    require(columns.getDictionary().stream().allMatch(Inbox::fits), "a name is too long");
    WorkRows rows = new WorkRows(columns).check();
    long givenUpUntilNs = cursor.get().getGivenUpUntilNs();
    long watermarkNs = cursor.get().getWatermarkNs();
    long launchNs = givenUpUntilNs >= watermarkNs ? Long.MIN_VALUE : watermarkNs;
    long recorded = 0;
    int late = 0;
    for (int row = 0; row < rows.size(); row++) {
      require(
          rows.launchNs(row) >= launchNs, "work must be in launch order, from the watermark on");
      require(rows.durationNs(row) >= 0, "a duration is negative");
      launchNs = rows.launchNs(row);
      recorded += rows.kind(row) == GpuOp.Kind.MISSING ? 0 : 1;
      late += launchNs < givenUpUntilNs ? 1 : 0;
    }
    noteLoss(arrival, account(arrival, recorded), rows);
    arrival.count(Counter.LATE_RECORDS, late);
    if (late < rows.size()) {
      waiting.add(
          late == 0
              ? rows
              : new WorkRows(
                  WorkColumnsCodec.encode(
                      WorkColumnsCodec.decode(columns).subList(late, rows.size()))));
      cursor.edit().setWatermarkNs(launchNs);
    }
  }

  private void noteLoss(Arrival arrival, long droppedRows, WorkRows rows) {
    BatchHeader header = arrival.header();
    long gapReachNs = requireNonNullElse(header.getGapReachNs(), Long.MIN_VALUE);
    if (header.getDroppedRecords() > 0 || droppedRows > 0) {
      long lastNs = rows.size() == 0 ? Long.MIN_VALUE : rows.launchNs(rows.size() - 1);
      lose(Math.max(gapReachNs, Math.max(lastNs, reachNs(header))));
    } else if (arrival.afterLoss()) {
      lose(Math.max(gapReachNs, rows.size() == 0 ? reachNs(header) : rows.launchNs(0)));
    }
  }

  @Override
  void lose(long untilNs) {
    lostSpans.add(new LostSpan(cursor.get().getWatermarkNs(), untilNs));
  }

  /** Whether all work launched before this time has arrived. */
  public boolean hasPassed(long timeNs) {
    return hasEnded() || (timeNs != Long.MAX_VALUE && passedNs() >= timeNs);
  }

  /** Shows the work launched before this time, and holds it for {@link #release}. */
  public void holdBefore(long timeNs, ObjIntConsumer<WorkRows> viewer) {

    for (WorkRows rows = waiting.oldest(); rows != null; rows = waiting.oldest()) {
      int first = waiting.nextRow();
      int row = first;
      while (row < rows.size() && rows.launchNs(row) < timeNs) {
        viewer.accept(rows, row++);
      }
      if (first == 0 && row > 0) {
        held.add(rows);
      }

      if (!waiting.takeUntil(row)) {
        break;
      }
    }
  }

  /** Hands over, and forgets, this many of the oldest held rows. */
  public void release(long count, ObjIntConsumer<WorkRows> taker) {
    handOver(held, count, taker);
  }

  /** Hands over, and forgets, all that was never held. */
  public void drainRest(ObjIntConsumer<WorkRows> taker) {
    handOver(waiting, Long.MAX_VALUE, taker);
  }

  private static void handOver(WorkQueue queue, long count, ObjIntConsumer<WorkRows> taker) {
    long left = count;
    while (left > 0) {
      WorkRows rows = queue.oldest();
      if (rows == null) {
        return;
      }
      int first = queue.nextRow();
      int end = first + (int) Math.min(left, rows.size() - first);
      for (int row = first; row < end; row++) {
        taker.accept(rows, row);
      }
      left -= end - first;
      queue.takeUntil(end);
    }
  }

  /** Whether work launched in this span may be missing. Ask about spans in time order. */
  public boolean lostWithin(long fromNs, long untilNs) {
    long watermarkNs = cursor.get().getWatermarkNs();
    if (watermarkNs < passedNs() && !hasEnded() && fromNs <= passedNs() && untilNs > watermarkNs) {
      return true;
    }
    for (LostSpan span = lostSpans.peek(); span != null; span = lostSpans.peek()) {
      if (span.getUntilNs() >= fromNs) {
        return span.getFromNs() < untilNs;
      }
      lostSpans.remove();
    }
    return false;
  }
}
