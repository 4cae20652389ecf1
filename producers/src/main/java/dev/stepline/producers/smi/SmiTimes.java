package dev.stepline.producers.smi;

import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.Text;
import java.time.DateTimeException;
import java.time.Duration;
import java.time.Instant;
import java.time.LocalDateTime;
import java.time.OffsetDateTime;
import java.time.ZoneId;
import java.time.format.DateTimeFormatter;
import java.util.regex.Pattern;

/** nvidia-smi's timestamps ({@code 2026/07/03 22:10:46.109}), and their ISO 8601 spellings. */
final class SmiTimes {
  private static final Pattern YEAR_FIRST =
      Pattern.compile("(\\d{4})[/-](\\d\\d)[/-](\\d\\d)[ T](\\d\\d:\\d\\d\\S*)");

  private SmiTimes() {}

  static boolean isTime(String cell) {
    return YEAR_FIRST.matcher(cell).matches();
  }

  static long toEpochNs(String cell, ZoneId zone) {
    try {
      String iso = YEAR_FIRST.matcher(cell).replaceFirst("$1-$2-$3T$4").replace(',', '.');
      var time =
          DateTimeFormatter.ISO_DATE_TIME.parseBest(iso, OffsetDateTime::from, LocalDateTime::from);
      Instant instant =
          time instanceof OffsetDateTime exact
              ? exact.toInstant()
              : ((LocalDateTime) time).atZone(zone).toInstant();
      return Duration.between(Instant.EPOCH, instant).toNanos();
    } catch (DateTimeException | ArithmeticException e) {
      throw new BadInputException(
          "timestamp '" + Text.shorten(cell, 40) + "' is not written as 2026/07/03 22:10:46.109");
    }
  }
}
