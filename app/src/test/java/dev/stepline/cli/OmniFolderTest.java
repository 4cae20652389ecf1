package dev.stepline.cli;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import dev.stepline.testing.Cli;
import dev.stepline.testing.TraceFile;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;

/** Folders laid out as vLLM-Omni's profiler does it, of small made-up traces. */
@Timeout(120)
class OmniFolderTest {
  private static final String TIME = "20260101-120000_";
  private static final String LATER = "20260101-130000_";

  @TempDir Path folder;
  @TempDir Path elsewhere;

  private Path capture(String name, int localRank, int pid, TraceFile trace) throws IOException {
    return write(
        Files.createDirectories(folder.resolve(name)).resolve("trace_rank" + localRank + ".json"),
        pid,
        trace);
  }

  private static Path write(Path file, int pid, TraceFile trace) throws IOException {
    return Files.writeString(file, trace.text().replace("\"pid\": 1,", "\"pid\": " + pid + ","));
  }

  /** Steps of 10 ms, each with one all-reduce. */
  private static TraceFile reducing(int steps, long reduceUs) {
    TraceFile trace = new TraceFile();
    for (long us = 1000; us < steps * 10_000L; us += 10_000) {
      trace
          .range("execute_context_0(0)_generation_4(4)", us, 10_000)
          .kernel("ncclAllReduce", us + 10, us + 9900 - reduceUs, reduceUs);
    }
    return trace;
  }

  private static TraceFile onCpu() {
    return new TraceFile()
        .range("diffusion_forward", 50_000, 3000)
        .event("cpu_op", "aten::conv1d", 50_500, 2000, "");
  }

  private void pipeline() throws IOException {
    capture(TIME + "stage0_rank0_1767268800", 0, 10, reducing(4, 9000));
    capture(TIME + "stage0_rank1_1767268800", 1, 11, reducing(4, 8500));
    capture(TIME + "stage10_rank0_1767268800", 0, 30, onCpu());
    capture(TIME + "stage2_rank0_1767268800", 0, 20, reducing(5, 1000));
  }

  /** Each stage's name, and its ranks with their local ranks. */
  private static List<String> layout(JsonNode result) {
    return result
        .get("stages")
        .valueStream()
        .map(
            stage ->
                stage.get("stage").asText()
                    + stage
                        .get("ranks")
                        .valueStream()
                        .map(rank -> " " + rank.get("rank") + "/" + rank.get("local_rank"))
                        .collect(Collectors.joining()))
        .toList();
  }

  private static List<String> ofStages(JsonNode result, String field) {
    return result.get("stages").valueStream().map(stage -> stage.required(field).asText()).toList();
  }

  @Test
  void everyStageHasItsRowTheCpuOnlyOneToo() throws IOException {
    pipeline();
    JsonNode result = Cli.steps(folder);

    assertThat(layout(result)).containsExactly("0 0/0 1/1", "2 2/0", "10 3/0");
    assertThat(ofStages(result, "steps")).containsExactly("4", "5", "1");
    assertThat(ofStages(result, "first_step")).containsExactly("0", "4", "9");
    assertThat(ofStages(result, "span_ns")).containsExactly("40000000", "50000000", "3000000");
    assertThat(ofStages(result, "kernels")).containsExactly("8", "5", "null");
    assertThat(ofStages(result, "gpu_busy_ns")).containsExactly("70000000", "5000000", "null");
    assertThat(ofStages(result, "host_ns")).containsExactly("80000000", "50000000", "3000000");
    assertThat(Cli.run("steps", folder).out())
        .contains("3 stages, 10 steps, 4 ranks")
        .containsPattern("10 +3 +1 +9 +49.000 +3.000 +- +- +3.000 +CPU only");
    try (Stream<Path> captures = Files.list(folder)) {
      assertThat(Cli.steps(captures.toArray())).isEqualTo(result);
    }
  }

  @Test
  void ranksWaitOnlyForThoseOfTheirOwnStage() throws IOException {
    pipeline();

    assertThat(Cli.column(Cli.steps(folder, "--stage", "0"), "collective_wait_ns"))
        .hasSize(8)
        .containsOnly("500000", "0");
    assertThat(Cli.column(Cli.steps(folder, "--stage", "2"), "collective_wait_ns"))
        .hasSize(5)
        .containsOnly("null");
  }

  @Test
  void aShortHostBoundStageIsNotHiddenByALongBusyOne() throws IOException {
    capture(TIME + "stage0_rank0_1767268800", 0, 10, TraceFile.ofSteps(100, 1000));
    capture(TIME + "stage1_rank0_1767268800", 0, 20, reducing(5, 1000));

    assertThat(Cli.run("findings", folder, "--json").json().findValuesAsText("summary"))
        .hasSize(3)
        .anyMatch(summary -> summary.matches("Stage 1. Host-bound.* 4 of 4 steps.*"))
        .contains(
            "Stage 0. One kernel takes 100.0% of kernel time: gemm",
            "Stage 1. One kernel takes 100.0% of kernel time: ncclAllReduce");
    assertThat(Cli.run("findings", folder, "--json", "--stage", "0").json()).hasSize(1);
  }

  @Test
  void whatNeedsOneProgramAsksForAStage() throws IOException {
    pipeline();
    Path table = Files.writeString(elsewhere.resolve("steps.csv"), "step,wall_ns\n0,5\n");

    Cli.run("compare", folder, folder).refused("--stage", "0, 2, 10");
    assertThat(
            Cli.run("compare", folder, folder, "--stage", "2", "--json")
                .json()
                .at("/a/steps")
                .asInt())
        .isEqualTo(5);
    Cli.run("steps", folder, "--stage", "7").refused("no stage '7'", "0, 2, 10");
    Cli.run("steps", table, "--stage", "0").refused("vLLM-Omni");
    Cli.run("steps", folder, "--baseline", table).refused("one stage");
    Cli.run("steps", folder, table).refused("steps.csv", "no stage");
    Path log =
        Files.writeString(
            elsewhere.resolve("smi.csv"),
            "timestamp, index, power.draw [W]\n2023/11/14 22:13:20.000, 0, 300 W\n");
    assertThat(Cli.run("steps", folder, log).succeeded().err())
        .contains("No roofline or joules", "--stage");
    Cli.run("steps", folder, folder).refused("the same trace");
    Cli.run("run", folder, "--stage", "0", "--out", elsewhere.resolve("run")).refused("--stage");
  }

  @Test
  void successiveCapturesStayOneRank() throws IOException {
    capture(TIME + "stage0_rank0_1767268800", 0, 10, TraceFile.ofSteps(2, 1000));
    capture(LATER + "stage0_rank0_1767272400", 0, 99, TraceFile.ofSteps(3, 900_000));
    capture(LATER + "with_a_prefix", 0, 10, TraceFile.ofSteps(1, 500_000));
    capture(TIME + "diffusion_rank0_1767268800", 0, 20, TraceFile.ofSteps(1, 1000));
    capture(LATER + "diffusion_rank0_1767272400", 0, 20, TraceFile.ofSteps(1, 900_000));
    JsonNode result = Cli.steps(folder, "--operators");

    assertThat(layout(result)).containsExactly("0 0/0", "diffusion 1/0");
    assertThat(ofStages(result, "steps")).containsExactly("6", "2");
    assertThat(result.at("/tables/0/operators/0/calls").asInt()).isEqualTo(6);
    assertThat(result.at("/tables/0/operators/0/self_gpu_ns").asLong()).isEqualTo(54_000_000);
  }

  @Test
  void underASharedPrefixOnlyWorkersThatRanAlikeArePeers() throws IOException {
    capture(TIME + "test", 0, 10, reducing(4, 9000));
    capture("20260101-120001_test", 1, 11, reducing(4, 8500));
    capture(TIME + "test", 2, 20, reducing(5, 1000));
    capture("20260101-120001_test", 0, 30, onCpu());
    JsonNode result = Cli.steps(folder);

    assertThat(layout(result)).containsExactly("test#1 0/0 1/1", "test#2 2/2", "test#3 3/0");
    assertThat(result.get("notices").toString()).contains("read as 3 stages");
  }

  @Test
  void replicasAndTwoDiffusionStagesAreKeptApart() throws IOException {
    capture(TIME + "stage0_rank0_1767268800", 0, 10, reducing(4, 9000));
    capture(TIME + "stage0_rank0_1767268801", 0, 11, reducing(4, 1000));
    capture(TIME + "diffusion_rank0_1767268800", 0, 20, TraceFile.ofSteps(1, 1000));
    capture(TIME + "diffusion_rank0_1767268801", 0, 30, TraceFile.ofSteps(1, 900_000));

    assertThat(layout(Cli.steps(folder)))
        .containsExactly("0#1 0/0", "0#2 1/0", "diffusion#1 2/0", "diffusion#2 3/0");
  }

  @Test
  void theFlatLayoutIsReadToo() throws IOException {
    write(folder.resolve("stage_0_llm_1767268800_rank0.json"), 10, reducing(4, 9000));
    write(folder.resolve("stage_0_llm_1767268800_rank1.json"), 11, reducing(4, 8500));
    write(folder.resolve("stage_1_diffusion_1767268800_rank_rank0.json"), 20, onCpu());
    write(folder.resolve("host_30.1767268800.pt.trace.json"), 30, reducing(2, 100));
    write(
        folder.resolve("host_5.async_llm.pt.trace.json"),
        5,
        new TraceFile().range("http", 1000, 5));
    JsonNode result = Cli.steps(folder);

    assertThat(layout(result)).containsExactly("0 0/0 1/1", "1 2/0", "unnamed 3/null");
    assertThat(result.get("notices").toString()).contains("async_llm", "front-end");
  }

  @Test
  void sideFilesAndAnUnfinishedGzipArePassedOverQuietly() throws IOException {
    Path trace = capture(TIME + "stage0_rank0_1767268800", 0, 10, reducing(4, 9000));
    JsonNode alone = Cli.steps(folder);
    byte[] zipped = TraceFile.gzip(Files.readString(trace));
    Path gz = Files.write(Path.of(trace + ".gz"), Arrays.copyOf(zipped, zipped.length / 2));
    for (String side :
        List.of(
            "ops_rank0.xlsx",
            "memory_snapshot_rank0.pickle",
            "stacks_cuda_rank0.txt",
            "profiler_out_0.txt")) {
      Files.writeString(trace.resolveSibling(side), "side file");
    }
    assertThat(Cli.steps(folder)).isEqualTo(alone);

    Files.delete(trace);
    Cli.run("steps", folder).refused("stage0_rank0", "trace_rank0.json.gz");
    Files.write(gz, zipped);
    assertThat(Cli.steps(folder)).isEqualTo(alone);
    // As when gzip ends between the listing and the reading.
    assertThat(Cli.steps(trace, gz)).isEqualTo(alone);
  }

  @Test
  void anIdleStageIsUnknownAndAnEmptyCaptureIsNamed() throws IOException {
    capture(TIME + "stage0_rank0_1767268800", 0, 10, reducing(4, 9000));
    capture(
        TIME + "stage1_rank0_1767268800",
        0,
        20,
        new TraceFile().event("Trace", "PyTorch Profiler (0)", 1000, 5, ""));
    Files.createDirectory(folder.resolve(TIME + "stage2_rank0_1767268800"));
    JsonNode result = Cli.steps(folder);

    assertThat(ofStages(result, "host_ns")).containsExactly("40000000", "null");
    assertThat(result.get("notices").toString())
        .contains("stage2_rank0_1767268800: it holds no trace");
    assertThat(Cli.run("steps", folder, "--operators").err())
        .contains("These ranks have no operators");
  }

  @Test
  void otherFoldersHaveNoStages() throws IOException {
    write(folder.resolve("stage0_rank0.json"), 10, reducing(4, 9000));
    write(folder.resolve("trace_rank1.json"), 11, reducing(4, 8500));
    capture("older", 0, 20, reducing(4, 1000));
    JsonNode result = Cli.steps(folder);

    assertThat(result.get("stages")).isEmpty();
    assertThat(Cli.column(result, "step")).containsExactly("0", "0", "1", "1", "2", "2", "3", "3");
    assertThat(result.get("notices").toString())
        .contains("older: only files directly in the folder");
  }

  @Test
  void aStoredRunPrintsWhatItsTracesDo() throws IOException {
    pipeline();
    Path run = elsewhere.resolve("run");
    assertThat(Cli.run("run", folder, "--out", run).succeeded().out()).contains("CPU only");

    assertThat(Cli.JSON.readTree(run.resolve("run.json").toFile()).get("stages"))
        .isEqualTo(Cli.steps(folder).get("stages"));
    for (String command :
        List.of(
            "steps",
            "steps --json",
            "findings",
            "steps --operators",
            "steps --operators --csv --stage 10",
            "steps --json --stage 0")) {
      assertThat(Cli.run(with(command, run)).succeeded()).isEqualTo(Cli.run(with(command, folder)));
    }
  }

  private static Object[] with(String command, Path input) {
    return Stream.concat(Arrays.stream(command.split(" ")), Stream.of(input)).toArray();
  }
}
