package dev.stepline.connectors.web;

import dev.stepline.connectors.report.LayerRow;
import dev.stepline.schemas.JsonOut;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/**
 * The layers' times in the steps of a range, for its lowest rank that has any. Only steps with the
 * commonest number of layers are listed, since others ran another model. embedded.js does the same
 * for a report.
 */
final class LayerListJson {
  static final int USUAL_STEPS = 1000;
  static final int MOST_STEPS = 5000;

  private LayerListJson() {}

  static void writeFields(JsonOut json, Selection selection, int limit) {
    List<LayerRow> all = selection.layers();
    Integer rank = all.stream().map(LayerRow::rank).min(Comparator.naturalOrder()).orElse(null);
    Map<Integer, List<LayerRow>> byCount =
        all.stream()
            .filter(row -> rank != null && row.rank() == rank)
            .collect(
                Collectors.groupingBy(
                    row -> row.layout().size(), TreeMap::new, Collectors.toList()));
    List<LayerRow> rows =
        byCount.values().stream()
            .reduce(List.of(), (best, other) -> other.size() >= best.size() ? other : best);
    AtomicLong captured = new AtomicLong();
    selection.forEachStep(
        (steps, row) -> {
          if (steps.isCaptured(row) && (rank == null || steps.rank(row) == rank)) {
            captured.incrementAndGet();
          }
        });
    selection.writeFields(json);
    json.field("rank", rank)
        .field("captured", selection.isExact() ? captured.get() : null)
        .field("total", rows.size())
        .field("other_counts", byCount.values().stream().mapToInt(List::size).sum() - rows.size());
    LayerRow.writeFields(json, evenlySpread(rows, limit));
  }

  /** With the first and the last. */
  private static List<LayerRow> evenlySpread(List<LayerRow> rows, int limit) {
    return rows.size() <= limit
        ? rows
        : IntStream.range(0, limit)
            .mapToObj(at -> rows.get((int) (at * (rows.size() - 1L) / (limit - 1))))
            .toList();
  }
}
