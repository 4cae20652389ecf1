package dev.stepline.faults;

import dev.stepline.analysis.RunAnalysis;
import dev.stepline.producers.simulator.Fault;
import dev.stepline.producers.simulator.VirtualDeployment;
import dev.stepline.schemas.avro.CaptureRequest;
import dev.stepline.schemas.avro.RunRecord;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.function.Consumer;
import org.apache.avro.specific.SpecificRecord;

/**
 * Some simulated engines, whose batches go both to Kafka and to the oracle. Each slows down at some
 * point, so that there are findings, and one that ends is replaced. Every third has a host whose
 * clock is minutes off.
 */
final class SimulatedFleet {
  private static final List<Fault.Kind> SLOWDOWNS =
      List.of(Fault.Kind.THROTTLE, Fault.Kind.SLOW_HOST, Fault.Kind.SLOW_KERNEL, Fault.Kind.EAGER);
  private static final long SKEW_NS = Duration.ofMinutes(4).toNanos();

  private final Random random;
  private final Oracle oracle;
  private final Consumer<SpecificRecord> outlet;
  private final List<Engine> engines = new ArrayList<>();
  private int started;

  private final class Engine {
    private final VirtualDeployment deployment;
    private final RunAnalysis analysis = oracle.analysis(this::capture);
    private int secondsLeft = 60 + random.nextInt(120);
    private String runId;

    Engine(int number) {
      Duration from = Duration.ofSeconds(12 + random.nextInt(20));
      Fault fault =
          new Fault(
              SLOWDOWNS.get(random.nextInt(SLOWDOWNS.size())), from, from.plusSeconds(15), 0.5);
      SkewedHost host =
          number % 3 == 0
              ? new SkewedHost(rank -> rank == 1, random.nextBoolean() ? SKEW_NS : -SKEW_NS)
              : SkewedHost.NONE;
      deployment =
          new VirtualDeployment(
              random.nextLong(),
              number % 3 == 0 ? 2 : 1,
              List.of(fault),
              event -> send(host.apply(event)));
    }

    private void capture(CaptureRequest request) {
      deployment.accept(request);
    }

    private void send(SpecificRecord event) {
      if (event instanceof RunRecord run) {
        run.getSettings().setSegmentNs(Deployment.SEGMENT.toNanos());
        runId = run.getRunId();
      }
      outlet.accept(event);
      analysis.accept(event);
    }
  }

  SimulatedFleet(int size, long seed, Oracle oracle, Consumer<SpecificRecord> outlet) {
    this.random = new Random(seed);
    this.oracle = oracle;
    this.outlet = outlet;
    while (engines.size() < size) {
      engines.add(new Engine(started++));
    }
  }

  synchronized void run(int seconds) {
    for (int second = 0; second < seconds; second++) {
      engines.replaceAll(
          engine -> {
            engine.deployment.runOneSecond();
            if (--engine.secondsLeft > 0) {
              return engine;
            }
            engine.deployment.end();
            return new Engine(started++);
          });
    }
  }

  synchronized String someRun() {
    return engines.get(0).runId;
  }

  synchronized void end() {
    engines.forEach(engine -> engine.deployment.end());
    engines.clear();
  }
}
