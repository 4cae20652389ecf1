package dev.stepline.cli;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import dev.stepline.analysis.RunAnalysis;
import dev.stepline.analysis.state.RunMemory;
import dev.stepline.producers.files.FileImport;
import dev.stepline.producers.input.HostDetail;
import dev.stepline.producers.input.ImportOptions;
import dev.stepline.producers.spool.Spool;
import dev.stepline.schemas.EventCodec;
import dev.stepline.schemas.Progress;
import dev.stepline.schemas.avro.StepBatch;
import dev.stepline.schemas.avro.TimelineRecord;
import dev.stepline.testing.Cli;
import dev.stepline.testing.Needs;
import dev.stepline.testing.TraceFile;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.stream.Collectors;
import java.util.zip.GZIPInputStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class OperatorTablesTest {
  private static final Path RECORDED = Needs.ROOT.resolve("app/src/test/resources/operators");
  private static final String[] TIMES = {
    "name", "calls", "self_cpu_ns", "cpu_ns", "self_gpu_ns", "gpu_ns"
  };

  @TempDir Path folder;

  private Path write(TraceFile trace) throws IOException {
    return trace.writeTo(folder.resolve("trace.json"));
  }

  private static JsonNode rows(Path trace, String grouping) {
    return Cli.steps(trace, "--operators=" + grouping).at("/tables/0/operators");
  }

  private static List<String> lines(JsonNode rows, String... fields) {
    return rows.valueStream()
        .map(
            row ->
                Arrays.stream(fields)
                    .map(
                        field ->
                            row.required(field).isArray()
                                ? row.get(field).toString()
                                : row.get(field).asText())
                    .collect(Collectors.joining(" ")))
        .toList();
  }

  private static long sum(JsonNode rows, String field) {
    return rows.valueStream().mapToLong(row -> row.get(field).asLong()).sum();
  }

  /** Both files are PyTorch 2.13's, from record.py beside them. */
  @ParameterizedTest
  @ValueSource(strings = {"summary", "shape"})
  void theFiguresAreThoseOfKeyAverages(String grouping) throws IOException {
    String[] fields = {
      "name", "input_shapes", "calls", "self_cpu_ns", "cpu_ns", "self_cpu_bytes", "cpu_bytes"
    };
    JsonNode rows = rows(RECORDED.resolve("cpu-trace.json.gz"), grouping);
    try (InputStream in =
        new GZIPInputStream(Files.newInputStream(RECORDED.resolve("key-averages.json.gz")))) {
      assertThat(lines(rows, fields).stream().map(line -> line.replace(" null ", " [] ")))
          .hasSizeGreaterThan(30)
          .containsExactlyInAnyOrderElementsOf(lines(Cli.JSON.readTree(in).get(grouping), fields));
    }
    assertThat(lines(rows, "self_gpu_ns", "gpu_ns", "gpu_bytes")).containsOnly("null null null");
  }

  @Test
  void gpuTimeGoesToWhatLaunchedIt() throws IOException {
    TraceFile trace =
        new TraceFile()
            .range("ProfilerStep#1", 100, 100)
            .event("cpu_op", "linear", 110, 50, "")
            .event("cpu_op", "mm", 120, 20, "")
            .kernel("gemm", 125, 5000, 700)
            .kernel("bias", 150, 5700, 30)
            .launch("cudaGraphLaunch", 300)
            .work("kernel", "a", 6000, 5)
            .work("gpu_memcpy", "b", 6005, 4)
            .event("kernel", "stray", 7000, 3, "\"correlation\": 99")
            .reversed();

    assertThat(lines(rows(write(trace), "summary"), TIMES))
        .containsExactly(
            "mm 1 18000 20000 700000 700000",
            "linear 1 28000 50000 30000 730000",
            "cudaGraphLaunch 1 2000 2000 9000 9000",
            "(no launch record) 1 null null 3000 3000",
            "ProfilerStep* 1 50000 100000 0 730000",
            "cudaLaunchKernel 2 4000 4000 0 0");
  }

  @Test
  void threadsDoNotNestInEachOther() throws IOException {
    String text =
        new TraceFile()
            .event("cpu_op", "outer", 100, 50, "")
            .event("cpu_op", "other", 110, 10, "")
            .text();
    Path trace =
        Files.writeString(folder.resolve("t.json"), text.replaceFirst("\"tid\": 1", "\"tid\": 2"));

    assertThat(lines(rows(trace, "summary"), "name", "self_cpu_ns"))
        .containsExactly("outer 50000", "other 10000");
  }

  @Test
  void anOperatorThatLostItsStartIsLeftOut() throws IOException {
    TraceFile trace =
        new TraceFile()
            .event("cpu_op", "lost", 0, 1_700_000_000_000_000L, "")
            .event("cpu_op", "whole", 110, 10, "");

    assertThat(lines(rows(write(trace), "summary"), "name")).containsExactly("whole");
  }

  @Test
  void aStackIsTheInnermostEightFramesWithoutAddresses() throws IOException {
    TraceFile trace = new TraceFile();
    for (int depth = 0; depth < 9; depth++) {
      trace.event("python_function", "f" + depth, 100 + depth, 100 - 2 * depth, "");
    }
    for (int us : List.of(120, 140)) {
      trace
          .event("python_function", "<add at 0x" + us + ">", us, 10, "")
          .event("cpu_op", "add", us + 1, 5, "");
    }
    trace.event("cpu_op", "add", 300, 2, "");

    assertThat(lines(rows(write(trace), "stack"), "calls", "cpu_ns", "stack"))
        .containsExactly(
            "2 10000 [\"<add>\",\"f8\",\"f7\",\"f6\",\"f5\",\"f4\",\"f3\",\"f2\"]", "1 2000 []");
  }

  @Test
  void aLongTableIsCutAndStillAddsUpInSmallRecords() throws IOException {
    TraceFile trace = new TraceFile();
    for (int i = 1; i <= 2500; i++) {
      trace.event("cpu_op", "op" + i + "x".repeat(900), i * 10_000L, i, "");
    }
    Path file = write(trace);
    JsonNode table = Cli.steps(file, "--operators").at("/tables/0");

    assertThat(table.get("cut").asBoolean()).isTrue();
    assertThat(lines(table.get("operators"), "calls", "self_cpu_ns", "cpu_ns", "rest"))
        .hasSize(2001)
        .endsWith("500 125250000 null true");
    assertThat(sum(table.get("operators"), "self_cpu_ns")).isEqualTo(2500L * 2501 / 2 * 1000);
    assertThat(Cli.run("steps", "--operators", file).out())
        .contains("Listed 25 of 2,001 rows", "sums the other 500 calls");
    List<Integer> sizes = new ArrayList<>();
    try (Spool spool = new Spool()) {
      var analysis =
          new RunAnalysis(
              RunMemory.volatileOnly(),
              record -> sizes.add(EventCodec.of(TimelineRecord.class).encode(record).length));
      FileImport.read(
              List.of(file),
              ImportOptions.defaults().withHostDetail(HostDetail.TABLES),
              spool,
              Progress.NONE)
          .forEach(
              Progress.NONE,
              "",
              event -> {
                if (event instanceof StepBatch batch) {
                  sizes.add(EventCodec.of(StepBatch.class).encode(batch).length);
                }
                analysis.accept(event);
              });
    }
    assertThat(sizes).hasSizeGreaterThan(10).allMatch(bytes -> bytes < 300_000);
  }

  @Test
  void csvKeepsNamesAsTextAndUnknownsEmpty() throws IOException {
    Path trace =
        write(new TraceFile().event("cpu_op", "=sum(1,2)", 100, 5, "\"Input Dims\": [[2, 3], []]"));

    assertThat(Cli.run("steps", trace, "--operators", "shape", "--csv").succeeded().out().lines())
        .containsExactly(
            "stage,rank,local_rank,name,calls,self_cpu_ns,cpu_ns,self_gpu_ns,gpu_ns,self_cpu_bytes,cpu_bytes,self_gpu_bytes,gpu_bytes,input_shapes,stack,rest",
            "\"\",0,,\"'=sum(1,2)\",1,5000,5000,,,,,,,\"[[2,3],[]]\",,false");
  }

  @Test
  void whatWasNotRecordedIsRefused() throws IOException {
    Path trace = write(TraceFile.ofSteps(2, 100));

    Cli.run("steps", trace, "--operators=shape").refused("trace.json", "record_shapes");
    Cli.run("steps", trace, "--operators=stack").refused("trace.json", "with_stack");
    Cli.run("steps", trace, "--operators=size").refused("summary, shape or stack");
    Cli.run("steps", trace, "--csv").refused("--operators");
    Cli.run(
            "steps",
            "--operators",
            Files.writeString(folder.resolve("steps.csv"), "step,wall_ns\n0,5\n"))
        .refused("steps.csv", "torch.profiler traces");
  }

  @ParameterizedTest
  @ValueSource(strings = {"b200-eager", "kineto-2021", "vllm-decode-graph"})
  void aRealTracesGpuTimeIsAllThere(String name) throws IOException {
    Path trace = Needs.sharedData("torch/" + name + ".json.gz");
    long workNs = 0;
    try (InputStream in = new GZIPInputStream(Files.newInputStream(trace))) {
      for (JsonNode event : Cli.JSON.readTree(in).get("traceEvents")) {
        if (event.path("cat").asText().matches("(?i)kernel|(gpu_)?mem(cpy|set)")) {
          workNs += Math.round(event.get("dur").asDouble() * 1000);
        }
      }
    }

    assertThat(sum(rows(trace, "summary"), "self_gpu_ns")).isPositive().isEqualTo(workNs);
  }
}
