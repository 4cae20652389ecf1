package dev.stepline.benchmark;

import dev.stepline.producers.agent.AgentOptions;
import dev.stepline.producers.files.FileImport;
import dev.stepline.producers.input.ImportOptions;
import dev.stepline.producers.link.LiveStream;
import dev.stepline.producers.simulator.VirtualDeployment;
import dev.stepline.producers.spool.Spool;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.Batches;
import dev.stepline.schemas.GpuOp;
import dev.stepline.schemas.Progress;
import dev.stepline.schemas.WorkColumnsCodec;
import dev.stepline.schemas.avro.CorrectionMode;
import dev.stepline.schemas.avro.KernelBatch;
import dev.stepline.schemas.avro.RunRecord;
import dev.stepline.schemas.avro.RunSettings;
import dev.stepline.schemas.avro.StepBatch;
import dev.stepline.schemas.avro.StepMark;
import dev.stepline.schemas.avro.StepTimeline;
import dev.stepline.schemas.avro.StreamId;
import dev.stepline.schemas.avro.StreamKind;
import dev.stepline.workflow.Inputs;
import dev.stepline.workflow.Stepline;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.SplittableRandom;
import java.util.function.Consumer;
import org.apache.avro.specific.SpecificRecord;

/**
 * A live run of one rank that repeats a real trace. Every time is jittered anew in each repeat, so
 * that compression gains nothing from the repeating.
 */
final class TracedRun {
  private static final long SECOND_NS = 1_000_000_000;
  private static final int JITTER_NS = 200;

  /** What the same steps take with no profiler, as a share of the trace's. */
  private static final double UNPROFILED_SHARE = 0.95;

  /** The first rank of a trace: its steps, and the work that they launched. */
  record Trace(List<StepTimeline> steps, List<GpuOp> ops) {
    static Trace read(Path file) {
      List<GpuOp> ops = new ArrayList<>();
      try (Spool spool = new Spool()) {
        FileImport.read(List.of(file), ImportOptions.defaults(), spool, Progress.NONE)
            .forEach(
                Progress.NONE,
                "",
                event -> {
                  if (event instanceof KernelBatch batch
                      && batch.getHeader().getStream().getIndex() == 0) {
                    ops.addAll(WorkColumnsCodec.decode(batch.getWork()));
                  }
                });
      }
      List<StepTimeline> steps =
          new Stepline()
              .read(Inputs.of(file.toString())).steps().stream()
                  .filter(step -> step.getRank() == 0 && step.getWork() != null)
                  .toList();
      if (steps.isEmpty()) {
        throw new BadInputException(file + ": the benchmark needs a trace with steps");
      }
      long firstNs = steps.get(0).getMark().getBeginNs();
      ops.removeIf(op -> !op.launched() || op.launchNs() < firstNs);
      return new Trace(steps, ops);
    }

    long lengthNs() {
      return steps.get(steps.size() - 1).getEndNs()
          + 1_000_000
          - steps.get(0).getMark().getBeginNs();
    }
  }

  private final Trace trace;
  private final boolean corrected;
  private final Consumer<SpecificRecord> outlet;
  private final SplittableRandom random;
  private final LiveStream steps;
  private final LiveStream work;
  private final List<StepMark> marks = new ArrayList<>();
  private final WorkColumnsCodec.Chunker chunker;
  private long nowNs = VirtualDeployment.START_NS;
  private long stepCount;
  private long kernels;

  /**
   * When corrected, each repeat is followed by the same steps unprofiled, which are its baseline.
   */
  TracedRun(Trace trace, int number, boolean corrected, Consumer<SpecificRecord> outlet) {
    this.trace = trace;
    this.corrected = corrected;
    this.outlet = outlet;
    this.random = new SplittableRandom(number);
    String id = "simulated-" + number;
    this.steps = new LiveStream(id, StreamKind.STEPS, 0, 0);
    this.work = new LiveStream(id, StreamKind.KERNELS, 0, 0);
    this.chunker =
        new WorkColumnsCodec.Chunker(
            columns ->
                outlet.accept(
                    new KernelBatch(
                        work.next(WorkColumnsCodec.lastLaunchNs(columns), null), columns)));
    outlet.accept(
        RunRecord.newBuilder()
            .setRunId(id)
            .setName(id)
            .setSimulated(true)
            .setStreams(
                List.of(new StreamId(StreamKind.STEPS, 0), new StreamId(StreamKind.KERNELS, 0)))
            .setSettings(
                new RunSettings(
                    CorrectionMode.MATCHED, 2000, AgentOptions.DEFAULT_SEGMENT.toNanos()))
            .build());
  }

  long kernels() {
    return kernels;
  }

  /** Sends what an agent would in about a second. */
  void runOneSecond() {
    for (long untilNs = nowNs + SECOND_NS; nowNs < untilNs; ) {
      repeatCaptured();
      if (corrected) {
        repeatUnprofiled();
      }
    }
    outlet.accept(
        new StepBatch(
            steps.next(nowNs, stepCount), List.copyOf(marks), List.of(), null, List.of()));
    marks.clear();
    chunker.flush();
    outlet.accept(Batches.empty(work.next(nowNs, null)));
  }

  void end() {
    outlet.accept(steps.end(true, stepCount));
    outlet.accept(work.end(true, 0));
  }

  private void repeatCaptured() {
    long shiftNs = nowNs - trace.steps().get(0).getMark().getBeginNs();
    nowNs += trace.lengthNs();
    for (StepTimeline step : trace.steps()) {
      StepMark mark = step.getMark();
      marks.add(
          StepMark.newBuilder(mark)
              .setStep(stepCount++)
              .setBeginNs(mark.getBeginNs() + shiftNs)
              .setHostEndNs(mark.getHostEndNs() + shiftNs + random.nextInt(JITTER_NS))
              .setCaptureEndNs(null)
              .build());
    }
    marks.get(marks.size() - 1).setCaptureEndNs(nowNs);
    long launchNs = Long.MIN_VALUE;
    long launchJitterNs = 0;
    for (GpuOp op : trace.ops()) {
      launchJitterNs = op.firstOfLaunch() ? random.nextInt(JITTER_NS) : launchJitterNs;
      launchNs = Math.min(nowNs - 1, Math.max(launchNs, op.launchNs() + shiftNs + launchJitterNs));
      chunker.accept(
          new GpuOp(
              op.kind(),
              op.name(),
              true,
              op.firstOfLaunch(),
              launchNs,
              jittered(op.launchCostNs()),
              op.timed(),
              op.startNs() + shiftNs + random.nextInt(JITTER_NS),
              jittered(op.durationNs()),
              op.device(),
              op.stream(),
              op.geometry(),
              op.sizeBytes(),
              op.operator(),
              op.inputDims()));
      kernels += op.kind() == GpuOp.Kind.KERNEL ? 1 : 0;
    }
  }

  private void repeatUnprofiled() {
    for (StepTimeline step : trace.steps()) {
      long wallNs = jittered((long) (step.getWallNs() * UNPROFILED_SHARE));
      marks.add(
          StepMark.newBuilder()
              .setStep(stepCount++)
              .setShape(step.getMark().getShape())
              .setBeginNs(nowNs)
              .setHostEndNs(nowNs + wallNs)
              .build());
      nowNs += wallNs;
    }
  }

  /** Within 1% either way. */
  private long jittered(long lengthNs) {
    return Math.round(lengthNs * random.nextDouble(0.99, 1.01));
  }
}
