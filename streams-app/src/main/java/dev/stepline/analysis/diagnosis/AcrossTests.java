package dev.stepline.analysis.diagnosis;

import dev.stepline.schemas.Digests;
import dev.stepline.schemas.avro.Finding;
import dev.stepline.schemas.avro.FindingState;
import dev.stepline.schemas.avro.LoadSummary;
import dev.stepline.schemas.avro.PhaseSummary;
import dev.stepline.schemas.avro.RunRecord;
import dev.stepline.schemas.avro.UncheckedRule;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;

/** Several load tests side by side. It is worked out when they are read, outside the topology. */
public record AcrossTests(
    LoadSummary summary, List<Finding> findings, List<UncheckedRule> notChecked) {
  private static final List<ComparingCheck> CHECKS =
      List.of(new BackendsCheck(), new ParetoCheck(), new ScalingCheck());
  private static final int ID_BYTES = 8;

  /** The findings are given as those of this run. */
  public static AcrossTests of(RunRecord run, List<PhaseSummary> phases) {
    List<PhaseSummary> marked = ParetoCheck.marked(phases);
    List<Finding> findings = new ArrayList<>();
    List<UncheckedRule> notChecked = new ArrayList<>();
    for (ComparingCheck check : CHECKS) {
      String rule = check.id().key();
      CheckResult result = check.ofPhases(marked);
      result
          .findings()
          .forEach(
              (key, draft) ->
                  findings.add(
                      draft
                          .setId(Digests.idOf(run.getRunId() + "\n" + rule + "\n" + key, ID_BYTES))
                          .setRunId(run.getRunId())
                          .setRunName(run.getName())
                          .setSimulated(run.getSimulated())
                          .setRule(rule)
                          .setState(FindingState.OPEN)
                          .build()));
      Stream.ofNullable(result.whyNotChecked())
          .forEach(
              why -> notChecked.add(new UncheckedRule(rule, why.replace(ComparingCheck.HINT, ""))));
    }
    return new AcrossTests(new LoadSummary(marked, List.of()), findings, notChecked);
  }
}
