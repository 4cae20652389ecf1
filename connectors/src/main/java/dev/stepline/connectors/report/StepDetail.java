package dev.stepline.connectors.report;

import static java.util.Objects.requireNonNullElse;

import dev.stepline.connectors.folder.LayerSpans;
import dev.stepline.connectors.folder.PlacedOp;
import dev.stepline.connectors.result.StepFigures;
import dev.stepline.schemas.GpuOp;
import dev.stepline.schemas.JsonOut;
import dev.stepline.schemas.avro.StepTimeline;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.BiConsumer;
import java.util.function.Function;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** One step on all its ranks, with its GPU work and the totals of that by name. */
public final class StepDetail {
  /** Totals count all the work; only so much of it is listed for a step, shared among its ranks. */
  static final int MOST_OPS = 100_000;

  private record Rank(
      List<PlacedOp> listed, long leftOut, Map<Integer, Total> totals, LayerSpans layers) {}

  private record Total(int name, GpuOp.Kind kind, long count, long untimed, long totalNs) {
    Total plus(Total other) {
      return new Total(
          name, kind, count + other.count, untimed + other.untimed, totalNs + other.totalNs);
    }
  }

  private final StepColumns rows = new StepColumns();
  private final List<Rank> ranks = new ArrayList<>();
  private final List<Long> wallStartsNs = new ArrayList<>();
  private final TextDictionary texts = new TextDictionary();

  public void add(StepTimeline step, Iterable<PlacedOp> ops) {
    rows.add(step);
    wallStartsNs.add(requireNonNullElse(StepFigures.wallStartNs(step), 0L));
    List<PlacedOp> listed = new ArrayList<>();
    Map<Integer, Total> totals = new TreeMap<>();
    LayerSpans layers = new LayerSpans(step);
    long timed = 0;
    for (PlacedOp each : ops) {
      layers.add(each);
      GpuOp op = each.op();
      int name = texts.numberOf(op.name());
      totals.merge(
          name, new Total(name, op.kind(), 1, op.timed() ? 0 : 1, op.durationNs()), Total::plus);
      if (op.timed() && timed++ < MOST_OPS) {
        listed.add(each);
      }
    }
    ranks.add(new Rank(listed, timed - listed.size(), totals, layers));
    ranks.replaceAll(rank -> cutTo(MOST_OPS / ranks.size(), rank));
  }

  private static Rank cutTo(int most, Rank rank) {
    int over = rank.listed().size() - most;
    return over <= 0
        ? rank
        : new Rank(
            List.copyOf(rank.listed().subList(0, most)),
            rank.leftOut() + over,
            rank.totals(),
            rank.layers());
  }

  public boolean isEmpty() {
    return ranks.isEmpty();
  }

  public void writeFields(JsonOut json) {
    json.field("step", rows.step(0));
    json.name("ranks")
        .objects(IntStream.range(0, ranks.size()).boxed().toList(), row -> writeRank(json, row));
    json.field("texts", texts.texts());
  }

  private void writeRank(JsonOut json, int row) {
    Rank rank = ranks.get(row);
    rows.writeFields(json, row);
    json.field("work_left_out", rank.leftOut());
    json.name("totals")
        .objects(
            rank.totals().values(),
            total ->
                json.field("name", total.name())
                    .field("kind", total.kind())
                    .field("count", total.count())
                    .field("untimed", total.untimed())
                    .field("total_ns", total.totalNs()));
    long originNs = wallStartsNs.get(row);
    BiConsumer<String, Function<PlacedOp, @Nullable Object>> column =
        (name, value) ->
            json.name(name).array(rank.listed(), each -> json.value(value.apply(each)));
    json.name("work")
        .object(
            () -> {
              column.accept("name", each -> texts.numberOf(each.op().name()));
              column.accept("device", each -> each.op().device());
              column.accept("stream", each -> each.op().stream());
              column.accept("start_ns", each -> each.op().startNs() - originNs);
              column.accept("duration_ns", each -> each.op().durationNs());
              column.accept("corrected_start_ns", each -> each.correctedStartNs() - originNs);
              column.accept("corrected_duration_ns", each -> each.correctedDurationNs());
              column.accept("geometry", each -> numberOf(each.op().geometry()));
              column.accept("operator", each -> numberOf(each.op().operator()));
            });
    writeLayers(json.name("layers"), rank.layers(), originNs);
  }

  private void writeLayers(JsonOut json, LayerSpans layers, long originNs) {
    List<LayerSpans.Layer> measured = layers.measured();
    List<LayerSpans.Layer> corrected = layers.corrected();
    if (measured.isEmpty()) {
      json.value(null);
      return;
    }
    json.object(
        () -> {
          json.name("pass").array(measured, layer -> json.value(layer.pass()));
          json.name("index").array(measured, layer -> json.value(layer.index()));
          json.name("kind").array(measured, layer -> json.value(texts.numberOf(layer.kind())));
          writeTimes(json, "", measured, originNs);
          writeTimes(json, "corrected_", corrected, originNs);
        });
  }

  private static void writeTimes(
      JsonOut json, String prefix, List<LayerSpans.Layer> layers, long originNs) {
    json.name(prefix + "start_ns").array(layers, layer -> json.value(layer.startNs() - originNs));
    json.name(prefix + "duration_ns").array(layers, layer -> json.value(layer.durationNs()));
    json.name(prefix + "kernel_ns").array(layers, layer -> json.value(layer.kernelNs()));
  }

  private @Nullable Integer numberOf(@Nullable String text) {
    return text == null ? null : texts.numberOf(text);
  }
}
