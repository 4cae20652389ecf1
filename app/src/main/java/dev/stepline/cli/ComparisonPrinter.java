package dev.stepline.cli;

import dev.stepline.analysis.compare.Change;
import dev.stepline.analysis.compare.Comparison;
import dev.stepline.analysis.compare.Gate;
import dev.stepline.analysis.compare.KernelChange;
import dev.stepline.analysis.compare.LayerChanges;
import dev.stepline.analysis.compare.Measure;
import dev.stepline.schemas.Text;
import dev.stepline.workflow.Comparisons;
import java.io.PrintStream;
import java.math.BigDecimal;
import java.math.MathContext;
import java.time.Instant;
import java.time.ZoneId;
import java.time.format.DateTimeFormatter;
import java.util.Comparator;
import java.util.List;
import java.util.Locale;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Prints a comparison as tables, and ends with the gate's verdict. */
final class ComparisonPrinter {
  private static final int MOST_ROWS = 10;
  private static final int MOST_LAYER_ROWS = 6;
  private static final int MOST_LONE_KERNELS = 40;
  private static final int LINE_CHARS = 2000;
  private static final double LEAST_KERNEL_SHARE = 0.0005;
  private static final double MOST_CONFIDENCE_SHOWN = 0.999;

  private final Comparisons.Result result;
  private final boolean all;
  private final DateTimeFormatter clock;
  private final PrintStream out;

  ComparisonPrinter(Comparisons.Result result, boolean all, ZoneId zone, PrintStream out) {
    this.result = result;
    this.all = all;
    this.clock = DateTimeFormatter.ofPattern("uuuu-MM-dd HH:mm:ssXXX", Locale.ROOT).withZone(zone);
    this.out = out;
  }

  void print(String locationA, String locationB, @Nullable Gate gate) {
    Comparison comparison = result.comparison();
    source("A", locationA, result.a());
    source("B", locationB, result.b());
    comparison.measures().forEach(this::measure);
    if (comparison.kernelTime() != null) {
      kernels(comparison.kernelTime());
    }
    if (comparison.layers() != null) {
      layers(comparison.layers());
    }
    unshared("A", comparison.onlyA());
    unshared("B", comparison.onlyB());
    if (gate != null) {
      gate(gate);
    } else if (comparison.measures().isEmpty()) {
      out.println();
      line("The sides have no like steps, so nothing was compared.");
    }
  }

  private void source(String side, String location, Comparisons.Source source) {
    Long startNs = source.startNs();
    Long endNs = source.endNs();
    line(
        side
            + ": "
            + (source.run().getSimulated() ? "SIMULATED " : "")
            + location
            + (source.range() == null ? "" : "@" + source.range())
            + (source.run().getSettings().getSegmentNs() > 0
                ? " (" + source.run().getRunId() + ")"
                : "")
            + ", "
            + Text.count(source.steps(), "step")
            + (source.range() == null || startNs == null || endNs == null
                ? ""
                : " from "
                    + clock.format(Instant.EPOCH.plusNanos(startNs))
                    + " to "
                    + clock.format(Instant.EPOCH.plusNanos(endNs))));
  }

  private void measure(Measure measure) {
    boolean calls = measure.basis() == Measure.Basis.KERNEL_CALLS;
    String unit = calls ? "Calls" : "Steps";
    TextTable table =
        new TextTable(
            "By " + measure.basis().label(),
            ">" + unit + " A",
            ">" + unit + " B",
            ">A ms",
            ">B ms",
            ">Change",
            ">95% interval",
            ">Confidence",
            "Verdict");
    List<Measure.Scope> shapes =
        measure.shapes().stream()
            .sorted(
                Comparator.comparing(
                    scope -> scope.change().isSurelyAbove(0) ? -2 : -scope.timeShare()))
            .toList();
    for (Measure.Scope scope :
        Stream.of(
                List.of(measure.overall()),
                Stream.ofNullable(measure.withStalls()).toList(),
                measure.kinds(),
                first(shapes, MOST_ROWS))
            .flatMap(List::stream)
            .toList()) {
      Change change = scope.change();
      Change.Interval interval = change.interval();
      table.add(
          (scope.shape() == null ? "" : "  ") + scope.name(),
          change.countA(),
          change.countB(),
          ms(change.typicalANs()),
          ms(change.typicalBNs()),
          Gate.signed(change.share()),
          interval == null
              ? null
              : Gate.signed(interval.low()) + " to " + Gate.signed(interval.high()),
          interval == null ? null : confidence(interval.confidence()),
          calls ? null : change.verdict());
    }
    table.print(out);
    rest(shapes, MOST_ROWS, "shape");
    line(
        "Matched "
            + Text.percent(measure.coverageA())
            + (measure.basis() == Measure.Basis.KERNEL_CALLS ? " of" : " of the time of")
            + " A's usable "
            + unit.toLowerCase(Locale.ROOT)
            + " and "
            + Text.percent(measure.coverageB())
            + " of B's.");
  }

  private static String confidence(double level) {
    return level > MOST_CONFIDENCE_SHOWN
        ? ">" + Text.percent(MOST_CONFIDENCE_SHOWN)
        : Text.percent(level);
  }

  private void kernels(Measure measure) {
    double wholeNs = measure.overall().change().typicalANs();
    List<KernelChange> moved =
        measure.overall().kernels().stream()
            .filter(kernel -> all || Math.abs(kernel.addedNs()) >= LEAST_KERNEL_SHARE * wholeNs)
            .sorted(Comparator.comparingDouble(kernel -> -Math.abs(kernel.addedNs())))
            .toList();
    if (moved.isEmpty()) {
      return;
    }
    boolean perStep = measure.basis() == Measure.Basis.KERNEL_TIME;
    TextTable table =
        new TextTable(
            ">A ms",
            ">B ms",
            ">Change",
            ">Of kernel time",
            ">Calls",
            "Kernels that account for it" + (perStep ? ", in one step" : ""));
    for (KernelChange kernel : first(moved, MOST_ROWS)) {
      Double share = kernel.share();
      table.add(
          perStep ? ms(kernel.aNs()) : null,
          perStep ? ms(kernel.bNs()) : null,
          share != null ? Gate.signed(share) : kernel.callsB() > 0 ? "new" : "gone",
          Gate.signed(kernel.addedNs() / wholeNs),
          perStep ? calls(kernel) : null,
          kernel.name());
    }
    table.print(out);
    rest(moved, MOST_ROWS, "kernel");
  }

  private void layers(LayerChanges changes) {
    double wholeNs = changes.parts().stream().mapToDouble(LayerChanges.Part::aNs).sum();
    List<LayerChanges.Part> moved =
        changes.parts().stream()
            .filter(part -> all || Math.abs(part.addedNs()) >= LEAST_KERNEL_SHARE * wholeNs)
            .toList();
    if (!moved.isEmpty()) {
      TextTable table =
          new TextTable(
              ">A ms", ">B ms", ">Change", ">Of kernel time", "Group", "Layers, in one step");
      for (LayerChanges.Part part : first(moved, MOST_LAYER_ROWS)) {
        Double share = part.share();
        table.add(
            ms(part.aNs()),
            ms(part.bNs()),
            share != null ? Gate.signed(share) : part.bNs() > 0 ? "new" : "gone",
            Gate.signed(part.addedNs() / wholeNs),
            part.group().label(),
            switch (part.extent()) {
              case BEFORE_LAYERS -> "before the first";
              case AFTER_LAYERS -> "after the last";
              default -> part.layers() + " " + part.kind();
            });
      }
      table.print(out);
      rest(moved, MOST_LAYER_ROWS, "part");
    }
    if (changes.standout() != null) {
      out.println();
      line(sentence(changes.standout()));
    }
  }

  private static String sentence(LayerChanges.Standout standout) {
    Change.Interval interval = standout.interval();
    Double share = standout.share();
    return (standout.bNs() > standout.aNs() ? "B adds" : "B saves")
        + " the most kernel time in one place: "
        + standout.place().describe()
        + ", from "
        + ms(standout.aNs())
        + " to "
        + ms(standout.bNs())
        + " ms a step"
        + (share == null
            ? ""
            : " ("
                + Gate.signed(share)
                + (interval == null
                    ? "; too few steps to be sure"
                    : "; 95% interval "
                        + Gate.signed(interval.low())
                        + " to "
                        + Gate.signed(interval.high()))
                + ")")
        + ".";
  }

  private static String calls(KernelChange kernel) {
    return Stream.of(kernel.callsA(), kernel.callsB())
        .map(calls -> String.format(Locale.ROOT, "%,.1f", calls).replaceFirst("\\.0$", ""))
        .distinct()
        .collect(Collectors.joining(" to "));
  }

  private void unshared(String side, Comparison.Unshared unshared) {
    if (!unshared.shapes().isEmpty()) {
      TextTable table = new TextTable(">Steps", ">Mean ms", "Shapes only in " + side);
      first(unshared.shapes(), MOST_ROWS)
          .forEach(
              lone -> table.add(lone.steps(), ms(lone.meanPeriodNs()), lone.shape().describe()));
      table.print(out);
      rest(unshared.shapes(), MOST_ROWS, "shape");
    }
    if (!unshared.kernels().isEmpty()) {
      TextTable table = new TextTable(">Calls", ">Total ms", "Kernels only in " + side);
      first(unshared.kernels(), MOST_LONE_KERNELS)
          .forEach(
              kernel -> table.add(kernel.count(), TextTable.ms(kernel.totalNs()), kernel.name()));
      table.print(out);
      rest(unshared.kernels(), MOST_LONE_KERNELS, "kernel");
    }
  }

  private void gate(Gate gate) {
    String limit =
        BigDecimal.valueOf(100 * gate.limit())
                .round(MathContext.DECIMAL32)
                .stripTrailingZeros()
                .toPlainString()
            + "%";
    out.println();
    line(
        switch (gate.verdict()) {
          case PASSED -> "PASS: B is not more than " + limit + " slower than A.";
          case SLOWER -> "FAIL: B is more than " + limit + " slower than A.";
          case NOT_COMPARABLE -> "FAIL: A and B cannot be compared.";
        });
    gate.reasons().forEach(reason -> line("  " + reason));
    if (gate.kernel() != null) {
      line("  The kernel that adds the most: " + gate.kernel());
    }
    if (!gate.confident() && gate.verdict() != Gate.Verdict.NOT_COMPARABLE) {
      line("  The matched data are too few or too noisy to be sure of this.");
    }
  }

  private <T> List<T> first(List<T> rows, int most) {
    return all || rows.size() <= most ? rows : rows.subList(0, most);
  }

  private void rest(List<?> rows, int most, String noun) {
    if (!all && rows.size() > most) {
      line(
          "Listed "
              + most
              + " of "
              + Text.count(rows.size(), noun)
              + "; --all or --json lists every one.");
    }
  }

  private static String ms(double ns) {
    return TextTable.ms(Math.round(ns));
  }

  private void line(String text) {
    out.println(Text.shorten(text, LINE_CHARS));
  }
}
