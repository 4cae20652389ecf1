package dev.stepline.producers.input;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.stepline.schemas.BadInputException;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.UncheckedIOException;
import java.util.Arrays;
import java.util.List;
import java.util.function.Predicate;
import org.apache.commons.csv.CSVFormat;
import org.apache.commons.csv.CSVParser;
import org.apache.commons.csv.CSVRecord;
import org.apache.commons.io.input.ObservableInputStream;
import org.jspecify.annotations.Nullable;

/** A CSV file as people save it: any usual delimiter, title rows, empty rows, any letter case. */
public final class CsvTable {
  private static final List<Character> DELIMITERS = List.of(',', ';', '\t', '|');
  private static final int MOST_TITLE_LINES = 30;

  private final char delimiter;
  private final int firstLine;
  private final List<String> firstRow;

  /** Takes one row that is not empty. Only a last row with no line break after it may be cut. */
  public interface RowReader {
    void read(List<String> cells, long line, boolean mayBeCut);
  }

  private CsvTable(char delimiter, int firstLine, List<String> firstRow) {
    this.delimiter = delimiter;
    this.firstLine = firstLine;
    this.firstRow = firstRow;
  }

  /** The table that begins at the first row that passes the test; null when none does. */
  public static @Nullable CsvTable find(InputFile file, Predicate<List<String>> isFirstRow) {
    List<String> lines = file.head().lines().limit(MOST_TITLE_LINES).toList();
    for (int line = 0; line < lines.size(); line++) {
      for (char delimiter : DELIMITERS) {
        List<String> cells = split(lines.get(line), delimiter);
        if (cells.size() > 1 && isFirstRow.test(cells)) {
          return new CsvTable(delimiter, line, cells);
        }
      }
    }
    return null;
  }

  /** The same, or else a table of one column. */
  public static @Nullable CsvTable findOfAnyWidth(
      InputFile file, Predicate<List<String>> isFirstRow) {
    CsvTable wide = find(file, isFirstRow);
    List<String> lines = file.head().lines().limit(MOST_TITLE_LINES).toList();
    for (int line = 0; line < (wide == null ? lines.size() : wide.firstLine); line++) {
      List<String> cell = List.of(lines.get(line).replace("\"", "").strip());
      if (isFirstRow.test(cell)) {
        // Not a comma, which would cut 1,024 in two.
        return new CsvTable('|', line, cell);
      }
    }
    return wide;
  }

  public List<String> firstRow() {
    return firstRow;
  }

  /** Reads the first row too. A fault in a row is reported with its line. */
  public void forEachRow(InputFile file, RowReader reader) throws IOException {
    RowBytes rowBytes = new RowBytes();
    ObservableInputStream bytes = new ObservableInputStream(file.open(), rowBytes);
    try (BufferedReader text = new BufferedReader(new InputStreamReader(bytes, UTF_8))) {
      for (int line = 0; line < firstLine; line++) {
        text.readLine();
      }
      CSVParser parser = format(delimiter).parse(text);
      List<String> held = List.of();
      long heldLine = 0;
      for (CSVRecord row : parser) {
        rowBytes.startRow(firstLine + parser.getCurrentLineNumber() + 1);
        if (row.getRecordNumber() > Limits.EVENTS) {
          throw Limits.exceeded("it has", Limits.EVENTS, "rows");
        }
        List<String> cells = Arrays.asList(row.values());
        if (!cells.stream().allMatch(String::isEmpty)) {
          hand(reader, held, heldLine, false);
          held = cells;
          heldLine = firstLine + parser.getCurrentLineNumber();
        }
      }
      hand(reader, held, heldLine, !rowBytes.endsInLineBreak);
    }
  }

  /** Watches the bytes on their way to the parser, which would hold a row of any length. */
  private static final class RowBytes extends ObservableInputStream.Observer {
    private long line = 1;
    private int bytesInRow;
    private boolean endsInLineBreak;

    void startRow(long atLine) {
      line = atLine;
      bytesInRow = 0;
    }

    @Override
    public void data(byte[] bytes, int offset, int length) {
      endsInLineBreak = bytes[offset + length - 1] == '\n' || bytes[offset + length - 1] == '\r';
      bytesInRow += length;
      if (bytesInRow > Limits.ROW_BYTES) {
        throw Limits.exceededBytes("the row at line " + line + " takes", Limits.ROW_BYTES);
      }
    }
  }

  private static void hand(RowReader reader, List<String> cells, long line, boolean mayBeCut) {
    try {
      if (!cells.isEmpty()) {
        reader.read(cells, line, mayBeCut);
      }
    } catch (BadInputException e) {
      throw BadInputException.of("line " + line, e);
    }
  }

  private static List<String> split(String line, char delimiter) {
    if (line.indexOf(delimiter) < 0) {
      return List.of();
    }
    try (CSVParser parser = CSVParser.parse(line, format(delimiter))) {
      return parser.stream().findFirst().map(CSVRecord::toList).orElse(List.of());
    } catch (IOException | UncheckedIOException notCsv) {
      return List.of();
    }
  }

  /** Lenient about blanks and stray quotes, as files that people save need. */
  public static CSVFormat format(char delimiter) {
    return CSVFormat.DEFAULT
        .builder()
        .setDelimiter(delimiter)
        .setIgnoreSurroundingSpaces(delimiter != '\t')
        .setTrim(true)
        .setTrailingData(true)
        .get();
  }
}
