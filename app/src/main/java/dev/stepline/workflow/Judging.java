package dev.stepline.workflow;

import dev.stepline.analysis.settings.RuleSettings;
import java.nio.file.Path;
import org.jspecify.annotations.Nullable;

/**
 * How findings are made.
 *
 * @param reference an earlier run or step table to judge steps against; null for their own first
 *     healthy ones
 * @param modelConfig the model's {@code config.json} or its folder, which names its layers' kinds
 */
public record Judging(RuleSettings rules, @Nullable String reference, @Nullable Path modelConfig) {
  public static final Judging DEFAULTS = new Judging(RuleSettings.DEFAULTS, null);

  public Judging(RuleSettings rules, @Nullable String reference) {
    this(rules, reference, null);
  }
}
