package dev.stepline.cli;

import dev.stepline.connectors.result.RunResult;
import dev.stepline.connectors.result.StageTotals;
import dev.stepline.schemas.avro.RankStage;
import java.io.PrintStream;
import java.util.List;
import java.util.Objects;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Prints one row for each stage of a pipeline. */
final class StagePrinter {
  private StagePrinter() {}

  static void print(RunResult result, PrintStream out) {
    List<StageTotals> stages = StageTotals.of(result);
    if (stages.isEmpty()) {
      return;
    }
    long originNs =
        stages.stream()
            .flatMap(stage -> Stream.ofNullable(stage.startNs()))
            .min(Long::compare)
            .orElse(0L);
    TextTable table =
        new TextTable(
            "Stage",
            "Ranks",
            ">Steps",
            "Numbered",
            ">Start ms",
            ">Span ms",
            ">Kernels",
            ">GPU busy ms",
            ">Host ms",
            "Remarks");
    for (StageTotals stage : stages) {
      List<RankStage> ranks = stage.ranks();
      Long startNs = stage.startNs();
      table.add(
          stage.name(),
          range(ranks.get(0).getRank(), ranks.get(ranks.size() - 1).getRank()),
          stage.steps(),
          range(stage.firstStep(), stage.lastStep()),
          TextTable.ms(startNs == null ? null : startNs - originNs),
          TextTable.ms(stage.spanNs()),
          stage.kernels(),
          TextTable.ms(stage.gpuBusyNs()),
          TextTable.ms(stage.hostNs()),
          stage.kernels() != null ? "" : startNs == null ? "nothing recorded" : "CPU only");
    }
    table.print(out);
  }

  private static @Nullable String range(@Nullable Number first, @Nullable Number last) {
    return first == null
        ? null
        : Objects.equals(first, last) ? first.toString() : first + ".." + last;
  }
}
