package dev.stepline.analysis.diagnosis;

import static java.util.Objects.requireNonNull;

import dev.stepline.schemas.RuleId;
import dev.stepline.schemas.Text;
import dev.stepline.schemas.avro.PhaseSummary;
import dev.stepline.schemas.avro.Severity;
import java.util.Comparator;
import java.util.List;

/**
 * What one configuration gains from its lowest concurrency to its highest, on one workload.
 * Efficiency is the ratio of throughputs over the ratio of concurrencies.
 */
final class ScalingCheck implements ComparingCheck {
  private static final double NEARLY_ALL = 0.9;

  @Override
  public RuleId id() {
    return RuleId.LOAD_SCALING;
  }

  @Override
  public CheckResult ofPhases(List<PhaseSummary> phases) {
    List<PhaseSummary> closed =
        phases.stream()
            .filter(phase -> phase.getRatePerSecond() == null && phase.getConcurrency() != null)
            .sorted(Comparator.comparingInt(ScalingCheck::concurrency))
            .toList();
    return ComparingCheck.each(
        ComparingCheck.groups(closed, phase -> List.of(phase.getLabel(), phase.getWorkload()))
            .stream()
            .filter(group -> concurrency(group.get(0)) < concurrency(group.get(group.size() - 1)))
            .toList(),
        "it needs one workload at two concurrencies" + HINT,
        ScalingCheck::judge);
  }

  private static int concurrency(PhaseSummary phase) {
    return requireNonNull(phase.getConcurrency());
  }

  private static Draft judge(List<PhaseSummary> group) {
    PhaseSummary low = group.get(0);
    PhaseSummary high = group.get(group.size() - 1);
    double gain = ComparingCheck.throughput(high) / ComparingCheck.throughput(low);
    double efficiency = gain * concurrency(low) / concurrency(high);
    double slower =
        (double) ComparingCheck.latencyNs(high) / Math.max(1, ComparingCheck.latencyNs(low));
    double best = group.stream().mapToDouble(ComparingCheck::throughput).max().orElseThrow();
    PhaseSummary enough =
        group.stream()
            .filter(phase -> ComparingCheck.throughput(phase) >= NEARLY_ALL * best)
            .findFirst()
            .orElseThrow();
    return new Draft(
            Severity.INFO,
            "From concurrency "
                + concurrency(low)
                + " to "
                + concurrency(high)
                + ", "
                + Text.shorten(low.getLabel(), 80)
                + " gives "
                + Draft.figure(gain)
                + " times the throughput at "
                + Draft.figure(slower)
                + " times the latency")
        .real("efficiency_share", efficiency)
        .real("throughput_ratio", gain)
        .real("latency_ratio", slower)
        .advise(
            concurrency(enough) == concurrency(high)
                ? lastStepOf(group)
                : "Concurrency "
                    + concurrency(enough)
                    + " already gives "
                    + Text.percent(ComparingCheck.throughput(enough) / best)
                    + " of the best throughput, at a median latency of "
                    + Text.duration(ComparingCheck.latencyNs(enough))
                    + ".");
  }

  private static String lastStepOf(List<PhaseSummary> group) {
    PhaseSummary high = group.get(group.size() - 1);
    PhaseSummary before =
        group.stream()
            .filter(phase -> concurrency(phase) < concurrency(high))
            .reduce((lower, higher) -> higher)
            .orElseThrow();
    double gain = ComparingCheck.throughput(high) / ComparingCheck.throughput(before);
    double slower =
        (double) ComparingCheck.latencyNs(high) / Math.max(1, ComparingCheck.latencyNs(before));
    return gain > slower
        ? "Throughput was still growing faster than latency: try a higher concurrency."
        : "Going beyond "
            + concurrency(before)
            + " added "
            + Text.percent(gain - 1)
            + " to throughput and "
            + Text.percent(slower - 1)
            + " to latency.";
  }
}
