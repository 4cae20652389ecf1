package dev.stepline.producers.spool;

import it.unimi.dsi.fastutil.ints.IntArrays;
import it.unimi.dsi.fastutil.ints.IntHeapPriorityQueue;
import it.unimi.dsi.fastutil.ints.IntIterator;
import it.unimi.dsi.fastutil.ints.IntIterators;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * Sorts rows of longs by their leading columns in bounded memory, spilling sorted runs to a {@link
 * Spool}. Equal rows keep their order. Rows that come nearly in order, as a trace's do, cost least.
 */
public final class RowSorter {
  private static final int BUFFER_LONGS = 1 << 17;

  private final Spool spool;
  private final int width;
  private final int keyColumns;
  private final int bufferLongs;
  private final List<SortedRun> runs = new ArrayList<>();
  private long[] buffer = new long[0];
  private int filled;
  private long rows;

  /** Reads rows in order. */
  public interface Cursor {
    /** The next row, in an array of its own; null after the last. */
    long @Nullable [] next();
  }

  public RowSorter(Spool spool, int width, int keyColumns) {
    this(spool, width, keyColumns, BUFFER_LONGS);
  }

  RowSorter(Spool spool, int width, int keyColumns, int bufferLongs) {
    this.spool = spool;
    this.width = width;
    this.keyColumns = keyColumns;
    this.bufferLongs = bufferLongs;
  }

  public void add(long... row) {
    if (filled + width > buffer.length) {
      makeRoom();
    }
    System.arraycopy(row, 0, buffer, filled, width);
    filled += width;
    rows++;
  }

  public long rows() {
    return rows;
  }

  /** Add no more rows afterwards. */
  public Cursor sorted() {
    if (runs.isEmpty()) {
      IntIterator order = IntIterators.wrap(sortedStarts());
      return () -> order.hasNext() ? rowAt(order.nextInt()) : null;
    }
    spill();
    buffer = new long[0];
    return runs.size() == 1
        ? runs.get(0).reader()
        : new Merge(runs.stream().map(SortedRun::reader).toList());
  }

  private long[] rowAt(int start) {
    return Arrays.copyOfRange(buffer, start, start + width);
  }

  private void makeRoom() {
    if (buffer.length < bufferLongs) {
      buffer = Arrays.copyOf(buffer, Math.min(bufferLongs, 4 * (buffer.length + width)));
    }
    if (filled + width > buffer.length) {
      spill();
    }
  }

  /** Where each row of the buffer begins, in their order. */
  private int[] sortedStarts() {
    int[] starts = new int[filled / width];
    boolean inOrder = true;
    for (int row = 1; row < starts.length; row++) {
      starts[row] = row * width;
      inOrder = inOrder && compare(buffer, starts[row - 1], buffer, starts[row]) <= 0;
    }
    if (!inOrder) {
      IntArrays.stableSort(starts, (a, b) -> compare(buffer, a, buffer, b));
    }
    return starts;
  }

  private void spill() {
    int[] starts = sortedStarts();
    if (runs.isEmpty() || compare(runs.get(runs.size() - 1).last(), 0, buffer, starts[0]) > 0) {
      runs.add(new SortedRun(spool, width));
    }
    runs.get(runs.size() - 1).append(buffer, starts);
    filled = 0;
  }

  private int compare(long[] a, int aStart, long[] b, int bStart) {
    for (int column = 0; column < keyColumns; column++) {
      if (a[aStart + column] != b[bStart + column]) {
        return Long.compare(a[aStart + column], b[bStart + column]);
      }
    }
    return 0;
  }

  /** Of equal rows, those of the earlier run come first. No run is empty. */
  private final class Merge implements Cursor {
    private final List<Cursor> readers;
    private final long[][] heads;
    private final IntHeapPriorityQueue order = new IntHeapPriorityQueue(this::compareRuns);

    Merge(List<Cursor> readers) {
      this.readers = readers;
      heads = readers.stream().map(Cursor::next).toArray(long[][]::new);
      IntStream.range(0, heads.length).forEach(order::enqueue);
    }

    @Override
    public long @Nullable [] next() {
      if (order.isEmpty()) {
        return null;
      }
      int run = order.firstInt();
      long[] row = heads[run];
      long[] following = readers.get(run).next();
      if (following == null) {
        order.dequeueInt();
      } else {
        heads[run] = following;
        order.changed();
      }
      return row;
    }

    private int compareRuns(int a, int b) {
      int byKey = compare(heads[a], 0, heads[b], 0);
      return byKey != 0 ? byKey : Integer.compare(a, b);
    }
  }
}
