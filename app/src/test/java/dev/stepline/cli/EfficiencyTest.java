package dev.stepline.cli;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;
import static org.assertj.core.api.Assertions.withinPercentage;

import com.fasterxml.jackson.databind.JsonNode;
import dev.stepline.testing.Cli;
import dev.stepline.testing.Needs;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Instant;
import java.util.Arrays;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class EfficiencyTest {
  /** A layer has 49,152 weights in attention and 98,304 in its MLP; the output has 128,000. */
  private static final String SMALL =
      """
      "model_type": "llama", "hidden_size": 128, "intermediate_size": 256, "num_hidden_layers": 2,
      "num_attention_heads": 4, "num_key_value_heads": 2, "vocab_size": 1000""";

  private static final long LAYER_WEIGHTS = 2 * (49_152 + 98_304);
  private static final long WEIGHT_BYTES = 2 * (LAYER_WEIGHTS + 128_000);
  private static final long BYTES_PER_KV_TOKEN = 2 * 2 * 64 * 2;
  private static final long FLOPS_PER_PAIR = 2 * 4 * 128;
  private static final String HEADER =
      "step,wall_ns,prefill_tokens,decode_tokens,requests,kv_tokens\n";

  @TempDir Path folder;

  private Path write(String name, String text) throws IOException {
    return Files.writeString(folder.resolve(name), text);
  }

  private JsonNode roofline(String config, String shape, Object... flags) throws IOException {
    write("config.json", "{" + config + "}");
    Stream<Object> inputs =
        Stream.of(write("steps.csv", HEADER + "0,1000000," + shape + "\n"), "--config", folder);
    return Cli.steps(Stream.concat(inputs, Arrays.stream(flags)).toArray()).at("/steps/0/roofline");
  }

  @Test
  void aDecodeStepReadsTheWeightsAndItsCache() throws IOException {
    JsonNode roofline = roofline(SMALL, "0,4,4,1000", "--gpu", "NVIDIA L4");
    long bytes = WEIGHT_BYTES + 1000 * BYTES_PER_KV_TOKEN;
    assertThat(roofline.get("bytes").asLong()).isEqualTo(bytes);
    assertThat(roofline.get("flops").asLong()).isEqualTo(4 * WEIGHT_BYTES + 1000 * FLOPS_PER_PAIR);
    assertThat(roofline.get("bandwidth_share").asDouble()).isCloseTo(bytes / 300e6, within(1e-12));
    assertThat(roofline.get("bound").asText()).isEqualTo("memory");
    assertThat(roofline.get("accuracy").asText()).isEqualTo("counted");
  }

  @Test
  void aPrefillAttendsCausallyAndSamplesOnce() throws IOException {
    JsonNode roofline = roofline(SMALL, "1000,0,1,1500", "--gpu", "L4");
    assertThat(roofline.get("flops").asLong())
        .isEqualTo(2000 * LAYER_WEIGHTS + 2 * 128_000 + (1000 * 500 + 500_500) * FLOPS_PER_PAIR);
    assertThat(roofline.get("bound").asText()).isEqualTo("compute");
    assertThat(roofline(SMALL, "1000,3,4,1500").get("accuracy").asText()).isEqualTo("lower_bound");
    assertThat(roofline(SMALL, "0,4,4,").get("accuracy").asText()).isEqualTo("lower_bound");
  }

  @Test
  void windowsQuantisationExpertsAndParallelismChangeTheBytes() throws IOException {
    String step = "0,1,1,1000";
    long cacheBytes = 1000 * BYTES_PER_KV_TOKEN;
    Map<String, Long> bytesByConfig =
        Map.of(
            "\"model_type\": \"llava\", \"text_config\": {" + SMALL + "}",
                WEIGHT_BYTES + cacheBytes,
            SMALL
                    + ", \"sliding_window\": 100, \"layer_types\": [\"sliding_attention\", \"full_attention\"]",
                WEIGHT_BYTES + 550 * BYTES_PER_KV_TOKEN,
            SMALL + ", \"quantization_config\": {\"quant_method\": \"fp8\"}",
                WEIGHT_BYTES - LAYER_WEIGHTS + cacheBytes,
            SMALL
                    + ", \"quantization_config\": {\"quant_method\": \"awq\", \"bits\": 4, \"group_size\": 128}",
                256_000 + LAYER_WEIGHTS * 33 / 64 + cacheBytes,
            // One token reads two experts of eight, and the routers.
            SMALL + ", \"num_local_experts\": 8, \"num_experts_per_tok\": 2",
                WEIGHT_BYTES + 4 * (98_304 + 8 * 128) + cacheBytes);
    for (var expected : bytesByConfig.entrySet()) {
      assertThat(roofline(expected.getKey(), step).get("bytes").asLong())
          .as(expected.getKey())
          .isEqualTo(expected.getValue());
    }
    // Two KV heads cannot be split four ways.
    assertThat(roofline(SMALL, step, "--tensor-parallel", 4).get("bytes").asLong())
        .isEqualTo(WEIGHT_BYTES / 4 + cacheBytes / 2);
    assertThat(
            roofline(SMALL, step, "--pipeline-parallel", 2, "--tensor-parallel", 2, "--kv-bits", 8)
                .get("bytes")
                .asLong())
        .isEqualTo(WEIGHT_BYTES / 4 + cacheBytes / 8);
  }

  @Test
  void whatIsNotKnownIsNull() throws IOException {
    assertThat(roofline(SMALL.replace("llama", "mamba2"), "0,4,4,1000").isNull()).isTrue();
    assertThat(
            roofline(
                    SMALL + ", \"quantization_config\": {\"quant_method\": \"other\"}",
                    "0,4,4,1000")
                .isNull())
        .isTrue();
    assertThat(roofline(SMALL, ",,4,").isNull()).isTrue();
    assertThat(roofline(SMALL, "0,4,4,1000").get("roofline_share").isNull()).isTrue();
    assertThat(
            roofline(SMALL, "0,4,4,1000", "--peak-tflops", 1, "--peak-gbps", 1)
                .get("roofline_share")
                .isNull())
        .isTrue();
    assertThat(
            Cli.run(
                    "steps",
                    folder.resolve("steps.csv"),
                    "--config",
                    folder,
                    "--peak-tflops",
                    1,
                    "--peak-gbps",
                    1)
                .err())
        .contains("would exceed the GPU's peak");
  }

  @Test
  void int8HasNoComputeShareUnlessItsPeakIsGiven() throws IOException {
    String int8 =
        SMALL
            +
"""
, "quantization_config": {"quant_method": "compressed-tensors", "config_groups": {"0": {
"weights": {"num_bits": 8}, "input_activations": {"num_bits": 8, "type": "int"}}}}""";
    JsonNode unknown = roofline(int8, "0,4,4,1000", "--gpu", "L4");
    assertThat(unknown.get("compute_share").isNull()).isTrue();
    assertThat(unknown.get("bandwidth_share").asDouble()).isPositive();
    Cli table = Cli.run("steps", folder.resolve("steps.csv"), "--config", folder, "--gpu", "L4");
    assertThat(table.succeeded().err()).contains("multiplies in INT8");
    assertThat(
            roofline(int8, "0,4,4,1000", "--gpu", "L4", "--peak-tflops", 240)
                .get("compute_share")
                .asDouble())
        .isPositive();
  }

  @Test
  void aKindThatIsOftenOverThePeakHasNoSummaryShare() throws IOException {
    JsonNode result =
        Cli.steps(
            write("steps.csv", HEADER + "0,1000000,0,4,4,1000\n1,1000,0,4,4,1000\n"),
            "--config",
            write("config.json", "{" + SMALL + "}"),
            "--gpu",
            "L4");
    assertThat(result.at("/steps/0/roofline/roofline_share").asDouble()).isPositive();
    assertThat(result.at("/efficiency/kinds").findValuesAsText("roofline_share"))
        .containsExactly("null", "null");
    assertThat(result.get("notices").toString()).contains("No summary share for decode");
  }

  @Test
  void badConfigsAndFlagsAreRefused() throws IOException {
    Path table = write("steps.csv", HEADER + "0,1000000,0,4,4,1000\n");
    Cli.run("steps", table, "--config", folder).refused("config.json", "no such file");
    Cli.run("steps", table, "--config", table).refused("steps.csv", "not JSON");
    Cli.run("steps", table, "--config", write("a.json", "[]")).refused("a.json", "model_type");
    Cli.run("steps", table, "--config", write("b.json", "{" + SMALL.replace("128", "-1") + "}"))
        .refused("b.json", "hidden_size is -1");
    Cli.run("steps", table, "--config", folder, "--gpu", "H100").refused("'H100'", "whole name");
    Cli.run("steps", table, "--tensor-parallel", 0).refused("--tensor-parallel");
    Cli.run("steps", table, "--gpu", "L4").refused("--config");
    Cli.run("steps").refused("no FILE");
  }

  /** The published counts, in billions. Their makers differ on whether embeddings are active. */
  @ParameterizedTest
  @CsvSource({
    "llama-3.1-8b, 8.03,",
    "llama-3.1-70b, 70.6,",
    "gpt-oss-20b, 20.9, 3.6",
    "qwen3-30b-a3b, 30.5, 3.3",
    "deepseek-v3, 671, 37",
    "deepseek-v4-flash, 284, 13",
    "deepseek-v4-pro, 1600, 49"
  })
  void realConfigsGiveThePublishedSizes(String name, double all, Double active) throws IOException {
    JsonNode model =
        Cli.steps(
                write("steps.csv", HEADER + "0,1000000,0,4,4,1000\n"),
                "--config",
                Needs.sharedData("models/" + name))
            .get("efficiency");
    assertThat(model.get("parameters").asDouble() / 1e9)
        .isCloseTo(all, withinPercentage(all > 1000 ? 2 : 0.2));
    if (active != null) {
      assertThat(model.get("active_parameters").asDouble() / 1e9)
          .isBetween(0.92 * active, 1.01 * active);
    }
  }

  @Test
  void aRealDecodeStepIsBoundByMemory() {
    Cli steps =
        Cli.run(
            "steps",
            Needs.sharedData("torch/vllm-gptoss20b.json.gz"),
            "--model-config",
            Needs.sharedData("models/gpt-oss-20b/config.json"));
    assertThat(steps.succeeded().out())
        .containsPattern("~[56]\\d\\.\\d% memory")
        .contains("RTX 3090 (71 TFLOP/s, 936 GB/s, from the data sheet)");
  }

  @Test
  void aLogGivesJoulesOnlyWhenItIsOfTheRunsGpus() throws IOException {
    long startNs = Instant.parse("2026-03-01T12:00:00Z").getEpochSecond() * 1_000_000_000L;
    Path table =
        write(
            "steps.csv",
            "step,start_ns,wall_ns,decode_tokens,requests\n0," + startNs + ",20000000,4,4\n");
    Path log =
        write(
            "gpu.csv",
            """
        timestamp, index, power.draw [W]
        2026/03/01 12:00:00.000, 0, 100 W
        2026/03/01 12:00:00.000, 1, 300 W
        2026/03/01 12:00:00.100, 0, 100 W
        2026/03/01 12:00:00.100, 1, 300 W
        """);
    JsonNode unknown = Cli.steps(table, log);
    assertThat(unknown.at("/steps/0/joules_per_token").isNull()).isTrue();
    assertThat(unknown.get("notices").toString()).contains("which of the 2 sampled GPUs");
    assertThat(
            Cli.steps(table, log, "--tensor-parallel", 2)
                .at("/steps/0/joules_per_token")
                .asDouble())
        .isCloseTo(400 * 0.02 / 4, within(1e-9));
    String unlikeRanks =
        "step,rank,start_ns,wall_ns,decode_tokens,requests\n0,0,%1$d,20000000,1,1\n0,1,%1$d,20000000,9,9\n"
            .formatted(startNs);
    JsonNode unlike = Cli.steps(write("ranks.csv", unlikeRanks), log);
    assertThat(unlike.findValuesAsText("joules_per_token")).containsOnly("null");
    assertThat(unlike.get("notices").toString()).contains("ranks have different tokens");
  }
}
