package dev.stepline.analysis.diagnosis;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import dev.stepline.schemas.Text;
import dev.stepline.schemas.avro.Finding;
import dev.stepline.schemas.avro.PhaseSummary;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import java.util.stream.Collectors;

/** A diagnostic that sets phases side by side, those of one test or of several. */
interface ComparingCheck extends Check {
  /** A phase that loses more of its requests is quick for the wrong reason. */
  double MOST_FAILED_SHARE = 0.1;

  int MOST_FINDINGS = 8;

  String HINT = "; stepline pareto compares runs";

  CheckResult ofPhases(List<PhaseSummary> phases);

  @Override
  default CheckResult ofTest(Tested test) {
    return ofPhases(test.summary().getPhases());
  }

  /** The phases that can be compared, in groups of two or more. */
  static List<List<PhaseSummary>> groups(
      List<PhaseSummary> phases, Function<PhaseSummary, Object> key) {
    return phases.stream()
        .filter(
            phase ->
                phase.getLatency() != null
                    && requireNonNullElse(phase.getOutputTokensPerSecond(), 0.0) > 0
                    && phase.getFailed() <= MOST_FAILED_SHARE * phase.getRequests())
        .collect(Collectors.groupingBy(key, LinkedHashMap::new, Collectors.toList()))
        .values()
        .stream()
        .filter(group -> group.size() > 1)
        .toList();
  }

  static CheckResult each(
      List<List<PhaseSummary>> groups, String whyNone, Function<List<PhaseSummary>, Draft> judge) {
    Map<String, Finding.Builder> findings = new LinkedHashMap<>();
    groups.stream()
        .limit(MOST_FINDINGS)
        .forEach(group -> findings.put("group " + findings.size(), judge.apply(group).builder()));
    return new CheckResult(findings, groups.isEmpty() ? whyNone : null);
  }

  static long latencyNs(PhaseSummary phase) {
    return requireNonNull(phase.getLatency()).getP50Ns();
  }

  static double throughput(PhaseSummary phase) {
    return requireNonNull(phase.getOutputTokensPerSecond());
  }

  static String loadOf(PhaseSummary phase) {
    Double rate = phase.getRatePerSecond();
    return rate == null
        ? "concurrency " + phase.getConcurrency()
        : Draft.figure(rate) + " requests/s";
  }

  /** With the label only where that tells it from the others. */
  static String nameOf(PhaseSummary phase, List<PhaseSummary> group) {
    return (group.stream().allMatch(other -> other.getLabel().equals(phase.getLabel()))
            ? ""
            : Text.shorten(phase.getLabel(), 80) + " at ")
        + loadOf(phase);
  }
}
