package dev.stepline.cli;

import dev.stepline.schemas.JsonOut;
import dev.stepline.schemas.Text;
import java.io.PrintStream;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.function.Function;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import org.apache.commons.csv.CSVFormat;
import org.jspecify.annotations.Nullable;

/** Named columns, written under the same names as JSON fields or as CSV. */
final class Columns<T> {
  /** A spreadsheet would run a cell that starts so. */
  private static final Pattern FORMULA = Pattern.compile("\\s*[=+\\-@]");

  private final Map<String, Function<T, @Nullable Object>> values = new LinkedHashMap<>();

  Columns<T> add(String name, Function<T, @Nullable Object> value) {
    values.put(name, value);
    return this;
  }

  void writeFields(JsonOut json, T row) {
    values.forEach((name, value) -> json.field(name, value.apply(row)));
  }

  void writeObjects(JsonOut json, Iterable<T> rows) {
    json.objects(rows, row -> writeFields(json, row));
  }

  void printCsv(Iterable<T> rows, PrintStream out) {
    out.println(CSVFormat.DEFAULT.format(values.keySet().toArray()));
    rows.forEach(
        row ->
            out.println(
                CSVFormat.DEFAULT.format(
                    values.values().stream().map(value -> cell(value.apply(row))).toArray())));
  }

  private static String cell(@Nullable Object value) {
    if (value instanceof List<?> items) {
      return cell(items.stream().map(String::valueOf).collect(Collectors.joining(";")));
    } else if (value instanceof String text) {
      String line = Text.shorten(text, Integer.MAX_VALUE);
      return FORMULA.matcher(line).lookingAt() ? "'" + line : line;
    } else if (value instanceof Enum<?> constant) {
      return constant.name().toLowerCase(Locale.ROOT);
    }
    return value == null ? "" : value.toString();
  }
}
