package dev.stepline.analysis.rules;

import static java.util.Objects.requireNonNull;

import dev.stepline.analysis.avro.ClockOffsets;
import dev.stepline.analysis.avro.JudgedStep;
import dev.stepline.analysis.avro.Span;
import dev.stepline.analysis.causes.Verdicts;
import dev.stepline.analysis.state.RunMemory;
import dev.stepline.analysis.state.StoredValue;
import dev.stepline.schemas.RuleId;
import dev.stepline.schemas.Text;
import dev.stepline.schemas.avro.Finding;
import dev.stepline.schemas.avro.Severity;
import dev.stepline.schemas.avro.StepTimeline;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/**
 * The hosts of a live run disagree about the time. Ranks begin a step together, so when their
 * beginnings are 5 s or more apart on 20 steps in a row, it is their clocks that differ. Lengths
 * are measured on one host and stay right. Readings are matched to steps by time, so the offsets
 * found here are allowed for there. It closes after 20 steps that agree, and is silent on traces
 * and tables, whose ranks need not have been recorded together.
 */
final class ClockSkewRule implements Rule {
  private static final long LEAST_SKEW_NS = 5_000_000_000L;
  private static final int STEPS_IN_A_ROW = 20;

  private final StoredValue<ClockOffsets> state;

  ClockSkewRule(RunMemory memory) {
    state = memory.value("rule/clock-skew", ClockOffsets.newBuilder().build());
  }

  @Override
  public RuleId id() {
    return RuleId.CLOCK_SKEW;
  }

  long aheadNs(int rank) {
    Map<String, Long> aheadNs = state.get().getAheadNs();
    return aheadNs.isEmpty() ? 0 : aheadNs.getOrDefault(String.valueOf(rank), 0L);
  }

  @Override
  public boolean endStep(List<StepTimeline> ranks, @Nullable JudgedStep judged) {
    long earliestNs = Long.MAX_VALUE;
    long latestNs = Long.MIN_VALUE;
    for (StepTimeline step : ranks) {
      Long beginNs = step.getMark().getBeginNs();
      if (beginNs == null || beginNs < 0 || step.getMark().getEngine() == null) {
        return false;
      }
      earliestNs = Math.min(earliestNs, beginNs);
      latestNs = Math.max(latestNs, beginNs);
    }
    boolean apart = latestNs - earliestNs >= LEAST_SKEW_NS;
    Span span = state.get().getSpan();
    if (!apart && span == null && state.get().getContrarySteps() == 0) {
      return false;
    }
    ClockOffsets edited = state.edit();
    edited.setContrarySteps(apart == (span != null) ? 0 : edited.getContrarySteps() + 1);
    boolean turns = edited.getContrarySteps() == STEPS_IN_A_ROW;
    if (apart && (span != null || turns)) {
      edited.setSpan(Spans.add(span, ranks.get(0).getMark().getStep(), earliestNs, 0, 0));
      edited.setAheadNs(offsets(ranks, earliestNs));
    } else if (turns) {
      edited.setSpan(null);
      edited.setAheadNs(Map.of());
    }
    edited.setContrarySteps(turns ? 0 : edited.getContrarySteps());
    return turns;
  }

  private static Map<String, Long> offsets(List<StepTimeline> ranks, long earliestNs) {
    Map<String, Long> aheadNs = new TreeMap<>();
    for (StepTimeline step : ranks) {
      long offsetNs = requireNonNull(step.getMark().getBeginNs()) - earliestNs;
      if (offsetNs >= LEAST_SKEW_NS) {
        aheadNs.put(String.valueOf(step.getRank()), offsetNs);
      }
    }
    return aheadNs;
  }

  @Override
  public Map<String, Finding.Builder> judge() {
    Span span = state.get().getSpan();
    if (span == null) {
      return Map.of();
    }
    Map<String, Long> aheadNs = state.get().getAheadNs();
    long skewNs = Collections.max(aheadNs.values());
    List<Integer> ranks = aheadNs.keySet().stream().map(Integer::valueOf).sorted().toList();
    return Map.of(
        Spans.key(span),
        Spans.finding(span, true, Severity.WARNING)
            .setTimeLostNs(null)
            .setRanks(ranks)
            .setSummary(
                "The hosts' clocks disagree: that of "
                    + Verdicts.ranks(ranks)
                    + " is up to "
                    + Text.duration(skewNs)
                    + " ahead of the earliest")
            .setEvidence(List.of(Verdicts.whole("skew_ns", skewNs)))
            .setSuggestion(
                "Synchronise the clocks, with NTP or PTP. Step lengths are right, but each rank's times are shown by its own clock, and a hang cannot be blamed on one rank."));
  }

  @Override
  public @Nullable String whyNotChecked() {
    return null;
  }
}
