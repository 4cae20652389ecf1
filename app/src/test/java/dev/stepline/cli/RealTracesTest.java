package dev.stepline.cli;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import dev.stepline.testing.Cli;
import dev.stepline.testing.Needs;
import dev.stepline.testing.Servers;
import java.io.IOException;
import java.nio.file.Path;
import java.util.Set;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.DynamicTest;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestFactory;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class RealTracesTest {
  @TempDir Path folder;

  @TestFactory
  Stream<DynamicTest> everyTraceAndItsRunGiveTheExpectedFigures() throws IOException {
    JsonNode expected = Cli.JSON.readTree(Needs.sharedData("expected.json").toFile()).get("steps");
    assertThat(expected).isNotEmpty();
    return expected
        .propertyStream()
        .map(
            entry ->
                DynamicTest.dynamicTest(
                    entry.getKey(), () -> check(entry.getKey(), entry.getValue())));
  }

  private void check(String name, JsonNode expected) {
    Path trace = Needs.sharedData(name);
    JsonNode actual = Cli.steps(trace);
    assertHolds(actual, expected);
    Cli.run("run", trace, "--out", folder.resolve(name), "--bootstrap", Servers.kafka())
        .succeeded();
    assertThat(Cli.steps(folder.resolve(name))).isEqualTo(actual);
  }

  private static void assertHolds(JsonNode actual, JsonNode expected) {
    if (expected.isObject()) {
      expected
          .properties()
          .forEach(field -> assertHolds(actual.get(field.getKey()), field.getValue()));
    } else if (expected.isArray()) {
      assertThat(actual).hasSameSizeAs(expected);
      IntStream.range(0, expected.size()).forEach(i -> assertHolds(actual.get(i), expected.get(i)));
    } else {
      assertThat(actual).isEqualTo(expected);
    }
  }

  @Test
  void twoRunsOfOneWorkloadPairWhereTheirShapesAgree() {
    Path second = Needs.sharedData("torch/vllm-gptoss20b-second.json.gz");
    JsonNode baseline = Cli.steps(second).get("steps");
    JsonNode result =
        Cli.steps(Needs.sharedData("torch/vllm-gptoss20b.json.gz"), "--baseline", second);
    assertThat(result.get("notices").toString()).contains("itself profiled");
    for (int i = 0; i < baseline.size(); i++) {
      JsonNode step = result.get("steps").get(i);
      boolean differs = Set.of(0, 1, 16).contains(i);
      long fittedNs =
          Math.max(baseline.get(i).get("wall_ns").asLong(), step.get("gpu_busy_ns").asLong());
      assertThat(step.at("/correction/mode").asText()).isEqualTo(differs ? "none" : "paired");
      assertThat(step.get("corrected_wall_ns").asLong())
          .isEqualTo(differs ? step.get("wall_ns").asLong() : fittedNs);
    }
  }

  @ParameterizedTest
  @CsvSource({
    "vllm-gptoss20b, b200-eager, 0",
    "kineto-2021, vllm-gptoss20b, 5",
    "sglang-decode, vllm-decode-graph, 0"
  })
  void anotherWorkloadsBaselineIsRefused(String run, String baseline, int step) {
    Cli.run(
            "run",
            Needs.sharedData("torch/" + run + ".json.gz"),
            "--baseline",
            Needs.sharedData("torch/" + baseline + ".json.gz"),
            "--out",
            folder.resolve("run"))
        .refused(baseline, "refused", "the first that differs is step " + step + ":");
    assertThat(folder).isEmptyDirectory();
  }

  @ParameterizedTest
  @CsvSource({
    "h100-590.48.01, 1",
    "h200-590.48.01, 1",
    "l40s-595.80, 1",
    "rtx2080super-windows-610.62, 1",
    "v100s-timeseries, 107"
  })
  void realGpuLogsAreRead(String name, int samples) {
    JsonNode result = Cli.steps(Needs.sharedData("nvidia-smi/" + name + ".csv"));
    assertThat(result.at("/gpus/0/samples").asInt()).isEqualTo(samples);
    assertThat(result.at("/gpus/0/max_temperature_celsius").asInt()).isBetween(20, 100);
    assertThat(result.get("counters")).allMatch(count -> count.asInt() == 0);
  }
}
