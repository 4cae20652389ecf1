package dev.stepline.cli;

import static java.util.Objects.requireNonNull;

import dev.stepline.analysis.layers.KernelGroup;
import dev.stepline.analysis.layers.KernelNames;
import dev.stepline.analysis.passes.ModelPass;
import dev.stepline.analysis.passes.PassBreakdown;
import dev.stepline.analysis.passes.PassRow;
import dev.stepline.analysis.passes.RankLayers;
import dev.stepline.analysis.passes.TimeByCategory;
import dev.stepline.analysis.reconcile.Robust;
import dev.stepline.schemas.Text;
import dev.stepline.schemas.avro.Certainty;
import dev.stepline.workflow.LayerReport;
import java.io.PrintStream;
import java.math.BigDecimal;
import java.math.RoundingMode;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.LongSummaryStatistics;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Prints the passes of a rank, and one of them by layer and by kind. */
final class LayerPrinter {
  private static final int MOST_PASSES = 30;
  private static final int MOST_RANKS = 32;
  private static final int MOST_UNCATEGORISED = 3;
  private static final List<KernelGroup> SHOWN =
      List.of(
          KernelGroup.ATTENTION,
          KernelGroup.MOE,
          KernelGroup.GEMM,
          KernelGroup.NORM,
          KernelGroup.COMMUNICATION,
          KernelGroup.MHC,
          KernelGroup.UNCATEGORISED);
  private static final List<String> SHARES =
      List.of(">Attention", ">MoE", ">GEMM", ">Norm", ">Comm", ">mHC", ">Unknown", ">Rest");

  private final LayerReport report;
  private final RankLayers rank;
  private final PrintStream out;

  LayerPrinter(LayerReport report, PrintStream out) {
    this.report = report;
    this.rank = report.shown();
    this.out = out;
  }

  /** The count, how sure it is, and what to try when it is not. */
  void heading() {
    new ResultPrinter(report.run(), out).heading();
    String stage = report.stageOf(rank.rank());
    line(
        "Rank "
            + rank.rank()
            + (stage == null ? "" : " (stage " + stage + ")")
            + ": "
            + verdict(rank)
            + (rank.certainty() == Certainty.UNSETTLED
                ? ": " + String.join("; ", rank.doubts())
                : ""));
    if (!report.anchors().isEmpty()) {
      TextTable table = new TextTable(">Count", "Candidates for --anchor-kernel");
      report.anchors().forEach(anchor -> table.add(anchor.count(), anchor.part()));
      table.print(out);
    }
  }

  private static String verdict(RankLayers of) {
    Integer count = of.count();
    if (count == null) {
      return "no layers found";
    }
    return switch (of.certainty()) {
      case CONFIRMED -> count + " layers, as the config says";
      case LIKELY -> count + " layers";
      case UNSETTLED -> "UNSURE, perhaps " + count + " layers";
    };
  }

  void overview(boolean allPasses) {
    if (report.ranks().size() > 1) {
      TextTable table = new TextTable(">Rank", "Stage", ">Passes", "Layers (choose with --rank)");
      report.ranks().stream()
          .limit(allPasses ? Long.MAX_VALUE : MOST_RANKS)
          .forEach(
              each ->
                  table.add(
                      each.rank(),
                      report.stageOf(each.rank()),
                      each.passes().size(),
                      verdict(each)));
      table.print(out);
      leftOut(allPasses ? 0 : report.ranks().size() - MOST_RANKS, "rank");
    }
    PassBreakdown breakdown = report.breakdown();
    if (breakdown != null) {
      passes(allPasses ? rank.passes().size() : Math.min(MOST_PASSES, rank.passes().size()));
      out.println();
      line(passTitle(report, breakdown) + ". Shares are of kernel time.");
      layers(breakdown);
      kinds(breakdown);
      out.println();
      line(perfettoNote(report, breakdown.pass()));
    }
    uncategorised();
  }

  private void passes(int shown) {
    TextTable table =
        new TextTable(
            ">Pass",
            ">Step",
            ">Layers",
            ">Start s",
            ">End s",
            ">Wall ms",
            ">Kernel ms",
            ">Mean layer ms",
            ">First layer ms",
            "State");
    for (int number = 0; number < shown; number++) {
      ModelPass pass = rank.passes().get(number);
      table.add(
          number,
          pass.step(),
          pass.layers(),
          seconds(report, pass, pass.startNs()),
          seconds(report, pass, pass.endNs()),
          TextTable.ms(pass.wallNs()),
          TextTable.ms(pass.kernelNs()),
          TextTable.ms(pass.layersWallNs() / pass.layers()),
          TextTable.ms(pass.firstLayerWallNs()),
          rank.state(number).name().toLowerCase(Locale.ROOT).replace('_', ' ')
              + untimed(pass)
              + (pass.doubt() == null || rank.doubts().contains(pass.doubt())
                  ? ""
                  : "; " + pass.doubt()));
    }
    table.print(out);
    leftOut(rank.passes().size() - shown, "row");
    double[] steadyNs = rank.steadyWallsNs(requireNonNull(report.passNumber()));
    if (steadyNs.length > 0) {
      line(
          "Steady state: a median of "
              + Text.duration(Math.round(Robust.median(steadyNs)))
              + " over "
              + steadyNs.length
              + " passes like pass "
              + report.passNumber()
              + ".");
    }
  }

  private void leftOut(int count, String noun) {
    if (count > 0) {
      line("... and " + Text.count(count, "more " + noun) + "; --all lists them.");
    }
  }

  private void layers(PassBreakdown breakdown) {
    TextTable table =
        withShares(
            List.of(">Layer", "Kind", ">Wall ms", ">Corrected ms", ">Kernel ms", ">Kernels"),
            ">Start s",
            ">End s");
    ModelPass pass = breakdown.pass();
    for (PassRow row : breakdown.rows()) {
      add(
          table,
          row.byCategory(),
          Arrays.asList(
              row.layer() == null ? "" : row.layer(),
              row.kind(),
              TextTable.ms(row.wallNs()),
              TextTable.ms(row.correctedWallNs()),
              TextTable.ms(row.byCategory().kernelNs()),
              row.byCategory().kernels()),
          seconds(report, pass, row.startNs()),
          seconds(report, pass, row.endNs()));
    }
    add(
        table,
        new TimeByCategory(),
        Arrays.asList(
            "",
            PassRow.BETWEEN,
            TextTable.ms(breakdown.betweenNs()),
            TextTable.ms(breakdown.correctedBetweenNs()),
            "",
            ""),
        "",
        "");
    add(
        table,
        breakdown.byCategory(),
        Arrays.asList(
            "",
            "total",
            TextTable.ms(pass.wallNs()),
            TextTable.ms(breakdown.correctedWallNs()),
            TextTable.ms(pass.kernelNs()),
            pass.kernels()),
        seconds(report, pass, pass.startNs()),
        seconds(report, pass, pass.endNs()));
    table.print(out);
  }

  private void kinds(PassBreakdown breakdown) {
    TextTable table =
        withShares(
            List.of("Kind", ">Layers", ">Mean wall ms", ">Least", ">Most", ">Mean kernel ms"));
    for (PassBreakdown.Kind kind : breakdown.kinds()) {
      LongSummaryStatistics wallsNs = kind.wallsNs();
      add(
          table,
          kind.byCategory(),
          Arrays.asList(
              kind.name(),
              wallsNs.getCount(),
              TextTable.ms(Math.round(wallsNs.getAverage())),
              TextTable.ms(wallsNs.getMin()),
              TextTable.ms(wallsNs.getMax()),
              TextTable.ms(kind.byCategory().kernelNs() / wallsNs.getCount())));
    }
    table.print(out);
  }

  private static TextTable withShares(List<String> first, String... last) {
    return new TextTable(
        Stream.of(first, SHARES, List.of(last)).flatMap(List::stream).toArray(String[]::new));
  }

  private static void add(
      TextTable table,
      TimeByCategory time,
      List<@Nullable Object> first,
      @Nullable Object... last) {
    List<@Nullable Object> cells = new ArrayList<>(first);
    long restNs = time.kernelNs();
    for (KernelGroup group : SHOWN) {
      cells.add(share(time.kernelNs(group), time.kernelNs()));
      restNs -= time.kernelNs(group);
    }
    cells.add(share(restNs, time.kernelNs()));
    cells.addAll(Arrays.asList(last));
    table.add(cells.toArray());
  }

  private void uncategorised() {
    long allNs = report.byCategory().kernelNs();
    long unknownNs = report.byCategory().kernelNs(KernelGroup.UNCATEGORISED);
    line(
        "Uncategorised: "
            + Text.percent((double) unknownNs / Math.max(1, allNs))
            + " of all kernel time."
            + (unknownNs > 0 ? " Add rules with --categories FILE." : ""));
    report.uncategorised().stream()
        .limit(MOST_UNCATEGORISED)
        .forEach(
            kernel ->
                line(
                    "  "
                        + Text.duration(kernel.getValue())
                        + "  "
                        + KernelNames.simplified(kernel.getKey())));
  }

  static String passTitle(LayerReport report, PassBreakdown breakdown) {
    Long step = breakdown.pass().step();
    return "Pass "
        + report.passNumber()
        + (step == null ? "" : " (step " + step + ")")
        + untimed(breakdown.pass());
  }

  private static String untimed(ModelPass pass) {
    return pass.untimedKernels() == 0
        ? ""
        : ", with no time for " + Text.count(pass.untimedKernels(), "kernel");
  }

  static String perfettoNote(LayerReport report, ModelPass pass) {
    LayerReport.Origin origin = report.originOf(pass);
    if (origin.file() != null) {
      long laterNs = report.runOriginOf(pass).zeroNs() - origin.zeroNs();
      return "Starts and ends are Perfetto's times in "
          + origin.file()
          + (laterNs == 0
              ? "."
              : ". In a run's own trace they are " + seconds(laterNs) + " s less.");
    }
    return "Starts and ends are Perfetto's times in the trace that a run stores"
        + (report.run().seal().getStartNs() == null
            ? "."
            : " with each segment; this pass is in segment " + pass.segment() + ".");
  }

  static @Nullable String seconds(LayerReport report, ModelPass pass, @Nullable Long timeNs) {
    return timeNs == null ? null : seconds(timeNs - report.originOf(pass).zeroNs());
  }

  private static String seconds(long ns) {
    return BigDecimal.valueOf(ns, 9).setScale(6, RoundingMode.HALF_UP).toPlainString();
  }

  static String share(long partNs, long wholeNs) {
    return partNs == 0 ? "" : Text.percent((double) partNs / wholeNs);
  }

  private void line(String text) {
    out.println(Text.shorten(text, 1000));
  }
}
