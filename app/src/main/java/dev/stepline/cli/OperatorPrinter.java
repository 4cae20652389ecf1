package dev.stepline.cli;

import dev.stepline.schemas.Text;
import dev.stepline.schemas.avro.OperatorGrouping;
import dev.stepline.schemas.avro.OperatorRow;
import dev.stepline.schemas.avro.RankStage;
import dev.stepline.workflow.OperatorTables;
import java.io.PrintStream;
import java.util.List;

/** Prints operator tables as text. */
final class OperatorPrinter {
  private static final int MOST_ROWS = 25;
  private static final int NAME_CHARS = 60;

  private OperatorPrinter() {}

  static void print(OperatorTables.Result result, boolean all, PrintStream out) {
    for (OperatorTables.Table table : result.tables()) {
      out.println();
      out.println(title(table));
      List<OperatorRow> rows = table.rows();
      List<OperatorRow> listed = all ? rows : rows.subList(0, Math.min(rows.size(), MOST_ROWS));
      TextTable text =
          new TextTable(
              "Operator",
              ">Calls",
              ">Self CPU ms",
              ">CPU ms",
              ">Self GPU ms",
              ">GPU ms",
              ">Self CPU bytes",
              ">CPU bytes",
              ">Self GPU bytes",
              ">GPU bytes",
              result.grouping() == OperatorGrouping.STACK
                  ? "Stack, innermost first"
                  : "Input shapes");
      listed.forEach(row -> add(text, row));
      text.print(out);
      if (listed.size() < rows.size()) {
        out.println(
            "Listed "
                + listed.size()
                + " of "
                + Text.count(rows.size(), "row")
                + "; --all, --json or --csv lists every one.");
      }
      if (table.isCut()) {
        out.println(
            "The table is cut at its limit; its last row sums the other "
                + Text.count(rows.get(rows.size() - 1).getCalls(), "call")
                + ".");
      }
    }
  }

  private static String title(OperatorTables.Table table) {
    RankStage place = table.place();
    if (place == null) {
      return "Rank " + table.rank();
    }
    return "Stage "
        + Text.shorten(place.getStage(), NAME_CHARS + 10)
        + ", rank "
        + table.rank()
        + (place.getLocalRank() == null ? "" : " (local rank " + place.getLocalRank() + ")");
  }

  private static void add(TextTable text, OperatorRow row) {
    List<String> stack = row.getStack();
    text.add(
        Text.shorten(row.getName(), NAME_CHARS),
        row.getCalls(),
        TextTable.ms(row.getSelfCpuNs()),
        TextTable.ms(row.getCpuNs()),
        TextTable.ms(row.getSelfGpuNs()),
        TextTable.ms(row.getGpuNs()),
        row.getSelfCpuBytes(),
        row.getCpuBytes(),
        row.getSelfGpuBytes(),
        row.getGpuBytes(),
        stack.isEmpty() ? row.getInputDims() : stack.get(0));
    stack.stream()
        .skip(1)
        .forEach(frame -> text.add("", "", "", "", "", "", "", "", "", "", frame));
  }
}
