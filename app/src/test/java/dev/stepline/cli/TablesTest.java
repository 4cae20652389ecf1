package dev.stepline.cli;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import dev.stepline.testing.Cli;
import dev.stepline.testing.TraceFile;
import dev.stepline.workflow.Inputs;
import dev.stepline.workflow.Stepline;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Step tables and nvidia-smi logs. */
class TablesTest {
  private static final String CLEAN =
      "step,wall_ns,decode_tokens,profiled\n0,11720067,4,0\n1,12000000,1200,1\n";

  @TempDir Path folder;

  private Path file(String text) throws IOException {
    return Files.writeString(folder.resolve("table"), text);
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "\ufeffStep;Wall_NS;Decode Tokens;PROFILED\r\n0;11.720.067;4;FALSE\r\n;;;\r\n1;1,2E+07;1200;TRUE\r\n",
        "Steps of Tuesday\n\nprofiled\tnote\tstep\twall_ns\tdecode_tokens\n1\tx\t1\t12000000.0\t1200\n0\t\t0\t11720067\t4\n",
        "step, wall_ns, decode_tokens, profiled\n0, \"11,720,067\", 4\n1, 12000000, \"1,200\", 1",
        "{\"step\":0,\"wall_ns\":11720067,\"decode_tokens\":4,\"profiled\":false,\"rank\":null}\n\n"
            + "{\"x\":{\"step\":9},\"step\":1,\"wall_ns\":1.2e7,\"decode_tokens\":1200,\"profiled\":1}\n"
      })
  void aTableAsPeopleSaveItReadsLikeACleanOne(String saved) throws IOException {
    JsonNode clean = Cli.steps(file(CLEAN));
    assertThat(Cli.column(clean, "wall_ns")).containsExactly("11720067", "12000000");
    assertThat(Cli.column(clean, "kernels")).containsOnly("null");
    assertThat(Cli.steps(file(saved))).isEqualTo(clean);
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
      ''                                  | the file is empty
      Dear diary                          | not a torch.profiler trace
      {"hidden_size": 4096}               | not a trace
      step,wall_ms~0,5                    | needs a wall_ns column
      step,wall_ns                        | no rows
      step,wall_ns~0,5~~1,abc             | line 4: wall_ns 'abc' is not a whole number
      step,wall_ns~# note~#REF!,5         | line 3: step '#REF!' is not a whole number
      step,wall_ns~0,-5                   | line 2: wall_ns '-5' is negative
      step,wall_ns~0,11.720               | could be thousands or a fraction
      step,wall_ns~0,5~0,6                | line 3: step 0 of rank 0 is on line 2 too
      step,wall_ns~0,1,234                | line 2: it has 3 cells
      step,wall_ns,profiled~0,5,2         | profiled '2' is not 0 or 1
      step,wall_ns,profiled~0,5,1~1,5     | cut off
      {"step":0,"wall_ns":5}~{"step":1,"wa | line 2: the table is cut off
      """)
  void aBadFileIsRefusedWithItsCause(String text, String cause) throws IOException {
    Cli.run("steps", file(text.replace('~', '\n'))).refused("table: ", cause);
  }

  @Test
  void aTableIsABaselineWhateverItsFirstStepNumber() throws IOException {
    Path trace = TraceFile.ofSteps(3, 0).writeTo(folder.resolve("trace"));
    JsonNode result =
        Cli.steps(trace, "--baseline", file("step,wall_ns\n1,9500000\n2,9600000\n3,100\n"));
    assertThat(Cli.column(result, "corrected_wall_ns"))
        .containsExactly("9500000", "9600000", "9000000");
    assertThat(Cli.column(result, "correction/limited_by_gpu_work"))
        .containsExactly("false", "false", "true");

    Inputs inputs = Inputs.of(trace.toString()).withBaselines(folder.resolve("table").toString());
    assertThat(new Stepline().read(inputs).steps().get(1).getCorrection().getCorrectedWallNs())
        .isEqualTo(9_600_000);
  }

  @Test
  void numberedStepsPairByNumberAndATableOfOneRankServesAll() throws IOException {
    List<Object> arguments = new ArrayList<>();
    for (int rank = 0; rank < 3; rank++) {
      arguments.add(
          new TraceFile()
              .rank(rank)
              .range("vllm_step_2", 0, 50)
              .kernel("k", 1, 2, 3)
              .writeTo(folder.resolve("r" + rank)));
    }
    arguments.addAll(
        List.of("--baseline", file("step,wall_ns\n0,10000\n1,20000\n2,30000\n3,40000\n")));
    JsonNode result = Cli.steps(arguments.toArray());
    assertThat(Cli.column(result, "corrected_wall_ns")).containsExactly("30000", "30000", "30000");
    assertThat(result.get("notices").toString())
        .contains("stands for every rank", "nothing confirms");
  }

  @Test
  void aCaptureIsNotShiftedOntoABaselineThatEndsBeforeIt() throws IOException {
    Path baseline = Files.writeString(folder.resolve("base"), "step,wall_ns\n0,5\n");
    Cli.run("steps", file(CLEAN), "--baseline", baseline)
        .refused("step 1: the baseline has no such step");
  }

  @Test
  void stepsThatAreNeighboursOnlyInTheFileAreNoBaseline() throws IOException {
    String rows =
        IntStream.range(0, 15)
            .mapToObj(i -> i < 10 ? i + ",100,0" : 900_000 + i + ",120,1")
            .collect(Collectors.joining("\n"));
    assertThat(Cli.column(Cli.steps(file("step,wall_ns,profiled\n" + rows)), "correction/mode"))
        .containsOnly("none");
  }

  @Test
  void aFileCutInsideItsLastNumberDoesNotPassSilently() throws IOException {
    assertThat(Cli.run("steps", file("step,wall_ns\n0,6000000\n1,60")).err())
        .contains("may be cut off");
    JsonNode log =
        Cli.steps(
            file(
                "index, uuid, power.draw [W]\n0, GPU-a, 600.00 W\n0, [Unknown Error], 400.00 W\n0, GPU-a, 6"));
    assertThat(log.get("gpus").findValuesAsText("mean_power_watts")).containsExactly("500.0");
  }

  @Test
  void severalBaselinesGiveTheirMedian() throws IOException {
    List<Object> arguments = new ArrayList<>(List.of(file("step,wall_ns\n0,900\n")));
    for (int wallNs : new int[] {700, 500, 510}) {
      arguments.addAll(
          List.of(
              "--baseline",
              Files.writeString(folder.resolve("b" + wallNs), "step,wall_ns\n0," + wallNs)));
    }
    JsonNode step = Cli.steps(arguments.toArray()).at("/steps/0");
    assertThat(step.get("corrected_wall_ns").asInt()).isEqualTo(510);
    assertThat(step.at("/correction/samples").asInt()).isEqualTo(3);
  }

  @Test
  void aTableBesideATraceOfItsRankIsRefused() throws IOException {
    Cli.run("steps", TraceFile.ofSteps(1, 0).writeTo(folder.resolve("trace")), file(CLEAN))
        .refused("--baseline");
  }

  @ParameterizedTest
  @ValueSource(strings = {"[N/A]", "[Not Supported]", "[Unknown Error]", "N/A", ""})
  void aWordInANumberColumnIsMissingNotZero(String word) throws IOException {
    JsonNode gpu =
        Cli.steps(file("utilization.gpu [%], power.draw [W]\n10 %, 100.50 W\n30 %, " + word + "\n"))
            .at("/gpus/0");
    assertThat(gpu.get("mean_power_watts").asDouble()).isEqualTo(100.5);
    assertThat(gpu.get("mean_utilization_pct").asDouble()).isEqualTo(20);
  }

  @Test
  void anImpossibleSampleIsRejectedAndRaisesNoAlert() throws IOException {
    Path log = file("index, utilization.gpu [%]\n0, 50\n0, 4294967295\n0, 50\n");
    assertThat(Cli.steps(log).at("/gpus/0/mean_utilization_pct").asDouble()).isEqualTo(50);
    assertThat(Cli.steps(log).at("/counters/rejected_samples").asInt()).isEqualTo(1);
    assertThat(Cli.run("findings", "--json", log).json()).isEmpty();
  }

  @Test
  void aLogWithNoHeaderNeedsItsColumnsNamed() throws IOException {
    Path log = file("2026/04/25 16:06:06.780, 7 %, 11.64 W\n2026/04/25 16:06:1");
    Cli.run("steps", log).refused("no header", "3 columns", "--smi-columns");
    JsonNode result =
        Cli.steps(
            log,
            "--smi-columns",
            "timestamp,utilization.gpu,power.draw",
            "--smi-timezone",
            "+02:00");
    assertThat(result.at("/gpus/0/first_ns").asLong())
        .isEqualTo(Instant.parse("2026-04-25T14:06:06.780Z").toEpochMilli() * 1_000_000);
    assertThat(result.at("/counters/malformed_sample_rows").asInt()).isEqualTo(1);
  }
}
