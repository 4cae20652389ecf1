package dev.stepline.connectors.folder;

import dev.stepline.connectors.result.StepFigures;
import dev.stepline.schemas.GpuOp;
import dev.stepline.schemas.JsonOut;
import dev.stepline.schemas.Shapes;
import dev.stepline.schemas.Text;
import dev.stepline.schemas.avro.StepTimeline;
import dev.stepline.schemas.avro.StepWork;
import java.util.List;
import java.util.LongSummaryStatistics;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/**
 * Where a corrected timeline breaks the rules of cascade's simulator. Measurements are never bent
 * to fit them, so the steps that do not are counted here.
 */
final class Objections {
  /** The simulator's tolerance. */
  private static final long SLACK_NS = 1;

  private final Map<String, LongSummaryStatistics> stepsByReason = new TreeMap<>();
  private @Nullable Long lastStep;

  void check(String kind, StepTimeline step, @Nullable Long baselineNs) {
    long number = step.getMark().getStep();
    Long busyNs = StepFigures.ofWork(step, StepWork::getBusyNs);
    note(!List.of("prefill", "decode").contains(kind), "it is neither prefill nor decode", number);
    note(baselineNs == null, "it has no baseline", number);
    note(busyNs == null, "its GPU work is not on record", number);
    StepWork work = step.getWork();
    if (busyNs != null && work != null) {
      note(
          baselineNs != null && busyNs > baselineNs,
          "the GPU was busy for longer than its baseline wall",
          number);
      note(work.getKernelNs() > busyNs + SLACK_NS, "its kernels overlap", number);
      note(work.getUntimedKernels() > 0, "a kernel has no time", number);
    }
  }

  /** With no workload, every rank is listed, and a step's wall need not hold its kernels. */
  void checkOrdinary(StepTimeline step, Iterable<PlacedOp> ops) {
    long number = step.getMark().getStep();
    check(Shapes.kind(step.getMark().getShape()), step, StepFigures.baselineWallNs(step));
    note(lastStep != null && lastStep == number, "another rank has a step of its number", number);
    lastStep = number;
    Long startNs = StepFigures.wallStartNs(step);
    boolean early = false;
    for (PlacedOp each : ops) {
      GpuOp op = each.op();
      early |=
          op.kind() == GpuOp.Kind.KERNEL && op.timed() && startNs != null && op.startNs() < startNs;
    }
    note(early, "a kernel starts before its wall", number);
  }

  void note(boolean broken, String reason, long step) {
    if (broken) {
      stepsByReason.computeIfAbsent(reason, unused -> new LongSummaryStatistics()).accept(step);
    }
  }

  void write(JsonOut json) {
    json.name("simulator_objections")
        .objects(
            stepsByReason.entrySet(),
            each ->
                json.field("reason", each.getKey())
                    .field("steps", each.getValue().getCount())
                    .field("first_step", each.getValue().getMin()));
  }

  /** A sentence for the user; none when all is well. */
  Optional<String> notice() {
    return stepsByReason.entrySet().stream()
        .map(
            each ->
                "step "
                    + each.getValue().getMin()
                    + (each.getValue().getCount() > 1
                        ? " and " + Text.number(each.getValue().getCount() - 1) + " more"
                        : "")
                    + ", as "
                    + each.getKey())
        .reduce((a, b) -> a + "; " + b)
        .map(all -> "cascade's simulator would refuse corrected_timeline.json at " + all + ".");
  }
}
