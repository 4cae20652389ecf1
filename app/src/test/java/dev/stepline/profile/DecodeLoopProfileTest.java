package dev.stepline.profile;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import com.fasterxml.jackson.databind.JsonNode;
import dev.stepline.producers.profile.JsonFiles;
import dev.stepline.testing.Cli;
import dev.stepline.testing.Needs;
import dev.stepline.testing.Servers;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;

/** The whole command on a real model's decode loop. Only NVIDIA's programs are stand-ins. */
@Timeout(600)
class DecodeLoopProfileTest {
  private static final int TOKENS = 6;

  /** fake_cuda.py gives every traced kernel three. */
  private static final int INSTRUCTIONS_PER_KERNEL = 3;

  @TempDir Path folder;

  @Test
  void threeStagesBecomeOneRunWithInstructions() throws Exception {
    StandIns standIns = new StandIns(folder);
    Path out = folder.resolve("run");
    String loop =
        StandIns.line(
            Needs.python("torch", "transformers"),
            StandIns.SOURCES.resolve("fake_cuda.py"),
            Needs.ROOT.resolve("producers/plugin/examples/decode_loop.py"),
            "--tokens",
            TOKENS);

    Cli profile =
        standIns
            .cli(
                folder,
                loop,
                "--repeats",
                3,
                "--layerwise-nvtx",
                "--out",
                out,
                "--bootstrap",
                Servers.kafka())
            .succeeded();

    assertThat(profile.err())
        .containsSubsequence(
            "baseline: done in", "profiled: done in", "plan: 2 steps", "traced: done in");
    assertThat(profile.out())
        .contains(
            "the same steps in the same shapes, and gave the same output tokens",
            "no other step has its kernels",
            "steps 1-5 share its kernels; it is the middle one");
    JsonNode manifest = JsonFiles.read(out.resolve("run.json"));
    assertThat(manifest.get("status").asText()).isEqualTo("completed");
    assertThat(manifest.get("trace_steps")).hasToString("[0,3]");
    assertThat(manifest.get("stage_wall_s").fieldNames())
        .toIterable()
        .contains("baseline", "profiled", "traced", "post_process");

    assertThat(Files.readString(out.resolve("profiled/profile.sqlite"), ISO_8859_1))
        .contains("GPT2LMHeadModel.transformer.h.5.mlp.c_fc");

    JsonNode baseline = JsonFiles.read(out.resolve("baseline/steps.json"));
    JsonNode timeline = JsonFiles.read(out.resolve("corrected_timeline.json")).get("steps");
    assertThat(timeline).hasSize(3 * TOKENS);
    for (int i = TOKENS; i < timeline.size(); i++) {
      JsonNode step = timeline.get(i);
      long wallNs =
          baseline.get(i).get("monotonic_end_ns").asLong()
              - baseline.get(i).get("monotonic_start_ns").asLong();
      assertThat(step.get("kind").asText()).isEqualTo(i % TOKENS == 0 ? "prefill" : "decode");
      assertThat(step.get("baseline_wall_ns").asLong()).isCloseTo(wallNs, within(1_000_000L));
      assertThat(step.get("kernels").size()).isGreaterThan(50);
    }

    assertAligned(out, timeline, profile.out());
  }

  private static void assertAligned(Path out, JsonNode timeline, String printed) {
    int kernels =
        timeline.get(TOKENS).get("kernels").size() + timeline.get(TOKENS + 3).get("kernels").size();
    JsonNode alignment = JsonFiles.read(out.resolve("trace_alignment.json"));
    assertThat(alignment.get("steps")).hasSize(2).allMatch(step -> step.get("exact").asBoolean());
    assertThat(alignment.get("kernels"))
        .hasSize(kernels)
        .allSatisfy(
            pair -> {
              JsonNode twin =
                  timeline
                      .get(pair.get("step").asInt())
                      .get("kernels")
                      .get(pair.get("seq").asInt());
              assertThat(pair.get("name")).isEqualTo(twin.get("name"));
            });
    assertThat(printed).contains("Aligned: " + kernels + " pairs");
    assertThat(Cli.run("instructions", out, "--json").json().get("instructions").asLong())
        .isEqualTo((long) kernels * INSTRUCTIONS_PER_KERNEL);
  }
}
