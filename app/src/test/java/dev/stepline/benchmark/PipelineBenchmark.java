package dev.stepline.benchmark;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.ObjectMapper;
import dev.stepline.connectors.sink.TimelineTopic;
import dev.stepline.producers.simulator.VirtualDeployment;
import dev.stepline.schemas.AvroTrust;
import dev.stepline.schemas.Topics;
import dev.stepline.schemas.avro.CorrectionMode;
import dev.stepline.schemas.avro.StepBatch;
import dev.stepline.schemas.avro.StepTimeline;
import dev.stepline.schemas.avro.TimelineEntry;
import dev.stepline.schemas.avro.TimelinePart;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.Consumer;
import java.util.stream.IntStream;
import org.apache.avro.specific.SpecificRecord;

/**
 * The measuring behind the Kafka rows of scripts/benchmark. Its arguments are a part and that
 * part's own, and it prints one JSON object for each workload.
 */
public final class PipelineBenchmark {
  /** What the timelines topic held after one pass. */
  private record Output(long steps, long kernels, long correctedKernels) {}

  /** Simulated deployments under an agent's usual budget. */
  private record Fleet(int runs, int ranks, int seconds) {}

  private static final int TRACED_RUNS = 6;

  private final LogReader reader;

  private PipelineBenchmark(LogReader reader) {
    this.reader = reader;
  }

  public static void main(String[] arguments) throws Exception {
    AvroTrust.ensure();
    try (LogReader reader = new LogReader()) {
      PipelineBenchmark benchmark = new PipelineBenchmark(reader);
      for (int i = 1; i < arguments.length; i++) {
        String[] words = arguments[i].split(",", 3);
        if (arguments[0].equals("traced")) {
          benchmark.traced(
              Path.of(words[2]), Long.parseLong(words[0]), Boolean.parseBoolean(words[1]));
        } else {
          benchmark.fleet(
              new Fleet(
                  Integer.parseInt(words[0]),
                  Integer.parseInt(words[1]),
                  Integer.parseInt(words[2])));
        }
      }
    }
  }

  private void traced(Path file, long leastKernels, boolean corrected) throws Exception {
    TracedRun.Trace trace = TracedRun.Trace.read(file);
    try (BenchmarkLog log = new BenchmarkLog()) {
      List<TracedRun> runs =
          IntStream.range(0, TRACED_RUNS)
              .mapToObj(n -> new TracedRun(trace, n, corrected, log))
              .toList();
      long kernels = 0;
      while (kernels < leastKernels) {
        runs.forEach(TracedRun::runOneSecond);
        kernels = runs.stream().mapToLong(TracedRun::kernels).sum();
      }
      runs.forEach(TracedRun::end);
      log.flush();
      // The first pass of each has the code compiled, and is the one whose output is checked.
      reader.run(LogReader.Job.TOPOLOGY, log);
      Map<String, Long> bytes = log.bytesByTopic();
      Output output = outputOf(log);
      assertThat(List.of(output.kernels(), reader.run(LogReader.Job.DECODE, log).kernels()))
          .containsOnly(kernels);
      // In the second the compiler still takes a fifth of the time, which a service pays only once.
      reader.run(LogReader.Job.TOPOLOGY, log);
      reader.run(LogReader.Job.DECODE, log);
      LogReader.Cost topology = reader.run(LogReader.Job.TOPOLOGY, log);
      LogReader.Cost decoding = reader.run(LogReader.Job.DECODE, log);
      print(
          output,
          bytes,
          Map.of("topology_cpu_s", topology.cpuSeconds(), "decode_cpu_s", decoding.cpuSeconds()));
    }
  }

  private void fleet(Fleet fleet) throws Exception {
    try (BenchmarkLog log = new BenchmarkLog()) {
      long[] steps = {0};
      Consumer<SpecificRecord> counting =
          event -> steps[0] += event instanceof StepBatch batch ? batch.getSteps().size() : 0;
      List<VirtualDeployment> runs =
          IntStream.range(0, fleet.runs())
              .mapToObj(
                  seed ->
                      new VirtualDeployment(seed, fleet.ranks(), List.of(), counting.andThen(log)))
              .toList();
      for (int second = 0; second < fleet.seconds(); second++) {
        runs.forEach(VirtualDeployment::runOneSecond);
      }
      runs.forEach(VirtualDeployment::end);
      log.flush();
      LogReader.Cost topology = reader.run(LogReader.Job.TOPOLOGY, log);
      Output output = outputOf(log);
      assertThat(output.steps()).isEqualTo(steps[0]);
      print(output, log.bytesByTopic(), Map.of("topology_cpu_s", topology.cpuSeconds()));
    }
  }

  private static Output outputOf(BenchmarkLog log) throws Exception {
    long[] sums = new long[3];
    log.read(
        Topics.TIMELINES,
        raw -> {
          if (TimelineTopic.decode(raw).getBody() instanceof TimelinePart part) {
            for (TimelineEntry entry : part.getEntries()) {
              if (entry.getValue() instanceof StepTimeline step) {
                long kernels = step.getWork() == null ? 0 : step.getWork().getKernels();
                sums[0]++;
                sums[1] += kernels;
                sums[2] += step.getCorrection().getMode() == CorrectionMode.NONE ? 0 : kernels;
              }
            }
          }
        });
    return new Output(sums[0], sums[1], sums[2]);
  }

  private static void print(Output output, Map<String, Long> bytes, Map<String, Double> times)
      throws IOException {
    Map<String, Object> all = new TreeMap<>(times);
    all.putAll(
        Map.of(
            "steps",
            output.steps(),
            "kernels",
            output.kernels(),
            "corrected_kernels",
            output.correctedKernels(),
            "bytes",
            bytes));
    System.out.println(new ObjectMapper().writeValueAsString(all));
  }
}
