package dev.stepline.producers.simulator;

import dev.stepline.producers.agent.AgentOptions;
import dev.stepline.producers.capture.CapturePolicy;
import dev.stepline.producers.capture.OverheadMeter;
import dev.stepline.producers.link.Hello;
import dev.stepline.producers.link.LiveStream;
import dev.stepline.producers.link.WorkerProgress;
import dev.stepline.schemas.GpuOp;
import dev.stepline.schemas.WorkColumnsCodec;
import dev.stepline.schemas.avro.CaptureRequest;
import dev.stepline.schemas.avro.GpuSample;
import dev.stepline.schemas.avro.KernelBatch;
import dev.stepline.schemas.avro.MetricBatch;
import dev.stepline.schemas.avro.MetricSample;
import dev.stepline.schemas.avro.NvmlBatch;
import dev.stepline.schemas.avro.Pulse;
import dev.stepline.schemas.avro.RankStatus;
import dev.stepline.schemas.avro.StepBatch;
import dev.stepline.schemas.avro.StepMark;
import dev.stepline.schemas.avro.StreamKind;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.function.Consumer;
import java.util.stream.LongStream;
import org.apache.avro.specific.SpecificRecord;

/**
 * A live deployment in simulated time, under changing traffic and with lifelike noise. It gives the
 * batches that an agent would, once a second, and captures as an agent does: once a minute and on
 * request, within the budget. It also knows how much its faults cost.
 */
public final class VirtualDeployment {
  public static final long START_NS = Simulator.START_NS;
  private static final long SECOND_NS = 1_000_000_000;
  private static final int LAYERS = 16;
  private static final int SAMPLES_A_SECOND = 10;
  private static final int STATUS_EVERY_SECONDS = 10;
  private static final long LAUNCH_OVERHEAD_NS = 9_000;
  private static final int NOT_CAPTURING = -1;

  private record Rank(
      Hello hello,
      LiveStream steps,
      LiveStream work,
      LiveStream samples,
      List<StepMark> marks,
      List<GpuOp> ops) {}

  private final CapturePolicy policy = CapturePolicy.DEFAULTS;
  private final OverheadMeter meter = new OverheadMeter(policy.budgetShare());
  private final Engine engine;
  private final Consumer<SpecificRecord> outlet;
  private final List<Rank> ranks = new ArrayList<>();
  private final LiveStream metrics;
  private long nowNs = START_NS;
  private long freeNs = START_NS;
  private long steppedUntilNs;
  private long steps;
  private long lastCaptureNs = START_NS;
  private int captureOffset = NOT_CAPTURING;
  private long wantedUntilNs;
  private long stuckNs;
  private long faultyNs;
  private long healthyNs;

  public VirtualDeployment(
      long seed, int worldSize, List<Fault> faults, Consumer<SpecificRecord> outlet) {
    this.engine =
        new Engine(
            new Engine.Plan(worldSize, LAYERS, faults, true), new SplittableRandom(seed), START_NS);
    this.outlet = outlet;
    for (int rank = 0; rank < worldSize; rank++) {
      Hello hello =
          SimulatedGpus.hello(
              "virtual " + seed, rank, worldSize, 0, engine.details(), engine.modelConfig());
      ranks.add(
          new Rank(
              hello,
              new LiveStream(hello.runId(0), StreamKind.STEPS, rank, 0),
              new LiveStream(hello.runId(0), StreamKind.KERNELS, rank, 0),
              new LiveStream(hello.runId(0), StreamKind.NVML, rank, 0),
              new ArrayList<>(),
              new ArrayList<>()));
    }
    this.metrics = new LiveStream(ranks.get(0).hello().runId(0), StreamKind.METRICS, 0, 0);
    outlet.accept(ranks.get(0).hello().runRecord(0, AgentOptions.DEFAULT_SEGMENT.toNanos()));
  }

  public long nowNs() {
    return nowNs;
  }

  /** Takes a record of the control topic. */
  public void accept(CaptureRequest request) {
    wantedUntilNs = captureOffset == NOT_CAPTURING ? request.getExpiresNs() : wantedUntilNs;
  }

  /**
   * By what share the steps under a fault took longer than they would have with the same shapes.
   */
  public double slowdown() {
    return (double) faultyNs / Math.max(1, healthyNs) - 1;
  }

  /** How many gaps between two tokens of a request there have been, and their sum. */
  public long[] tokenGaps() {
    return engine.scheduler().tokenGaps();
  }

  public void runOneSecond() {
    nowNs += SECOND_NS;
    Conditions conditions = engine.conditionsAt(nowNs - SECOND_NS);
    stuckNs = conditions.has(Fault.Kind.HANG) ? stuckNs + SECOND_NS : 0;
    long workNs = 0;
    while (stuckNs == 0 && engine.readyNs(freeNs) < nowNs) {
      workNs += runStep(engine.readyNs(freeNs));
    }
    freeNs = Math.max(freeNs, nowNs);
    if (wantedUntilNs > nowNs || nowNs - lastCaptureNs >= policy.every().toNanos()) {
      captureIfAllowed();
    }
    for (Rank rank : ranks) {
      send(rank, conditions, Math.min(100, 100 * workNs / SECOND_NS));
    }
    outlet.accept(
        new MetricBatch(
            metrics.next(nowNs, null),
            List.of(
                new MetricSample(
                    nowNs - 1,
                    "vllm:kv_cache_usage_perc",
                    Map.of(),
                    engine.scheduler().kvUsage()))));
  }

  private void captureIfAllowed() {
    if (captureOffset == NOT_CAPTURING && meter.allowsCapture()) {
      captureOffset = 0;
      wantedUntilNs = 0;
      lastCaptureNs = nowNs;
    }
  }

  /** A capture has a transition at each end. Gives the step's GPU time. */
  private long runStep(long beginNs) {
    boolean profiled = captureOffset != NOT_CAPTURING;
    boolean captured = captureOffset > 0 && captureOffset <= policy.steps();
    captureOffset = profiled && captureOffset <= policy.steps() ? captureOffset + 1 : NOT_CAPTURING;
    Engine.Step step = engine.step(beginNs, profiled);
    long[] endsNs = step.pass().endsNs(beginNs, profiled ? LAUNCH_OVERHEAD_NS : 0);
    freeNs = Arrays.stream(endsNs).max().orElseThrow() + Engine.BETWEEN_STEPS_NS;
    List<List<GpuOp>> ops = captured ? step.pass().layOut(beginNs, LAUNCH_OVERHEAD_NS) : List.of();
    for (int rank = 0; rank < ranks.size(); rank++) {
      StepMark mark =
          step.mark(steps, beginNs, endsNs[rank], profiled, captured ? Long.valueOf(freeNs) : null);
      ranks.get(rank).marks().add(mark);
      ranks.get(rank).ops().addAll(captured ? ops.get(rank) : List.of());
      if (rank == 0) {
        meter.add(mark);
      }
    }
    if (!profiled && !engine.conditionsAt(beginNs).strengths().isEmpty()) {
      faultyNs += freeNs - (step.busyBefore() ? steppedUntilNs : beginNs);
      healthyNs += step.healthy().get().endsNs(0, 0)[0] + Engine.BETWEEN_STEPS_NS;
    }
    steppedUntilNs = freeNs;
    steps++;
    return step.pass().workNs();
  }

  private void send(Rank rank, Conditions conditions, long busyPct) {
    int index = rank.hello().rank();
    RankStatus status =
        (nowNs - START_NS) / SECOND_NS % STATUS_EVERY_SECONDS != 1
            ? null
            : rank.hello()
                .status(uuid -> Map.of())
                .setCollector(WorkerProgress.READY)
                .setOverhead(index == 0 ? meter.report() : null)
                .build();
    outlet.accept(
        new StepBatch(
            rank.steps().next(freeNs - stuckNs, steps),
            List.copyOf(rank.marks()),
            List.of(),
            status,
            List.of()));
    outlet.accept(
        new KernelBatch(
            rank.work().next(freeNs - stuckNs, null), WorkColumnsCodec.encode(rank.ops())));
    rank.marks().clear();
    rank.ops().clear();
    List<GpuSample> samples =
        LongStream.range(-SAMPLES_A_SECOND, 0)
            .mapToObj(
                i ->
                    SimulatedGpus.reading(
                        index,
                        ranks.size(),
                        nowNs + i * SECOND_NS / SAMPLES_A_SECOND,
                        busyPct,
                        conditions))
            .toList();
    long launched = steps + (stuckNs > 0 && index < ranks.size() - 1 ? 1 : 0);
    outlet.accept(
        new NvmlBatch(
            rank.samples().next(nowNs, null), samples, new Pulse(launched, stuckNs, 0L, false)));
  }

  /** Ends the run in good order. */
  public void end() {
    for (Rank rank : ranks) {
      outlet.accept(rank.steps().end(true, steps));
      outlet.accept(rank.work().end(true, 0));
      outlet.accept(rank.samples().end(true, 0));
    }
    outlet.accept(metrics.end(true, 0));
  }
}
