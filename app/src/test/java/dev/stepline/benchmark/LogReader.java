package dev.stepline.benchmark;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.stepline.analysis.settings.RuleSettings;
import dev.stepline.connectors.Cleanup;
import dev.stepline.schemas.EventCodec;
import dev.stepline.schemas.EventSerde;
import dev.stepline.schemas.GpuOp;
import dev.stepline.schemas.KafkaAccess;
import dev.stepline.schemas.Topics;
import dev.stepline.schemas.WorkColumnsCodec;
import dev.stepline.schemas.avro.KernelBatch;
import dev.stepline.topology.SteplineTopology;
import dev.stepline.topology.Watchdog;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsConfig;

/**
 * Reads a log in a JVM of its own, so that its CPU time holds the collector, the compilers and
 * RocksDB, and not the broker. It takes one job a line, and stays warm between them.
 */
final class LogReader implements AutoCloseable {
  /** What a job does with the log. */
  enum Job {
    DECODE,
    TOPOLOGY
  }

  /** A job's CPU time, and the kernels that it counted if it was to decode them. */
  record Cost(double cpuSeconds, long kernels) {}

  private final Process process;
  private final BufferedReader answers;
  private int jobs;

  LogReader() throws IOException {
    process =
        new ProcessBuilder(java(LogReader.class))
            .redirectError(ProcessBuilder.Redirect.INHERIT)
            .start();
    answers = process.inputReader();
  }

  /** The command for a JVM that is measured. */
  static List<String> java(Class<?> main) {
    List<String> command =
        new ArrayList<>(
            List.of(Path.of(System.getProperty("java.home"), "bin", "java").toString(), "-Xmx1g"));
    // Such as -XX:StartFlightRecording, to profile it.
    Arrays.stream(System.getProperty("stepline.benchmark.flags", "").split(" "))
        .filter(flag -> !flag.isEmpty())
        .forEach(command::add);
    command.addAll(List.of("-cp", System.getProperty("java.class.path"), main.getName()));
    return command;
  }

  Cost run(Job job, BenchmarkLog log) throws IOException {
    process
        .outputWriter()
        .append(job + " " + log.bootstrap() + " benchmark-" + jobs++ + "\n")
        .flush();
    String[] answer =
        answers
            .lines()
            .filter(line -> line.matches("\\d+ \\d+"))
            .findFirst()
            .orElseThrow()
            .split(" ");
    return new Cost(Long.parseLong(answer[0]) / 1e9, Long.parseLong(answer[1]));
  }

  @Override
  public void close() throws IOException, InterruptedException {
    process.getOutputStream().close();
    process.waitFor();
  }

  public static void main(String[] none) throws Exception {
    BufferedReader lines = new BufferedReader(new InputStreamReader(System.in, UTF_8));
    for (String line = lines.readLine(); line != null; line = lines.readLine()) {
      String[] words = line.split(" ");
      KafkaAccess kafka = KafkaAccess.at(words[1]);
      try (Admin admin = Admin.create(kafka.config(Map.of()))) {
        System.gc();
        long beforeNs = cpuNs();
        long kernels = 0;
        if (Job.valueOf(words[0]) == Job.DECODE) {
          kernels = decode(kafka, admin);
        } else {
          analyse(kafka, admin, words[2]);
        }
        System.out.println(cpuNs() - beforeNs + " " + kernels);
      }
    }
  }

  private static long cpuNs() {
    return ProcessHandle.current().info().totalCpuDuration().orElseThrow().toNanos();
  }

  private static long decode(KafkaAccess kafka, Admin admin) throws Exception {
    var serde = new EventSerde<>(EventCodec.of(KernelBatch.class));
    long[] kernels = {0};
    BenchmarkLog.read(
        kafka,
        new HashMap<>(),
        BenchmarkLog.ends(admin, List.of(Topics.KERNELS)),
        raw -> {
          for (GpuOp op :
              WorkColumnsCodec.decode(
                  serde.deserialize(raw.topic(), raw.headers(), raw.value()).getWork())) {
            kernels[0] += op.kind() == GpuOp.Kind.KERNEL ? 1 : 0;
          }
        });
    return kernels[0];
  }

  /** The service's topology and settings, from its start until it has committed the whole log. */
  private static void analyse(KafkaAccess kafka, Admin admin, String group) throws Exception {
    Map<TopicPartition, Long> ends = BenchmarkLog.ends(admin, Topics.ANALYSED);
    Duration never = Duration.ofDays(1);
    try (Cleanup cleanup = new Cleanup();
        KafkaStreams streams =
            new KafkaStreams(
                SteplineTopology.build(null, RuleSettings.DEFAULTS, new Watchdog(never, never)),
                SteplineTopology.config(
                    kafka.withDefault(StreamsConfig.COMMIT_INTERVAL_MS_CONFIG, "200"),
                    group,
                    cleanup.temporaryFolder("stepline-state-")))) {
      streams.start();
      while (!BenchmarkLog.isReadBy(admin, group, ends)) {
        if (streams.state().hasStartedOrFinishedShuttingDown()) {
          throw new IllegalStateException("the topology stopped");
        }
        Thread.sleep(200);
      }
    }
  }
}
