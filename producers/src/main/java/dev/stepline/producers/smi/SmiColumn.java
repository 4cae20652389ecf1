package dev.stepline.producers.smi;

import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.Text;
import dev.stepline.schemas.avro.GpuSample;
import java.time.ZoneId;
import java.util.Arrays;
import java.util.EnumMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.UUID;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** The {@code --query-gpu} columns that Stepline keeps, each under all its names, best first. */
enum SmiColumn {
  TIMESTAMP("timeNs", 1, "timestamp"),
  UUID("uuid", 1, "uuid", "gpu_uuid"),
  NAME("name", 1, "name", "gpu_name"),
  INDEX("index", 1, "index"),
  GPU_UTILIZATION("gpuUtilizationPct", 1, "utilization.gpu"),
  MEMORY_UTILIZATION("memoryUtilizationPct", 1, "utilization.memory"),
  MEMORY_USED("memoryUsedBytes", 1 << 20, "memory.used"),
  MEMORY_TOTAL("memoryTotalBytes", 1 << 20, "memory.total"),
  POWER("powerMilliwatts", 1000, "power.draw", "power.draw.average", "power.draw.instant"),
  POWER_LIMIT("powerLimitMilliwatts", 1000, "enforced.power.limit", "power.limit"),
  TEMPERATURE("temperatureCelsius", 1, "temperature.gpu"),
  SM_CLOCK("smClockMhz", 1, "clocks.current.sm", "clocks.sm"),
  MEMORY_CLOCK("memoryClockMhz", 1, "clocks.current.memory", "clocks.mem"),
  THROTTLE_REASONS(
      "throttleReasons", 1, "clocks_event_reasons.active", "clocks_throttle_reasons.active");

  private static final Pattern NUMBER =
      Pattern.compile(
          "(-?\\d{1,20}(?:[.,]\\d{1,20})?)\\h*(?:%|W|MiB|MHz|°?C)?", Pattern.CASE_INSENSITIVE);

  /** Only power has fractions, so elsewhere three digits after a mark are thousands. */
  private static final Pattern GROUPED =
      Pattern.compile("[1-9]\\d{0,2}[.,' \u00a0\u202f]\\d{3}(?!\\d)");

  private static final Pattern MASK = Pattern.compile("0[xX](\\p{XDigit}{1,16})");
  private static final Pattern UNIT = Pattern.compile("(?<!\\h)\\h*+\\[[^\\[\\]]*+\\]\\h*+$");

  private final String field;
  private final int scale;
  private final String names;

  SmiColumn(String field, int scale, String... names) {
    this.field = field;
    this.scale = scale;
    this.names = String.join(",", names);
  }

  /** Where each known column is in a header. */
  static Map<SmiColumn, Integer> positionsIn(List<String> header) {
    List<String> headings =
        header.stream()
            .map(cell -> UNIT.matcher(cell).replaceFirst("").strip().toLowerCase(Locale.ROOT))
            .toList();
    Map<SmiColumn, Integer> positions = new EnumMap<>(SmiColumn.class);
    for (SmiColumn column : values()) {
      Arrays.stream(column.names.split(","))
          .filter(headings::contains)
          .findFirst()
          .ifPresent(name -> positions.put(column, headings.indexOf(name)));
    }
    return positions;
  }

  boolean isMeasurement() {
    return compareTo(INDEX) > 0;
  }

  /** Words such as {@code [N/A]} or {@code [Not Supported]} leave the value missing. */
  void read(String cell, GpuSample into, ZoneId zone) {
    if (cell.isEmpty() || cell.startsWith("[") || cell.equalsIgnoreCase("N/A")) {
      return;
    }
    into.put(
        field,
        switch (this) {
          case TIMESTAMP -> SmiTimes.toEpochNs(cell, zone);
          case UUID, NAME -> Text.shorten(cell.replace('\u00a0', ' ').strip(), 100);
          default -> number(cell);
        });
  }

  private @Nullable Long number(String cell) {
    Matcher mask = MASK.matcher(cell);
    Matcher number = NUMBER.matcher(cell);
    if (mask.matches()) {
      return Long.parseUnsignedLong(mask.group(1), 16);
    } else if (this != POWER && this != POWER_LIMIT && GROUPED.matcher(cell).lookingAt()) {
      return number(cell.replaceFirst("[.,' \u00a0\u202f]", ""));
    } else if (number.matches()) {
      return Math.round(Double.parseDouble(number.group(1).replace(',', '.')) * scale);
    } else if (cell.chars().anyMatch(Character::isDigit)) {
      throw new BadInputException(
          "'" + Text.shorten(cell, 40) + "' is not a value of " + names.replaceFirst(",.*", ""));
    }
    return null;
  }
}
