package dev.stepline.cli;

import static java.util.Objects.requireNonNull;

import dev.stepline.analysis.efficiency.Roofs;
import dev.stepline.analysis.layers.KernelNames;
import dev.stepline.analysis.sweep.SweepCase;
import dev.stepline.analysis.yardstick.SoloResult;
import dev.stepline.analysis.yardstick.SoloRow;
import dev.stepline.analysis.yardstick.SoloTable;
import dev.stepline.schemas.Text;
import java.io.PrintStream;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.Function;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** Prints the results of operators that ran alone, device by device. */
final class ExtractPrinter {
  private static final int MOST_TUNINGS = 3;
  private static final int MOST_KERNELS = 30;
  private static final int MOST_REASONS = 12;

  private final SoloTable table;
  private final PrintStream out;

  ExtractPrinter(SoloTable table, PrintStream out) {
    this.table = table;
    this.out = out;
  }

  void print(boolean onlyBest) {
    Map<String, List<SoloTable.Choice>> choices =
        byHeading(table.choices(), SoloTable.Choice::best);
    byHeading(table.rows(), row -> row)
        .forEach(
            (heading, rows) -> {
              line(heading);
              Roofs roofs = rows.get(0).roofs();
              if (roofs != null && rows.get(0).result().sweepCase() != null) {
                line("Roofs: " + roofs.text() + ".");
              }
              List<SoloTable.Choice> own = choices.getOrDefault(heading, List.of());
              if (onlyBest) {
                best(own);
              } else {
                results(rows);
              }
              tunings(own);
              out.println();
            });
    skipped();
  }

  private static <T> Map<String, List<T>> byHeading(List<T> items, Function<T, SoloRow> row) {
    return items.stream()
        .collect(
            Collectors.groupingBy(
                item -> heading(row.apply(item).result()),
                LinkedHashMap::new,
                Collectors.toList()));
  }

  private static String heading(SoloResult result) {
    return result.device()
        + switch (result.source()) {
          case SWEEP -> Boolean.TRUE.equals(result.flushed()) ? "" : ", with a warm cache";
          case TRACE -> ", from another tool's traces";
          case NSIGHT_COMPUTE -> ", under Nsight Compute";
        };
  }

  private void results(List<SoloRow> rows) {
    TextTable text =
        new TextTable(
            "Operator",
            "Type",
            "Shape",
            "Back end",
            ">Median us",
            ">Spread",
            ">Runs",
            ">TFLOP/s",
            ">GB/s",
            ">Of roof",
            "Bound",
            ">Of best",
            ">DRAM GB/s",
            ">DRAM %",
            ">SM %",
            "Tuning or kernel");
    Map<List<@Nullable Object>, Integer> counts = new HashMap<>();
    int leftOut = 0;
    for (SoloRow row : rows) {
      SweepCase known = row.result().sweepCase();
      List<@Nullable Object> sort =
          known == null ? List.of() : List.of(known.shape(), known.type(), known.backend());
      if (counts.merge(sort, 1, Integer::sum) > (known == null ? MOST_KERNELS : MOST_TUNINGS)) {
        leftOut++;
      } else {
        add(text, row);
      }
    }
    text.print(out);
    if (leftOut > 0) {
      line("... and " + Text.count(leftOut, "more row") + "; --csv lists them.");
    }
  }

  private static void add(TextTable text, SoloRow row) {
    SoloResult result = row.result();
    SweepCase known = result.sweepCase();
    Double range = result.timeNs().range();
    Double share = row.roofShare();
    String kernel = result.kernel();
    text.add(
        known == null ? null : known.operation().key(),
        known == null ? null : known.type().key(),
        known == null ? null : known.shape().text(),
        known == null ? null : known.backend().key(),
        us(result.timeNs().median()),
        range == null ? null : Text.percent(range),
        result.timeNs().samples(),
        figure(row.flopsPerSecond(), 1e12),
        figure(row.bytesPerSecond(), 1e9),
        share == null ? null : Text.percent(share),
        row.bound(),
        row.rivals() < 2 ? null : times(requireNonNull(row.timesBest())),
        figure(result.counters().get(SoloResult.DRAM_BYTES_PER_SECOND), 1e9),
        figure(result.counters().get("dram_pct"), 1),
        figure(result.counters().get("compute_pct"), 1),
        known != null && result.source() == SoloResult.Source.SWEEP
            ? known.tuningText()
            : kernel == null ? null : KernelNames.simplified(kernel));
  }

  private void best(List<SoloTable.Choice> choices) {
    TextTable text =
        new TextTable(
            "Operator",
            "Type",
            "Shape",
            "Best",
            ">Median us",
            ">Of roof",
            "Runner-up",
            ">Of best",
            "");
    for (SoloTable.Choice choice : choices) {
      SweepCase known = requireNonNull(choice.best().result().sweepCase());
      SoloRow second = choice.runnerUp();
      Double share = choice.best().roofShare();
      text.add(
          known.operation().key(),
          known.type().key(),
          known.shape().text(),
          known.backend().key(),
          us(choice.best().bestNs()),
          share == null ? null : Text.percent(share),
          ExtractExport.ofCase(second, other -> other.backend().key()),
          second == null ? null : times(requireNonNull(second.timesBest())),
          Boolean.FALSE.equals(choice.clear()) ? "within the spread" : "");
    }
    if (choices.isEmpty()) {
      line("No result has a shape, so none is best.");
    } else {
      text.print(out);
    }
  }

  private void tunings(List<SoloTable.Choice> choices) {
    List<SoloTable.Choice> tuned =
        choices.stream().filter(choice -> choice.bestTuning() != null).toList();
    TextTable text =
        new TextTable(
            "Operator",
            "Type",
            "Shape",
            "Best MoE setting",
            ">Median us",
            ">Tried",
            ">Middle one takes");
    for (SoloTable.Choice choice : tuned) {
      SoloResult result = requireNonNull(choice.bestTuning()).result();
      SweepCase known = requireNonNull(result.sweepCase());
      text.add(
          known.operation().key(),
          known.type().key(),
          known.shape().text(),
          known.tuningText(),
          us(result.timeNs().median()),
          choice.tunings(),
          times(requireNonNull(choice.medianTuningNs()) / result.timeNs().median()));
    }
    if (!tuned.isEmpty()) {
      text.print(out);
    }
  }

  private void skipped() {
    Map<String, Long> counts =
        table.skipped().stream()
            .collect(
                Collectors.groupingBy(
                    each ->
                        each.status().replace('_', ' ')
                            + (each.reason() == null ? "" : ": " + each.reason()),
                    TreeMap::new,
                    Collectors.counting()));
    counts.entrySet().stream()
        .sorted(Map.Entry.<String, Long>comparingByValue().reversed())
        .limit(MOST_REASONS)
        .forEach(
            each ->
                line("No time for " + Text.count(each.getValue(), "case") + ", " + each.getKey()));
    if (counts.size() > MOST_REASONS) {
      line(
          "... and "
              + Text.count(counts.size() - MOST_REASONS, "more reason")
              + "; --json lists them.");
    }
  }

  void notices() {
    table.notices().forEach(this::line);
  }

  static String us(double ns) {
    return String.format(Locale.ROOT, "%,.1f", ns / 1e3);
  }

  static String times(double ratio) {
    return String.format(Locale.ROOT, "%.2fx", ratio);
  }

  private static @Nullable String figure(@Nullable Double value, double unit) {
    return value == null
        ? null
        : String.format(Locale.ROOT, value < unit ? "%.2g" : "%,.1f", value / unit);
  }

  private void line(String text) {
    out.println(Text.shorten(text, 300));
  }
}
