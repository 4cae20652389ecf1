package dev.stepline.producers.spool;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Random;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.constraints.IntRange;

class RowSorterTest {
  @Property(seed = "3", tries = 60)
  void sortsStablyWhetherOrNotItSpills(
      @ForAll long seed,
      @ForAll @IntRange(max = 3000) int rows,
      @ForAll @IntRange(min = 3, max = 4000) int bufferLongs) {
    Random random = new Random(seed);
    List<long[]> expected = new ArrayList<>();
    List<long[]> actual = new ArrayList<>();
    try (Spool spool = new Spool()) {
      RowSorter sorter = new RowSorter(spool, 3, 2, bufferLongs);
      for (int i = 0; i < rows; i++) {
        expected.add(new long[] {random.nextInt(20) - 10, random.nextInt(3), i});
        sorter.add(expected.get(i));
      }
      RowSorter.Cursor cursor = sorter.sorted();
      for (long[] row = cursor.next(); row != null; row = cursor.next()) {
        actual.add(row);
      }
    }
    expected.sort(Comparator.<long[]>comparingLong(row -> row[0]).thenComparingLong(row -> row[1]));
    assertThat(actual.toArray()).isEqualTo(expected.toArray());
  }
}
