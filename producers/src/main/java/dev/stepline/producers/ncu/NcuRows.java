package dev.stepline.producers.ncu;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.stepline.producers.input.CsvTable;
import dev.stepline.producers.input.Limits;
import dev.stepline.schemas.BadInputException;
import java.io.IOException;
import java.io.InputStream;
import java.io.InputStreamReader;
import java.io.Reader;
import java.util.List;
import java.util.Locale;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.commons.csv.CSVFormat;
import org.apache.commons.csv.CSVParser;
import org.jspecify.annotations.Nullable;

/**
 * The rows of the table in Nsight Compute's output, without the log lines around and among them.
 */
final class NcuRows {
  private static final Pattern HEADER =
      Pattern.compile("(?i)([,;\t|])[ \"]{0,9}Kernel Name[ \"]{0,9}(?:[,;\t|]|$)");
  private static final Pattern ROW = Pattern.compile("[ \"]{0,9}[\\d.]*+[ \"]{0,9}[,;\t|]");

  private final Reader text;
  private final char[] buffer = new char[1 << 16];
  private int at;
  private int filled;
  private long line;
  private boolean startsWithId;
  private CSVFormat format = CSVFormat.DEFAULT;

  NcuRows(InputStream content) {
    text = new InputStreamReader(content, UTF_8);
  }

  long line() {
    return line;
  }

  /** In lower case; null when there is none. */
  @Nullable List<String> header() throws IOException {
    for (String row = nextLine(); row != null; row = nextLine()) {
      Matcher header = HEADER.matcher(row);
      if (header.find()) {
        format = CsvTable.format(header.group(1).charAt(0));
        List<String> names = cells(row.toLowerCase(Locale.ROOT));
        startsWithId = names.get(0).equals("id");
        return names;
      }
    }
    return null;
  }

  /** The next row that holds something; null after the last. */
  @Nullable List<String> next() throws IOException {
    for (String row = nextLine(); row != null; row = nextLine()) {
      if (HEADER.matcher(row).find()) {
        throw new BadInputException("a second table begins; give each as a file of its own");
      }
      boolean isRow =
          startsWithId ? ROW.matcher(row).lookingAt() : !row.isBlank() && !row.startsWith("==");
      List<String> cells = isRow ? cells(row) : List.of();
      if (!cells.stream().allMatch(String::isEmpty)) {
        return cells;
      }
    }
    return null;
  }

  /** A rule's description can hold line breaks. */
  private List<String> cells(String firstLine) throws IOException {
    StringBuilder row = new StringBuilder(firstLine);
    for (long quotes = quotesIn(firstLine); quotes % 2 == 1; ) {
      String more = nextLine();
      if (more == null) {
        throw new BadInputException("the file is cut off");
      }
      quotes += quotesIn(more);
      requireShort(row.append(' ').append(more));
    }
    try (CSVParser parser = CSVParser.parse(row.toString(), format)) {
      return parser.iterator().next().toList();
    }
  }

  private static long quotesIn(String text) {
    return text.chars().filter(c -> c == '"').count();
  }

  private @Nullable String nextLine() throws IOException {
    StringBuilder row = new StringBuilder();
    line++;
    while (true) {
      if (at == filled) {
        at = 0;
        filled = Math.max(0, text.read(buffer));
        if (filled == 0) {
          return row.isEmpty() ? null : row.toString();
        }
      }
      char next = buffer[at++];
      if (next == '\n' || next == '\r') {
        at += next == '\r' && at < filled && buffer[at] == '\n' ? 1 : 0;
        return row.toString();
      }
      requireShort(row.append(next));
    }
  }

  private static void requireShort(StringBuilder row) {
    if (row.length() > Limits.ROW_BYTES) {
      throw Limits.exceededBytes("a row takes", Limits.ROW_BYTES);
    }
  }
}
