package dev.stepline.contract;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.stepline.testing.Cli;
import dev.stepline.testing.TraceFile;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.apache.commons.io.FileUtils;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Commands on the folders of cascade-profiler and of {@code stepline profile}. */
class ReadingTest {
  @TempDir Path folder;

  private Path whole() throws Exception {
    return CascadeRun.writeWhole(folder.resolve("whole"));
  }

  private Path lone() throws IOException {
    return CascadeRun.write(folder.resolve("lone/corrected_timeline.json"), CascadeRun.timeline());
  }

  private Path input(String form) throws Exception {
    return switch (form) {
      case "whole" -> whole();
      case "raw" -> CascadeRun.writeRaw(folder.resolve("raw"));
      case "timeline" -> lone();
      case "folder with a timeline" -> lone().getParent();
      default ->
          Files.write(
              folder.resolve("saved.gz"),
              TraceFile.gzip("\uFEFF" + Files.readString(lone()).replace("\n", "\r\n")));
    };
  }

  @ParameterizedTest
  @ValueSource(
      strings = {"whole", "raw", "timeline", "folder with a timeline", "renamed and gzipped"})
  void everyFormGivesThePairedStepsWithoutTheWarmUp(String form) throws Exception {
    Path input = input(form);
    JsonNode result = Cli.steps(input);

    assertThat(Cli.column(result, "step"))
        .containsExactly("4", "5", "6", "7", "8", "9", "10", "11");
    assertThat(Cli.column(result, "correction/mode")).containsOnly("paired");
    assertThat(Cli.column(result, "kernels")).containsOnly("16");
    assertThat(Cli.column(result, "gpu_busy_ns")).containsOnly("450000");
    assertThat(Cli.column(result, "profiled_wall_ns")).containsOnly("10000000");
    // The median of a place's baseline walls, such as those of steps 4 and 8.
    assertThat(Cli.column(result, "corrected_wall_ns").subList(4, 6))
        .containsExactly("9006000", "8007000");
    assertThat(Cli.run("layers", input).succeeded().out()).contains("4 layers");
    assertThat(Cli.run("findings", "--json", input).json().isArray()).isTrue();
  }

  @Test
  void aFolderComparesEqualToItsOwnTimeline() throws Exception {
    assertThat(Cli.run("compare", whole(), lone()).succeeded().out()).contains("decode");
  }

  @Test
  void theProfiledStagesClocksAreTheRunsSamples() throws Exception {
    assertThat(Cli.steps(whole()).at("/gpus/0/samples").asInt()).isEqualTo(3);
  }

  @Test
  void numbersSavedWithAPointKeepEveryDigit() throws Exception {
    Path input = whole();
    JsonNode clean = Cli.steps(input);
    for (String name : List.of("baseline/steps.json", "profiled/clocks.csv")) {
      Path file = input.resolve(name);
      Files.writeString(
          file, Files.readString(file).replaceAll("\\d{19}", "$0.0").replace("120.5", "1.205E+02"));
    }

    assertThat(Cli.steps(input)).isEqualTo(clean);
  }

  @Test
  void aBaselineStepOfAnotherShapeIsNoTwin() throws Exception {
    Path input = whole();
    CascadeRun.edit(
        input.resolve("baseline/steps.json"),
        steps -> ((ObjectNode) steps.get(5)).put("num_scheduled_tokens", 2));

    JsonNode result = Cli.steps(input);
    assertThat(result.at("/steps/1/corrected_wall_ns").asLong())
        .isEqualTo(CascadeRun.baselineWallNs(9));
    assertThat(result.at("/steps/1/correction/samples").asInt()).isEqualTo(1);
  }

  @Test
  void stagesThatRanOtherStepsAreRefused() throws Exception {
    Path input = whole();
    CascadeRun.edit(
        input.resolve("baseline/steps.json"),
        steps -> steps.forEach(step -> ((ObjectNode) step).put("num_scheduled_tokens", 99)));

    Cli.run("steps", input).refused("baseline refused");
  }

  @ParameterizedTest
  @CsvSource({"baseline, 10000000", "profiled, null"})
  void oneStageAloneIsReadAndNotCorrected(String gone, String profiledWallNs) throws Exception {
    Path input = input("raw");
    FileUtils.deleteDirectory(input.resolve(gone).toFile());

    JsonNode result = Cli.steps(input);
    assertThat(Cli.column(result, "profiled_wall_ns")).hasSize(8).containsOnly(profiledWallNs);
    assertThat(Cli.column(result, "correction/mode")).containsOnly("none");
    assertThat(result.get("notices").toString()).contains("nothing is corrected");
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      value = {
        "run.json | completed | failed | the profile failed",
        "run.json | completed | running | still running",
        "workload.json | null} | null | cut off",
        "baseline/steps.json | \"step\" : 5, | \"step\" : 4, | step 4 is there twice",
        "baseline/steps.json | \"num_reqs\" : 1 | \"num_reqs\" : -1 | num_reqs is negative",
        "profiled/steps.json | \"repeat\" : 1 | \"repeat\" : \"one\" | repeat must be a finite number",
        "profiled/steps.json | \"repeat\" : 2 | \"repeat\" : 99999 | limit",
        "baseline/metrics.json | \"num_generation_tokens\" : 4 | \"num_generation_tokens\" : NaN | finite",
        "profiled/clocks.csv | 120.5 | 1.2.3 | power_w must be a plain number",
      })
  void aBrokenFileIsNamed(String name, String good, String bad, String cause) throws Exception {
    Path file = whole().resolve(name);
    Files.writeString(file, Files.readString(file).replace(good, bad));

    Cli.run("steps", folder.resolve("whole")).refused(file.toString(), cause);
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      value = {
        "\"seq\" : 1, | \"seq\" : 0, | two kernels with seq 0",
        "\"duration_ns\" : 10000 | \"duration_ns\" : -1 | duration_ns is negative",
        "\"duration_ns\" : 10000 | \"duration_ns\" : 1e18 | limit",
        "\"warmup\" : false | \"warmup\" : true | only warm-up steps",
        "\"requests\" | \"summary\": {\"simulation\": {}}, \"requests\" | a simulator's output",
        "\"steps\" | \"strides\" | needs meta and steps",
      })
  void aBrokenTimelineIsNamed(String good, String bad, String cause) throws Exception {
    Path file = lone();
    Files.writeString(file, Files.readString(file).replace(good, bad));

    Cli.run("steps", file).refused(file.toString(), cause);
  }

  @Test
  void aProfileIsReadAlone() throws Exception {
    Path input = whole();
    Path trace = TraceFile.ofSteps(3, 0).writeTo(folder.resolve("trace.json"));

    Cli.run("steps", input, trace).refused("read alone");
    Cli.run("steps", input, "--baseline", trace).refused("no --baseline");
  }

  @Test
  void simulatedTimesStandBesideTheMeasuredOnesOfTheSameKernels() throws Exception {
    Path input = whole();
    assertThat(Cli.steps(input).has("simulation")).isFalse();
    CascadeRun.writeSimulation(input);

    JsonNode result = Cli.steps(input);
    assertThat(Cli.column(result, "simulation/simulated_kernel_ns").subList(0, 3))
        .containsExactly("30000", "20000", "null");
    assertThat(Cli.column(result, "simulation/covered_kernel_ns").subList(0, 3))
        .containsExactly("30000", "10000", "null");
    assertThat(Cli.column(result, "kernel_ns")).containsOnly("400000");
    assertThat(result.at("/simulation/labels"))
        .hasToString("{\"dedup\":1,\"exact\":1,\"identical\":1}");
    assertThat(result.at("/simulation/top_kernels").findValuesAsText("simulated_kernel_ns"))
        .containsExactlyInAnyOrder("40000", "10000");
    assertThat(Cli.run("steps", input).out())
        .contains("Simulated ms", "They are not measurements")
        .containsPattern("decode +1/96 +0.4% +0.010 +0.020 +2.00");
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      value = {
        "\"step\": 5, \"seq\": 0 | \"step\": 5, \"seq\": 16 | no kernel at repeat 1, step 5, seq 16",
        "\"repeat\": 1, \"step\": 5 | \"repeat\": 2, \"step\": 5 | no kernel at repeat 2, step 5",
        "\"step\": 5, \"seq\": 0 | \"step\": 4, \"seq\": 0 | record 3: it is a duplicate",
        "rms_norm | soft_max | seq 0 is another kernel",
        "2000.0 | 0 | clock_mhz must be above 0",
        "\"duration_ns\": 10000 | \"duration_ns\": NaN | record 2: duration_ns must be a finite number",
        "}]} | } | cut off",
      })
  void aSimulationThatDoesNotFitIsRefused(String good, String bad, String cause) throws Exception {
    Path file = CascadeRun.writeSimulation(whole());
    Files.writeString(file, Files.readString(file).replace(good, bad));

    Cli.run("steps", file.getParent()).refused(file.toString(), cause);
  }

  @Test
  void aSimulationOfOtherwiseNumberedKernelsIsLeftOut() throws Exception {
    Path file = lone();
    CascadeRun.writeSimulation(file.getParent());
    Files.writeString(file, Files.readString(file).replace("\"seq\" : 0,", "\"seq\" : 100,"));

    JsonNode result = Cli.steps(file.getParent());
    assertThat(result.has("simulation")).isFalse();
    assertThat(result.get("notices").toString()).contains("sim_durations.json is left out");
  }
}
