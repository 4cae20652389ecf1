package dev.stepline.analysis.diagnosis;

import dev.stepline.schemas.Text;
import dev.stepline.schemas.avro.Evidence;
import dev.stepline.schemas.avro.Finding;
import dev.stepline.schemas.avro.Severity;
import java.math.BigDecimal;
import java.math.MathContext;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.Locale;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** A finding as a check writes it. Evidence that is not known is left out. */
final class Draft {
  static final Comparator<Draft> WORST_LAST =
      Comparator.comparing(Draft::severity).thenComparingDouble(draft -> draft.size);

  private final Finding.Builder builder =
      Finding.newBuilder().setEvidence(new ArrayList<>()).setSuggestion("");
  private double size;

  Draft(Severity severity, String summary) {
    builder.setSeverity(severity).setSummary(summary);
  }

  /** Three significant digits, and every digit of a whole part. */
  static String figure(double value) {
    return Math.abs(value) >= 100 || !Double.isFinite(value)
        ? Text.number(Math.round(value))
        : BigDecimal.valueOf(value).round(new MathContext(3)).stripTrailingZeros().toPlainString();
  }

  /** To the cent, or to three digits where that says more. */
  static String dollars(double usd) {
    return "$"
        + (usd >= 1 || usd * 100 == Math.rint(usd * 100)
            ? String.format(Locale.ROOT, "%,.2f", usd)
            : figure(usd));
  }

  /** Ranks it among findings of the same severity. */
  Draft sized(double value) {
    size = value;
    return this;
  }

  Draft during(@Nullable Long startNs, long endNs) {
    builder.setStartNs(startNs).setEndNs(endNs);
    return this;
  }

  Draft onRank(@Nullable Integer rank) {
    builder.setRanks(Stream.ofNullable(rank).toList());
    return this;
  }

  Draft losing(long ns) {
    builder.setTimeLostNs(ns);
    return this;
  }

  Draft whole(String name, @Nullable Long value) {
    if (value != null) {
      builder.getEvidence().add(new Evidence(name, value));
    }
    return this;
  }

  Draft real(String name, @Nullable Double value) {
    if (value != null && Double.isFinite(value)) {
      builder
          .getEvidence()
          .add(
              new Evidence(
                  name, BigDecimal.valueOf(value).round(new MathContext(6)).doubleValue()));
    }
    return this;
  }

  Draft advise(String suggestion) {
    builder.setSuggestion(suggestion);
    return this;
  }

  Draft atMost(Severity most) {
    builder.setSeverity(Collections.min(List.of(most, severity())));
    return this;
  }

  Severity severity() {
    return builder.getSeverity();
  }

  Finding.Builder builder() {
    return builder;
  }
}
