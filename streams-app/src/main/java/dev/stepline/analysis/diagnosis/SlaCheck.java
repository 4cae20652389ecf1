package dev.stepline.analysis.diagnosis;

import dev.stepline.schemas.RuleId;
import dev.stepline.schemas.Text;
import dev.stepline.schemas.avro.Finding;
import dev.stepline.schemas.avro.Severity;
import dev.stepline.schemas.avro.SlaCriterion;
import dev.stepline.schemas.avro.SlaResult;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;

/** Each criterion of the SLA that is missed is critical. An SLA that is met is told once. */
final class SlaCheck implements Check {
  @Override
  public RuleId id() {
    return RuleId.SLA;
  }

  @Override
  public CheckResult ofTest(Tested test) {
    List<SlaResult> results = test.summary().getSla();
    if (results.isEmpty()) {
      return CheckResult.notChecked("the test has no SLA");
    }
    Map<String, Finding.Builder> missed = new LinkedHashMap<>();
    for (int i = 0; i < results.size(); i++) {
      if (!results.get(i).getMet()) {
        missed.put(
            "criterion " + i,
            missed(test, results.get(i), test.figures().verdicts().get(i).criterion()).builder());
      }
    }
    if (!missed.isEmpty()) {
      return new CheckResult(missed, null);
    } else if (test.test().getInterrupted()) {
      return CheckResult.notChecked("the test was stopped early; what ran met the SLA");
    }
    return CheckResult.of(
        test.finding(
            Severity.INFO,
            "The SLA is met: "
                + results.stream()
                    .map(result -> result.getCriterion() + " (" + result.getMeasured() + ")")
                    .collect(Collectors.joining("; "))));
  }

  private static Draft missed(Tested test, SlaResult result, SlaCriterion criterion) {
    String phase = result.getPhase();
    return test.finding(
            Severity.CRITICAL,
            "The SLA asks for "
                + result.getCriterion()
                + ", and it "
                + (result.getMeasured() == null
                    ? "could not be measured"
                    : "was " + result.getMeasured())
                + (phase == null || test.figures().phases().size() == 1
                    ? ""
                    : " (phase " + Text.shorten(phase, 60) + ")"))
        .whole("requests", result.getRequests())
        .advise(
            switch (criterion.getMeasure()) {
              case FAILURES -> "See what the failed requests said.";
              case THROUGHPUT ->
                  "Raise the concurrency until throughput stops growing; past that it takes more GPUs, or a smaller or quantised model.";
              default ->
                  "Search for the highest load that meets it, and add replicas for the rest.";
            });
  }
}
