package dev.stepline.producers.spool;

import it.unimi.dsi.fastutil.ints.IntArrays;
import it.unimi.dsi.fastutil.ints.IntHeapPriorityQueue;
import it.unimi.dsi.fastutil.ints.IntIterator;
import it.unimi.dsi.fastutil.ints.IntIterators;
import it.unimi.dsi.fastutil.longs.LongArrayList;
import java.nio.ByteBuffer;
import java.nio.LongBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Iterator;
import java.util.List;
import java.util.function.IntConsumer;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * Sorts rows of longs by their leading columns in bounded memory, spilling sorted runs to a {@link
 * Spool}. Equal rows keep their order.
 */
public final class RowSorter {
  private static final int BUFFER_LONGS = 1 << 20;
  private static final int PAGE_ROWS = 256;

  private final Spool spool;
  private final int width;
  private final int keyColumns;
  private final int bufferLongs;
  private final List<List<Spool.Page>> runs = new ArrayList<>();
  private final LongArrayList buffer = new LongArrayList();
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
    buffer.addElements(buffer.size(), row, 0, width);
    rows++;
    if (buffer.size() + width > bufferLongs) {
      spill();
    }
  }

  public long rows() {
    return rows;
  }

  /** Add no more rows afterwards. */
  public Cursor sorted() {
    if (runs.isEmpty()) {
      return sortedBuffer();
    }
    spill();
    buffer.trim();
    return merged(runs.stream().map(this::reader).toList());
  }

  private Cursor sortedBuffer() {
    long[] values = buffer.elements();
    int[] starts = new int[buffer.size() / width];
    Arrays.setAll(starts, row -> row * width);
    IntArrays.stableSort(starts, (a, b) -> compare(values, a, values, b));
    IntIterator order = IntIterators.wrap(starts);
    return () -> {
      if (!order.hasNext()) {
        return null;
      }
      int start = order.nextInt();
      return Arrays.copyOfRange(values, start, start + width);
    };
  }

  private void spill() {
    List<Spool.Page> run = new ArrayList<>();
    ByteBuffer page = ByteBuffer.allocate(PAGE_ROWS * width * Long.BYTES);
    Cursor cursor = sortedBuffer();
    for (long[] row = cursor.next(); row != null; row = cursor.next()) {
      for (long value : row) {
        page.putLong(value);
      }
      if (!page.hasRemaining()) {
        run.add(spool.write(page.flip()));
        page.clear();
      }
    }
    if (page.position() > 0) {
      run.add(spool.write(page.flip()));
    }
    runs.add(run);
    buffer.clear();
  }

  private Cursor reader(List<Spool.Page> run) {
    Iterator<Spool.Page> pages = run.iterator();
    return new Cursor() {
      private LongBuffer page = LongBuffer.allocate(0);

      @Override
      public long @Nullable [] next() {
        if (!page.hasRemaining()) {
          if (!pages.hasNext()) {
            return null;
          }
          page = spool.read(pages.next()).asLongBuffer();
        }
        long[] row = new long[width];
        page.get(row);
        return row;
      }
    };
  }

  private Cursor merged(List<Cursor> readers) {
    long[][] heads = new long[readers.size()][];
    IntHeapPriorityQueue order =
        new IntHeapPriorityQueue(
            (int a, int b) -> {
              int byKey = compare(heads[a], 0, heads[b], 0);
              return byKey != 0 ? byKey : Integer.compare(a, b);
            });
    IntConsumer refill =
        run -> {
          long[] row = readers.get(run).next();
          if (row != null) {
            heads[run] = row;
            order.enqueue(run);
          }
        };
    IntStream.range(0, heads.length).forEach(refill);
    return () -> {
      if (order.isEmpty()) {
        return null;
      }
      int run = order.dequeueInt();
      long[] row = heads[run];
      refill.accept(run);
      return row;
    };
  }

  private int compare(long[] a, int aStart, long[] b, int bStart) {
    for (int column = 0; column < keyColumns; column++) {
      if (a[aStart + column] != b[bStart + column]) {
        return Long.compare(a[aStart + column], b[bStart + column]);
      }
    }
    return 0;
  }
}
