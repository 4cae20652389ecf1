package dev.stepline.yardstick;

import static dev.stepline.yardstick.MadeUpModel.GPU;
import static dev.stepline.yardstick.MadeUpModel.LAYER;
import static dev.stepline.yardstick.MadeUpModel.decoding;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.stepline.testing.Cli;
import dev.stepline.testing.Needs;
import dev.stepline.testing.Servers;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.UUID;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import java.util.zip.GZIPInputStream;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class YardstickTest {
  @TempDir static Path shared;
  private static Path store;
  private static Path config;

  @TempDir Path folder;

  @BeforeAll
  static void storeASweep() throws IOException {
    store = MadeUpModel.sweep(shared).storeIn(shared.resolve("yardstick"));
    config = MadeUpModel.config(shared);
  }

  private static JsonNode against(Path yardstick, Path trace, Object... flags) {
    return Cli.run(
            Stream.concat(
                    Stream.of("layers", trace, "--json", "--yardstick", yardstick),
                    Arrays.stream(flags))
                .toArray())
        .json()
        .required("yardstick");
  }

  private JsonNode gaps(String range, String layer, Object... flags) throws IOException {
    return against(
        store,
        MadeUpModel.trace(folder, GPU, range, layer),
        Stream.concat(Stream.of("--config", config), Arrays.stream(flags)).toArray());
  }

  private static List<String> lines(JsonNode rows, String... fields) {
    return rows.valueStream()
        .map(
            row ->
                Arrays.stream(fields)
                    .map(field -> row.required(field).asText())
                    .collect(Collectors.joining("|")))
        .toList();
  }

  private static List<String> reasons(JsonNode gaps) {
    return lines(gaps.get("not_compared"), "role", "why_not");
  }

  @Test
  void shapesFromAConfigOfNoKnownTypeSaySo() throws IOException {
    Path unknown =
        Files.writeString(
            folder.resolve("new.json"), Files.readString(config).replace("llama", "new"));

    JsonNode gaps =
        against(store, MadeUpModel.trace(folder, GPU, decoding(13), LAYER), "--config", unknown);

    assertThat(gaps.get("compared")).isEqualTo(gaps(decoding(13), LAYER).get("compared"));
    assertThat(gaps.get("notices").toString()).contains("model_type is not known");
  }

  @Test
  void kernelsAreRankedByWhatCouldBeWon() throws IOException {
    JsonNode gaps = gaps(decoding(13), LAYER);

    assertThat(
            lines(
                gaps.get("compared"),
                "role",
                "shape_from",
                "calls",
                "ratio",
                "win_ns",
                "exact",
                "same_kernel"))
        .containsExactly(
            "gate_up_proj|config_padded|4|1.25|40000|true|false",
            "qkv_proj|config_padded|4|1.8|32000|true|true",
            "lm_head|config|1|1.5|30000|true|false",
            "attention|config|4|1.2|20000|false|false",
            "down_proj|config_padded|4|1.25|20000|true|false",
            "o_proj|config_padded|4|0.8|0|true|false");
    assertThat(reasons(gaps))
        .containsExactlyInAnyOrder(
            "norm|the yardstick has this shape only in another type",
            "norm|the yardstick lacks this shape",
            "activation|the nearest shape in the yardstick is too far: m=128 width=2816",
            "sampling|no operator of a sweep does the same work");
    assertThat(gaps.get("kernel_ns").asLong()).isEqualTo(1000 * (4 * 146 + 4 + 90 + 7));
    assertThat(gaps.get("win_ns").asLong()).isEqualTo(142_000);
  }

  @Test
  void theTextAndTheCsvSayTheSame() throws IOException {
    Path trace = MadeUpModel.trace(folder, GPU, decoding(13), LAYER.replace(":50", ":40"));

    assertThat(Cli.run("layers", trace, "--config", config, "--yardstick", store).succeeded().out())
        .contains(
            "The GEMM qkv_proj (m=16 n=1536 k=1024) takes 1.8 times what it takes alone at the same shape: 18.0 us against 10.0 us for the same kernel.",
            "A CUDA graph pads the step's 13 tokens to 16, by vLLM's default sizes");
    assertThat(
            Cli.run("layers", trace, "--config", config, "--yardstick", store, "--csv")
                .succeeded()
                .out())
        .contains(
            "qkv_proj,gemm,bf16,m=16 n=1536 k=1024,config_padded,4,72000,18000,10000,1.8,32000,true");
  }

  @Test
  void aNearShapeIsScaledUpButNeverDown() throws IOException {
    assertThat(
            lines(
                gaps(decoding(13), LAYER, "--graph-sizes", "8,20").get("compared"),
                "role",
                "alone_ns",
                "exact"))
        .contains("qkv_proj|12500|false");
    assertThat(
            lines(
                gaps(decoding(13), LAYER, "--graph-sizes", "13").get("compared"),
                "role",
                "alone_ns",
                "exact"))
        .contains("qkv_proj|10000|false");
    assertThat(reasons(gaps(decoding(13), LAYER, "--graph-sizes", "21")))
        .contains("qkv_proj|the nearest shape in the yardstick is too far: m=16 n=1536 k=1024");
  }

  @Test
  void timeSpentWaitingForThePreviousKernelIsNotTheCalls() throws IOException {
    assertThat(
            lines(
                gaps(decoding(16), LAYER.replace("qkv", "<qkv")).get("compared"),
                "role",
                "live_ns"))
        .contains("qkv_proj|15000");
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = ';',
      value = {
        "qkv_bf16_gemm; qkv_fp8_gemm; qkv_proj|the yardstick has this shape only in another type",
        "qkv_bf16_gemm; marlin_bf16; qkv_proj|it multiplies in a quantised type that no sweep has",
        "qkv_bf16_gemm; quant:1 qkv_gemm; qkv_proj|its name does not tell its type",
        "qkv_bf16_gemm; lora_shrink:1 qkv_bf16_gemm; gemm|its layer does not have the products that the config gives it",
        "splitKreduce; allreduce; gemm|its shape is not recorded, and the rank works with others"
      })
  void whatIsNotTheSameOperatorSaysWhy(String kernel, String replacement, String reason)
      throws IOException {
    JsonNode gaps = gaps(decoding(16), LAYER.replace(kernel, replacement));

    assertThat(reasons(gaps)).anyMatch(each -> each.startsWith(reason));
    assertThat(lines(gaps.get("compared"), "role")).doesNotContain("qkv_proj");
  }

  @ParameterizedTest
  @CsvSource({
    "step[DECODE bs=12], give --graph-sizes",
    "vllm_step_3, a step whose tokens are known",
    "execute_context_1(600)_generation_0(0), give --graph-sizes"
  })
  void unknownTokensGiveNoShape(String range, String words) throws IOException {
    JsonNode gaps = gaps(range, LAYER);

    assertThat(gaps.get("compared")).isEmpty();
    assertThat(gaps.get("win_ns").isNull()).isTrue();
    assertThat(reasons(gaps).get(0)).contains(words);
  }

  @Test
  void requestsStandForTokensOnlyInAWholeGraph() throws IOException {
    assertThat(gaps("execute_new_0_cached_16", LAYER).get("compared")).isNotEmpty();
    assertThat(reasons(gaps("execute_new_0_cached_16", LAYER.replace("flash", "!flash"))))
        .contains(
            "gemm|its shape is not recorded, and the step gives its requests but not its tokens");
  }

  @Test
  void anotherGpuModelIsNeverUsed() throws IOException {
    Path trace = MadeUpModel.trace(folder, "NVIDIA H100 PCIe", decoding(16), LAYER);

    assertThat(against(store, trace, "--config", config).get("notices").toString())
        .contains("no operators of NVIDIA H100 PCIe", "h100-80gb-hbm3");
    assertThat(against(store, trace, "--config", config, "--gpu", GPU).get("compared")).isEmpty();

    MadeUpModel.trace(folder, "", decoding(16), LAYER);
    assertThat(against(store, trace, "--config", config).get("notices").toString())
        .contains("give --gpu");
    assertThat(against(store, trace, "--config", config, "--gpu", GPU).get("compared"))
        .isNotEmpty();
  }

  @Test
  void aLaterResultReplacesAnEarlierAndABadFileIsNamed() throws IOException {
    Path own = MadeUpModel.sweep(folder).storeIn(folder.resolve("own"));
    MadeUpSweep later =
        new MadeUpSweep(folder.resolve("later"), GPU)
            .add("gemm-torch-bf16-m16-n1536-k1024", "new", 12, 12, 12);
    later.storeIn(later.storeIn(own));
    Path trace = MadeUpModel.trace(folder, GPU, decoding(16), LAYER);
    Path model = own.resolve("h100-80gb-hbm3");

    assertThat(model.toFile().list()).hasSize(2);
    assertThat(lines(against(own, trace, "--config", config).get("compared"), "role", "alone_ns"))
        .contains("qkv_proj|12000", "down_proj|20000");

    Files.writeString(model.resolve("operators-z.json"), "{\"format_version\": 2}");
    Cli.run("layers", trace, "--yardstick", own)
        .refused("operators-z.json", "needs a newer Stepline");
    Files.writeString(
        model.resolve("operators-z.json"), "{\"format_version\": 1, \"gpu\": \"L4\"}");
    Cli.run("layers", trace, "--yardstick", own).refused("in the folder of another GPU");
    Cli.run("layers", trace, "--yardstick", folder.resolve("absent"))
        .refused("no yardstick is there");
  }

  @Test
  void aYardstickCanBeOnS3() throws Exception {
    String location = "s3://" + Servers.BUCKET + "/yardstick-" + UUID.randomUUID();
    Cli.run(
            "operators",
            "extract",
            shared.resolve("sweep"),
            "--store",
            location,
            "--s3-endpoint",
            Servers.s3())
        .succeeded();
    Path trace = MadeUpModel.trace(folder, GPU, decoding(13), LAYER);

    assertThat(
            Cli.run(
                    "layers",
                    trace,
                    "--config",
                    config,
                    "--json",
                    "--yardstick",
                    location,
                    "--s3-endpoint",
                    Servers.s3())
                .json()
                .get("yardstick"))
        .isEqualTo(against(store, trace, "--config", config));
  }

  /** The trace is of gpt-oss-120b, which differs from the 20b in these two sizes. */
  @Test
  void inARealTraceThePlacedShapesAreTheRecordedOnes() throws IOException {
    Path trace = Needs.sharedData("torch/b200-eager.json.gz");
    ObjectNode model =
        (ObjectNode) Cli.JSON.readTree(Needs.sharedData("models/gpt-oss-20b/config.json").toFile());
    model.put("num_hidden_layers", 36).put("num_local_experts", 128).remove("layer_types");
    Path large = Files.writeString(folder.resolve("config.json"), model.toString());
    Path bare = folder.resolve("bare.json");
    try (InputStream in = new GZIPInputStream(Files.newInputStream(trace))) {
      Files.writeString(
          bare, new String(in.readAllBytes(), UTF_8).replace("\"Input Dims\"", "\"Other\""));
    }
    Path b200 =
        new MadeUpSweep(folder.resolve("sweep"), "NVIDIA B200")
            .add("gemm-torch-bf16-m888-n640-k2880", "any", 8)
            .storeIn(folder.resolve("b200"));

    JsonNode recorded = against(b200, trace);
    JsonNode placed = against(b200, bare, "--config", large, "--tensor-parallel", 8);

    assertThat(shapes(recorded, "recorded")).hasSize(7).isSubsetOf(shapes(placed, "config"));
    assertThat(lines(placed.get("compared"), "role", "calls")).containsExactly("qkv_proj|36");
    assertThat(reasons(against(b200, trace, "--config", large, "--tensor-parallel", 4)))
        .anyMatch(
            why ->
                why.contains("gives qkv_proj m=888 n=1280 k=2880 where the trace has m=888 n=640"));
  }

  private static List<String> shapes(JsonNode gaps, String source) {
    return Stream.of("compared", "not_compared")
        .flatMap(
            list ->
                lines(gaps.get(list), "shape_from", "operator", "shape", "calls", "total_ns")
                    .stream())
        .filter(line -> line.startsWith(source + "|"))
        .map(line -> line.substring(source.length()))
        .toList();
  }

  @Test
  void aRealGraphsKernelsGetTheirShapesFromTheConfig() throws IOException {
    Path b300 =
        new MadeUpSweep(folder.resolve("sweep"), "NVIDIA B300 SXM6 AC")
            .add("moe-vllm-bf16-m16-hidden2048-width768-experts128-top_k8", "any", 200)
            .storeIn(folder.resolve("b300"));

    JsonNode gaps =
        against(
            b300,
            Needs.sharedData("torch/qwen3-30b-a3b-b.json.gz"),
            "--config",
            Needs.sharedData("models/qwen3-30b-a3b"));

    assertThat(lines(gaps.get("compared"), "role", "calls", "exact"))
        .containsExactly("experts|48|false");
    assertThat(lines(gaps.get("not_compared"), "role", "dtype", "shape", "calls"))
        .contains(
            "qkv_proj|bf16|m=16 n=5120 k=2048|48",
            "o_proj|bf16|m=16 n=2048 k=4096|48",
            "router|bf16|m=16 n=128 k=2048|48",
            "lm_head|bf16|m=16 n=151936 k=2048|1");
  }
}
