package dev.stepline.analysis.intake;

import dev.stepline.analysis.avro.OpenLaunch;
import dev.stepline.analysis.instructions.InstructionTally;
import dev.stepline.analysis.state.RunMemory;
import dev.stepline.analysis.state.StoredQueue;
import dev.stepline.analysis.state.StoredValue;
import dev.stepline.schemas.Batches;
import dev.stepline.schemas.Counter;
import dev.stepline.schemas.InstructionSums;
import dev.stepline.schemas.avro.InstructionBatch;
import dev.stepline.schemas.avro.InstructionColumns;
import dev.stepline.schemas.avro.InstructionCounts;
import dev.stepline.schemas.avro.InstructionPart;
import dev.stepline.schemas.avro.TraceState;
import dev.stepline.schemas.avro.TracedKernel;
import dev.stepline.schemas.avro.TracedLaunch;
import dev.stepline.schemas.avro.TracedStep;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import org.apache.avro.specific.SpecificRecord;

/** Sums up each traced launch as its parts arrive, so that no instruction is ever stored. */
public final class InstructionInbox extends Inbox {
  private static final String LOST = "part of it was lost on the way";

  private final StoredValue<OpenLaunch> open;
  private final StoredQueue<TracedKernel> launches;
  private final StoredQueue<TracedStep> steps;

  public InstructionInbox(RunMemory memory, String key) {
    super(memory, key, false, Counter.PRODUCER_DROPS);
    open = memory.value(key + "/open", OpenLaunch.newBuilder().build());
    launches = memory.queue(key + "/launches", TracedKernel.class);
    steps = memory.queue(key + "/steps", TracedStep.class);
  }

  /** It works on a copy, which is kept only if the whole batch is good. */
  @Override
  void take(SpecificRecord record, Arrival arrival) {
    InstructionBatch batch = (InstructionBatch) record;
    OpenLaunch state = OpenLaunch.newBuilder(open.get()).build();
    List<TracedKernel> ended = new ArrayList<>();
    batch.getParts().forEach(part -> add(part, state, ended));
    for (TracedStep step : batch.getSteps()) {
      require(
          step.getStep() > state.getLastStep()
              && step.getFirstKernelId() >= state.getLastStepEndId()
              && step.getEndKernelId() >= step.getFirstKernelId(),
          "traced steps and their kernel ids must rise");
      state.setLastStep(step.getStep());
      state.setLastStepEndId(step.getEndKernelId());
    }
    require(
        launches.size() + ended.size() <= Batches.MOST_TRACED_LAUNCHES
            && steps.size() + batch.getSteps().size() <= Batches.MOST_TRACED_LAUNCHES,
        "a stream has too many traced launches or steps");
    ended.forEach(launches::add);
    ended.forEach(
        kernel ->
            arrival.count(
                Counter.CUT_KERNEL_TRACES,
                kernel.getLaunch().getState() == TraceState.CUT ? 1 : 0));
    batch.getSteps().forEach(steps::add);
    OpenLaunch kept = open.edit();
    kept.getSchema().getFields().forEach(field -> kept.put(field.pos(), state.get(field.pos())));
  }

  private static void add(InstructionPart part, OpenLaunch state, List<TracedKernel> ended) {
    TracedLaunch launch = part.getLaunch();
    require(
        Stream.of(launch.getName(), launch.getGeometry(), launch.getFile(), launch.getReason())
            .allMatch(Inbox::fits),
        "a traced launch's text is too long");
    TracedLaunch before = state.getLaunch();
    if (before == null || before.getKernelId() != launch.getKernelId()) {
      require(launch.getKernelId() > state.getLastKernelId(), "kernel ids must rise");
      if (before != null) {
        ended.add(cut(before, LOST));
      }
      state.setLastKernelId(launch.getKernelId());
      state.setCounts(InstructionSums.noCounts());
    }
    InstructionCounts counts = state.getCounts();
    InstructionColumns columns = part.getColumns();
    if (counts != null && counts.getInstructions() != part.getFirstRow()) {
      counts = null;
    } else if (counts != null && columns != null) {
      InstructionTally.add(launch, columns, counts);
    }
    boolean more = launch.getState() == TraceState.OPEN;
    state.setLaunch(more ? launch : null);
    state.setCounts(more ? counts : null);
    if (!more) {
      ended.add(counts == null ? cut(launch, LOST) : whole(launch, counts));
    }
  }

  private static TracedKernel whole(TracedLaunch launch, InstructionCounts counts) {
    boolean counted =
        launch.getState() == TraceState.WHOLE || launch.getState() == TraceState.UNSURE;
    return new TracedKernel(null, null, launch, counted ? counts : null, null, null, null);
  }

  private static TracedKernel cut(TracedLaunch launch, String reason) {
    return new TracedKernel(
        null,
        null,
        TracedLaunch.newBuilder(launch).setState(TraceState.CUT).setReason(reason).build(),
        null,
        null,
        null,
        null);
  }

  /** Once the stream has ended. */
  public List<TracedKernel> launches() {
    List<TracedKernel> all = launches.readAll();
    TracedLaunch unfinished = open.get().getLaunch();
    if (unfinished != null) {
      all.add(cut(unfinished, "its stream ended before it did"));
    }
    return all;
  }

  public List<TracedStep> steps() {
    return steps.readAll();
  }
}
