package dev.stepline.analysis.rules;

import dev.stepline.analysis.avro.JudgedStep;
import dev.stepline.analysis.causes.Verdicts;
import dev.stepline.analysis.reconcile.CollectiveWaits;
import dev.stepline.analysis.settings.RuleSettings;
import dev.stepline.analysis.settings.Threshold;
import dev.stepline.analysis.state.RunMemory;
import dev.stepline.schemas.GpuOp;
import dev.stepline.schemas.KernelTotal;
import dev.stepline.schemas.RuleId;
import dev.stepline.schemas.Text;
import dev.stepline.schemas.WorkRows;
import dev.stepline.schemas.avro.Finding;
import dev.stepline.schemas.avro.Severity;
import dev.stepline.schemas.avro.StepTimeline;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * One kernel takes at least 20% of the time of all GPU work, copies and graphs included, and at
 * least 1 ms. That is where tuning pays, not a fault, so it only informs, and only once a segment
 * has ended. It is not checked when graphs that hide their kernels take longer than the kernels on
 * record.
 */
final class DominantKernelRule implements Rule {

  private static final long LEAST_NS = 1_000_000;
  private static final String GRAPH_NS = "graphNs";
  private static final String WORK_NS = "workNs";
  private static final String LAYERED_STEPS = "layeredSteps";
  private static final String SEGMENTS = "segments";

  private final KernelTotals totals;

  private final StepTally seen;
  private final KernelPlaces places;

  private final double leastShare;

  DominantKernelRule(RunMemory memory, RuleSettings settings) {
    this.leastShare = settings.get(Threshold.DOMINANT_KERNEL);
    this.totals = new KernelTotals(memory);
    this.places = new KernelPlaces(memory);
    this.seen = new StepTally(memory, "dominant-kernel");
  }

  @Override
  public RuleId id() {
    return RuleId.DOMINANT_KERNEL;
  }

  @Override
  public void observe(List<StepTimeline> ranks) {
    if (ranks.get(0).getLayers() != null) {
      seen.add(LAYERED_STEPS, 1);
      places.begin(ranks.get(0), seen.get(LAYERED_STEPS));
    }
  }

  @Override
  public boolean endStep(List<StepTimeline> ranks, @Nullable JudgedStep judged) {
    places.end(totals);
    return false;
  }

  @Override
  public void observeWork(int rank, @Nullable Long step, WorkRows rows) {
    totals.add(rows);
    seen.place(rank, step);
    places.add(rank, step, rows);
    long workNs = 0;
    long graphNs = 0;
    for (int row = 0; row < rows.size(); row++) {
      workNs += rows.durationNs(row);
      graphNs += rows.kind(row) == GpuOp.Kind.GRAPH ? rows.durationNs(row) : 0;
    }
    seen.add(WORK_NS, workNs);
    seen.add(GRAPH_NS, graphNs);
  }

  @Override
  public void observeEnd(Map<String, Long> counters) {
    seen.add(SEGMENTS, 1);
  }

  @Override
  public Map<String, Finding.Builder> judge() {
    Map<String, Finding.Builder> findings = new LinkedHashMap<>();
    List<KernelTotal> top =
        seen.get(SEGMENTS) > 0 && whyNotChecked() == null
            ? totals.top((int) (1 / leastShare))
            : List.of();
    for (KernelTotal kernel : top) {
      double share = (double) kernel.totalNs() / totals.allNs();
      if (kernel.totalNs() >= leastShare * seen.get(WORK_NS) && kernel.totalNs() >= LEAST_NS) {
        findings.put(
            kernel.name(),
            seen.finding(Severity.INFO)
                .setKernel(kernel.name())
                .setSummary(
                    "One kernel takes "
                        + Text.percent(share)
                        + " of kernel time"
                        + places.clause(kernel.name())
                        + ": "
                        + Text.shorten(kernel.name(), 80))
                .setEvidence(
                    List.of(
                        Verdicts.whole("count", kernel.count()),
                        Verdicts.whole("kernel_ns", kernel.totalNs()),
                        Verdicts.whole("all_kernel_ns", totals.allNs()),
                        Verdicts.share("share", share)))
                .setSuggestion(
                    CollectiveWaits.isCollective(kernel.name())
                        ? "A collective's time includes waiting for other ranks: look for a late"
                            + " rank before you look at the interconnect."
                        : "Tune here first: try another back end or quantisation for this"
                            + " operator, or study one launch in Nsight Compute."));
      }
    }
    return findings;
  }

  @Override
  public @Nullable String whyNotChecked() {
    if (seen.get(GRAPH_NS) > totals.allNs()) {
      return "most GPU time is inside CUDA graphs whose kernels are not on record";
    }
    return totals.allNs() > 0 ? null : "the run has no timed kernels";
  }
}
