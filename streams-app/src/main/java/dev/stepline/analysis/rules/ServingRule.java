package dev.stepline.analysis.rules;

import dev.stepline.analysis.diagnosis.Diagnostics;
import dev.stepline.schemas.RuleId;
import dev.stepline.schemas.avro.Finding;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** One of the checks of a server as a whole, which rest on requests and readings, not on steps. */
final class ServingRule implements Rule {
  private final RuleId id;
  private final Diagnostics diagnostics;

  private ServingRule(RuleId id, Diagnostics diagnostics) {
    this.id = id;
    this.diagnostics = diagnostics;
  }

  static List<Rule> allOf(Diagnostics diagnostics) {
    return diagnostics.rules().stream().<Rule>map(id -> new ServingRule(id, diagnostics)).toList();
  }

  @Override
  public RuleId id() {
    return id;
  }

  @Override
  public Map<String, Finding.Builder> judge() {
    return diagnostics.resultOf(id).findings();
  }

  @Override
  public @Nullable String whyNotChecked() {
    return diagnostics.resultOf(id).whyNotChecked();
  }
}
