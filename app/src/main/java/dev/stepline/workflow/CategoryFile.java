package dev.stepline.workflow;

import dev.stepline.analysis.layers.CategoryRule;
import dev.stepline.producers.input.CsvTable;
import dev.stepline.producers.input.InputFile;
import dev.stepline.producers.input.Limits;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.Progress;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;

/** Reads a user's kernel categories: a CSV with the columns group, category and pattern. */
final class CategoryFile {
  private static final List<String> COLUMNS = List.of("group", "category", "pattern");
  private static final int MOST_RULES = 10_000;

  private CategoryFile() {}

  static List<CategoryRule> read(Path path) {
    try (InputFile file = new InputFile(path, Progress.NONE)) {
      CsvTable table = CsvTable.find(file, row -> headings(row).containsAll(COLUMNS));
      if (table == null) {
        throw new BadInputException("it has no row of headings with group, category and pattern");
      }
      List<Integer> places = COLUMNS.stream().map(headings(table.firstRow())::indexOf).toList();
      List<CategoryRule> rules = new ArrayList<>();
      table.forEachRow(
          file,
          (cells, line, mayBeCut) -> {
            if (cells.get(0).startsWith("#") || headings(cells).containsAll(COLUMNS)) {
              return;
            } else if (rules.size() == MOST_RULES) {
              throw Limits.exceeded("it has", MOST_RULES, "rules");
            } else if (cells.stream()
                .skip(table.firstRow().size())
                .anyMatch(cell -> !cell.isEmpty())) {
              throw new BadInputException(
                  "it has more cells than headings; quote a pattern that has a comma");
            }
            List<String> rule =
                places.stream().map(place -> place < cells.size() ? cells.get(place) : "").toList();
            rules.add(new CategoryRule(rule.get(0), rule.get(1), rule.get(2)));
          });
      return rules;
    } catch (IOException | UncheckedIOException | BadInputException e) {
      throw BadInputException.of(path, e);
    }
  }

  private static List<String> headings(List<String> row) {
    return row.stream().map(cell -> cell.toLowerCase(Locale.ROOT)).toList();
  }
}
