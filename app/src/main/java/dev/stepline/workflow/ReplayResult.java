package dev.stepline.workflow;

import dev.stepline.analysis.settings.RuleSettings;
import dev.stepline.schemas.avro.Finding;
import java.util.List;
import java.util.Map;

/**
 * What a replay stored and found.
 *
 * @param whole the recording was closed in good order, and nothing in it is missing
 * @param rules those that it judged by
 * @param rejectedRecords how many records the topology could not use
 * @param notices what the reader should know before trusting the figures
 */
public record ReplayResult(
    String location,
    boolean whole,
    RuleSettings rules,
    List<Run> runs,
    long rejectedRecords,
    List<String> notices) {
  /**
   * One run.
   *
   * @param steps summed over its ranks
   * @param beganEarlier its start is not in the recording
   * @param ended its end is
   * @param findings each in its last state
   */
  public record Run(
      String id,
      String name,
      boolean simulated,
      String location,
      int segments,
      long steps,
      boolean beganEarlier,
      boolean ended,
      Map<String, Long> counters,
      List<Finding> findings) {
    public boolean isPartial() {
      return beganEarlier || !ended;
    }
  }
}
