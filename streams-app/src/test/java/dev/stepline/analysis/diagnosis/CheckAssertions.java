package dev.stepline.analysis.diagnosis;

import static org.assertj.core.api.Assertions.assertThat;

import dev.stepline.analysis.Outcome;
import dev.stepline.schemas.avro.Severity;
import dev.stepline.schemas.avro.UncheckedRule;

/** What one rule makes of a made-up load test. */
final class CheckAssertions {
  private CheckAssertions() {}

  /** The words may be in its summary or its advice. */
  static void fires(MadeUpLoad load, String rule, Severity severity, String... words) {
    assertThat(load.analyse().findings(rule))
        .singleElement()
        .satisfies(
            finding -> {
              assertThat(finding.getSeverity()).isEqualTo(severity);
              assertThat(finding.getSummary() + " " + finding.getSuggestion()).contains(words);
            });
  }

  static void quiet(MadeUpLoad load, String rule) {
    Outcome outcome = load.analyse();
    assertThat(outcome.findings(rule)).isEmpty();
    assertThat(outcome.notChecked()).doesNotContain(rule);
  }

  static void unchecked(MadeUpLoad load, String rule, String why) {
    Outcome outcome = load.analyse();
    assertThat(outcome.findings(rule)).isEmpty();
    assertThat(outcome.seal().getNotChecked())
        .filteredOn(each -> each.getRule().equals(rule))
        .singleElement()
        .extracting(UncheckedRule::getReason)
        .asString()
        .contains(why);
  }
}
