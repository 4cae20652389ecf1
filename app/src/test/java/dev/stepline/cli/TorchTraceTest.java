package dev.stepline.cli;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import dev.stepline.testing.Cli;
import dev.stepline.testing.TraceFile;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.List;
import java.util.Random;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class TorchTraceTest {
  @TempDir Path folder;

  private Path file(TraceFile trace) throws IOException {
    return trace.writeTo(folder.resolve("trace"));
  }

  @Test
  void gzipByteOrderMarksAndEventOrderChangeNothing() throws IOException {
    String text = TraceFile.ofSteps(3, 100).text();
    JsonNode clean = Cli.steps(Files.writeString(folder.resolve("a"), text));
    assertThat(Cli.column(clean, "kernel_ns")).containsExactly("9000000", "9000000", "9000000");
    assertThat(clean.at("/steps/0/start_ns").asLong()).isEqualTo(1_700_000_000_000_100_000L);
    for (byte[] saved :
        List.of(
            TraceFile.gzip(text),
            ("\ufeff" + text.replace("\n", "\r\n")).getBytes(UTF_8),
            text.getBytes(StandardCharsets.UTF_16),
            TraceFile.ofSteps(3, 100).reversed().text().getBytes(UTF_8))) {
      assertThat(Cli.steps(Files.write(folder.resolve("b.csv"), saved))).isEqualTo(clean);
    }
  }

  @ParameterizedTest
  @ValueSource(strings = {"f(\"quoted\", x)", "C:\\users\\me.py", "bad \u00ff byte"})
  void aBrokenPythonFrameIsSkippedAndCounted(String name) throws IOException {
    TraceFile trace =
        TraceFile.ofSteps(1, 0)
            .event("python_function", name, 1, 1, "")
            .kernel("after", 20, 9_600, 100);
    JsonNode result =
        Cli.steps(
            Files.write(folder.resolve("t"), trace.text().getBytes(StandardCharsets.ISO_8859_1)));
    assertThat(result.at("/counters/malformed_events").asInt()).isEqualTo(1);
    assertThat(result.get("notices").toString()).contains("malformed_events 1");
    assertThat(Cli.column(result, "kernels")).containsExactly("2");
  }

  @Test
  void aBareWordLateInAKernelKeepsTheKernel() throws IOException {
    TraceFile trace =
        new TraceFile()
            .launch("cudaLaunchKernel", 1)
            .event("kernel", "k", 5, 5, "\"correlation\": 1, \"x\": N/A")
            .range("ProfilerStep#1", 0, 20);
    assertThat(Cli.column(Cli.steps(file(trace)), "kernel_ns")).containsExactly("5000");
  }

  @Test
  void aKernelThatCannotBeReadRefusesTheFileWithItsOffset() throws IOException {
    TraceFile trace =
        TraceFile.ofSteps(1, 0)
            .event("python_function", "a\"b", 1, 1, "")
            .kernel("x\"@", 1, 2, 3)
            .range("later", 5, 5);
    Cli.run("steps", file(trace))
        .refused("trace", "broken JSON at byte " + (trace.text().indexOf('@') + 1));
  }

  @Test
  void untimedKernelsAreCountedAndMoveNoTime() throws IOException {
    JsonNode result = Cli.steps(file(TraceFile.ofSteps(2, 1000).kernel("untimed", 11_500, 0, 0)));
    assertThat(Cli.column(result, "untimed_kernels")).containsExactly("0", "1");
    assertThat(Cli.column(result, "gpu_busy_ns")).containsOnly("9000000");
    assertThat(Cli.column(result, "profiled_wall_ns")).containsOnly("10000000");
    assertThat(result.at("/ranks/0/span_ns").asLong()).isEqualTo(19_000_000);
    assertThat(result.get("kernels").asInt()).isEqualTo(3);
    assertThat(Cli.run("findings", folder.resolve("trace")).out())
        .contains("incomplete-capture", "untimed work 1");
  }

  @Test
  void kernelsThatOverlapOnOneStreamAreBothKept() throws IOException {
    JsonNode step =
        Cli.steps(
                file(
                    new TraceFile()
                        .range("ProfilerStep#1", 0, 1)
                        .kernel("a", 0, 0, 10)
                        .kernel("b", 0, 8, 12)))
            .at("/steps/0");
    assertThat(step.get("gpu_busy_ns").asLong()).isEqualTo(20_000);
    assertThat(step.get("kernel_ns").asLong()).isEqualTo(22_000);
  }

  @Test
  void aTraceWithNoRankIsOneWorker() throws IOException {
    assertThat(Cli.column(Cli.steps(file(TraceFile.ofSteps(2, 0))), "rank"))
        .containsExactly("0", "0");
  }

  @Test
  void aTraceWithNoKernelsSaysSoAndIsNotIdle() throws IOException {
    TraceFile trace = new TraceFile();
    IntStream.range(0, 6)
        .forEach(
            i ->
                trace
                    .range("ProfilerStep#" + i, i * 10_000L, 9_000)
                    .event("cpu_op", "aten::mm", i * 10_000L, 5, ""));
    Cli findings = Cli.run("findings", "--json", file(trace));
    assertThat(findings.json()).isEmpty();
    assertThat(findings.err()).contains("has no GPU activity", "Not checked: gpu-idle");
    assertThat(Cli.column(Cli.steps(file(trace)), "gpu_busy_ns")).hasSize(6).containsOnly("null");
  }

  @Test
  void aLaunchWithNoKernelMakesItsStepIncompleteUnlessAGraphWasBeingCaptured() throws IOException {
    TraceFile trace =
        TraceFile.ofSteps(2, 0)
            .launch("cudaStreamBeginCapture", 20)
            .launch("cudaLaunchKernel", 21)
            .launch("cudaStreamEndCapture", 22)
            .launch("cudaLaunchKernel", 10_020);
    assertThat(Cli.column(Cli.steps(file(trace)), "incomplete")).containsExactly("false", "true");
  }

  @Test
  void theOutermostEngineAnnotationWinsAndItsGpuTwinIsNoStep() throws IOException {
    TraceFile trace =
        new TraceFile()
            .range("ProfilerStep#1", 0, 100)
            .range("vllm_step_7", 10, 50)
            .range("step[DECODE bs=3]", 20, 10)
            .event("gpu_user_annotation", "vllm_step_7", 70, 20, "")
            .kernel("k", 25, 70, 20);
    JsonNode result = Cli.steps(file(trace));
    assertThat(Cli.column(result, "range")).containsExactly("vllm_step_7");
    assertThat(Cli.column(result, "decode_tokens")).containsExactly("3");
  }

  @Test
  void withNoStepsItOffersRangesThatThenWork() throws IOException {
    Path trace =
        file(
            new TraceFile()
                .range("setup", 0, 5)
                .range("iter_1", 10, 5)
                .range("iter_2", 20, 5)
                .kernel("k", 21, 22, 1));
    JsonNode result = Cli.steps(trace);
    assertThat(result.get("unattributed_kernels").asInt()).isEqualTo(1);
    assertThat(result.at("/step_range_candidates/0/name").asText()).isEqualTo("iter_");
    assertThat(Cli.column(Cli.steps(trace, "--step-range", "iter_"), "kernels"))
        .containsExactly("0", "1");
    Cli.run("steps", trace, "--step-range", "absent").refused("no host range matches", "'iter_'");
    Cli.run("steps", trace, "--step-range", "(").refused("not a regular expression");
  }

  @Test
  void aFolderIsOneRunAndItsFrontEndIsNamedAndSkipped() throws IOException {
    TraceFile.ofSteps(1, 0).rank(1).writeTo(folder.resolve("a.json"));
    TraceFile.ofSteps(1, 5).rank(0).writeTo(folder.resolve("b.json"));
    new TraceFile()
        .event("cpu_op", "aten::add", 0, 1, "")
        .writeTo(folder.resolve("host.async_llm.json"));
    Files.writeString(folder.resolve("profiler_out_0.txt"), "Name   Self CPU %\n");
    Cli steps = Cli.run("steps", "--json", folder);
    assertThat(Cli.column(steps.json(), "rank")).containsExactly("0", "1");
    assertThat(steps.err()).contains("Skipped host.async_llm.json", "Skipped profiler_out_0.txt");
  }

  @Test
  void tracesOfOneRankAreSuccessiveCapturesOrElseReplicas() throws IOException {
    Path first = TraceFile.ofSteps(2, 0).rank(0).writeTo(folder.resolve("first"));
    Path later =
        TraceFile.ofSteps(1, 900_000)
            .kernel("before", 800_000, 800_001, 5)
            .rank(0)
            .writeTo(folder.resolve("later"));
    JsonNode joined = Cli.steps(later, first);
    assertThat(Cli.column(joined, "step")).containsExactly("0", "1", "2");
    assertThat(Cli.column(joined, "kernels")).containsOnly("1");
    assertThat(joined.get("unattributed_kernels").asInt()).isEqualTo(1);

    Path replica = TraceFile.ofSteps(1, 7).rank(0).writeTo(folder.resolve("replica"));
    assertThat(Cli.column(Cli.steps(first, replica), "rank")).containsExactly("0", "1", "0");
    Cli.run("steps", first, first).refused("the same trace");
  }

  @Test
  void twoReplicasWithTwoCapturesEachAreTwoRanks() throws IOException {
    for (int capture = 0; capture < 4; capture++) {
      String trace = TraceFile.ofSteps(1, capture / 2 * 900_000L + capture).rank(0).text();
      Files.writeString(
          folder.resolve("t" + capture),
          trace.replace("\"pid\": 1", "\"pid\": " + (1 + capture % 2)));
    }
    assertThat(Cli.column(Cli.steps(folder), "rank")).containsExactly("0", "1", "0", "1");
  }

  @Test
  void aKernelWhoseStartAloneIsZeroIsUntimed() throws IOException {
    JsonNode result =
        Cli.steps(file(TraceFile.ofSteps(1, 900_000).kernel("k", 900_020, 0, 909_000)));
    assertThat(result.get("untimed_kernels").asInt()).isEqualTo(1);
    assertThat(Cli.column(result, "gpu_busy_ns")).containsExactly("9000000");
  }

  @Test
  void timesThatWouldOverflowGiveNoWrongFigure() throws IOException {
    long century = 3_000_000_000_000_000L;
    TraceFile endless = TraceFile.ofSteps(1, 0);
    IntStream.range(0, 4).forEach(i -> endless.kernel("k", 20 + i, 30, century));
    JsonNode result = Cli.steps(file(endless));
    assertThat(result.get("untimed_kernels").asInt()).isEqualTo(4);
    assertThat(result.get("kernel_ns").asLong()).isEqualTo(9_000_000);

    Cli.run("steps", file(TraceFile.ofSteps(1, 0).range("vllm_step_1", century, century)))
        .refused("a time in it is over 4,000,000,000 s from 1970");
  }

  @Test
  void aTraceCutAnywhereIsRefused() throws IOException {
    String text = TraceFile.ofSteps(1, 0).event("python_function", "f", 1, 1, "").text().strip();
    for (int length = 1; length < text.length(); length += 7) {
      Cli.run("steps", Files.writeString(folder.resolve("cut"), text.substring(0, length)))
          .refused("cut: ", "cut off");
    }
    byte[] gzip = TraceFile.gzip(text);
    Cli.run("steps", Files.write(folder.resolve("cut"), Arrays.copyOf(gzip, gzip.length - 4)))
        .refused("cut off");
  }

  @Test
  void aLargeGzipThatLacksItsChecksumIsRefused() throws IOException {
    byte[] noise = new byte[1_000_000];
    new Random(1).nextBytes(noise);
    TraceFile trace = TraceFile.ofSteps(1, 0).range(HexFormat.of().formatHex(noise), 1, 1);
    byte[] gzip = TraceFile.gzip(trace.text());

    assertThat(Cli.column(Cli.steps(Files.write(folder.resolve("whole"), gzip)), "kernels"))
        .containsExactly("1");
    Cli.run("steps", Files.write(folder.resolve("cut"), Arrays.copyOf(gzip, gzip.length - 4)))
        .refused("cut off");
  }

  @Test
  void namesCannotControlTheTerminal() throws IOException {
    assertThat(
            Cli.run("steps", file(TraceFile.ofSteps(1, 0).kernel("a\\u001b[2Jb", 1, 2, 3))).out())
        .contains("a [2Jb");
  }
}
