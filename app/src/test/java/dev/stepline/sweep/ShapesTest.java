package dev.stepline.sweep;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.stepline.testing.Cli;
import dev.stepline.testing.Needs;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.stream.Collectors;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class ShapesTest {
  private static final String SMALL =
      "\"hidden_size\":64,\"intermediate_size\":96,\"num_attention_heads\":8,\"num_hidden_layers\":4,\"vocab_size\":1000";

  @TempDir Path folder;

  private static JsonNode shapes(Path config, int gpus) {
    return Cli.run("operators", "shapes", config, "--tensor-parallel", gpus, "--json").json();
  }

  private static String gemms(JsonNode shapes) {
    return shapes
        .get("gemm")
        .valueStream()
        .map(each -> each.get("n") + "x" + each.get("k"))
        .collect(Collectors.joining(" "));
  }

  private Path config(String type, String fields) throws IOException {
    return Files.writeString(
        folder.resolve("config.json"), "{\"model_type\":\"" + type + "\"," + SMALL + fields + "}");
  }

  @ParameterizedTest
  @CsvSource({
    "llama-3.1-8b, 1, 6144x4096 4096x4096 28672x4096 4096x14336 128256x4096",
    "llama-3.1-70b, 4, 2560x8192 8192x2048 14336x8192 8192x7168 32064x8192",
    "llama-3.1-70b, 16, 768x8192 8192x512 3584x8192 8192x1792 8016x8192",
    "qwen3-30b-a3b, 1, 5120x2048 2048x4096 128x2048 1536x2048 2048x768 151936x2048",
    "qwen3-30b-a3b, 8, 768x2048 2048x512 128x2048 192x2048 2048x96 18992x2048",
    "gpt-oss-20b, 1, 5120x2880 2880x4096 32x2880 5760x2880 2880x2880 201088x2880",
    "deepseek-v3, 8, 2112x7168 3072x1536 4096x512 7168x2048 4608x7168 7168x2304 256x7168 512x7168 7168x256 512x7168 7168x256 16160x7168",
    "deepseek-v4-flash, 4, 1536x4096 8192x1024 2048x4096 1024x4096 8192x1024 64x4096 512x4096 1024x4096 4096x2048 256x4096 1024x4096 4096x512 1024x4096 4096x512 32320x4096",
    "deepseek-v4-pro, 8, 2048x7168 8192x1536 2048x7168 1024x7168 8192x1536 64x7168 512x7168 1024x4096 7168x2048 384x7168 768x7168 7168x384 768x7168 7168x384 16160x7168"
  })
  void realConfigs(String model, int gpus, String expected) {
    assertThat(gemms(shapes(Needs.sharedData("models/" + model), gpus))).isEqualTo(expected);
  }

  /** The embedding is as large as the LM head, and norms are too small to show. */
  @ParameterizedTest
  @CsvSource({
    "llama-3.1-8b, 8.03",
    "llama-3.1-70b, 70.6",
    "qwen3-30b-a3b, 30.5",
    "gpt-oss-20b, 20.9",
    "deepseek-v3, 671",
    "deepseek-v4-flash, 284"
  })
  void theMatricesAddUpToThePublishedSize(String model, double billions) {
    double weights = 0;
    for (JsonNode gemm : shapes(Needs.sharedData("models/" + model), 1).get("gemm")) {
      double each =
          gemm.get("n").asDouble()
              * gemm.get("k").asLong()
              * gemm.get("layers").asLong()
              * gemm.get("matrices").asLong();
      weights += gemm.get("kind").asText().equals("lm_head") ? 2 * each : each;
    }
    assertThat(weights / 1e9).isCloseTo(billions, within(billions * 0.002));
  }

  /** The trace is of the 120B model on 8 GPUs, which differs in its layers and experts alone. */
  @Test
  void theyAreTheShapesThatVllmRan() {
    List<String> ran =
        Cli.run(
                "operators",
                "run",
                "--dry-run",
                "--json",
                "--backend",
                "torch",
                "--from-run",
                Needs.sharedData("torch/b200-eager.json.gz"))
            .json()
            .get("cases")
            .valueStream()
            .map(each -> each.at("/shape/n") + "x" + each.at("/shape/k"))
            .toList();
    assertThat(ran).containsExactlyInAnyOrder("640x2880", "2880x512", "128x2880", "25136x2880");
    assertThat(gemms(shapes(Needs.sharedData("models/gpt-oss-20b"), 8)))
        .startsWith("640x2880 2880x512")
        .endsWith("25136x2880");
  }

  @Test
  void latentAndSlidingAttention() {
    JsonNode latent = shapes(Needs.sharedData("models/deepseek-v3"), 8);
    assertThat(latent.get("mla_decode"))
        .hasToString("[{\"q_heads\":16,\"latent\":512,\"rope_dim\":64}]");
    assertThat(latent.get("prefill_attention"))
        .hasToString(
            "[{\"q_heads\":16,\"kv_heads\":16,\"head_dim\":192,\"v_dim\":128,\"window\":0}]");
    assertThat(latent.get("moe"))
        .hasToString("[{\"hidden\":7168,\"width\":256,\"experts\":256,\"top_k\":8}]");
    assertThat(
            shapes(Needs.sharedData("models/gpt-oss-20b"), 1)
                .get("decode_attention")
                .findValuesAsText("window"))
        .containsExactly("0", "128");
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          llama|''|96x64 64x32 96x64 64x48 512x64
          llama|,"num_key_value_heads":1,"head_dim":16|96x64 64x64 96x64 64x48 512x64
          opt|,"word_embed_proj_dim":32|96x64 64x32 48x64 64x48 64x32 32x64 512x32
          qwen2_moe|,"num_experts":6,"num_experts_per_tok":2,"moe_intermediate_size":10,"shared_expert_intermediate_size":40|96x64 64x32 6x64 10x64 64x5 40x64 64x20 1x64 512x64
          deepseek_v2|,"q_lora_rank":null,"kv_lora_rank":20,"qk_rope_head_dim":2,"qk_nope_head_dim":4,"v_head_dim":6|24x64 22x64 40x20 64x24 96x64 64x48 512x64
          """)
  void madeUpConfigsOnTwoGpus(String type, String fields, String expected) throws IOException {
    assertThat(gemms(shapes(config(type, fields), 2))).isEqualTo(expected);
  }

  @ParameterizedTest
  @ValueSource(strings = {"llama-3.1-70b", "qwen3-30b-a3b", "deepseek-v3"})
  void aConfigOfNoKnownTypeIsReadByItsKeys(String model) throws IOException {
    Path real = Needs.sharedData("models/" + model).resolve("config.json");
    ObjectNode json = (ObjectNode) Cli.JSON.readTree(real.toFile());
    for (String type : Arrays.asList("new_model", null)) {
      Path file =
          Files.writeString(folder.resolve("new.json"), json.put("model_type", type).toString());

      JsonNode derived = shapes(file, 4);

      assertThat(derived.get("gemm")).isEqualTo(shapes(real, 4).get("gemm"));
      assertThat(derived.get("notices").toString()).contains("model_type is not known");
    }
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          ,"hidden_act":"relu2"|hidden_act
          ,"layer_norm_eps":1e-5|layer_norm_eps
          ,"attn_output_gate":true|attn_output_gate
          ,"sliding_window":128|which layers
          ,"layer_types":["full_attention","conv","conv","conv"]|conv
          """)
  void aKeyThatLeavesDoubtIsNamed(String fields, String doubt) throws IOException {
    Cli.run("operators", "shapes", config("", fields)).refused("no model_type", doubt);
  }

  @Test
  void aWindowIsOnlyInTheLayersThatUseIt() throws IOException {
    String window = ",\"sliding_window\":128";
    assertThat(
            shapes(config("cohere2", window), 1).get("decode_attention").findValuesAsText("window"))
        .containsExactly("0", "128");
    assertThat(
            shapes(config("new", window + ",\"use_sliding_window\":false"), 1)
                .findValuesAsText("window"))
        .containsOnly("0");
  }

  @Test
  void whatVllmCannotSplitOrIsNotKnownIsRefused() throws IOException {
    Cli.run("operators", "shapes", config("llama", ""), "--tp", 3)
        .refused("config.json", "attention heads (8)", "3 GPUs");
    Cli.run("operators", "shapes", config("llama", ""), "--tp", 0)
        .refused("tensor-parallel size is 0");
    Cli.run("operators", "shapes", config("mamba", ",\"state_size\":16"))
        .refused("config.json", "'mamba' is not known", "state_size");
    Cli.run(
            "operators",
            "shapes",
            config("mixtral", ",\"num_local_experts\":2,\"num_experts_per_tok\":3"))
        .refused("top_k");
    Cli.run("operators", "shapes", folder.resolve("none.json"))
        .refused("none.json", "no such file");
  }
}
