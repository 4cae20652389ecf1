package dev.stepline.benchmark;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNullElse;

import com.fasterxml.jackson.databind.ObjectMapper;
import dev.stepline.cli.Main;
import dev.stepline.connectors.Cleanup;
import dev.stepline.connectors.folder.RunFolder;
import dev.stepline.schemas.Topics;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.Callable;
import java.util.regex.Pattern;
import org.apache.commons.io.FileUtils;
import org.apache.kafka.common.TopicPartition;

/** {@code stepline serve} in a JVM of its own on a log's broker, and what it has used so far. */
final class RunningService implements AutoCloseable {
  private static final Path JAVA_TOOLS = Path.of(System.getProperty("java.home"), "bin");
  private static final Pattern HEAP_TOTAL = Pattern.compile("Total +\\d+ +(\\d+)");

  private final Cleanup cleanup = new Cleanup();
  private final BenchmarkLog log;
  private final Path folder = cleanup.temporaryFolder("stepline-served-");
  private final Process process;
  private final Map<String, Long> storedBytes = new TreeMap<>();
  private long storedSteps;

  RunningService(BenchmarkLog log, String... flags) throws IOException {
    this.log = log;
    List<String> command = LogReader.java(Main.class);
    command.addAll(
        List.of(
            "serve",
            "--bootstrap",
            log.bootstrap(),
            "--listen",
            "127.0.0.1:0",
            "--out",
            folder.resolve("runs").toString(),
            "--data-dir",
            folder.resolve("data").toString()));
    command.addAll(List.of(flags));
    process =
        new ProcessBuilder(command)
            .redirectErrorStream(true)
            .redirectOutput(folder.resolve("log").toFile())
            .start();
  }

  /** Returns once the topology has committed all the input so far. */
  void awaitAnalysed() throws Exception {
    log.flush();
    Map<TopicPartition, Long> ends = log.ends(Topics.ANALYSED);
    await(() -> log.isReadBy("stepline", ends));
  }

  void await(Callable<Boolean> condition) throws Exception {
    long deadlineNs = System.nanoTime() + Duration.ofMinutes(10).toNanos();
    while (!condition.call()) {
      if (!process.isAlive() || System.nanoTime() > deadlineNs) {
        throw new IllegalStateException(
            "the service stopped or is stuck: " + Files.readString(folder.resolve("log")));
      }
      Thread.sleep(200);
    }
  }

  /** Counts, and then deletes, the segments that have been stored since the last call. */
  long collectStoredSteps() throws IOException {
    for (File run : requireNonNullElse(folder.resolve("runs").toFile().listFiles(), new File[0])) {
      for (File segment : requireNonNullElse(run.listFiles(), new File[0])) {
        File manifest = new File(segment, RunFolder.MANIFEST);
        if (!segment.getName().startsWith(".") && manifest.exists()) {
          storedSteps += new ObjectMapper().readTree(manifest).get("steps").asLong();
          Arrays.stream(segment.listFiles())
              .forEach(file -> storedBytes.merge(file.getName(), file.length(), Long::sum));
          FileUtils.deleteDirectory(segment);
        }
      }
    }
    return storedSteps;
  }

  /** Of the segments collected so far, by file name. */
  Map<String, Long> storedBytes() {
    return new TreeMap<>(storedBytes);
  }

  double cpuSeconds() {
    return process.info().totalCpuDuration().orElseThrow().toNanos() / 1e9;
  }

  /** What is still reachable after a full collection. */
  long heapBytes() throws IOException {
    Process histogram =
        new ProcessBuilder(
                JAVA_TOOLS.resolve("jcmd").toString(),
                String.valueOf(process.pid()),
                "GC.class_histogram")
            .start();
    String printed = new String(histogram.getInputStream().readAllBytes(), UTF_8);
    return Long.parseLong(HEAP_TOTAL.matcher(printed).results().findFirst().orElseThrow().group(1));
  }

  /** With RocksDB's own memory, which is outside the heap. Linux only. */
  long residentBytes() throws IOException {
    return Files.readAllLines(Path.of("/proc/" + process.pid() + "/status")).stream()
        .filter(line -> line.startsWith("VmRSS"))
        .mapToLong(line -> 1024 * Long.parseLong(line.replaceAll("\\D", "")))
        .sum();
  }

  long dataFolderBytes() {
    return bytesOf(folder.resolve("data").toFile());
  }

  /** Files come and go as it counts. */
  private static long bytesOf(File file) {
    File[] inside = file.listFiles();
    return inside == null
        ? file.length()
        : Arrays.stream(inside).mapToLong(RunningService::bytesOf).sum();
  }

  @Override
  public void close() throws InterruptedException {
    process.destroy();
    process.waitFor();
    cleanup.close();
  }
}
