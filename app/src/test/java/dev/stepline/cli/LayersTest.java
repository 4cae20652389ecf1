package dev.stepline.cli;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import dev.stepline.testing.Cli;
import dev.stepline.testing.Needs;
import dev.stepline.testing.Servers;
import dev.stepline.testing.TraceFile;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.DynamicTest;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestFactory;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class LayersTest {
  private static final String STEP = "execute_context_0(0)_generation_4(4)";
  private static final long KERNEL_US = 10;

  @TempDir Path folder;

  /** Made up: an embedding, layers whose odd ones run another attention kernel, and a head. */
  private static List<String> pass(int layers, String oddAttention) {
    List<String> names = new ArrayList<>(List.of("indexSelectSmallIndex"));
    for (int layer = 0; layer < layers; layer++) {
      names.addAll(
          List.of(
              "rms_norm_kernel",
              "qkv_gemm",
              layer % 2 == 0 ? "flash_fwd_a" : oddAttention,
              "out_gemm",
              "rms_norm_kernel",
              "up_gemm",
              "act_and_mul_kernel",
              "down_gemm"));
    }
    names.addAll(List.of("rms_norm_kernel", "head_gemm", "argmax_kernel"));
    return names;
  }

  /** Steps of 10 ms from 1 ms on. The first one's host range is twice as long as the others'. */
  private Path trace(int steps, boolean annotated, List<String> names) throws IOException {
    TraceFile trace = new TraceFile().event("Trace", "PyTorch Profiler (0)", 400, 1, "");
    for (int step = 0; step < steps; step++) {
      long us = 1000 + 10_000L * step;
      if (annotated) {
        trace.range(STEP, us, step == 0 ? 8000 : 4000);
      }
      for (int i = 0; i < names.size(); i++) {
        trace.kernel(names.get(i), us + 3L * i + 1, us + 500 + 12L * i, KERNEL_US);
      }
    }
    return trace.writeTo(folder.resolve("trace.json"));
  }

  private static JsonNode layers(Object... arguments) {
    return Cli.run(Stream.concat(Stream.of("layers", "--json"), Arrays.stream(arguments)).toArray())
        .json();
  }

  private static List<String> column(JsonNode rows, String name) {
    return rows.valueStream().map(row -> row.required(name).asText()).toList();
  }

  private static long sumOfRows(JsonNode result, String name) {
    return Stream.concat(
            result.get("layers").valueStream(),
            Stream.of(result.get("before"), result.get("after")))
        .mapToLong(row -> row.required(name).asLong())
        .sum();
  }

  @TestFactory
  Stream<DynamicTest> realTracesGiveTheirCountAndRowsThatAddUpToTheStep() throws IOException {
    JsonNode counts =
        Cli.JSON.readTree(Needs.sharedData("expected.json").toFile()).get("layer_count");
    assertThat(counts).isNotEmpty();
    return counts
        .propertyStream()
        .map(
            count ->
                DynamicTest.dynamicTest(
                    count.getKey(),
                    () -> check(Needs.sharedData(count.getKey()), count.getValue().asInt())));
  }

  private static void check(Path trace, int count) {
    JsonNode result = layers(trace);
    assertThat(result.get("layer_count").asInt()).isEqualTo(count);
    assertThat(result.get("certainty").asText()).isEqualTo("likely");
    assertThat(result.get("uncategorised_share").asDouble(1)).isLessThan(0.05);
    JsonNode step = Cli.steps(trace).get("steps").get(result.at("/pass/step").asInt());
    assertThat(sumOfRows(result, "kernels")).isEqualTo(step.get("kernels").asLong());
    assertThat(sumOfRows(result, "kernel_ns")).isEqualTo(step.get("kernel_ns").asLong());
    assertThat(sumOfRows(result, "wall_ns"))
        .isBetween(step.get("gpu_busy_ns").asLong(), step.get("wall_ns").asLong());
    assertThat(result.get("layers"))
        .allSatisfy(layer -> assertThat(layer.get("attention_ns").asLong()).isPositive());
    assertThat(result.at("/after/gemm_ns").asLong()).isPositive();
    assertThat(result.at("/after/attention_ns").asLong()).isZero();
  }

  @ParameterizedTest
  @CsvSource({"torch/kineto-2021.json.gz", "torch/two-ranks"})
  void trainingOfOtherModelsGetsNoLayers(String name) {
    JsonNode result = layers(Needs.sharedData(name));
    assertThat(result.get("layer_count").isNull()).isTrue();
    assertThat(result.get("layers")).isEmpty();
  }

  @Test
  void withNoKnownAttentionItIsUnsureAndAnOfferedAnchorSettlesIt() {
    Path export = Needs.sharedData("nsys/nvtx-ranges.sqlite");
    JsonNode guess = layers(export);
    assertThat(guess.get("certainty").asText()).isEqualTo("unsettled");
    JsonNode anchored = layers(export, "--anchor-kernel", guess.at("/anchors/0/kernel").asText());
    assertThat(anchored.get("certainty").asText()).isEqualTo("likely");
    assertThat(column(anchored.get("passes"), "layer_count"))
        .containsExactly("32", "32", "32", "32");
  }

  @Test
  void aConfigConfirmsTheCountOrIsSaidToDisagree() {
    Path trace = Needs.sharedData("torch/vllm-decode-graph.json.gz");
    JsonNode right = layers(trace, "--config", Needs.sharedData("models/gpt-oss-20b"));
    assertThat(right.get("certainty").asText()).isEqualTo("confirmed");
    assertThat(column(right.get("layers"), "kind"))
        .startsWith("sliding-window MoE", "full-attention MoE");
    JsonNode wrong = layers(trace, "--config", Needs.sharedData("models/llama-3.1-8b"));
    assertThat(wrong.get("certainty").asText()).isEqualTo("unsettled");
    assertThat(wrong.get("doubts").toString()).contains("32", "24");
    assertThat(wrong.get("anchors")).isNotEmpty();
    assertThat(column(wrong.get("kinds"), "kind")).doesNotContain("dense");
  }

  @ParameterizedTest
  @CsvSource({
    "deepseek-v3, 61, MLA dense=3 MLA MoE=58",
    "deepseek-v4-flash, 43, HASH=3 C128_HEAVY=20 C4_LIGHT=20",
    "llama-3.1-70b, 80, dense=80"
  })
  void configsNameTheKinds(String model, int count, String kinds) throws IOException {
    JsonNode result =
        layers(
            trace(1, true, pass(count, "flash_fwd_a")),
            "--config",
            Needs.sharedData("models/" + model));
    assertThat(
            result
                .get("kinds")
                .valueStream()
                .map(kind -> kind.get("kind").asText() + "=" + kind.get("layers").size())
                .collect(Collectors.joining(" ")))
        .isEqualTo(kinds);
  }

  @Test
  void aConfigThatContradictsItselfIsRefused() throws IOException {
    Path config =
        Files.writeString(
            folder.resolve("config.json"),
            "{\"num_hidden_layers\": 4, \"compress_ratios\": [0, 4]}");
    Cli.run("layers", trace(1, true, pass(4, "flash_fwd_a")), "--config", config)
        .refused("config.json", "compress_ratios has 2 entries");
  }

  @Test
  void timesAreThoseWorkedOutByHand() throws IOException {
    JsonNode result = layers(trace(5, true, pass(4, "flash_fwd_a")), "--pass", 2);
    assertThat(column(result.get("passes"), "state"))
        .containsExactly("cold_start", "steady", "steady", "steady", "steady");
    // Layer 1 is kernels 9 to 16 of a step that begins at 21 ms, in a file that begins at 0.4 ms.
    JsonNode layer = result.at("/layers/1");
    assertThat(layer.get("wall_ns").asLong()).isEqualTo(7 * 12_000 + 10_000);
    assertThat(layer.get("kernel_ns").asLong()).isEqualTo(80_000);
    assertThat(layer.get("perfetto_start_ns").asLong()).isEqualTo((21_500 + 9 * 12 - 400) * 1000L);
    assertThat(result.at("/kinds/0/gemm_share").asDouble()).isEqualTo(0.5);
    assertThat(result.at("/before/embedding_ns").asLong()).isEqualTo(10_000);
    assertThat(result.at("/after/kernels").asInt()).isEqualTo(3);
    assertThat(sumOfRows(result, "wall_ns") + result.at("/pass/between_ns").asLong())
        .isEqualTo(4_000_000);
  }

  @Test
  void aTraceWithNoStepsHasTheSamePasses() throws IOException {
    JsonNode result = layers(trace(3, false, pass(4, "flash_fwd_a")));
    assertThat(column(result.get("passes"), "kernels")).containsExactly("36", "36", "36");
    assertThat(column(result.get("passes"), "step")).containsOnly("null");
  }

  @Test
  void aRunGivesWhatItsTraceDoesAndCorrectedWalls() throws IOException {
    Path trace = trace(2, true, pass(4, "flash_fwd_a"));
    Path baseline =
        Files.writeString(folder.resolve("baseline.csv"), "step,wall_ns\n0,2000000\n1,2180000\n");
    Cli.run(
            "run",
            trace,
            "--baseline",
            baseline,
            "--out",
            folder.resolve("run"),
            "--bootstrap",
            Servers.kafka())
        .succeeded();
    JsonNode stored = layers(folder.resolve("run"), "--pass", 1);
    assertThat(stored).isEqualTo(layers(trace, "--baseline", baseline, "--pass", 1));
    // Half of the gaps are gone: 3.64 ms of them have become 1.82.
    assertThat(stored.at("/layers/1/corrected_wall_ns").asLong()).isEqualTo(80_000 + 7 * 1000);
  }

  @Test
  void aRunKeepsTheKindsOfItsConfig() throws IOException {
    Path config =
        Files.writeString(
            folder.resolve("config.json"),
            "{\"num_hidden_layers\": 2, \"layer_types\": [\"sliding_attention\", \"full_attention\"]}");
    Cli.run(
            "run",
            trace(1, true, pass(2, "flash_fwd_a")),
            "--config",
            config,
            "--out",
            folder.resolve("run"),
            "--bootstrap",
            Servers.kafka())
        .succeeded();
    assertThat(column(layers(folder.resolve("run")).get("layers"), "kind"))
        .containsExactly("sliding-window dense", "full-attention dense");
  }

  @Test
  void theModelThatSamplesGivesTheCountThoughAnEncoderTakesLonger() throws IOException {
    List<String> names = new ArrayList<>(pass(8, "flash_fwd_a"));
    names.remove("argmax_kernel");
    names.addAll(pass(6, "flash_fwd_a"));
    Path trace = trace(1, true, names);
    JsonNode result = layers(trace);
    assertThat(column(result.get("passes"), "layer_count")).containsExactly("8", "6");
    assertThat(result.get("layer_count").asInt()).isEqualTo(6);
    Path config = Files.writeString(folder.resolve("config.json"), "{\"num_hidden_layers\": 8}");
    assertThat(layers(trace, "--config", config).get("certainty").asText()).isEqualTo("unsettled");
    assertThat(layers(trace, "--profile", "dsv3_mla").get("doubts").toString())
        .contains("flash_fwd_mla_combine");
  }

  @Test
  void aUsersRuleChangesTheKindAndAConfigThatKnowsNoExpertsDoesNotHideThem() throws IOException {
    Path trace = trace(1, true, pass(4, "flash_fwd_a"));
    Path rules =
        Files.writeString(
            folder.resolve("rules.csv"), "group,category,pattern\nmoe,moe,down_gemm\n");
    Path config = Files.writeString(folder.resolve("config.json"), "{\"num_hidden_layers\": 4}");
    assertThat(
            column(layers(trace, "--categories", rules, "--config", config).get("kinds"), "kind"))
        .containsExactly("MoE");
  }

  @Test
  void aStageKeepsTheWholeRunsTimeZero() throws IOException {
    Path trace = trace(1, true, pass(4, "flash_fwd_a"));
    Path profiles = folder.resolve("profiles");
    TraceFile.ofSteps(1, 100)
        .writeTo(
            Files.createDirectories(profiles.resolve("20260101-000000_stage0_rank0_1767225600"))
                .resolve("trace_rank0.json"));
    Files.move(
        trace,
        Files.createDirectories(profiles.resolve("20260101-000000_stage1_rank0_1767225600"))
            .resolve("trace_rank0.json"));
    JsonNode result = layers(profiles, "--stage", 1);
    assertThat(column(result.get("ranks"), "layer_count")).containsExactly("null", "4");
    assertThat(result.at("/pass/run_trace_origin_ns").asLong())
        .isEqualTo(TraceFile.BASE_NS + 100_000);
    Cli.run("layers", profiles, "--stage", 2).refused("no rank of stage 2 has kernels");
  }

  @Test
  void twoLayersSideBySideShowWhatOnlyOneHas() throws IOException {
    Path trace = trace(1, true, pass(4, "flash_fwd_b"));
    JsonNode result = layers(trace, "--layer", 0, "--compare-layer", 1);
    assertThat(column(result.at("/layer/work"), "half"))
        .containsExactly(
            "attention",
            "attention",
            "attention",
            "attention",
            "feed-forward",
            "feed-forward",
            "feed-forward",
            "feed-forward");
    assertThat(
            result
                .get("kernel_diff")
                .valueStream()
                .filter(pair -> !pair.get("in").asText().equals("both"))
                .map(pair -> pair.get("in").asText() + " " + pair.get("name").asText()))
        .containsExactly("layer flash_fwd_a", "compared_layer flash_fwd_b");
    assertThat(Cli.run("layers", trace, "--layer", 0, "--compare-layer", 1).succeeded().out())
        .contains("1 only in layer 0 and 1 only in layer 1");
    assertThat(Cli.run("layers", trace, "--format", "compute-flow").succeeded().out())
        .contains("At us", "flash_fwd_a", "flash_fwd_b");
  }

  @Test
  void aLayersKernelsHaveTheirOperatorsAndDimensions() {
    JsonNode gemm =
        layers(Needs.sharedData("torch/b200-eager.json.gz"), "--layer", 2).at("/layer/work/1");
    assertThat(gemm.get("operator").asText()).isEqualTo("aten::addmm");
    assertThat(gemm.get("input_dims").asText()).contains("[888,2880]");
  }

  @Test
  void usersRulesComeFirstHoweverTheFileWasSaved() throws IOException {
    Path trace = trace(1, true, pass(4, "=odd(\\\"one\\\",2)"));
    JsonNode unknown = layers(trace);
    assertThat(unknown.get("certainty").asText()).isEqualTo("unsettled");
    assertThat(unknown.get("uncategorised_share").asDouble()).isEqualTo(2.0 / 36);
    Path rules =
        Files.writeString(
            folder.resolve("rules.csv"),
            "\uFEFFMy rules\r\n\r\nPattern;Group;Category\r\n# mine\r\n^=ODD*2);Attention;attention\r\n;;\r\nhead_gemm;sampling;head\r\n");
    JsonNode known = layers(trace, "--categories", rules);
    assertThat(known.get("certainty").asText()).isEqualTo("likely");
    assertThat(known.at("/after/gemm_ns").asLong()).isZero();
    assertThat(
            Cli.run("layers", trace, "--categories", rules, "--csv", "--layer", 1)
                .succeeded()
                .out())
        .contains("\"'=odd(\"\"one\"\",2)\"");
  }

  @Test
  void theBuiltInRulesReadBackAsAUsersFile() throws IOException {
    Path rules =
        Files.writeString(
            folder.resolve("rules.csv"), Cli.run("layers", "--print-categories").succeeded().out());
    Path trace = trace(1, true, pass(4, "flash_fwd_a"));
    assertThat(layers(trace, "--categories", rules)).isEqualTo(layers(trace));
  }

  @ParameterizedTest
  @CsvSource({"passes, 3", "layers, 8", "kinds, 2", "kernels, 37"})
  void eachTableComesAsCsv(String table, int lines) throws IOException {
    assertThat(
            Cli.run("layers", trace(2, true, pass(4, "flash_fwd_a")), "--csv", "--table", table)
                .succeeded()
                .out()
                .lines())
        .hasSize(lines);
  }

  @Test
  void whatIsNotThereIsRefused() throws IOException {
    Path trace = trace(2, true, pass(4, "flash_fwd_a"));
    Cli.run("layers", trace, "--pass", 2).refused("trace.json", "passes 0 to 1");
    Cli.run("layers", trace, "--layer", 4).refused("layers 0 to 3");
    Cli.run("layers", trace, "--rank", 3).refused("rank 3 has no kernels");
    Cli.run("layers", trace, "--compare-layer", 1).refused("needs --layer");
    Path rules =
        Files.writeString(folder.resolve("rules.csv"), "group,category,pattern\nmatmul,x,y\n");
    Cli.run("layers", trace, "--categories", rules)
        .refused("rules.csv", "line 2", "'matmul' is not a group");
    Cli.run("layers", Files.writeString(folder.resolve("steps.csv"), "step,wall_ns\n0,5\n"))
        .refused("steps.csv", "no kernels");
  }
}
