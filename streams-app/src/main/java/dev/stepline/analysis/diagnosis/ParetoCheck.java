package dev.stepline.analysis.diagnosis;

import dev.stepline.schemas.RuleId;
import dev.stepline.schemas.Text;
import dev.stepline.schemas.avro.PhaseSummary;
import dev.stepline.schemas.avro.Severity;
import java.util.Comparator;
import java.util.List;
import java.util.stream.Collectors;

/**
 * Which phases of one workload no other beats on both median latency and output tokens a second. A
 * phase in which over 10% of the requests failed takes no part.
 */
final class ParetoCheck implements ComparingCheck {
  private static final int MOST_NAMED = 6;

  @Override
  public RuleId id() {
    return RuleId.PARETO_FRONT;
  }

  /** Copies that say whether they are on the front. */
  static List<PhaseSummary> marked(List<PhaseSummary> phases) {
    List<PhaseSummary> copies =
        phases.stream()
            .map(phase -> PhaseSummary.newBuilder(phase).setOnParetoFront(null).build())
            .toList();
    for (List<PhaseSummary> group : ComparingCheck.groups(copies, PhaseSummary::getWorkload)) {
      group.forEach(
          phase -> phase.setOnParetoFront(group.stream().noneMatch(other -> beats(other, phase))));
    }
    return copies;
  }

  private static boolean beats(PhaseSummary one, PhaseSummary other) {
    int latency = Long.compare(ComparingCheck.latencyNs(other), ComparingCheck.latencyNs(one));
    int throughput =
        Double.compare(ComparingCheck.throughput(one), ComparingCheck.throughput(other));
    return latency >= 0 && throughput >= 0 && latency + throughput > 0;
  }

  @Override
  public CheckResult ofPhases(List<PhaseSummary> phases) {
    return ComparingCheck.each(
        ComparingCheck.groups(phases, PhaseSummary::getWorkload),
        "it needs two phases or runs of one workload" + HINT,
        ParetoCheck::judge);
  }

  private static Draft judge(List<PhaseSummary> group) {
    List<PhaseSummary> front =
        group.stream()
            .filter(phase -> Boolean.TRUE.equals(phase.getOnParetoFront()))
            .sorted(Comparator.comparingLong(ComparingCheck::latencyNs))
            .toList();
    return new Draft(
            Severity.INFO,
            "The Pareto front for "
                + group.get(0).getWorkload()
                + " has "
                + front.size()
                + " of "
                + group.size()
                + " loads: "
                + front.stream()
                    .limit(MOST_NAMED)
                    .map(
                        phase ->
                            ComparingCheck.nameOf(phase, group)
                                + " ("
                                + Text.duration(ComparingCheck.latencyNs(phase))
                                + ", "
                                + Draft.figure(ComparingCheck.throughput(phase))
                                + " tokens/s)")
                    .collect(Collectors.joining("; "))
                + (front.size() > MOST_NAMED ? "; and others" : ""))
        .whole("on_front", (long) front.size())
        .whole("beaten", (long) group.size() - front.size())
        .advise(
            front.size() < group.size()
                ? "Choose among these: each of the others is both slower and less productive than one of them."
                : "Each trades latency for throughput: take the last whose latency you can accept.");
  }
}
