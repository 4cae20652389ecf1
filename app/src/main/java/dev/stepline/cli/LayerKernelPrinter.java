package dev.stepline.cli;

import static java.util.Objects.requireNonNullElse;

import dev.stepline.analysis.layers.KernelNames;
import dev.stepline.analysis.layers.ModelLayers;
import dev.stepline.analysis.passes.KernelPair;
import dev.stepline.analysis.passes.PassBreakdown;
import dev.stepline.analysis.passes.PassRow;
import dev.stepline.analysis.passes.PlacedWork;
import dev.stepline.analysis.passes.TimeByCategory;
import dev.stepline.schemas.GpuOp;
import dev.stepline.schemas.Text;
import dev.stepline.workflow.LayerReport;
import java.io.PrintStream;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Prints the kernels of one layer, or of two side by side. */
final class LayerKernelPrinter {
  private final LayerReport report;
  private final PrintStream out;

  LayerKernelPrinter(LayerReport report, PrintStream out) {
    this.report = report;
    this.out = out;
  }

  /** With no layer, the flow is that of a middle layer of each kind. */
  void print(@Nullable PassRow layer, @Nullable PassRow other, boolean flow) {
    PassBreakdown breakdown = report.breakdown();
    if (breakdown == null) {
      return;
    }
    if (flow) {
      model(breakdown);
    }
    List<PassRow> layers =
        layer == null
            ? breakdown.kinds().stream()
                .map(kind -> kind.layers().get(kind.layers().size() / 2))
                .toList()
            : Stream.concat(Stream.of(layer), Stream.ofNullable(other)).toList();
    for (PassRow each : layers) {
      title(breakdown, each);
      if (flow) {
        kernels(each, true);
      } else if (other == null) {
        categories(each);
        kernels(each, false);
      }
    }
    if (layer != null && other != null) {
      sideBySide(layer, other);
    }
    out.println();
    line(LayerPrinter.perfettoNote(report, breakdown.pass()));
  }

  private void model(PassBreakdown breakdown) {
    TextTable table = new TextTable("Model", ">");
    table.add("layers", breakdown.pass().layers());
    breakdown.kinds().forEach(kind -> table.add("  " + kind.name(), kind.layers().size()));
    ModelLayers config = report.config();
    if (config != null) {
      config.summary().forEach(table::add);
    }
    table.print(out);
  }

  private void title(PassBreakdown breakdown, PassRow layer) {
    out.println();
    line(
        LayerPrinter.passTitle(report, breakdown)
            + ", layer "
            + layer.layer()
            + " ("
            + layer.kind()
            + "): "
            + Text.duration(layer.wallNs())
            + " wall, "
            + Text.duration(layer.byCategory().kernelNs())
            + " in "
            + Text.count(layer.byCategory().kernels(), "kernel")
            + (layer.startNs() == null
                ? ""
                : ", from "
                    + LayerPrinter.seconds(report, breakdown.pass(), layer.startNs())
                    + " to "
                    + LayerPrinter.seconds(report, breakdown.pass(), layer.endNs())
                    + " s"));
  }

  private void categories(PassRow layer) {
    TimeByCategory time = layer.byCategory();
    TextTable table = new TextTable("Group", "Category", ">us", ">Share", ">Kernels");
    time.entries()
        .forEach(
            entry ->
                table.add(
                    entry.category().group().key(),
                    entry.category().key(),
                    us(entry.kernelNs()),
                    LayerPrinter.share(entry.kernelNs(), time.kernelNs()),
                    entry.kernels()));
    table.print(out);
  }

  private void kernels(PassRow layer, boolean flow) {
    long kernelNs = layer.byCategory().kernelNs();
    long startNs = requireNonNullElse(layer.startNs(), 0L);
    boolean severalStreams =
        layer.work().stream()
                .filter(work -> work.op().timed())
                .map(work -> work.op().stream())
                .distinct()
                .count()
            > 1;
    TextTable table =
        new TextTable(
            ">#",
            "Half",
            "Category",
            ">us",
            ">Share",
            ">At us",
            ">Stream",
            "Kernel",
            "Operator",
            "Input dimensions");
    for (int place = 0; place < layer.work().size(); place++) {
      PlacedWork work = layer.work().get(place);
      GpuOp op = work.op();
      table.add(
          place,
          layer.half(place),
          work.category().key(),
          op.timed() ? us(op.durationNs()) : null,
          work.isKernel() ? LayerPrinter.share(op.durationNs(), kernelNs) : "",
          flow && op.timed() ? us(op.startNs() - startNs) : null,
          severalStreams ? op.stream() : null,
          KernelNames.simplified(op.name()),
          op.operator(),
          op.inputDims());
    }
    table.print(out);
  }

  private void sideBySide(PassRow layer, PassRow other) {
    List<KernelPair> pairs = KernelPair.of(layer, other);
    String first = "Layer " + layer.layer();
    String second = "Layer " + other.layer();
    TextTable table =
        new TextTable(
            "Category",
            ">" + first + " us",
            ">Count",
            ">" + second + " us",
            ">Count",
            ">Change us",
            "Only in",
            "Kernel");
    for (KernelPair pair : pairs) {
      table.add(
          pair.category().key(),
          pair.count() == 0 ? "" : us(pair.kernelNs()),
          pair.count(),
          pair.otherCount() == 0 ? "" : us(pair.otherKernelNs()),
          pair.otherCount(),
          String.format(Locale.ROOT, "%+,.1f", (pair.otherKernelNs() - pair.kernelNs()) / 1e3),
          pair.otherCount() == 0 ? layer.layer() : pair.count() == 0 ? other.layer() : "",
          nameAmong(pair, pairs));
    }
    table.print(out);
    long onlyFirst = pairs.stream().filter(pair -> pair.otherCount() == 0).count();
    long onlySecond = pairs.stream().filter(pair -> pair.count() == 0).count();
    line(
        Text.count(pairs.size() - onlyFirst - onlySecond, "kernel")
            + " in both, "
            + onlyFirst
            + " only in layer "
            + layer.layer()
            + " and "
            + onlySecond
            + " only in layer "
            + other.layer()
            + ".");
  }

  /** Where two names are cut to the same text, it also shows where they part. */
  private static String nameAmong(KernelPair pair, List<KernelPair> all) {
    String simple = KernelNames.simplified(pair.name());
    return all.stream()
        .filter(
            twin ->
                !twin.name().equals(pair.name())
                    && KernelNames.simplified(twin.name()).equals(simple))
        .mapToInt(twin -> Arrays.mismatch(twin.name().toCharArray(), pair.name().toCharArray()))
        .min()
        .stream()
        .mapToObj(
            at ->
                Text.shorten(simple, 40)
                    + " "
                    + Text.shorten(pair.name().substring(Math.max(0, at - 10)), 39))
        .findFirst()
        .orElse(simple);
  }

  private static String us(long ns) {
    return String.format(Locale.ROOT, "%,.1f", ns / 1e3);
  }

  private void line(String text) {
    out.println(Text.shorten(text, 1000));
  }
}
