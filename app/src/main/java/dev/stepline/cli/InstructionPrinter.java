package dev.stepline.cli;

import dev.stepline.connectors.findings.FindingText;
import dev.stepline.connectors.result.RunResult;
import dev.stepline.connectors.result.TracedKernels;
import dev.stepline.schemas.Geometry;
import dev.stepline.schemas.InstructionSums;
import dev.stepline.schemas.RuleId;
import dev.stepline.schemas.Text;
import dev.stepline.schemas.avro.Finding;
import dev.stepline.schemas.avro.InstructionCounts;
import dev.stepline.schemas.avro.TracedKernel;
import java.io.PrintStream;
import java.util.List;
import java.util.Locale;
import java.util.Objects;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Prints a run's traced kernels as text. Tables are tied together by the kernels' numbers. */
final class InstructionPrinter {
  private static final int USUAL_ROWS = 20;
  private static final int OPCODES = 4;
  private static final int NAME_CHARS = 60;

  private final RunResult result;
  private final TracedKernels traced;
  private final int mostRows;
  private final PrintStream out;

  InstructionPrinter(RunResult result, boolean all, PrintStream out) {
    this.result = result;
    this.traced = result.traced();
    this.mostRows = all ? Integer.MAX_VALUE : USUAL_ROWS;
    this.out = out;
  }

  void print() {
    List<InstructionSums> kernels = traced.kernels();
    out.println(
        (result.run().getSimulated() ? "SIMULATED " : "")
            + Text.shorten(result.run().getName(), 200)
            + ": "
            + Text.count(traced.instructions(), "warp instruction")
            + " in "
            + Text.count(
                kernels.stream().mapToLong(InstructionSums::launches).sum(), "traced kernel"));
    if (!kernels.isEmpty()) {
      List<InstructionSums> shown = kernels.stream().limit(mostRows).toList();
      identities(shown);
      leftOut(kernels.size());
      computing(shown);
      memory(shown);
      footnotes(shown);
    }
    alignment();
    List<String> rules =
        Stream.of(
                RuleId.UNCOALESCED_ACCESS,
                RuleId.WARP_DIVERGENCE,
                RuleId.LOCAL_MEMORY_SPILLS,
                RuleId.GEMM_WITHOUT_TENSOR_CORES)
            .map(RuleId::key)
            .toList();
    List<Finding> findings =
        result.findings().stream().filter(finding -> rules.contains(finding.getRule())).toList();
    out.println();
    out.println(findings.isEmpty() ? "No findings from instructions." : "Findings");
    findings.forEach(
        finding -> FindingPrinter.print(out, "  ", finding, FindingText.facts(finding)));
    new ResultPrinter(result, out).notChecked(rules::contains);
  }

  private void identities(List<InstructionSums> kernels) {
    boolean ranked = traced.launches().stream().map(TracedKernel::getRank).distinct().count() > 1;
    TextTable table =
        new TextTable(
            ">#", ">Rank", ">Launches", ">Time share", ">Mean us", "Grid of block", "Kernel");
    for (int i = 0; i < kernels.size(); i++) {
      InstructionSums kernel = kernels.get(i);
      Long durationNs = kernel.durationNs();
      table.add(
          i + 1,
          ranked ? kernel.first().getRank() : null,
          (long) kernel.launches(),
          percent(kernel.timeShare()),
          tenths(durationNs == null ? null : durationNs / 1e3),
          label(kernel.first().getLaunch().getGeometry()),
          Text.shorten(kernel.name(), NAME_CHARS));
    }
    table.print(out);
  }

  private void computing(List<InstructionSums> kernels) {
    TextTable table =
        new TextTable(">#", ">Instructions", ">Tensor", ">Lanes", ">Spills", "Opcodes");
    for (int i = 0; i < kernels.size(); i++) {
      InstructionSums kernel = kernels.get(i);
      long all = kernel.counts().getInstructions();
      table.add(
          i + 1,
          all,
          percent(kernel.tensorShare()),
          tenths(kernel.activeLanesPerWarp()),
          percent(kernel.spillShare()),
          kernel.opcodes().stream()
              .limit(OPCODES)
              .map(opcode -> opcode.getKey() + " " + Text.percent((double) opcode.getValue() / all))
              .collect(Collectors.joining(", ")));
    }
    table.print(out);
  }

  private void memory(List<InstructionSums> kernels) {
    TextTable table =
        new TextTable(
            ">#",
            ">Global bytes",
            ">GB/s",
            ">Sectors/request",
            ">At best",
            ">Shared bytes",
            ">Bank conflicts",
            ">Local bytes");
    for (int i = 0; i < kernels.size(); i++) {
      InstructionSums kernel = kernels.get(i);
      InstructionCounts counts = kernel.counts();
      Long rate = kernel.bytesPerSecond();
      table.add(
          i + 1,
          (kernel.hasUnaddressedTraffic() ? "over " : "")
              + Text.number(InstructionSums.bytesOf(counts.getGlobal())),
          tenths(rate == null ? null : rate / 1e9),
          tenths(kernel.sectorsPerRequest()),
          tenths(kernel.leastSectorsPerRequest()),
          InstructionSums.bytesOf(counts.getShared()),
          counts.getBankConflicts(),
          InstructionSums.bytesOf(counts.getLocal()));
    }
    table.print(out);
  }

  private void footnotes(List<InstructionSums> kernels) {
    out.println();
    out.println(
        "Counts and bytes are summed over a kernel's launches. "
            + (traced.steps().isEmpty()
                ? "For times, name a trace of the same work beside the tracer's output."
                : "Times are those of the timed run."));
    if (kernels.stream().anyMatch(kernel -> kernel.first().getLaunch().getMemoryOnly())) {
      out.println("mem_trace records only the instructions that access memory.");
    }
    if (kernels.stream().anyMatch(InstructionSums::hasUnaddressedTraffic)) {
      out.println(
          "\"over\": the trace has no sizes for some texture reads or bulk copies, so the bandwidth is unknown.");
    }
  }

  private void alignment() {
    if (traced.steps().isEmpty()) {
      return;
    }
    TextTable steps = new TextTable(">Rank", ">Step", ">Traced", ">Timed", ">Matched");
    traced.steps().stream()
        .limit(mostRows)
        .forEach(
            step ->
                steps.add(
                    step.getRank(),
                    Objects.toString(step.getStep(), "all"),
                    (long) step.getTraced(),
                    (long) step.getTimed(),
                    (long) step.getMatched()));
    steps.print(out);
    leftOut(traced.steps().size());
    List<TracedKernel> alone = traced.withoutTwin();
    if (alone.isEmpty() && traced.unmatched().isEmpty()) {
      return;
    }
    TextTable table = new TextTable("No twin", ">Rank", ">Step", "Grid of block", "Kernel", "Why");
    alone.stream()
        .limit(mostRows)
        .forEach(
            each ->
                table.add(
                    "traced id " + each.getLaunch().getKernelId(),
                    each.getRank(),
                    Objects.toString(each.getStep(), null),
                    label(each.getLaunch().getGeometry()),
                    Text.shorten(each.getLaunch().getName(), NAME_CHARS),
                    each.getMismatch()));
    traced.unmatched().stream()
        .limit(mostRows)
        .forEach(
            each ->
                table.add(
                    "timed seq " + each.getKernel().getSeq(),
                    each.getRank(),
                    Objects.toString(each.getKernel().getStep(), null),
                    label(each.getKernel().getGeometry()),
                    Text.shorten(each.getKernel().getName(), NAME_CHARS),
                    each.getReason()));
    table.print(out);
    leftOut(alone.size(), traced.unmatched().size());
  }

  private void leftOut(int... rows) {
    long more = IntStream.of(rows).map(count -> Math.max(0, count - mostRows)).sum();
    if (more > 0) {
      out.println(Text.number(more) + " more; --all lists them.");
    }
  }

  private static @Nullable String label(@Nullable String geometry) {
    Geometry sizes = Geometry.of(geometry);
    return sizes == null ? null : sizes.label();
  }

  private static @Nullable String percent(@Nullable Double share) {
    return share == null ? null : Text.percent(share);
  }

  private static @Nullable String tenths(@Nullable Double value) {
    return value == null ? null : String.format(Locale.ROOT, "%,.1f", value);
  }
}
