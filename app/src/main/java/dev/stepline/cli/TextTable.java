package dev.stepline.cli;

import dev.stepline.schemas.Text;
import java.io.PrintStream;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** A table in aligned columns. Cells are made safe for a terminal, and never wrap. */
final class TextTable {
  private static final int MOST_CELL_CHARS = 160;
  private static final String UNKNOWN = "-";

  private final List<Boolean> rightAligned;
  private final List<List<String>> rows = new ArrayList<>();

  /** A heading that starts with {@code >} is of a column of figures. */
  TextTable(String... headings) {
    rightAligned = Arrays.stream(headings).map(heading -> heading.startsWith(">")).toList();
    rows.add(Arrays.stream(headings).map(heading -> heading.replaceFirst("^>", "")).toList());
  }

  static String ms(@Nullable Long ns) {
    return ns == null ? UNKNOWN : String.format(Locale.ROOT, "%,.3f", ns / 1e6);
  }

  void add(@Nullable Object... cells) {
    rows.add(Arrays.stream(cells).map(TextTable::text).toList());
  }

  private static String text(@Nullable Object cell) {
    if (cell instanceof Long count) {
      return Text.number(count);
    }
    return cell == null ? UNKNOWN : Text.shorten(cell.toString(), MOST_CELL_CHARS);
  }

  /** Columns with nothing in them are left out. */
  void print(PrintStream out) {
    int[] widths = IntStream.range(0, rightAligned.size()).map(this::widthOf).toArray();
    out.println();
    for (List<String> row : rows) {
      StringBuilder line = new StringBuilder();
      for (int column = 0; column < widths.length; column++) {
        if (widths[column] > 0) {
          String padding = " ".repeat(widths[column] - row.get(column).length());
          line.append(
                  rightAligned.get(column) ? padding + row.get(column) : row.get(column) + padding)
              .append("  ");
        }
      }
      out.println(line.toString().stripTrailing());
    }
  }

  private int widthOf(int column) {
    boolean blank =
        rows.stream()
            .skip(1)
            .map(row -> row.get(column))
            .allMatch(cell -> cell.isEmpty() || cell.equals(UNKNOWN));
    return blank ? 0 : rows.stream().mapToInt(row -> row.get(column).length()).max().orElse(0);
  }
}
