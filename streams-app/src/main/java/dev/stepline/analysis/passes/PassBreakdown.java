package dev.stepline.analysis.passes;

import static java.util.Objects.requireNonNull;

import dev.stepline.analysis.layers.KernelCategories;
import dev.stepline.analysis.layers.LayerKinds;
import dev.stepline.analysis.layers.Layout;
import dev.stepline.analysis.layers.ModelLayers;
import dev.stepline.schemas.avro.StepTimeline;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.LongSummaryStatistics;
import java.util.function.ToLongFunction;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * One pass, row by row. The rows' kernels are all the pass's, and their walls and the time between
 * them add up to its wall.
 */
public record PassBreakdown(ModelPass pass, List<PassRow> rows, @Nullable Long correctedWallNs) {
  /** The layers of one kind. */
  public record Kind(String name, List<PassRow> layers) {
    public LongSummaryStatistics wallsNs() {
      return layers.stream().mapToLong(PassRow::wallNs).summaryStatistics();
    }

    public TimeByCategory byCategory() {
      return TimeByCategory.of(layers.stream().flatMap(layer -> layer.work().stream()));
    }
  }

  /** Hands out time in order, so that rows which overlap on the GPU count none twice. */
  private static final class Clock {
    private long takenUntilNs;

    Clock(long fromNs) {
      takenUntilNs = fromNs;
    }

    long take(
        List<PlacedWork> work, ToLongFunction<PlacedWork> start, ToLongFunction<PlacedWork> end) {
      List<PlacedWork> timed = work.stream().filter(each -> each.op().timed()).toList();
      if (timed.isEmpty()) {
        return 0;
      }
      long fromNs = Math.max(takenUntilNs, timed.stream().mapToLong(start).min().orElseThrow());
      takenUntilNs = Math.max(fromNs, timed.stream().mapToLong(end).max().orElseThrow());
      return takenUntilNs - fromNs;
    }
  }

  static PassBreakdown of(
      ModelPass pass, PassWork where, KernelCategories categories, @Nullable ModelLayers config) {
    List<PlacedWork> work =
        PlacedWork.of(where.chunks(), where.fromRow(), where.toRow(), categories);
    List<Layout.Layer> parts = new ArrayList<>(where.layers());
    parts.add(0, new Layout.Layer(where.fromRow(), 0, parts.get(0).from(), PassRow.BEFORE));
    parts.add(new Layout.Layer(parts.get(parts.size() - 1).to(), 0, where.toRow(), PassRow.AFTER));
    StepTimeline step = where.wholeStep();
    long fromNs =
        step == null ? Long.MIN_VALUE : requireNonNull(step.getEndNs()) - step.getWallNs();
    Clock measured = new Clock(fromNs);
    Clock corrected = new Clock(fromNs);
    List<String> kinds = where.layers().stream().map(Layout.Layer::kind).toList();
    if (config != null
        && config.count() == pass.layers()
        && !LayerKinds.hides(config.kinds(), kinds)) {
      kinds = config.kinds();
    }
    List<PassRow> rows = new ArrayList<>();
    for (Layout.Layer part : parts) {
      int layer = rows.size() - 1;
      boolean isLayer = layer >= 0 && layer < pass.layers();
      List<PlacedWork> own =
          IntStream.range(part.from(), part.to())
              .mapToObj(
                  row -> work.get(row - where.fromRow()).in(isLayer, row >= part.feedForward()))
              .toList();
      rows.add(
          new PassRow(
              isLayer ? layer : null,
              isLayer ? kinds.get(layer) : part.kind(),
              own,
              part.feedForward() - part.from(),
              measured.take(own, each -> each.op().startNs(), each -> each.op().endNs()),
              where.corrected()
                  ? corrected.take(own, PlacedWork::correctedStartNs, PlacedWork::correctedEndNs)
                  : null));
    }
    return new PassBreakdown(
        pass,
        rows,
        step != null && where.corrected() ? step.getCorrection().getCorrectedWallNs() : null);
  }

  /** The part of the wall in no row: before the first work, between rows and after the last. */
  public long betweenNs() {
    return pass.wallNs() - rows.stream().mapToLong(PassRow::wallNs).sum();
  }

  public @Nullable Long correctedBetweenNs() {
    return correctedWallNs == null
        ? null
        : correctedWallNs
            - rows.stream().mapToLong(row -> requireNonNull(row.correctedWallNs())).sum();
  }

  /** That time as a row with no work. */
  public PassRow between() {
    return new PassRow(null, PassRow.BETWEEN, List.of(), 0, betweenNs(), correctedBetweenNs());
  }

  public List<PassRow> layers() {
    return rows.subList(1, rows.size() - 1);
  }

  public TimeByCategory byCategory() {
    return TimeByCategory.of(rows.stream().flatMap(row -> row.work().stream()));
  }

  /** In the order of each kind's first layer. */
  public List<Kind> kinds() {
    return layers().stream()
        .collect(Collectors.groupingBy(PassRow::kind, LinkedHashMap::new, Collectors.toList()))
        .entrySet()
        .stream()
        .map(kind -> new Kind(kind.getKey(), kind.getValue()))
        .toList();
  }
}
