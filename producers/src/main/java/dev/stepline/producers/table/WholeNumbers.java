package dev.stepline.producers.table;

import static java.util.Objects.requireNonNullElse;

import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.Text;
import java.math.BigDecimal;
import java.math.RoundingMode;
import java.util.Locale;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** Whole numbers as spreadsheets and data frames write them. */
public final class WholeNumbers {
  private static final Set<String> MISSING =
      Set.of("", "null", "none", "nan", "na", "n/a", "#n/a", "-");
  private static final Pattern PLAIN = Pattern.compile("\\d{1,18}");

  /** Groups of three, then perhaps a fraction after a different mark. */
  private static final Pattern GROUPED =
      Pattern.compile(
          "([1-9]\\d{0,2}([,.'\u2019_ \u00a0\u202f])\\d{3}(?:\\2\\d{3})*)((?!\\2)[.,]\\d+)?");

  private static final Pattern AMBIGUOUS = Pattern.compile("[1-9]\\d{0,2}\\.\\d{3}");
  private static final int MOST_CHARS = 40;
  private static final long MOST = 4_000_000_000_000_000_000L;

  private WholeNumbers() {}

  /**
   * Null for an empty cell.
   *
   * @param rounded whether a fraction is rounded away rather than refused
   */
  public static @Nullable Long parse(String column, String cell, boolean rounded) {
    if (PLAIN.matcher(cell).matches()) {
      return Long.valueOf(cell);
    } else if (MISSING.contains(cell.toLowerCase(Locale.ROOT))) {
      return null;
    } else if (cell.length() > 2 * MOST_CHARS) {
      throw refusal(column, cell, "is out of range");
    } else if (AMBIGUOUS.matcher(cell).matches()) {
      throw refusal(column, cell, "could be thousands or a fraction; write it as plain digits");
    }
    Matcher grouped = GROUPED.matcher(cell);
    String text =
        grouped.matches()
            ? grouped.group(1).replace(grouped.group(2), "")
                + requireNonNullElse(grouped.group(3), "")
            : cell;
    try {
      BigDecimal number =
          text.length() > MOST_CHARS ? null : new BigDecimal(text.replace(',', '.'));
      if (number == null
          || Math.abs(number.scale()) > MOST_CHARS
          || number.compareTo(BigDecimal.valueOf(MOST)) > 0) {
        throw refusal(column, cell, "is out of range");
      } else if (number.signum() < 0) {
        throw refusal(column, cell, "is negative");
      }
      return number
          .setScale(0, rounded ? RoundingMode.HALF_EVEN : RoundingMode.UNNECESSARY)
          .longValueExact();
    } catch (NumberFormatException | ArithmeticException e) {
      throw refusal(column, cell, "is not a whole number");
    }
  }

  static BadInputException refusal(String column, String cell, String why) {
    return new BadInputException(column + " '" + Text.shorten(cell, MOST_CHARS) + "' " + why);
  }
}
