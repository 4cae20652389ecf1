package dev.stepline.producers.operators;

import dev.stepline.schemas.avro.OperatorEntry;
import dev.stepline.schemas.avro.OperatorGrouping;
import dev.stepline.schemas.avro.OperatorRow;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.EnumMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import java.util.function.ToLongFunction;
import org.jspecify.annotations.Nullable;

/** Sums calls by key. What it has no room for goes into one last row, so self figures add up. */
public final class OperatorTable {
  private static final int MOST_ROWS = 2000;
  private static final int MOST_KEYS = 100_000;
  private static final Key REST = new Key("(other rows)", null, List.of());

  record Key(String name, @Nullable String inputDims, List<String> stack) {}

  private final OperatorGrouping grouping;
  private final Map<Key, long[]> sums = new LinkedHashMap<>();
  private final long[] rest = Figures.ofOneCall();

  OperatorTable(OperatorGrouping grouping) {
    this.grouping = grouping;
    rest[Figures.CALLS] = 0;
  }

  /** Joins the tables of one rank's captures, and gives each cut to its limit. */
  public static void join(
      int rank, List<? extends Iterable<OperatorEntry>> captures, Consumer<OperatorEntry> taker) {
    Map<OperatorGrouping, OperatorTable> tables = new EnumMap<>(OperatorGrouping.class);
    for (Iterable<OperatorEntry> capture : captures) {
      for (OperatorEntry entry : capture) {
        tables.computeIfAbsent(entry.getGrouping(), OperatorTable::new).add(entry.getRow());
      }
    }
    tables.values().forEach(table -> table.drain(rank, MOST_ROWS, taker));
  }

  private void add(OperatorRow row) {
    if (row.getRest()) {
      addToRest(Figures.of(row));
    } else {
      add(new Key(row.getName(), row.getInputDims(), row.getStack()), Figures.of(row));
    }
  }

  void add(Key key, long[] figures) {
    long[] known = sums.get(key);
    if (known != null) {
      Figures.addAll(known, figures);
    } else if (sums.size() < MOST_KEYS) {
      sums.put(key, figures.clone());
    } else {
      addToRest(figures);
    }
  }

  /** Calls can lie inside one another, so their totals have no meaningful sum. */
  private void addToRest(long[] figures) {
    rest[Figures.CALLS] += figures[Figures.CALLS];
    Figures.addSelves(rest, figures);
  }

  /** Gives every row, since a later capture may add to any. */
  void drain(Consumer<OperatorEntry> taker) {
    drain(0, MOST_KEYS, taker);
  }

  private void drain(int rank, int mostRows, Consumer<OperatorEntry> taker) {
    List<Map.Entry<Key, long[]>> rows = new ArrayList<>(sums.entrySet());
    rows.sort(longestFirst(Figures::weightNs));
    List<Map.Entry<Key, long[]>> kept = rows.subList(0, Math.min(rows.size(), mostRows));
    rows.subList(kept.size(), rows.size()).forEach(row -> addToRest(row.getValue()));
    kept.sort(
        longestFirst(figures -> figures[Figures.SELF_GPU_NS])
            .thenComparing(longestFirst(figures -> figures[Figures.SELF_CPU_NS])));
    for (Map.Entry<Key, long[]> row : kept) {
      taker.accept(
          new OperatorEntry(rank, grouping, Figures.toRow(row.getKey(), row.getValue(), false)));
    }
    if (rest[Figures.CALLS] > 0) {
      taker.accept(new OperatorEntry(rank, grouping, Figures.toRow(REST, rest, true)));
    }
  }

  private static Comparator<Map.Entry<Key, long[]>> longestFirst(ToLongFunction<long[]> timeNs) {
    return Map.Entry.comparingByValue(Comparator.comparingLong(timeNs).reversed());
  }
}
