package dev.stepline.workflow;

import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.Text;
import dev.stepline.schemas.avro.SlaCriterion;
import dev.stepline.schemas.avro.SlaMeasure;
import java.math.BigDecimal;
import java.util.Locale;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Reads an SLA's criteria, which are spelled the same in flags and in scenarios. */
public final class SlaText {

  private static final Pattern NAME =
      Pattern.compile("(ttft|tpot|latency)(?:[-_. ]?p(\\d{1,2}(?:\\.\\d{1,3})?|100))?");
  private static final Pattern VALUE = Pattern.compile("(\\d{1,9}(?:\\.\\d{1,9})?)\\s*(\\S*)");
  private static final double USUAL_PERCENTILE = 95;
  private static final Map<String, Double> MILLISECONDS = Map.of("ms", 1.0, "s", 1e3, "min", 6e4);

  private SlaText() {}

  /** Such as {@code ttft-p95=1500ms}, {@code failures=1%} or {@code throughput=1000}. */
  public static SlaCriterion parse(String text) {
    String[] parts = text.split("=", 2);
    return parse(parts[0], parts.length == 1 ? "" : parts[1]);
  }

  static SlaCriterion parse(String name, String value) {
    String key = name.strip().toLowerCase(Locale.ROOT);
    if (key.equals("failures")) {
      double percent = limit(key, value, Map.of("%", 1.0), "a percentage such as 1%");
      if (percent > 100) {
        throw new BadInputException("the SLA's failures are over 100%");
      }
      return new SlaCriterion(SlaMeasure.FAILURES, percent, USUAL_PERCENTILE, null);
    } else if (key.equals("throughput")) {
      double floor = limit(key, value, Map.of("", 1.0), "output tokens a second, such as 1000");
      return new SlaCriterion(SlaMeasure.THROUGHPUT, floor, USUAL_PERCENTILE, null);
    }
    Matcher parts = NAME.matcher(key);
    if (!parts.matches()) {
      throw new BadInputException(
          "an SLA has no '"
              + Text.shorten(name, 60)
              + "'; it has ttft, tpot and latency (each perhaps with a percentile, as in ttft-p99), failures and throughput");
    }
    return new SlaCriterion(
        switch (parts.group(1)) {
          case "ttft" -> SlaMeasure.FIRST_TOKEN;
          case "tpot" -> SlaMeasure.TIME_PER_TOKEN;
          default -> SlaMeasure.LATENCY;
        },
        limit(key, value, MILLISECONDS, "a time with its unit, such as 500ms or 2s"),
        parts.group(2) == null ? USUAL_PERCENTILE : Double.parseDouble(parts.group(2)),
        null);
  }

  private static double limit(
      String name, String value, Map<String, Double> units, String expected) {
    Matcher parts = VALUE.matcher(value.strip().toLowerCase(Locale.ROOT));
    Double factor = parts.matches() ? units.get(parts.group(2)) : null;
    if (factor == null) {
      throw new BadInputException(
          "the SLA's " + name + " is '" + Text.shorten(value, 60) + "', not " + expected);
    }
    return new BigDecimal(parts.group(1)).multiply(BigDecimal.valueOf(factor)).doubleValue();
  }
}
