package dev.stepline.cli;

import static java.util.Objects.requireNonNull;

import dev.stepline.analysis.layers.KernelNames;
import dev.stepline.analysis.passes.ModelPass;
import dev.stepline.analysis.sweep.SweepCase;
import dev.stepline.analysis.yardstick.KernelGap;
import dev.stepline.analysis.yardstick.KernelGaps;
import dev.stepline.schemas.Text;
import java.io.PrintStream;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Prints a pass's kernels against their times alone. */
final class YardstickPrinter {
  private static final int MOST_ROWS = 25;

  private YardstickPrinter() {}

  static void print(KernelGaps gaps, boolean all, PrintStream out) {
    ModelPass pass = gaps.pass();
    out.println();
    if (pass != null) {
      line(
          out,
          "Against the yardstick of "
              + gaps.gpu()
              + (pass.step() == null ? "" : ", in step " + pass.step())
              + ": "
              + gaps.summary().get(0));
      gaps.summary().stream().skip(1).forEach(sentence -> line(out, sentence));
    }
    int shown = all ? Integer.MAX_VALUE : MOST_ROWS;
    if (!gaps.compared().isEmpty()) {
      compared(gaps.compared().stream().limit(shown).toList()).print(out);
    }
    if (!gaps.notCompared().isEmpty()) {
      notCompared(gaps.notCompared().stream().limit(shown).toList(), gaps.kernelNs()).print(out);
      out.println();
    }
    long leftOut =
        Math.max(0, gaps.compared().size() - shown)
            + (long) Math.max(0, gaps.notCompared().size() - shown);
    if (leftOut > 0) {
      line(out, "... and " + Text.count(leftOut, "more row") + "; --all lists them.");
    }
    gaps.notices().forEach(notice -> line(out, notice));
  }

  private static TextTable compared(List<KernelGap> gaps) {
    TextTable table =
        new TextTable(
            ">To win us",
            ">Ratio",
            "Role",
            "Type",
            "Shape",
            "From",
            ">Calls",
            ">Live us",
            ">Alone us",
            "Alone with",
            "Kernel");
    for (KernelGap gap : gaps) {
      SweepCase best = requireNonNull(requireNonNull(gap.alone()).sweepCase());
      var shape = requireNonNull(gap.shape());
      table.add(
          ExtractPrinter.us((double) requireNonNull(gap.winNs())),
          (gap.exact() ? "" : "~") + ExtractPrinter.times(requireNonNull(gap.ratio())),
          gap.role(),
          requireNonNull(gap.type()).key(),
          shape.text(),
          requireNonNull(gap.source()).name().toLowerCase(Locale.ROOT).replace("_", ", "),
          gap.calls(),
          ExtractPrinter.us(gap.liveNs()),
          ExtractPrinter.us(requireNonNull(gap.aloneNs())),
          (Boolean.TRUE.equals(gap.isSameKernel()) ? "the same kernel" : best.backend().key())
              + best.shape().sizes().entrySet().stream()
                  .filter(size -> shape.get(size.getKey()) != size.getValue())
                  .map(size -> ", " + size.getKey().key() + "=" + size.getValue())
                  .collect(Collectors.joining()),
          Text.shorten(KernelNames.simplified(requireNonNull(gap.kernel())), 50));
    }
    return table;
  }

  private static TextTable notCompared(List<KernelGap> gaps, long kernelNs) {
    TextTable table = new TextTable("Not compared", ">Share", ">Calls", "Type", "Shape", "Why");
    for (KernelGap gap : gaps) {
      table.add(
          gap.role(),
          Text.percent((double) gap.totalNs() / Math.max(1, kernelNs)),
          gap.calls(),
          gap.type() == null ? "" : gap.type().key(),
          gap.shape() == null ? "" : gap.shape().text(),
          gap.whyNot());
    }
    return table;
  }

  static void csv(KernelGaps gaps, PrintStream out) {
    List<Map<String, @Nullable Object>> rows =
        Stream.concat(gaps.compared().stream(), gaps.notCompared().stream())
            .map(KernelGap::fields)
            .toList();
    Columns<Map<String, @Nullable Object>> columns = new Columns<>();
    rows.stream()
        .limit(1)
        .forEach(first -> first.keySet().forEach(name -> columns.add(name, row -> row.get(name))));
    if (!rows.isEmpty()) {
      columns.printCsv(rows, out);
    }
  }

  private static void line(PrintStream out, String text) {
    out.println(Text.shorten(text, 1000));
  }
}
