package dev.stepline.producers.ncu;

import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.Text;
import java.util.regex.Pattern;

/**
 * Nsight Compute groups digits as its user's locale does, so {@code 1.024} means nothing alone. The
 * file's other numbers tell which mark is the decimal one.
 */
final class NcuNumbers {
  private static final Pattern SPACES = Pattern.compile("[ '\u00a0\u202f\u2019]");
  private static final Pattern WITH_POINT = form(",", "\\.");
  private static final Pattern WITH_COMMA = form("\\.", ",");

  private static final int MOST_CHARS = 60;

  private long pointVotes;
  private long commaVotes;

  /** Groups of two are India's. */
  private static Pattern form(String group, String decimal) {
    return Pattern.compile(
        "(\\d+|[1-9]\\d{0,2}("
            + group
            + "\\d{2,3})*"
            + group
            + "\\d{3})("
            + decimal
            + "\\d+)?([eE][+-]?\\d{1,2})?");
  }

  void observe(String cell) {
    String text = bare(cell);
    boolean point = WITH_POINT.matcher(text).matches();
    boolean comma = WITH_COMMA.matcher(text).matches();
    pointVotes += point && !comma ? 1 : 0;
    commaVotes += comma && !point ? 1 : 0;
  }

  /** Call once all are observed. */
  double valueOf(String cell) {
    String text = bare(cell);
    boolean comma = commaVotes > pointVotes;
    if (!(comma ? WITH_COMMA : WITH_POINT).matcher(text).matches()) {
      throw new BadInputException(
          "'" + Text.shorten(cell, 30) + "' is not a number like the others");
    } else if (commaVotes == pointVotes
        && text.contains(".")
        && WITH_COMMA.matcher(text).matches()) {
      // With a comma it is what ncu writes by default, and ncu never writes three decimals.
      throw new BadInputException(
          "'" + text + "' could be a fraction or thousands; export it again with LC_ALL=C");
    }
    return Double.parseDouble(
        comma ? text.replace(".", "").replace(',', '.') : text.replace(",", ""));
  }

  private static String bare(String cell) {
    return SPACES.matcher(Text.shorten(cell, MOST_CHARS)).replaceAll("");
  }
}
