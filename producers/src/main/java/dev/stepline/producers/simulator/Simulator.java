package dev.stepline.producers.simulator;

import dev.stepline.producers.events.RunEvents;
import dev.stepline.producers.spool.Sequence;
import dev.stepline.producers.spool.Spool;
import dev.stepline.schemas.GpuOp;
import dev.stepline.schemas.WorkColumnsCodec;
import dev.stepline.schemas.avro.CorrectionMode;
import dev.stepline.schemas.avro.Device;
import dev.stepline.schemas.avro.GpuSample;
import dev.stepline.schemas.avro.InputSource;
import dev.stepline.schemas.avro.RunRecord;
import dev.stepline.schemas.avro.RunSettings;
import dev.stepline.schemas.avro.StepMark;
import dev.stepline.schemas.avro.WorkColumns;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.stream.IntStream;

/**
 * A seeded model of a vLLM deployment that knows what each captured step would have been with no
 * profiler. Its figures are invented, and its run says so.
 */
public final class Simulator {
  /** 2026-01-01 14:04:40 UTC. */
  static final long START_NS = 1_767_276_280_000_000_000L;

  private static final long SAMPLE_EVERY_NS = 100_000_000;

  /** A captured step of one rank as it would have run unprofiled. */
  public record TrueStep(int rank, long step, long beginNs, long wallNs, List<GpuOp> kernels) {}

  public record Simulation(RunEvents events, List<TrueStep> truth) {}

  private record Rank(
      Sequence<StepMark> steps, Sequence<WorkColumns> work, WorkColumnsCodec.Chunker chunker) {}

  private final Scenario scenario;
  private final Engine engine;
  private final List<Rank> ranks = new ArrayList<>();
  private final Sequence<GpuSample> samples;
  private final List<TrueStep> truth = new ArrayList<>();
  private long sampledUntilNs = START_NS;
  private long busySinceSampleNs;

  private Simulator(Scenario scenario, Spool spool) {
    this.scenario = scenario;
    this.engine =
        new Engine(
            new Engine.Plan(scenario.ranks(), scenario.layers(), scenario.faults(), false),
            new SplittableRandom(scenario.seed()),
            START_NS);
    this.samples = spool.sequence(GpuSample.class);
    for (int rank = 0; rank < scenario.ranks(); rank++) {
      Sequence<WorkColumns> work = spool.sequence(WorkColumns.class);
      ranks.add(
          new Rank(spool.sequence(StepMark.class), work, new WorkColumnsCodec.Chunker(work::add)));
    }
  }

  /** The events can be read for as long as the spool is open. */
  public static Simulation simulate(Scenario scenario, Spool spool) {
    Simulator simulator = new Simulator(scenario, spool);

    long nowNs = START_NS;
    for (int step = 0; step < scenario.steps(); step++) {
      nowNs = simulator.runStep(step, simulator.engine.readyNs(nowNs)) + Engine.BETWEEN_STEPS_NS;
      simulator.sample(nowNs);
    }
    return new Simulation(simulator.events(), simulator.truth);
  }

  /** Returns when the last rank ends. */
  private long runStep(int number, long beginNs) {
    boolean captured = scenario.isCaptured(number);
    Engine.Step step = engine.step(beginNs, captured);
    long[] endsNs = step.pass().endsNs(beginNs, captured ? scenario.launchOverheadNs() : 0);
    long lastEndNs = Arrays.stream(endsNs).max().orElseThrow();
    for (int rank = 0; rank < ranks.size(); rank++) {
      ranks
          .get(rank)
          .steps()
          .add(
              step.mark(
                  number,
                  beginNs,
                  endsNs[rank],
                  captured,
                  captured ? Long.valueOf(lastEndNs + Engine.BETWEEN_STEPS_NS) : null));
    }
    if (captured) {
      List<List<GpuOp>> measured = step.pass().layOut(beginNs, scenario.launchOverheadNs());
      List<List<GpuOp>> unprofiled = step.pass().layOut(beginNs, 0);
      long[] trueEndsNs = step.pass().endsNs(beginNs, 0);
      for (int rank = 0; rank < ranks.size(); rank++) {
        measured.get(rank).forEach(ranks.get(rank).chunker());
        truth.add(
            new TrueStep(
                rank,
                number,
                beginNs,
                trueEndsNs[rank] - beginNs,
                unprofiled.get(rank).stream()
                    .filter(op -> op.kind() == GpuOp.Kind.KERNEL)
                    .toList()));
      }
    }
    busySinceSampleNs += step.pass().workNs();
    return lastEndNs;
  }

  private void sample(long nowNs) {
    if (nowNs - sampledUntilNs < SAMPLE_EVERY_NS) {
      return;
    }
    long busyPct = Math.min(100, 100 * busySinceSampleNs / (nowNs - sampledUntilNs));
    for (int rank = 0; rank < ranks.size(); rank++) {
      samples.add(
          SimulatedGpus.reading(rank, ranks.size(), nowNs, busyPct, engine.conditionsAt(nowNs)));
    }
    sampledUntilNs = nowNs;
    busySinceSampleNs = 0;
  }

  private RunEvents events() {
    RunEvents events =
        new RunEvents(
            RunRecord.newBuilder()
                .setSimulated(true)
                .setLayerKinds(
                    IntStream.range(0, scenario.layers())
                        .mapToObj(
                            layer ->
                                ForwardPass.slides(layer)
                                    ? "sliding-window dense"
                                    : "full-attention dense")
                        .toList())
                .setSettings(RunSettings.newBuilder().setMode(CorrectionMode.MATCHED).build())
                .setSources(
                    List.of(
                        new InputSource(
                            "simulator, seed " + scenario.seed(),
                            "simulator",
                            false,
                            null,
                            List.of())))
                .setDevices(
                    IntStream.range(0, ranks.size())
                        .mapToObj(
                            rank ->
                                new Device(
                                    rank,
                                    rank,
                                    SimulatedGpus.NAME,
                                    SimulatedGpus.uuid(rank),
                                    Map.of()))
                        .toList()));
    for (int rank = 0; rank < ranks.size(); rank++) {
      ranks.get(rank).chunker().flush();
      events.addSteps(rank, ranks.get(rank).steps());
      events.addWork(rank, ranks.get(rank).work());
    }
    events.addSamples(0, samples);
    return events;
  }
}
