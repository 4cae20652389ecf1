package dev.stepline.producers.table;

import static java.util.Objects.requireNonNull;

import dev.stepline.producers.input.CsvTable;
import dev.stepline.producers.input.FileContents;
import dev.stepline.producers.input.FormatReader;
import dev.stepline.producers.input.InputFile;
import dev.stepline.producers.input.WrongKindException;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.Text;
import java.io.IOException;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Reads a step table in CSV. Its clock, if it has {@code start_ns}, is the writer's own. */
public final class CsvStepTableReader implements FormatReader {
  /** Not a spreadsheet's #REF! or #N/A, which is a row gone wrong. */
  private static final Pattern COMMENT = Pattern.compile("#(?![A-Z/0]+[!?]?$)");

  @Override
  public String format() {
    return "step-table";
  }

  @Override
  public boolean recognises(InputFile file) {
    return find(file) != null;
  }

  /** A row with both needed columns; failing that, with one, so that the other can be asked for. */
  private static @Nullable CsvTable find(InputFile file) {
    CsvTable table = CsvTable.find(file, row -> neededColumns(row) == 2);
    return table != null ? table : CsvTable.find(file, row -> neededColumns(row) == 1);
  }

  private static long neededColumns(List<String> row) {
    return Stream.of(StepRows.STEP, StepRows.WALL).filter(names(row)::contains).count();
  }

  private static List<String> names(List<String> header) {
    return header.stream().map(StepRows::columnName).toList();
  }

  private static void checkHeader(List<String> header) {
    for (String column : StepRows.COLUMNS) {
      boolean needed = column.equals(StepRows.STEP) || column.equals(StepRows.WALL);
      if (needed && !header.contains(column)) {
        throw new WrongKindException("a step table needs a " + column + " column");
      } else if (header.indexOf(column) != header.lastIndexOf(column)) {
        throw new BadInputException("two columns are called " + column);
      }
    }
  }

  @Override
  public void read(InputFile file, FileContents into) throws IOException {
    CsvTable table = requireNonNull(find(file));
    List<String> header = names(table.firstRow());
    checkHeader(header);
    int[] positions = StepRows.COLUMNS.stream().mapToInt(header::indexOf).toArray();
    int neededCells = Arrays.stream(positions).max().orElseThrow() + 1;
    StepRows rows = new StepRows(into);
    AtomicInteger lastCellChars = new AtomicInteger();
    table.forEachRow(
        file,
        (cells, line, mayBeCut) -> {
          if (cells.equals(table.firstRow()) || COMMENT.matcher(cells.get(0)).lookingAt()) {
            return;
          }
          // Spreadsheets leave out empty cells at a row's end, but a short last row may be cut.
          boolean surplus = cells.stream().skip(header.size()).anyMatch(cell -> !cell.isEmpty());
          if (surplus || (mayBeCut && cells.size() < neededCells)) {
            throw new BadInputException(
                "it has "
                    + Text.count(cells.size(), "cell")
                    + " but the header has "
                    + header.size()
                    + (surplus ? "" : "; is the file cut off?"));
          }
          String lastCell = cells.get(cells.size() - 1);
          if (lastCellChars.getAndSet(lastCell.length()) > lastCell.length() + 1
              && mayBeCut
              && cells.size() == neededCells
              && lastCell.matches("\\d+")) {
            into.notices()
                .add(
                    file.name()
                        + " may be cut off: it ends in the short value "
                        + lastCell
                        + " with no line break.");
          }
          rows.add(
              Arrays.stream(positions)
                  .mapToObj(at -> at < 0 || at >= cells.size() ? "" : cells.get(at))
                  .toArray(String[]::new),
              line);
        });
    rows.finish();
  }
}
