package dev.stepline.cli;

import dev.stepline.connectors.result.StageTotals;
import dev.stepline.schemas.JsonOut;
import dev.stepline.schemas.avro.OperatorRow;
import dev.stepline.schemas.avro.RankStage;
import dev.stepline.workflow.OperatorTables;
import java.io.PrintStream;
import java.util.Optional;
import java.util.function.Function;

/** Writes operator tables as JSON or CSV, under the same names. */
final class OperatorExport {
  private record Line(OperatorTables.Table table, OperatorRow row) {}

  private OperatorExport() {}

  static void json(OperatorTables.Result result, PrintStream out) {
    Columns<OperatorTables.Table> place = withPlace(new Columns<>(), table -> table);
    Columns<OperatorRow> figures = withFigures(new Columns<>(), row -> row);
    try (JsonOut json = JsonOut.indented(out)) {
      json.object(
          () -> {
            json.field("run", result.run().run().getRunId()).field("grouping", result.grouping());
            StageTotals.write(json, result.run());
            json.field("notices", result.run().notices())
                .name("tables")
                .objects(
                    result.tables(),
                    table -> {
                      place.writeFields(json, table);
                      figures.writeObjects(
                          json.field("cut", table.isCut()).name("operators"), table.rows());
                    });
          });
    }
  }

  static void csv(OperatorTables.Result result, PrintStream out) {
    withFigures(withPlace(new Columns<Line>(), Line::table), Line::row)
        .printCsv(
            result.tables().stream()
                .flatMap(table -> table.rows().stream().map(row -> new Line(table, row)))
                .toList(),
            out);
  }

  private static <T> Columns<T> withPlace(
      Columns<T> columns, Function<T, OperatorTables.Table> table) {
    Function<T, Optional<RankStage>> place = each -> Optional.ofNullable(table.apply(each).place());
    return columns
        .add("stage", each -> place.apply(each).map(RankStage::getStage).orElse(null))
        .add("rank", each -> table.apply(each).rank())
        .add("local_rank", each -> place.apply(each).map(RankStage::getLocalRank).orElse(null));
  }

  private static <T> Columns<T> withFigures(Columns<T> columns, Function<T, OperatorRow> row) {
    return columns
        .add("name", each -> row.apply(each).getName())
        .add("calls", each -> row.apply(each).getCalls())
        .add("self_cpu_ns", each -> row.apply(each).getSelfCpuNs())
        .add("cpu_ns", each -> row.apply(each).getCpuNs())
        .add("self_gpu_ns", each -> row.apply(each).getSelfGpuNs())
        .add("gpu_ns", each -> row.apply(each).getGpuNs())
        .add("self_cpu_bytes", each -> row.apply(each).getSelfCpuBytes())
        .add("cpu_bytes", each -> row.apply(each).getCpuBytes())
        .add("self_gpu_bytes", each -> row.apply(each).getSelfGpuBytes())
        .add("gpu_bytes", each -> row.apply(each).getGpuBytes())
        .add("input_shapes", each -> row.apply(each).getInputDims())
        .add("stack", each -> row.apply(each).getStack())
        .add("rest", each -> row.apply(each).getRest());
  }
}
