package dev.stepline.workflow;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.fasterxml.jackson.databind.node.ObjectNode;
import java.io.IOException;
import java.nio.charset.Charset;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class ProfileEngineTest {
  @TempDir Path folder;

  private static ProfileEngine engine(Workload.Builder workload) {
    return new ProfileEngine(workload.build(), ProfileOptions.builder().traceSteps(null).build());
  }

  @Test
  void onlyTheTracedStageGoesWithoutGraphs() {
    ProfileEngine engine =
        engine(
            Workload.vllm("m", "Hi")
                .execMode(Workload.ExecMode.GRAPHS)
                .llmKwargs(
                    Map.of("compilation_config", Map.of("mode", 3), "async_scheduling", true)));

    ObjectNode timed = engine.llmKwargs(ProfileStage.BASELINE);
    ObjectNode traced = engine.llmKwargs(ProfileStage.TRACED);

    assertThat((Object) engine.llmKwargs(ProfileStage.PROFILED)).isEqualTo(timed);
    assertThat(timed.remove("compilation_config").toString()).isEqualTo("{\"mode\":3}");
    assertThat(traced.remove("compilation_config").toString())
        .isEqualTo("{\"mode\":3,\"cudagraph_mode\":\"NONE\"}");
    assertThat((Object) traced).isEqualTo(timed);
    assertThat(engine.overridden()).containsExactly("async_scheduling");
  }

  @Test
  void aWorkloadComesBackFromItsFileHoweverItWasSaved() throws IOException {
    Workload workload =
        Workload.vllm("m", "caf\u00e9", "two\nlines")
            .repeats(3)
            .samplingKwargs(Map.of("top_k", 1))
            .build();
    String text = ProfileWorkloadJson.of(workload).toPrettyString().replace("\n", "\r\n");
    Path file = folder.resolve("workload.json");

    for (Charset charset : List.of(StandardCharsets.UTF_8, StandardCharsets.UTF_16LE)) {
      Files.writeString(file, "\ufeff" + text, charset);
      assertThat(Workload.read(file).build()).isEqualTo(workload);
    }
    Files.writeString(file, text.replace("repeats", "repaets"));
    assertThatThrownBy(() -> Workload.read(file))
        .hasMessageContainingAll("workload.json", "no field 'repaets'");
  }
}
