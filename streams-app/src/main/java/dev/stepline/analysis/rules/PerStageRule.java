package dev.stepline.analysis.rules;

import dev.stepline.analysis.avro.JudgedStep;
import dev.stepline.analysis.state.RunMemory;
import dev.stepline.schemas.RuleId;
import dev.stepline.schemas.Stages;
import dev.stepline.schemas.WorkRows;
import dev.stepline.schemas.avro.Finding;
import dev.stepline.schemas.avro.RunRecord;
import dev.stepline.schemas.avro.StepTimeline;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * Runs a rule that pools steps or kernels once for each stage of a pipeline, since a share of
 * several different programs describes none of them. The rule sees steps, work and segment ends.
 */
final class PerStageRule implements Rule {
  /** These keep the seal small however many stages there are. */
  private static final int MOST_FINDINGS = 24;

  private static final int MOST_REASONS = 5;

  private final Map<String, Rule> byStage = new LinkedHashMap<>();
  private final Map<Integer, Rule> byRank = new HashMap<>();

  private PerStageRule(RunMemory memory, RunRecord run, Function<RunMemory, Rule> make) {
    Stages.of(run)
        .forEach(
            (stage, ranks) -> {
              Rule rule = make.apply(memory.within("stage/" + byStage.size()));
              byStage.put(stage, rule);
              ranks.forEach(place -> byRank.put(place.getRank(), rule));
            });
  }

  /** The rule itself, unless the run has several stages. */
  static Rule of(RunMemory memory, RunRecord run, Function<RunMemory, Rule> make) {
    return Stages.areSeveral(run) ? new PerStageRule(memory, run, make) : make.apply(memory);
  }

  @Override
  public RuleId id() {
    return byStage.values().iterator().next().id();
  }

  @Override
  public void observe(List<StepTimeline> ranks) {
    Rule rule = byRank.get(ranks.get(0).getRank());
    if (rule != null) {
      rule.observe(ranks);
    }
  }

  @Override
  public void observeWork(int rank, @Nullable Long step, WorkRows rows) {
    Rule rule = byRank.get(rank);
    if (rule != null) {
      rule.observeWork(rank, step, rows);
    }
  }

  @Override
  public boolean endStep(List<StepTimeline> ranks, @Nullable JudgedStep judged) {
    Rule rule = byRank.get(ranks.get(0).getRank());
    return rule != null && rule.endStep(ranks, judged);
  }

  @Override
  public void observeEnd(Map<String, Long> counters) {
    byStage.values().forEach(rule -> rule.observeEnd(counters));
  }

  @Override
  public Map<String, Finding.Builder> judge() {
    Map<String, Finding.Builder> findings = new LinkedHashMap<>();
    for (Map.Entry<String, Rule> stage : byStage.entrySet()) {
      for (Map.Entry<String, Finding.Builder> own : stage.getValue().judge().entrySet()) {
        Finding.Builder finding = own.getValue();
        if (findings.size() < MOST_FINDINGS) {
          findings.put(
              stage.getKey() + "\n" + own.getKey(),
              finding.setSummary("Stage " + stage.getKey() + ". " + finding.getSummary()));
        }
      }
    }
    return findings;
  }

  @Override
  public @Nullable String whyNotChecked() {
    List<String> reasons = new ArrayList<>();
    byStage.forEach(
        (stage, rule) -> {
          String reason = rule.whyNotChecked();
          if (reason != null) {
            reasons.add("in stage " + stage + " " + reason);
          }
        });
    String listed = reasons.stream().limit(MOST_REASONS).collect(Collectors.joining("; "));
    return reasons.isEmpty() ? null : listed + (reasons.size() > MOST_REASONS ? "; and so on" : "");
  }
}
