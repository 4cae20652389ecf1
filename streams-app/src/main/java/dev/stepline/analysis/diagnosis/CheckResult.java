package dev.stepline.analysis.diagnosis;

import dev.stepline.schemas.avro.Finding;
import java.util.Map;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * What one check found.
 *
 * @param findings each under a key that it keeps
 * @param whyNotChecked null when it was
 */
public record CheckResult(Map<String, Finding.Builder> findings, @Nullable String whyNotChecked) {
  static final CheckResult QUIET = new CheckResult(Map.of(), null);

  static CheckResult of(Draft finding) {
    return new CheckResult(Map.of("", finding.builder()), null);
  }

  /** One cause gives one finding, so of several phases or GPUs only the worst is told. */
  static CheckResult worstOf(Stream<Draft> findings) {
    return findings.max(Draft.WORST_LAST).map(CheckResult::of).orElse(QUIET);
  }

  static CheckResult notChecked(String why) {
    return new CheckResult(Map.of(), why);
  }
}
