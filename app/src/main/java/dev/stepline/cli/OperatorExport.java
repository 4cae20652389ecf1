package dev.stepline.cli;

import dev.stepline.connectors.result.StageTotals;
import dev.stepline.schemas.JsonOut;
import dev.stepline.schemas.Text;
import dev.stepline.schemas.avro.OperatorRow;
import dev.stepline.schemas.avro.RankStage;
import dev.stepline.workflow.OperatorTables;
import java.io.PrintStream;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Function;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import org.apache.commons.csv.CSVFormat;
import org.jspecify.annotations.Nullable;

/** Writes operator tables as JSON or CSV, under the same names. */
final class OperatorExport {
  /** A spreadsheet would run a cell that starts so. */
  private static final Pattern FORMULA = Pattern.compile("\\s*[=+\\-@]");

  private record Column(String name, Function<OperatorRow, @Nullable Object> value) {}

  private static final List<Column> COLUMNS =
      List.of(
          new Column("name", OperatorRow::getName),
          new Column("calls", OperatorRow::getCalls),
          new Column("self_cpu_ns", OperatorRow::getSelfCpuNs),
          new Column("cpu_ns", OperatorRow::getCpuNs),
          new Column("self_gpu_ns", OperatorRow::getSelfGpuNs),
          new Column("gpu_ns", OperatorRow::getGpuNs),
          new Column("self_cpu_bytes", OperatorRow::getSelfCpuBytes),
          new Column("cpu_bytes", OperatorRow::getCpuBytes),
          new Column("self_gpu_bytes", OperatorRow::getSelfGpuBytes),
          new Column("gpu_bytes", OperatorRow::getGpuBytes),
          new Column("input_shapes", OperatorRow::getInputDims),
          new Column("stack", OperatorRow::getStack),
          new Column("rest", OperatorRow::getRest));

  private OperatorExport() {}

  static void json(OperatorTables.Result result, PrintStream out) {
    try (JsonOut json = JsonOut.indented(out)) {
      json.object(
          () -> {
            json.field("run", result.run().run().getRunId()).field("grouping", result.grouping());
            StageTotals.write(json, result.run());
            json.field("notices", result.run().notices())
                .name("tables")
                .objects(result.tables(), table -> writeTable(json, table));
          });
    }
  }

  private static void writeTable(JsonOut json, OperatorTables.Table table) {
    RankStage place = table.place();
    json.field("stage", place == null ? null : place.getStage())
        .field("rank", table.rank())
        .field("local_rank", place == null ? null : place.getLocalRank())
        .field("cut", table.isCut())
        .name("operators")
        .objects(
            table.rows(),
            row -> COLUMNS.forEach(column -> json.field(column.name(), column.value().apply(row))));
  }

  static void csv(OperatorTables.Result result, PrintStream out) {
    List<String> headings = new ArrayList<>(List.of("stage", "rank", "local_rank"));
    COLUMNS.forEach(column -> headings.add(column.name()));
    printLine(headings, out);
    for (OperatorTables.Table table : result.tables()) {
      RankStage place = table.place();
      for (OperatorRow row : table.rows()) {
        List<String> cells = new ArrayList<>();
        cells.add(cell(place == null ? null : place.getStage()));
        cells.add(cell(table.rank()));
        cells.add(cell(place == null ? null : place.getLocalRank()));
        COLUMNS.forEach(column -> cells.add(cell(column.value().apply(row))));
        printLine(cells, out);
      }
    }
  }

  private static void printLine(List<String> cells, PrintStream out) {
    out.println(CSVFormat.DEFAULT.format(cells.toArray()));
  }

  private static String cell(@Nullable Object value) {
    if (value instanceof List<?> frames) {
      return cell(frames.stream().map(String::valueOf).collect(Collectors.joining(";")));
    } else if (value instanceof String text) {
      String line = Text.shorten(text, Integer.MAX_VALUE);
      return FORMULA.matcher(line).lookingAt() ? "'" + line : line;
    }
    return value == null ? "" : value.toString();
  }
}
