package dev.stepline.cli;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import com.fasterxml.jackson.databind.JsonNode;
import dev.stepline.connectors.result.RunResult;
import dev.stepline.schemas.avro.LayerTime;
import dev.stepline.schemas.avro.StepLayers;
import dev.stepline.testing.Cli;
import dev.stepline.testing.TraceFile;
import dev.stepline.workflow.Inputs;
import dev.stepline.workflow.Stepline;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.function.IntToLongFunction;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Layers in comparisons and findings of files, and the config that names their kinds. */
class LayerKindsTest {
  private static final IntToLongFunction USUAL = layer -> 100;

  @TempDir Path folder;
  private int files;

  /** Twelve steps whose kernels vary by 2 us. The head is a kernel of its own. */
  private Path trace(int layers, IntToLongFunction attentionUs, long headUs) throws IOException {
    Random random = new Random(files);
    TraceFile trace = new TraceFile();
    for (long stepUs = 0; stepUs < 12 * 20_000; stepUs += 20_000) {
      trace.range("execute_context_0(0)_generation_4(4)", stepUs, 20_000);
      List<Map.Entry<String, Long>> kernels = new ArrayList<>(List.of(Map.entry("embedding", 10L)));
      for (int layer = 0; layer < layers; layer++) {
        kernels.addAll(
            List.of(
                Map.entry("rms_norm", 10L),
                Map.entry("qkv_gemm", 50L),
                Map.entry("paged_attention", attentionUs.applyAsLong(layer)),
                Map.entry("output_gemm", 50L),
                Map.entry("rms_norm", 10L),
                Map.entry("up_gemm", 60L),
                Map.entry("silu_and_mul", 10L),
                Map.entry("down_gemm", 60L)));
      }
      kernels.addAll(List.of(Map.entry("rms_norm", 10L), Map.entry("head_gemm", headUs)));
      long us = stepUs + 10;
      for (var kernel : kernels) {
        long lengthUs = kernel.getValue() + random.nextInt(3);
        trace.kernel(kernel.getKey(), us, us + 3, lengthUs);
        us += lengthUs + 3;
      }
    }
    return trace.writeTo(folder.resolve("trace" + files++));
  }

  private Path config(int layers) throws IOException {
    return Files.writeString(
        folder.resolve("config" + layers),
        "{\"model_type\": \"gemma2\", \"sliding_window\": 128, \"num_hidden_layers\": "
            + layers
            + "}");
  }

  @Test
  void theConfigNamesTheKindThatIsSlower() throws IOException {
    Path a = trace(8, USUAL, 200);
    Path b = trace(8, layer -> layer % 2 == 0 ? 150 : 100, 200);
    JsonNode result = Cli.run("compare", a, b, "--json", "--config", config(8)).json();
    JsonNode place = result.at("/layers/place");
    assertThat(place.get("name").asText()).isEqualTo("attention in the sliding-window layers");
    assertThat(place.get("change_low").asDouble()).isBetween(0.45, 0.5);
    assertThat(result.at("/layers/parts/0/kind").asText()).isEqualTo("sliding-window dense");
    assertThat(
            result
                .at("/layers/parts")
                .valueStream()
                .mapToLong(part -> part.get("b_ns").asLong())
                .sum())
        .isCloseTo(result.at("/kernel_time/b_ns").asLong(), within(20L));
    assertThat(Cli.run("compare", b, a).succeeded().out())
        .contains("B saves", "attention in 4 of the 8 layers (0, 2, 4, 6)");
  }

  @Test
  void oneLayerIsNamedAndNoiseIsNot() throws IOException {
    Path a = trace(8, USUAL, 200);
    Path b = trace(8, layer -> layer == 3 ? 200 : 100, 200);
    assertThat(Cli.run("compare", a, b, "--json").json().at("/layers/place/layer").asInt())
        .isEqualTo(3);
    JsonNode same = Cli.run("compare", a, trace(8, USUAL, 200), "--json").json().get("layers");
    assertThat(same.get("count").asInt()).isEqualTo(8);
    assertThat(same.get("place").isNull()).isTrue();
  }

  @Test
  void sidesThatDoNotFitAreSaidAndNotForced() throws IOException {
    Path a = trace(8, USUAL, 200);
    Cli deeper = Cli.run("compare", a, trace(10, USUAL, 200), "--json");
    assertThat(deeper.json().get("layers").isNull()).isTrue();
    assertThat(deeper.err()).contains("A has 8 and B has 10");
    assertThat(
            Cli.run("compare", a, TraceFile.ofSteps(12, 0).writeTo(folder.resolve("flat"))).err())
        .contains("no layers were found beyond doubt in B's steps");
    Cli other = Cli.run("compare", a, a, "--json", "--config", config(6));
    assertThat(other.json().at("/layers/parts").findValuesAsText("kind"))
        .containsOnly("dense", "null");
    assertThat(other.err()).contains("gives 6 layers and the steps have 8");
  }

  @Test
  void stepsCarryTheConfigsKindsOnlyWhenTheCountsAgree() throws IOException {
    Inputs inputs = Inputs.of(trace(8, USUAL, 200).toString());
    RunResult plain = new Stepline().read(inputs);
    RunResult named = new Stepline().read(inputs.withModelConfig(config(8)));
    StepLayers layers = named.steps().get(0).getLayers();
    assertThat(layers.getKinds()).containsExactly("sliding-window dense", "full-attention dense");
    assertThat(layers.getLayers())
        .extracting(LayerTime::getKind)
        .containsExactly(0, 1, 0, 1, 0, 1, 0, 1);
    assertThat(named.run().getRunId()).isNotEqualTo(plain.run().getRunId());
    assertThat(named.notices()).isEqualTo(plain.notices());

    RunResult other = new Stepline().read(inputs.withModelConfig(config(16)));
    assertThat(other.steps().get(0).getLayers().getKinds()).containsExactly("dense");
    assertThat(other.notices()).anyMatch(notice -> notice.contains("gives 16 layers"));
  }

  @Test
  void aDominantKernelSaysWhereItRuns() throws IOException {
    assertThat(
            Cli.run("findings", trace(8, USUAL, 1500), "--json").json().findValuesAsText("summary"))
        .anyMatch(summary -> summary.endsWith(", after the last layer: head_gemm"));
    assertThat(
            Cli.run("findings", trace(8, USUAL, 200), "--json").json().findValuesAsText("summary"))
        .anyMatch(summary -> summary.endsWith(", in all layers: paged_attention"));
    Path flat = TraceFile.ofSteps(3, 0).writeTo(folder.resolve("flat"));
    assertThat(Cli.run("findings", flat, "--json").json().findValuesAsText("summary"))
        .anyMatch(summary -> summary.endsWith("of kernel time: gemm"));
  }

  @Test
  void eachCommandTakesTheConfigAndRefusesABadOne() throws IOException {
    Path trace = trace(8, USUAL, 200);
    Path empty = Files.writeString(folder.resolve("empty.json"), "{}");
    for (String flag : List.of("--config", "--model-config")) {
      assertThat(Cli.run("findings", trace, flag, config(16)).succeeded().err())
          .contains("gives 16 layers");
      Cli.run("run", trace, flag, empty, "--out", folder.resolve("out"))
          .refused("empty.json", "num_hidden_layers");
    }
    Cli.run("compare", trace, trace, "--config", folder).refused("config.json", "no such file");
    Cli.run("findings", trace, "--config", config(5000)).refused("over 2,048 layers");
    Cli.run("findings", "--follow", "--model-config", empty).refused("--follow", "--model-config");
  }
}
