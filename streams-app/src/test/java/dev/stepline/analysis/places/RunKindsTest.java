package dev.stepline.analysis.places;

import static org.assertj.core.api.Assertions.assertThat;

import dev.stepline.analysis.TestRun;
import dev.stepline.analysis.state.RunMemory;
import dev.stepline.schemas.avro.CorrectionMode;
import dev.stepline.schemas.avro.LayerTime;
import dev.stepline.schemas.avro.RankStatus;
import dev.stepline.schemas.avro.RunRecord;
import dev.stepline.schemas.avro.StepLayers;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class RunKindsTest {
  private static final String ALTERNATING =
      "{\"num_hidden_layers\": 2, \"layer_types\": [\"sliding_attention\", \"full_attention\"]}";

  private static List<String> kindsAfter(int layers, String... configs) {
    RunRecord run = (RunRecord) new TestRun(CorrectionMode.NONE).events(1).get(0);
    RunKinds kinds = new RunKinds(RunMemory.volatileOnly(), run);
    for (String config : configs) {
      kinds.observe(
          new RankStatus(0, "host", 1L, List.of(), Map.of(), "ready", null, null, config));
    }
    StepLayers found =
        new StepLayers(
            layers,
            List.of("found"),
            IntStream.range(0, layers).mapToObj(i -> new LayerTime(i, 0, i, 1, 1L, 1L)).toList(),
            null);
    kinds.name(found);
    return found.getKinds();
  }

  @Test
  void theFirstConfigThatARankSendsNamesTheKinds() {
    assertThat(kindsAfter(2, null, ALTERNATING, "{\"num_hidden_layers\": 2}"))
        .containsExactly("sliding-window dense", "full-attention dense");
  }

  @Test
  void aPipelineStageKeepsTheKindsOfItsKernels() {
    assertThat(kindsAfter(1, ALTERNATING)).containsExactly("found");
  }

  @ParameterizedTest
  @ValueSource(strings = {"", "{", "[]", "{\"num_hidden_layers\": 2, \"layer_types\": [1]}"})
  void aConfigThatMakesNoSenseNamesNothing(String config) {
    assertThat(kindsAfter(2, config)).containsExactly("found");
  }
}
