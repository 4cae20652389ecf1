package dev.stepline.cli;

import dev.stepline.connectors.findings.FindingText;
import dev.stepline.connectors.result.GpuSummary;
import dev.stepline.connectors.result.RankTotals;
import dev.stepline.connectors.result.RunResult;
import dev.stepline.connectors.result.TimeShare;
import dev.stepline.schemas.Stages;
import dev.stepline.schemas.Text;
import dev.stepline.schemas.avro.Device;
import dev.stepline.schemas.avro.Finding;
import dev.stepline.schemas.avro.RunRecord;
import dev.stepline.schemas.avro.StreamKind;
import java.io.PrintStream;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.StringJoiner;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** Prints the parts of a result as text. */
final class ResultPrinter {
  private static final int TOP_KERNELS = 5;
  private static final int KERNEL_NAME_CHARS = 70;
  private static final int LINE_CHARS = 2000;

  private final RunResult result;
  private final PrintStream out;

  ResultPrinter(RunResult result, PrintStream out) {
    this.result = result;
    this.out = out;
  }

  void heading() {
    RunRecord run = result.run();
    long steps = result.steps().stream().map(step -> step.getMark().getStep()).distinct().count();
    long ranks =
        run.getStreams().stream().filter(stream -> stream.getKind() == StreamKind.STEPS).count();
    List<String> facts =
        new ArrayList<>(List.of(Text.count(steps, "step"), Text.count(ranks, "rank")));
    if (!run.getStages().isEmpty()) {
      facts.add(0, Text.count(Stages.of(run).size(), "stage"));
    }
    if (!result.ranks().isEmpty()) {
      facts.add(
          Text.count(result.total(RankTotals::kernels), "kernel")
              + " ("
              + Text.number(result.total(RankTotals::unattributedKernels))
              + " unattributed)");
    }
    if (!result.traced().launches().isEmpty()) {
      facts.add(Text.count(result.traced().instructions(), "traced warp instruction"));
    }
    run.getDevices().stream()
        .map(Device::getName)
        .filter(Objects::nonNull)
        .distinct()
        .forEach(facts::add);
    line(
        (run.getSimulated() ? "SIMULATED " : "") + run.getName() + ": " + String.join(", ", facts));
  }

  void totals() {
    if (!result.timeShares().isEmpty()) {
      timeShares();
    } else if (!result.ranks().isEmpty()) {
      rankTotals();
    }
    if (!result.topKernels().isEmpty()) {
      topKernels();
    }
    if (!result.run().getStepRangeCandidates().isEmpty()) {
      TextTable table = new TextTable(">Count", "Candidates for --step-range");
      result
          .run()
          .getStepRangeCandidates()
          .forEach(range -> table.add(range.getCount(), range.getName()));
      table.print(out);
    }
    if (!result.gpus().isEmpty()) {
      gpus();
    }
  }

  private void timeShares() {
    List<TimeShare> shares = result.timeShares();
    long allNs = shares.stream().mapToLong(TimeShare::totalNs).sum();
    TextTable table =
        new TextTable(">ms", ">Share", "Where the time went (profiled steps, summed over ranks)");
    shares.forEach(
        share ->
            table.add(TextTable.ms(share.totalNs()), share(share.totalNs(), allNs), share.label()));
    table.print(out);
  }

  private void rankTotals() {
    TextTable table =
        new TextTable(
            ">Rank",
            ">Kernels",
            ">Kernel ms",
            ">Copy ms",
            ">Graphs",
            ">GPU busy ms",
            ">First to last ms",
            ">Busy");
    for (RankTotals rank : result.ranks()) {
      table.add(
          rank.rank(),
          rank.kernels(),
          TextTable.ms(rank.kernelNs()),
          TextTable.ms(rank.copyNs()),
          rank.graphs() == 0 ? null : rank.graphs(),
          TextTable.ms(rank.busyNs()),
          TextTable.ms(rank.spanNs()),
          share(rank.busyNs(), rank.spanNs()));
    }
    table.print(out);
  }

  private void topKernels() {
    long allNs = result.total(RankTotals::kernelNs);
    TextTable table =
        new TextTable(">ms", ">Share", ">Count", "Top kernels, by share of kernel time");
    result.topKernels().stream()
        .limit(TOP_KERNELS)
        .forEach(
            kernel ->
                table.add(
                    TextTable.ms(kernel.totalNs()),
                    share(kernel.totalNs(), allNs),
                    kernel.count(),
                    Text.shorten(kernel.name(), KERNEL_NAME_CHARS)));
    table.print(out);
  }

  private void gpus() {
    TextTable table =
        new TextTable(
            ">GPU",
            "Name",
            "Ranks",
            ">Samples",
            ">Mean util %",
            ">Mean W",
            ">Mean SM MHz",
            ">Most MiB",
            ">Hottest C");
    for (GpuSummary gpu : result.gpus()) {
      List<Integer> ranks = gpu.ranks(result.run().getDevices());
      Long usedBytes = gpu.mostMemoryUsedBytes();
      table.add(
          gpu.index(),
          gpu.name() != null ? gpu.name() : gpu.uuid(),
          ranks == null ? "unknown" : ranks.isEmpty() ? "none" : listed(ranks),
          gpu.samples(),
          gpu.meanUtilizationPct(),
          gpu.meanPowerWatts(),
          gpu.meanSmClockMhz(),
          usedBytes == null ? null : usedBytes >> 20,
          gpu.highestTemperatureCelsius());
    }
    table.print(out);
  }

  void findings() {
    findings(result.findings());
  }

  /** Those of the result's findings that passed a filter. */
  void findings(List<Finding> shown) {
    int all = result.findings().size();
    out.println();
    if (shown.size() < all) {
      out.println("Findings: " + shown.size() + " of " + all + " pass the filters");
    } else {
      out.println(all == 0 ? "No findings." : "Findings");
    }
    shown.forEach(finding -> FindingPrinter.print(out, "  ", finding, FindingText.facts(finding)));
    notChecked();
  }

  void notChecked() {
    notChecked(rule -> true);
  }

  /** Rules that lack the same thing share a line. */
  void notChecked(Predicate<String> wanted) {
    Map<String, StringJoiner> rulesByReason = new LinkedHashMap<>();
    result.seal().getNotChecked().stream()
        .filter(rule -> wanted.test(rule.getRule()))
        .forEach(
            rule ->
                rulesByReason
                    .computeIfAbsent(rule.getReason(), reason -> new StringJoiner(", "))
                    .add(rule.getRule()));
    rulesByReason.forEach(
        (reason, rules) -> line("  Not checked: " + rules + ", because " + reason + "."));
  }

  void notices() {
    List<String> notices = result.notices();
    if (!notices.isEmpty()) {
      out.println();
    }
    notices.forEach(notice -> line("Note: " + notice));
  }

  private void line(String text) {
    out.println(Text.shorten(text, LINE_CHARS));
  }

  private static String listed(List<Integer> ranks) {
    return ranks.stream().map(String::valueOf).collect(Collectors.joining(", "));
  }

  private static @Nullable String share(long part, long whole) {
    return whole > 0 ? Text.percent((double) part / whole) : null;
  }
}
