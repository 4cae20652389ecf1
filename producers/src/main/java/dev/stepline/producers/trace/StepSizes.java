package dev.stepline.producers.trace;

import static java.util.Objects.requireNonNull;

import dev.stepline.producers.input.Limits;
import dev.stepline.schemas.GpuOp;
import dev.stepline.schemas.avro.StepMark;
import java.util.List;

/** Refuses a step that owns too much work: the analysis holds a whole step's in the heap. */
final class StepSizes {
  private final List<StepMark> steps;
  private int begun;
  private int pieces;

  StepSizes(List<StepMark> steps) {
    this.steps = steps;
  }

  /** Takes the work in launch order. */
  void count(GpuOp op) {
    while (begun < steps.size() && requireNonNull(steps.get(begun).getBeginNs()) <= op.launchNs()) {
      begun++;
      pieces = 0;
    }
    if (begun > 0 && op.launched() && ++pieces > GpuOp.MOST_IN_STEP) {
      throw Limits.exceeded(
          "step " + steps.get(begun - 1).getStep() + " has",
          GpuOp.MOST_IN_STEP,
          "kernels, copies and memsets");
    }
  }
}
