package dev.stepline.benchmark;

import com.fasterxml.jackson.databind.ObjectMapper;
import dev.stepline.producers.simulator.VirtualDeployment;
import dev.stepline.schemas.AvroTrust;
import dev.stepline.schemas.Threads;
import dev.stepline.schemas.avro.RunRecord;
import dev.stepline.schemas.avro.StepBatch;
import dev.stepline.topology.SteplineTopology;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import java.util.stream.IntStream;
import org.apache.avro.specific.SpecificRecord;
import org.apache.kafka.common.TopicPartition;

/**
 * The measuring behind scripts/soak: sends so many steps through a real service, and prints what it
 * holds after each tenth. Four runs last throughout. Others come and go beside them: a third end in
 * good order, a third fall silent, and a third never send their record.
 */
public final class Soak {
  private static final int LASTING_RUNS = 4;
  private static final int SAMPLES = 10;

  private final BenchmarkLog log;
  private final RunningService service;
  private final Map<String, Integer> stateBytesByKey = new HashMap<>();
  private final Map<TopicPartition, Long> changelogReadUntil = new HashMap<>();
  private volatile long steps;
  private int passingRuns;

  private Soak(BenchmarkLog log, RunningService service) {
    this.log = log;
    this.service = service;
  }

  public static void main(String[] arguments) throws Exception {
    AvroTrust.ensure();
    try (BenchmarkLog log = new BenchmarkLog();
        RunningService service =
            new RunningService(
                log, "--give-up-after", "10s", "--forget-after", "20s", "--files", arguments[1])) {
      new Soak(log, service).run(Long.parseLong(arguments[0]));
    }
  }

  private void run(long allSteps) throws Exception {
    List<VirtualDeployment> lasting =
        IntStream.range(0, LASTING_RUNS)
            .mapToObj(seed -> new VirtualDeployment(seed, 1, List.of(), this::send))
            .toList();
    // While this thread waits or measures, the lasting runs must not fall silent.
    ScheduledExecutorService pulse = Threads.scheduler("soak-pulse");
    Threads.repeat(pulse, Duration.ofSeconds(2), () -> runFor(1, lasting), System.err::println);
    for (int sample = 1; sample <= SAMPLES; sample++) {
      while (steps < allSteps * sample / SAMPLES) {
        runFor(60, lasting);
        addPassingRun();
        service.awaitAnalysed();
        // The sink may lag, but not without end.
        service.await(() -> steps - service.collectStoredSteps() < 300_000);
      }
      print();
    }
    pulse.shutdown();
    pulse.awaitTermination(1, TimeUnit.MINUTES);
    lasting.forEach(VirtualDeployment::end);
    service.awaitAnalysed();
    service.await(() -> service.collectStoredSteps() >= steps && openRuns() == 0);
    print();
  }

  private void addPassingRun() {
    int kind = passingRuns % 3;
    Consumer<SpecificRecord> withoutRecord =
        event -> Optional.of(event).filter(each -> !(each instanceof RunRecord)).ifPresent(log);
    var run =
        new VirtualDeployment(
            LASTING_RUNS + passingRuns++, 1, List.of(), kind == 2 ? withoutRecord : this::send);
    runFor(10, List.of(run));
    if (kind == 0) {
      run.end();
    }
  }

  private synchronized void runFor(int seconds, List<VirtualDeployment> runs) {
    for (int second = 0; second < seconds; second++) {
      runs.forEach(VirtualDeployment::runOneSecond);
    }
  }

  private synchronized void send(SpecificRecord event) {
    steps += event instanceof StepBatch batch ? batch.getSteps().size() : 0;
    log.accept(event);
  }

  /** From the store's changelog, which also shows what a restart would have to load. */
  private long openRuns() throws Exception {
    log.readOn(
        SteplineTopology.changelogOf("stepline"),
        changelogReadUntil,
        entry ->
            stateBytesByKey.compute(
                entry.key(), (key, before) -> entry.value() == null ? null : entry.value().length));
    return stateBytesByKey.keySet().stream().filter(key -> key.startsWith("open/")).count();
  }

  private void print() throws Exception {
    Map<String, Long> figures = new TreeMap<>();
    figures.put("heap_bytes", service.heapBytes());
    figures.put("resident_bytes", service.residentBytes());
    figures.put("folder_bytes", service.dataFolderBytes());
    figures.put("steps", steps);
    figures.put("stored_steps", service.collectStoredSteps());
    figures.put("runs", (long) LASTING_RUNS + passingRuns);
    figures.put("open_runs", openRuns());
    figures.put(
        "state_bytes",
        stateBytesByKey.entrySet().stream()
            .mapToLong(entry -> entry.getKey().length() + entry.getValue())
            .sum());
    System.out.println(new ObjectMapper().writeValueAsString(figures));
  }
}
