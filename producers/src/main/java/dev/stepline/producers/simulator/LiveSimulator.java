package dev.stepline.producers.simulator;

import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.GpuOp;
import dev.stepline.schemas.UnixClock;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.SplittableRandom;
import java.util.UUID;
import java.util.concurrent.Semaphore;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Consumer;
import java.util.stream.IntStream;

/**
 * The simulated engine in real time, at an agent's socket. Its runs say that they are simulated.
 */
public final class LiveSimulator implements AutoCloseable {
  private static final int LAYERS = 16;
  private static final long LAUNCH_OVERHEAD_NS = 9_000;

  private static final long EXCHANGE_EVERY_NS = 100_000_000;
  private static final int EXCHANGES_A_PROGRESS = 10;
  private static final int DROPPED_STEPS = 100;

  private final LiveScenario scenario;
  private final Path socket;
  private final Consumer<String> runIds;
  private final SimulatedGpus gpus;

  private final Semaphore running = new Semaphore(1);
  private final long clockOffsetNs = UnixClock.nowNs() - System.nanoTime();
  private List<SimulatedWorker> workers = List.of();
  private volatile boolean stopping;

  private long busySinceExchangeNs;

  public LiveSimulator(LiveScenario scenario, Path socket, Consumer<String> runIds) {
    this.scenario = scenario;
    this.socket = socket;
    this.runIds = runIds;
    this.gpus = new SimulatedGpus(scenario.ranks());
  }

  public SimulatedGpus gpus() {
    return gpus;
  }

  /** Returns at the scenario's end, when it is closed, or when its thread is interrupted. */
  public void run() {
    running.acquireUninterruptibly();
    try {
      long startNs = nowNs();
      Engine engine =
          new Engine(
              new Engine.Plan(scenario.ranks(), LAYERS, scenario.faults(), false),
              new SplittableRandom(scenario.seed()),
              startNs);
      startWorkers(engine);
      serve(engine, startNs);
    } finally {
      workers.forEach(SimulatedWorker::close);
      running.release();
    }
  }

  private void serve(Engine engine, long startNs) {
    long endNs =
        scenario.length().isZero() ? Long.MAX_VALUE : startNs + scenario.length().toNanos();

    long freeNs = startNs;
    for (long round = 1;
        !stopping && !Thread.currentThread().isInterrupted() && freeNs < endNs;
        round++) {
      long untilNs = startNs + round * EXCHANGE_EVERY_NS;
      sleepUntil(untilNs);
      inject(engine, untilNs - startNs);
      Conditions conditions = engine.conditionsAt(untilNs);
      boolean hung = conditions.has(Fault.Kind.HANG);
      for (int rank = 0; rank < workers.size(); rank++) {
        workers.get(rank).setHung(hung, rank < workers.size() - 1, freeNs);
      }
      while (!hung && engine.readyNs(freeNs) < untilNs) {
        freeNs = runStep(engine, engine.readyNs(freeNs), conditions);
      }
      freeNs = Math.max(freeNs, untilNs);
      gpus.set(Math.min(100, 100 * busySinceExchangeNs / EXCHANGE_EVERY_NS), conditions);
      busySinceExchangeNs = 0;
      for (SimulatedWorker worker : workers) {
        worker.exchange(freeNs);
        if (round % EXCHANGES_A_PROGRESS == 1) {
          worker.reportProgress(freeNs, false);
        }
      }
    }
    // An interrupted thread could not write to its sockets.
    Thread.interrupted();
    for (SimulatedWorker worker : workers) {
      worker.reportProgress(freeNs, true);
    }
  }

  /** Gives the earliest time at which the next step can begin. */
  private long runStep(Engine engine, long beginNs, Conditions conditions) {
    boolean profiled = false;
    for (SimulatedWorker worker : workers) {
      profiled |= worker.beginStep(beginNs, conditions.has(Fault.Kind.COLLECTOR_BUSY));
    }
    Engine.Step step = engine.step(beginNs, profiled);
    long[] endsNs = step.pass().endsNs(beginNs, profiled ? LAUNCH_OVERHEAD_NS : 0);
    long nextNs = Arrays.stream(endsNs).max().orElseThrow() + Engine.BETWEEN_STEPS_NS;
    List<List<GpuOp>> ops =
        profiled
            ? step.pass().layOut(beginNs, LAUNCH_OVERHEAD_NS)
            : Collections.nCopies(workers.size(), List.of());
    for (int rank = 0; rank < workers.size(); rank++) {
      workers.get(rank).endStep(step, beginNs, endsNs[rank], nextNs, ops.get(rank));
    }
    busySinceExchangeNs += step.pass().workNs();
    return nextNs;
  }

  private void inject(Engine engine, long elapsedNs) {
    for (Fault fault : scenario.faults()) {
      long sinceNs = elapsedNs - fault.from().toNanos();
      if (sinceNs > 0 && sinceNs <= EXCHANGE_EVERY_NS) {

        if (fault.kind() == Fault.Kind.DROP) {
          workers.forEach(worker -> worker.dropSteps(DROPPED_STEPS));
        } else if (fault.kind() == Fault.Kind.CRASH) {
          workers.forEach(SimulatedWorker::close);
          startWorkers(engine);
        }
      }
    }
  }

  private void startWorkers(Engine engine) {
    String instance = UUID.randomUUID().toString();
    workers =
        IntStream.range(0, scenario.ranks())
            .mapToObj(
                rank ->
                    new SimulatedWorker(
                        socket,
                        SimulatedGpus.hello(
                            instance,
                            rank,
                            scenario.ranks(),
                            ProcessHandle.current().pid(),
                            engine.details(),
                            engine.modelConfig())))
            .toList();
    engine.restart();
    if (!workers.stream().allMatch(SimulatedWorker::connect)) {
      throw new BadInputException(
          socket
              + ": no agent is listening; start stepline agent, or give --bootstrap or --out to run one here");
    }
    runIds.accept(workers.get(0).runId());
  }

  private void sleepUntil(long timeNs) {
    while (nowNs() < timeNs && !Thread.currentThread().isInterrupted()) {
      LockSupport.parkNanos(timeNs - nowNs());
    }
  }

  private long nowNs() {
    return System.nanoTime() + clockOffsetNs;
  }

  /** Ends the run in good order, and waits for that. */
  @Override
  public void close() {
    stopping = true;
    running.acquireUninterruptibly();
    running.release();
  }
}
