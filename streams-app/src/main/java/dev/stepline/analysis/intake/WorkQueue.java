package dev.stepline.analysis.intake;

import static java.util.Objects.requireNonNull;

import dev.stepline.analysis.avro.BatchProgress;
import dev.stepline.analysis.state.RunMemory;
import dev.stepline.analysis.state.StoredQueue;
import dev.stepline.analysis.state.StoredValue;
import dev.stepline.schemas.WorkRows;
import dev.stepline.schemas.avro.WorkColumns;
import java.lang.ref.SoftReference;
import java.util.ArrayDeque;
import java.util.Deque;
import org.jspecify.annotations.Nullable;

/** Batches of work that are taken row by row. The first few stay decoded while there is room. */
final class WorkQueue {
  private static final int MOST_DECODED = 16;

  private final StoredQueue<WorkColumns> batches;
  private final StoredValue<BatchProgress> progress;
  private final Deque<SoftReference<WorkRows>> decoded = new ArrayDeque<>();

  WorkQueue(RunMemory memory, String key) {
    batches = memory.queue(key, WorkColumns.class);
    progress = memory.value(key + "/taken", new BatchProgress(0));
  }

  void add(WorkRows rows) {
    if (decoded.size() == batches.size() && decoded.size() < MOST_DECODED) {
      decoded.add(new SoftReference<>(rows));
    }
    batches.add(rows.columns());
  }

  @Nullable WorkRows oldest() {
    if (batches.isEmpty()) {
      return null;
    }
    WorkRows rows = decoded.isEmpty() ? null : decoded.element().get();
    if (rows == null) {
      rows = new WorkRows(requireNonNull(batches.peek()));
      decoded.poll();
      decoded.addFirst(new SoftReference<>(rows));
    }
    return rows;
  }

  /** The first row of the oldest batch that has not been taken. */
  int nextRow() {
    return progress.get().getTakenRows();
  }

  /** Takes the oldest batch's rows up to this one, and says whether that was all of them. */
  boolean takeUntil(int row) {
    boolean usedUp = row == requireNonNull(batches.peek()).getRows();
    progress.edit().setTakenRows(usedUp ? 0 : row);
    if (usedUp) {
      batches.remove();
      decoded.poll();
    }
    return usedUp;
  }
}
