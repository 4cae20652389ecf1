package dev.stepline.producers.spool;

import dev.stepline.schemas.LongColumn;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Rows that are in order, kept in a {@link Spool}. Each value is a varint of its difference from
 * the row before, which takes a fifth of the space of plain longs.
 */
final class SortedRun {
  private static final int PAGE_ROWS = 512;

  private final Spool spool;
  private final int width;
  private final List<Spool.Page> pages = new ArrayList<>();
  private final long[] last;

  SortedRun(Spool spool, int width) {
    this.spool = spool;
    this.width = width;
    this.last = new long[width];
  }

  long[] last() {
    return last;
  }

  /** Appends the rows that begin at these indexes. */
  void append(long[] values, int[] starts) {
    for (int first = 0; first < starts.length; first += PAGE_ROWS) {
      int count = Math.min(PAGE_ROWS, starts.length - first);
      LongColumn.Writer page = new LongColumn.Writer();
      page.add(count);
      for (int row = first; row < first + count; row++) {
        write(values, starts[row], page);
      }
      pages.add(spool.write(page.toBytes()));
    }
  }

  private void write(long[] values, int start, LongColumn.Writer page) {
    for (int column = 0; column < width; column++) {
      page.add(values[start + column] - last[column]);
      last[column] = values[start + column];
    }
  }

  RowSorter.Cursor reader() {
    Iterator<Spool.Page> unread = pages.iterator();
    return new RowSorter.Cursor() {
      private final long[] previous = new long[width];
      private LongColumn.Reader page = new LongColumn.Reader(ByteBuffer.allocate(0));
      private long rowsInPage;

      @Override
      public long @Nullable [] next() {
        if (rowsInPage == 0) {
          if (!unread.hasNext()) {
            return null;
          }
          page = new LongColumn.Reader(spool.read(unread.next()));
          rowsInPage = page.next();
        }
        rowsInPage--;
        for (int column = 0; column < width; column++) {
          previous[column] += page.next();
        }
        return previous.clone();
      }
    };
  }
}
