package dev.stepline.sweep;

import static java.util.Objects.requireNonNull;
import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import dev.stepline.analysis.sweep.CaseJson;
import dev.stepline.analysis.sweep.CaseResult;
import dev.stepline.analysis.sweep.Operation;
import dev.stepline.analysis.sweep.SweepCase;
import dev.stepline.testing.Child;
import dev.stepline.testing.Cli;
import dev.stepline.testing.Needs;
import dev.stepline.workflow.SweepFolder;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;

/** The real harness, on PyTorch for the CPU. */
@Timeout(600)
class SweepTest {
  private static final String MODEL =
      """
      {"model_type": "deepseek_v3", "hidden_size": 32, "intermediate_size": 48, "vocab_size": 128,
       "num_hidden_layers": 2, "first_k_dense_replace": 1, "num_attention_heads": 2, "num_key_value_heads": 2,
       "q_lora_rank": 16, "kv_lora_rank": 16, "qk_rope_head_dim": 8, "qk_nope_head_dim": 8, "v_head_dim": 8,
       "n_routed_experts": 8, "n_shared_experts": 1, "num_experts_per_tok": 2, "moe_intermediate_size": 16,
       "n_group": 1, "topk_group": 1}""";

  @TempDir Path folder;

  @Test
  void everyOperatorRunsOnTheCpuAndSaysSo() throws Exception {
    Path out = folder.resolve("it's a sweep");
    Cli sweep =
        Cli.run(
                "operators",
                "run",
                "--python",
                Needs.python("torch", "transformers"),
                "--device",
                "cpu",
                "--out",
                out,
                "--config",
                Files.writeString(folder.resolve("tiny.json"), MODEL),
                "--qkv-file",
                Files.writeString(folder.resolve("qkv.csv"), "q,kv,head_dim\n4,2,8\n"),
                "--nk-file",
                Files.writeString(folder.resolve("nk.csv"), "N,K\n90000000,90000000\n"),
                "--operator",
                Arrays.stream(Operation.values())
                    .map(Operation::key)
                    .collect(Collectors.joining(",")),
                "--tokens",
                5,
                "--batch",
                3,
                "--length",
                20,
                "--uneven",
                "--iterations",
                2,
                "--warm-up",
                1)
            .succeeded();
    assertThat(sweep.out()).contains("measured on CPU (", "out of memory");

    SweepFolder swept = new SweepFolder(out);
    Map<Boolean, List<CaseResult>> byFit =
        swept.results().stream()
            .collect(
                Collectors.partitioningBy(each -> !each.sweepCase().id().contains("90000000")));
    assertThat(byFit.get(false))
        .hasSize(3)
        .allMatch(each -> each.status() == CaseResult.Status.OUT_OF_MEMORY);
    assertThat(byFit.get(true))
        .map(each -> each.sweepCase().operation())
        .contains(Operation.values());
    checkExtract(out, requireNonNull(byFit.get(true)).size());
    for (CaseResult result : requireNonNull(byFit.get(true))) {
      assertThat(result.status()).as(result.toString()).isEqualTo(CaseResult.Status.MEASURED);
      assertThat(result.wallNs()).hasSize(2).allMatch(ns -> ns > 0);
      checkTrace(Cli.JSON.readTree(swept.trace(result.sweepCase()).toFile()), result.sweepCase());
    }
  }

  private static void checkExtract(Path folder, int cases) {
    assertThat(Cli.run("operators", "extract", folder, "--json").json().get("results"))
        .hasSize(cases)
        .allMatch(
            row ->
                row.get("device").asText().startsWith("CPU (")
                    && row.get("roofline_share").isNull());
  }

  @Test
  void theSweepOfGpuCheckCanBeRehearsedAndExtracted() throws Exception {
    Path traces = folder.resolve("traces");
    Map<String, ?> variables =
        Map.of(
            "PYTHONPATH",
            "scripts:producers/plugin/src",
            "GPU_CHECK_REHEARSAL",
            1,
            "GPU_CHECK_TRACES",
            traces);
    String script =
        "from gpu_check import sweep_checks as c, sweep_stage as s; print(c.results(s.sweep(None, '')))";
    try (Child stage = new Child(folder, variables, Needs.python("torch"), "-c", script)) {
      assertThat(stage.succeeded()).contains("17 of 17 agree");
    }
    checkExtract(traces, 17);
  }

  private static void checkTrace(JsonNode trace, SweepCase sweepCase) {
    JsonNode label = trace.get(SweepFolder.TRACE_FIELD);
    assertThat(CaseJson.readCase(label)).isEqualTo(sweepCase);
    assertThat(label.at("/machine/device").asText()).isEqualTo("cpu");
    List<JsonNode> events = trace.get("traceEvents").valueStream().toList();
    assertThat(
            events.stream()
                .filter(event -> event.path("name").asText().equals(SweepFolder.ITERATION)))
        .hasSize(2)
        .allMatch(
            range ->
                events.stream()
                    .anyMatch(
                        event ->
                            event.path("cat").asText().equals("cpu_op") && holds(range, event)));
  }

  private static boolean holds(JsonNode range, JsonNode event) {
    double afterUs = event.get("ts").asDouble() - range.get("ts").asDouble();
    return afterUs >= 0 && afterUs <= range.get("dur").asDouble();
  }

  @Test
  void oneLaunch() throws Exception {
    assertThat(
            Cli.run(
                    "operators",
                    "launch",
                    "--python",
                    Needs.python("torch"),
                    "--device",
                    "cpu",
                    "--M",
                    4,
                    "--N",
                    32,
                    "--K",
                    16,
                    "--dtype",
                    "fp8")
                .succeeded()
                .out())
        .startsWith("Launched moe_gemm-torch-fp8-m4-n32-k16 1 time on CPU (");
  }

  @Test
  void theHarnessPassesItsOwnTestsAndHasAnEntryForEachBackEnd() throws Exception {
    String script =
        "import sys, unittest; sys.path.insert(0, 'app/src/test/python'); import test_harness as t;"
            + " print(*(f'<{o} {b}>' for o, b in t.table.ENTRIES)); unittest.main(t)";
    try (Child tests = new Child(folder, Map.of(), Needs.python("torch"), "-c", script)) {
      String said = tests.succeeded();
      assertThat(said).containsPattern("Ran [1-9]\\d* tests");
      assertThat(
              Pattern.compile("<(\\w+ \\w+)>").matcher(said).results().map(entry -> entry.group(1)))
          .containsExactlyInAnyOrderElementsOf(
              Arrays.stream(Operation.values())
                  .flatMap(
                      each ->
                          each.backends().stream().map(backend -> each.key() + " " + backend.key()))
                  .toList());
    }
  }
}
