package dev.stepline.analysis.intake;

import dev.stepline.analysis.avro.ArrivedStep;
import dev.stepline.analysis.state.Counters;
import dev.stepline.analysis.state.RunMemory;
import dev.stepline.analysis.state.StoredQueue;
import dev.stepline.schemas.avro.BatchHeader;
import dev.stepline.schemas.avro.StepBatch;
import dev.stepline.schemas.avro.StepMark;
import java.util.List;
import org.apache.avro.specific.SpecificRecord;
import org.jspecify.annotations.Nullable;

/** One rank's step marks, waiting to be closed. */
public final class StepInbox extends Inbox {
  private final StoredQueue<ArrivedStep> steps;

  public StepInbox(RunMemory memory, String key, Counters counters) {
    super(memory, key, counters);
    steps = memory.queue(key, ArrivedStep.class);
  }

  @Override
  void take(BatchHeader header, SpecificRecord batch, boolean afterLoss) {
    List<StepMark> marks = ((StepBatch) batch).getSteps();
    Long lastStep = cursor.get().getLastStep();
    for (StepMark mark : marks) {
      require(lastStep == null || mark.getStep() > lastStep, "step numbers must rise");
      check(mark);
      lastStep = mark.getStep();
    }
    boolean inLoss = afterLoss || cursor.get().getInLoss() || header.getDroppedRecords() > 0;
    Long previous = cursor.get().getLastStep();
    for (StepMark mark : marks) {
      // Dropped marks can lie anywhere in the batch; the step numbers show where.
      boolean dropped =
          header.getDroppedRecords() > 0 && previous != null && mark.getStep() != previous + 1;
      steps.add(new ArrivedStep(mark, inLoss || dropped));
      inLoss = false;
      previous = mark.getStep();
    }
    cursor.edit().setLastStep(lastStep);
    cursor.edit().setInLoss(inLoss);
  }

  public @Nullable ArrivedStep peek() {
    return steps.peek();
  }

  public ArrivedStep remove() {
    return steps.remove();
  }

  /** Whether steps may be missing after the last one that arrived. */
  public boolean isInLoss() {
    return cursor.get().getInLoss();
  }

  private static void check(StepMark mark) {
    Long beginNs = mark.getBeginNs();
    Long hostEndNs = mark.getHostEndNs();
    Long wallNs = mark.getWallNs();
    boolean hasRange = beginNs != null && hostEndNs != null && hostEndNs >= beginNs;
    require(wallNs == null ? hasRange : wallNs >= 0, "a step needs a host range or a wall");
    require(hasRange || !mark.getCaptured(), "a captured step needs a host range");
    require(fits(mark.getRange()), "a step's range name is too long");
  }
}
