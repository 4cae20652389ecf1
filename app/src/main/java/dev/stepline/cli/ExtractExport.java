package dev.stepline.cli;

import dev.stepline.analysis.efficiency.Roofs;
import dev.stepline.analysis.sweep.CaseResult.Machine;
import dev.stepline.analysis.sweep.Dim;
import dev.stepline.analysis.sweep.SweepCase;
import dev.stepline.analysis.yardstick.SoloResult;
import dev.stepline.analysis.yardstick.SoloRow;
import dev.stepline.analysis.yardstick.SoloTable;
import dev.stepline.schemas.JsonOut;
import java.io.PrintStream;
import java.math.BigDecimal;
import java.math.MathContext;
import java.util.EnumMap;
import java.util.EnumSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/** Writes the tables of {@code operators extract} as JSON or CSV. */
final class ExtractExport {
  private static final List<String> COUNTERS =
      List.of(
          SoloResult.DRAM_BYTES_PER_SECOND,
          "dram_pct",
          "compute_pct",
          "occupancy_pct",
          "l2_hit_pct");

  private final SoloTable table;

  ExtractExport(SoloTable table) {
    this.table = table;
  }

  void csv(boolean best, PrintStream out) {
    if (best) {
      choiceColumns().printCsv(table.choices(), out);
      return;
    }
    Columns<SoloRow> columns = rowColumns();
    Set<Dim> used = EnumSet.noneOf(Dim.class);
    table.rows().forEach(row -> used.addAll(sizes(row).keySet()));
    used.forEach(dim -> columns.add(dim.key(), row -> sizes(row).get(dim)));
    columns.printCsv(table.rows(), out);
  }

  void json(PrintStream out) {
    try (JsonOut json = JsonOut.indented(out)) {
      json.object(() -> writeFields(json));
    }
  }

  void writeFields(JsonOut json) {
    Map<String, SoloRow> devices = new LinkedHashMap<>();
    table.rows().forEach(row -> devices.putIfAbsent(row.result().device(), row));
    json.name("devices").objects(devices.values(), row -> writeDevice(json, row));
    Columns<SoloRow> columns = rowColumns();
    json.name("results")
        .objects(
            table.rows(),
            row -> {
              columns.writeFields(json, row);
              json.name("sizes")
                  .object(() -> sizes(row).forEach((dim, size) -> json.field(dim.key(), size)));
            });
    choiceColumns().writeObjects(json.name("best"), table.choices());
    json.name("skipped")
        .objects(
            table.skipped(),
            skipped ->
                json.field("id", skipped.id())
                    .field("status", skipped.status())
                    .field("reason", skipped.reason()));
    json.field("notices", table.notices());
  }

  private static void writeDevice(JsonOut json, SoloRow row) {
    Roofs roofs = row.roofs();
    json.field("device", row.result().device()).field("cpu", row.result().isCpu()).name("roofs");
    if (roofs == null) {
      json.value(null);
      return;
    }
    json.object(
        () ->
            json.field("flops_per_second", roofs.peaks().flopsPerSecond())
                .field("flops_basis", roofs.compute())
                .field("fp8_flops_per_second", roofs.peaks().fp8FlopsPerSecond())
                .field("fp8_basis", roofs.fp8())
                .field("bytes_per_second", roofs.peaks().bytesPerSecond())
                .field("bytes_basis", roofs.bandwidth())
                .field("text", roofs.text()));
  }

  /** The shape's, then the tuning's. */
  private static Map<Dim, Long> sizes(SoloRow row) {
    Map<Dim, Long> sizes = new EnumMap<>(Dim.class);
    SweepCase known = row.result().sweepCase();
    if (known != null) {
      sizes.putAll(known.shape().sizes());
      sizes.putAll(known.tuning());
    }
    return sizes;
  }

  static @Nullable Object ofCase(
      @Nullable SoloRow row, Function<SweepCase, @Nullable Object> part) {
    SweepCase known = row == null ? null : row.result().sweepCase();
    return known == null ? null : part.apply(known);
  }

  private static <T> Columns<T> identity(Function<T, SoloRow> row) {
    return new Columns<T>()
        .add("device", each -> row.apply(each).result().device())
        .add("source", each -> row.apply(each).result().source())
        .add("cache_flushed", each -> row.apply(each).result().flushed())
        .add("operator", each -> ofCase(row.apply(each), SweepCase::operation))
        .add("dtype", each -> ofCase(row.apply(each), SweepCase::type))
        .add("shape", each -> ofCase(row.apply(each), known -> known.shape().text()))
        .add("backend", each -> ofCase(row.apply(each), SweepCase::backend))
        .add("median_ns", each -> Math.round(row.apply(each).result().timeNs().median()));
  }

  private static Columns<SoloRow> rowColumns() {
    Columns<SoloRow> columns =
        ExtractExport.<SoloRow>identity(row -> row)
            .add("least_ns", row -> Math.round(row.result().timeNs().least()))
            .add("most_ns", row -> Math.round(row.result().timeNs().most()))
            .add("samples", row -> row.result().timeNs().samples())
            .add("tflops", row -> scaled(row.flopsPerSecond(), 1e12))
            .add("gbps", row -> scaled(row.bytesPerSecond(), 1e9))
            .add("roofline_share", row -> scaled(row.roofShare(), 1))
            .add("bound", SoloRow::bound)
            .add("times_best", row -> scaled(row.timesBest(), 1))
            .add(
                "tuning",
                row -> ofCase(row, known -> known.tuning().isEmpty() ? null : known.tuningText()));
    COUNTERS.forEach(
        name -> columns.add(name, row -> scaled(row.result().counters().get(name), 1)));
    return columns
        .add("kernels", row -> row.result().kernels())
        .add("kernel", row -> row.result().kernel())
        .add("versions", row -> versions(row.result().machine()))
        .add("file", row -> row.result().file());
  }

  private static List<String> versions(@Nullable Machine machine) {
    return machine == null
        ? List.of()
        : machine.versions().entrySet().stream()
            .map(each -> each.getKey() + " " + each.getValue())
            .toList();
  }

  private static Columns<SoloTable.Choice> choiceColumns() {
    return identity(SoloTable.Choice::best)
        .add("runner_up", choice -> ofCase(choice.runnerUp(), SweepCase::backend))
        .add("runner_up_ns", choice -> medianNs(choice.runnerUp()))
        .add("beyond_spread", SoloTable.Choice::clear)
        .add("tunings", SoloTable.Choice::tunings)
        .add("best_tuning", choice -> ofCase(choice.bestTuning(), SweepCase::tuningText))
        .add("best_tuning_ns", choice -> medianNs(choice.bestTuning()))
        .add(
            "median_tuning_ns",
            choice -> choice.medianTuningNs() == null ? null : Math.round(choice.medianTuningNs()));
  }

  private static @Nullable Long medianNs(@Nullable SoloRow row) {
    return row == null ? null : Math.round(row.result().timeNs().median());
  }

  /** Six digits are more than any of them is good for. */
  static @Nullable BigDecimal scaled(@Nullable Double value, double unit) {
    return value == null
        ? null
        : new BigDecimal(
            BigDecimal.valueOf(value / unit).round(new MathContext(6)).toPlainString());
  }
}
