package dev.stepline.benchmark;

import com.fasterxml.jackson.databind.ObjectMapper;
import dev.stepline.producers.simulator.VirtualDeployment;
import dev.stepline.schemas.AvroTrust;
import dev.stepline.schemas.avro.StepBatch;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import java.util.stream.IntStream;
import org.apache.avro.specific.SpecificRecord;

/**
 * The measuring behind scripts/sizing: what a warm service uses while simulated deployments send at
 * the pace of real ones. The first argument is its --files. Each other is RUNS,RANKS, and gives one
 * JSON object.
 */
public final class Sizing {
  /** Whole segments, so that each fleet pays for as many as it fills. */
  private static final int PACED_SECONDS = 120;

  private static final int WARM_UP_SECONDS = 130;

  private Sizing() {}

  public static void main(String[] arguments) throws Exception {
    AvroTrust.ensure();
    try (BenchmarkLog log = new BenchmarkLog();
        RunningService service = new RunningService(log, "--files", arguments[0])) {
      int seed = 0;
      for (String argument : List.of(arguments).subList(1, arguments.length)) {
        String[] words = argument.split(",");
        measure(log, service, seed, Integer.parseInt(words[0]), Integer.parseInt(words[1]));
        seed += Integer.parseInt(words[0]);
      }
    }
  }

  private static void measure(
      BenchmarkLog log, RunningService service, int firstSeed, int runs, int ranks)
      throws Exception {
    long storedBefore = service.collectStoredSteps();
    long[] steps = {0};
    Consumer<SpecificRecord> counting =
        event -> steps[0] += event instanceof StepBatch batch ? batch.getSteps().size() : 0;
    List<VirtualDeployment> fleet =
        IntStream.range(firstSeed, firstSeed + runs)
            .mapToObj(seed -> new VirtualDeployment(seed, ranks, List.of(), counting.andThen(log)))
            .toList();
    Map<String, Long> storedBytesBefore = service.storedBytes();
    // As fast as it goes, to have the code compiled and the references learned.
    for (int second = 0; second < WARM_UP_SECONDS; second++) {
      fleet.forEach(VirtualDeployment::runOneSecond);
    }
    service.awaitAnalysed();
    awaitQuiet(service);
    long stepsBefore = steps[0];
    Map<String, Long> kafkaBefore = log.bytesByTopic();
    double cpuBefore = service.cpuSeconds();
    sendInRealTime(fleet, log);
    service.awaitAnalysed();
    awaitQuiet(service);
    Map<String, Object> figures =
        new TreeMap<>(
            Map.of(
                "runs",
                runs,
                "ranks",
                ranks,
                "seconds",
                PACED_SECONDS,
                "steps",
                steps[0] - stepsBefore,
                "cpu_s",
                service.cpuSeconds() - cpuBefore,
                "kafka_bytes",
                growth(kafkaBefore, log.bytesByTopic())));
    figures.put("heap_bytes", service.heapBytes());
    fleet.forEach(VirtualDeployment::end);
    log.flush();
    service.await(() -> service.collectStoredSteps() - storedBefore == steps[0]);
    figures.put("stored_bytes", growth(storedBytesBefore, service.storedBytes()));
    figures.put("stored_seconds", WARM_UP_SECONDS + PACED_SECONDS);
    System.out.println(new ObjectMapper().writeValueAsString(figures));
  }

  /** Hosts do not send at the same moment, and each has a producer of its own. */
  private static void sendInRealTime(List<VirtualDeployment> fleet, BenchmarkLog log)
      throws InterruptedException {
    long startNs = System.nanoTime();
    for (long turn = 0; turn < (long) PACED_SECONDS * fleet.size(); turn++) {
      TimeUnit.NANOSECONDS.sleep(startNs + turn * 1_000_000_000 / fleet.size() - System.nanoTime());
      fleet.get((int) (turn % fleet.size())).runOneSecond();
      log.flush();
    }
  }

  /** Until the sink has stored nothing for a while. */
  private static void awaitQuiet(RunningService service) throws Exception {
    for (long before = -1; service.collectStoredSteps() != before; ) {
      before = service.collectStoredSteps();
      Thread.sleep(4000);
    }
  }

  private static Map<String, Long> growth(Map<String, Long> before, Map<String, Long> after) {
    after.replaceAll((name, bytes) -> bytes - before.getOrDefault(name, 0L));
    return after;
  }
}
