package dev.stepline.analysis.rules;

import dev.stepline.analysis.causes.Verdicts;
import dev.stepline.analysis.state.RunMemory;
import dev.stepline.schemas.Counter;
import dev.stepline.schemas.GpuOp;
import dev.stepline.schemas.RuleId;
import dev.stepline.schemas.StepFlag;
import dev.stepline.schemas.Text;
import dev.stepline.schemas.WorkRows;
import dev.stepline.schemas.avro.Evidence;
import dev.stepline.schemas.avro.Finding;
import dev.stepline.schemas.avro.RankStatus;
import dev.stepline.schemas.avro.Severity;
import dev.stepline.schemas.avro.StepTimeline;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Part of what ran is not on record. It has no threshold, and one finding for each cause: records
 * that are missing (untimed work, work with no launch, launches with no work, lost batches), and
 * CUDA graphs recorded without their kernels. Work launched before the first step is no fault.
 */
final class IncompleteCaptureRule implements Rule {
  private static final String LOST_STEPS = "steps_with_lost_data";
  private static final String GRAPHS = "graphs";
  private static final String GRAPH_NS = "graph_ns";
  private static final String OPS = "ops";
  private static final String STATUSES = "statuses";

  private final StepTally missing;
  private final StepTally graphs;

  IncompleteCaptureRule(RunMemory memory) {
    missing = new StepTally(memory, "incomplete-capture/missing");
    graphs = new StepTally(memory, "incomplete-capture/graphs");
  }

  @Override
  public RuleId id() {
    return RuleId.INCOMPLETE_CAPTURE;
  }

  @Override
  public void observe(List<StepTimeline> ranks) {
    ranks.stream()
        .filter(StepFlag.LOST_DATA::isOn)
        .findAny()
        .ifPresent(step -> missing.add(LOST_STEPS, 1));
    for (StepTimeline step : ranks) {
      boolean startsWithEarlierWork = StepFlag.FIRST_OF_CAPTURE.isOn(step);
      if (StepFlag.LOST_DATA.isOn(step)
          || StepFlag.AFTER_DROPPED_STEPS.isOn(step)
          || (StepFlag.UNATTRIBUTED_WORK.isOn(step) && !startsWithEarlierWork)) {
        missing.place(step.getRank(), step.getMark().getStep());
      }
    }
  }

  @Override
  public void observeWork(int rank, @Nullable Long step, WorkRows rows) {
    graphs.add(OPS, rows.size());
    for (int row = 0; row < rows.size(); row++) {
      Counter fault = rows.fault(row);
      if (fault != null) {
        missing.add(fault.key(), 1);
        missing.place(rank, step);
      }
      if (rows.kind(row) == GpuOp.Kind.GRAPH) {
        graphs.add(GRAPHS, 1);
        graphs.add(GRAPH_NS, rows.durationNs(row));
        graphs.place(rank, step);
      }
    }
  }

  @Override
  public boolean observeStatus(RankStatus status) {
    graphs.add(STATUSES, 1);
    return false;
  }

  @Override
  public void observeEnd(Map<String, Long> counters) {
    Counter.STREAM_LOSSES.forEach(counter -> missing.add(counter.key(), counter.in(counters)));
  }

  @Override
  public Map<String, Finding.Builder> judge() {
    Map<String, Finding.Builder> findings = new TreeMap<>();
    boolean live = graphs.get(STATUSES) > 0;
    List<Evidence> evidence = missingEvidence();
    if (!evidence.isEmpty()) {
      String what =
          evidence.stream()
              .map(e -> e.getName().replace('_', ' ') + " " + Text.number((Long) e.getValue()))
              .collect(Collectors.joining(", "));
      findings.put(
          "missing-records",
          missing
              .finding(Severity.WARNING)
              .setSummary("The " + (live ? "record" : "capture") + " is incomplete: " + what)
              .setEvidence(evidence)
              .setSuggestion(
                  "Read the figures of flagged steps as lower bounds. "
                      + (live
                          ? "The agent's and the worker's logs say what was down or full; capture fewer steps if GPU work was dropped."
                          : "Start and stop the profiler while the GPU is idle, and capture fewer steps if records were dropped.")));
    }
    if (graphs.get(GRAPHS) > 0) {
      findings.put(
          "graph-level",
          graphs
              .finding(Severity.INFO)
              .setSummary(
                  "No kernels are on record inside "
                      + Text.count(graphs.get(GRAPHS), "CUDA graph")
                      + "; their "
                      + Text.duration(graphs.get(GRAPH_NS))
                      + " count as busy time")
              .setEvidence(
                  List.of(
                      Verdicts.whole(GRAPHS, graphs.get(GRAPHS)),
                      Verdicts.whole(GRAPH_NS, graphs.get(GRAPH_NS))))
              .setSuggestion("Record again with nsys profile --cuda-graph-trace=node."));
    }
    return findings;
  }

  private List<Evidence> missingEvidence() {
    return Stream.concat(Arrays.stream(Counter.values()).map(Counter::key), Stream.of(LOST_STEPS))
        .filter(name -> missing.get(name) > 0)
        .map(name -> Verdicts.whole(name, missing.get(name)))
        .toList();
  }

  @Override
  public @Nullable String whyNotChecked() {
    return graphs.get(OPS) > 0 || !missingEvidence().isEmpty()
        ? null
        : "the run has no GPU activity";
  }
}
