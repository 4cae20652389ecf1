package dev.stepline.analysis.diagnosis;

import static java.util.Objects.requireNonNullElse;

import dev.stepline.schemas.RuleId;
import dev.stepline.schemas.Text;
import dev.stepline.schemas.avro.PhaseSummary;
import dev.stepline.schemas.avro.Severity;
import java.util.Collections;
import java.util.Comparator;
import java.util.DoubleSummaryStatistics;
import java.util.List;

/**
 * Which configuration has the lowest median latency on a workload, and which the most throughput; a
 * warning when they differ. It compares only loads that two configurations have both run.
 */
final class BackendsCheck implements ComparingCheck {
  private static final double UNLIKE_OUTPUT_RATIO = 1.2;

  @Override
  public RuleId id() {
    return RuleId.BACKENDS;
  }

  @Override
  public CheckResult ofPhases(List<PhaseSummary> phases) {
    List<PhaseSummary> shared =
        ComparingCheck.groups(
                phases, phase -> List.of(phase.getWorkload(), ComparingCheck.loadOf(phase)))
            .stream()
            .filter(group -> group.stream().map(PhaseSummary::getLabel).distinct().count() > 1)
            .flatMap(List::stream)
            .toList();
    return ComparingCheck.each(
        ComparingCheck.groups(shared, PhaseSummary::getWorkload),
        "it needs runs of two configurations under the same load" + HINT,
        BackendsCheck::judge);
  }

  private static Draft judge(List<PhaseSummary> group) {
    PhaseSummary quickest =
        Collections.min(group, Comparator.comparingLong(ComparingCheck::latencyNs));
    PhaseSummary busiest =
        Collections.max(group, Comparator.comparingDouble(ComparingCheck::throughput));
    boolean one = quickest.getLabel().equals(busiest.getLabel());
    DoubleSummaryStatistics outputs =
        group.stream()
            .mapToDouble(phase -> requireNonNullElse(phase.getMeanOutputTokens(), 0.0))
            .summaryStatistics();
    return new Draft(
            one ? Severity.INFO : Severity.WARNING,
            "The lowest median latency, "
                + Text.duration(ComparingCheck.latencyNs(quickest))
                + ", is that of "
                + ComparingCheck.nameOf(quickest, group)
                + "; the most throughput, "
                + Draft.figure(ComparingCheck.throughput(busiest))
                + " tokens/s, is that of "
                + ComparingCheck.nameOf(busiest, group))
        .whole("lowest_latency_ns", ComparingCheck.latencyNs(quickest))
        .real("most_output_tokens_per_second", ComparingCheck.throughput(busiest))
        .advise(
            outputs.getMax() > UNLIKE_OUTPUT_RATIO * outputs.getMin()
                ? "Their replies average from "
                    + Draft.figure(outputs.getMin())
                    + " to "
                    + Draft.figure(outputs.getMax())
                    + " tokens, so compare the time per token before choosing."
                : one
                    ? ""
                    : "Choose by the workload: the first for people who wait, the second for batches.");
  }
}
