package dev.stepline.schemas;

import com.fasterxml.jackson.databind.JsonNode;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/** Repeated measurements of one positive quantity. */
public record Spread(double median, double least, double most, int samples) {
  /** There must be at least one. */
  public static Spread of(double... values) {
    double[] sorted = values.clone();
    Arrays.sort(sorted);
    int count = sorted.length;
    return new Spread(
        (sorted[(count - 1) / 2] + sorted[count / 2]) / 2, sorted[0], sorted[count - 1], count);
  }

  /** Throws BadInputException, with the name, unless the figures are positive and in order. */
  public static Spread of(String name, JsonNode json) {
    Spread spread =
        new Spread(
            json.path("median").doubleValue(),
            json.path("least").doubleValue(),
            json.path("most").doubleValue(),
            json.path("samples").intValue());
    if (spread.least <= 0
        || spread.least > spread.median
        || spread.median > spread.most
        || !Double.isFinite(spread.most)
        || spread.samples < 1) {
      throw new BadInputException(
          name + " needs samples, and a positive least, median and most in that order");
    }
    return spread;
  }

  /** The whole range, as a share of the median; null for one sample. */
  public @Nullable Double range() {
    return samples < 2 ? null : (most - least) / median;
  }

  public void writeFields(JsonOut json) {
    json.field("median", median)
        .field("least", least)
        .field("most", most)
        .field("samples", samples);
  }
}
