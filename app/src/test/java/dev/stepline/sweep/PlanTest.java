package dev.stepline.sweep;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import dev.stepline.testing.Cli;
import dev.stepline.testing.TraceFile;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class PlanTest {
  @TempDir Path folder;

  private Path file(String name, String text) throws IOException {
    return Files.writeString(folder.resolve(name), text.replace("/", "\n"));
  }

  private static Cli dryRun(Object... flags) {
    return Cli.run(
        Stream.concat(Stream.of("operators", "run", "--dry-run", "--json"), Arrays.stream(flags))
            .toArray());
  }

  private static List<String> ids(Object... flags) {
    return dryRun(flags).json().get("cases").findValuesAsText("id");
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "N,K/4096,512/64,11008/",
        "\ufeffn;k\r/4096;512\r/;\r/64;11008",
        "Shapes for 2 GPUs,,/,,/K,N,note/512,4096,first/11008,64,/",
        "4096\t512/64\t11008/",
        "rows,columns/4096,512/64,11008/",
        ",N,K/0,\"4,096\",512.0/1,64,1.1008E+04/2,4096,512/"
      })
  void aFileAsPeopleSaveItGivesTheSameCases(String text) throws IOException {
    assertThat(
            ids(
                "--nk_file",
                file("nk.csv", text),
                "--seq_file",
                file("m.csv", "Tokens to try/m/1,024/"),
                "--device",
                "cpu"))
        .containsExactly("gemm-torch-bf16-m1024-n4096-k512", "gemm-torch-bf16-m1024-n64-k11008");
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          --nk-file|N,K/4,4/4,x/|line 3: K 'x' is not a whole number
          --nk-file|N,K/#REF!,4/4,4/|line 2: N '#REF!'
          --nk-file|N,K/4,0/|line 2: K is 0
          --nk-file|N,K/4,4/4/|line 3: K is missing
          --nk-file|N,K/4,096,512/|line 2: it has more sizes
          --nk-file|four,4/4,4/|line 1: N 'four'
          --nk-file|q,kv,head_dim/32,8,128/|line 2: expected the columns N,K
          --nk-file|N,K/|no row of sizes
          --nk-file|N,K/4,999999999999/|line 2: k is 999999999999
          --qkv-file|q,kv,head_dim/32,5,128/|line 2: the query heads are not a multiple
          --activation-file|input_size/33/|line 2: input_size is 33
          --moe-file|E,topk,H,N/2,8,64,64/|line 2: top_k is more
          """)
  void aBadFileIsRefusedWithItsLine(String flag, String text, String why) throws IOException {
    dryRun(flag, file("sizes.csv", text)).refused("sizes.csv", why);
  }

  @Test
  void eachKindOfFileGivesItsOperators() throws IOException {
    assertThat(
            ids(
                "--device",
                "cpu",
                "--seq-file",
                file("s", "M/16"),
                "--batch-file",
                file("b", "batch_size/2"),
                "--vocab-file",
                file("v", "vocab_size,hidden_size/900,64"),
                "--hidden-size-file",
                file("h", "hidden_size/32"),
                "--activation-file",
                file("a", "input_size/48"),
                "--qkv-file",
                file("q", "q,kv,head_dim/4,2,8"),
                "--moe-file",
                file("e", "E,topk,H,N/8,2,64,24"),
                "--params_dtype",
                "float16"))
        .containsExactly(
            "lm_head-torch-fp16-m2-n900-k64",
            "rms_norm-torch-fp16-m16-hidden32",
            "fused_add_rms_norm-torch-fp16-m16-hidden32",
            "rope-torch-fp16-m16-q_heads4-kv_heads2-head_dim8",
            "silu_and_mul-torch-fp16-m16-width24",
            "sampling-torch-fp16-m2-vocab900",
            "prefill_attention-torch-fp16-q_heads4-kv_heads2-head_dim8-batch2-length16",
            "decode_attention-torch-fp16-q_heads4-kv_heads2-head_dim8-batch2-length16",
            "moe-torch-fp16-m16-hidden64-width24-experts8-top_k2");
  }

  @Test
  void theSearchKeepsToSharedMemoryAndToTheRowsOfAnExpert() throws IOException {
    Path experts = file("moe.csv", "E,topk,H,N/8,2,64,24");
    // An expert has 8 rows. In 24 KB, 2 stages of 64 values take tiles with 96 rows and columns.
    JsonNode cases =
        dryRun(
                "--moe-file",
                experts,
                "--tokens",
                32,
                "--operator",
                "moe-w13",
                "--backend",
                "triton",
                "--search",
                "--smem",
                24,
                "--warps",
                4,
                "--group-m",
                8)
            .json()
            .get("cases");
    assertThat(cases.findValues("tuning"))
        .map(
            each ->
                Stream.of("block_m", "block_n", "block_k", "stages")
                    .map(name -> each.get(name).asText())
                    .collect(Collectors.joining(" ")))
        .containsExactly(
            "16 32 64 2",
            "16 32 64 3",
            "16 32 64 4",
            "16 32 128 2",
            "16 64 64 2",
            "32 32 64 2",
            "32 32 64 3",
            "32 64 64 2");
    dryRun("--moe-file", experts, "--block-m", 48).refused("block_m is 48", "power of two");
    dryRun("--moe-file", experts, "--search", "--smem", 1).refused("no tuning fits");
  }

  @Test
  void aRunGivesItsLoadsAndTheSizeThatTookLongestStandsForThoseNearIt() throws IOException {
    Path steps =
        file(
            "steps.csv",
            "step,wall_ns,prefill_tokens,decode_tokens,requests,kv_tokens/0,9000,600,0,2,600/"
                + "1,100,0,32,32,3200/2,500,0,33,33,3333/3,100,0,4,4,8000/");
    assertThat(
            ids(
                "--from-run",
                steps,
                "--qkv-file",
                file("q", "q,kv,head_dim/4,2,8"),
                "--device",
                "cpu"))
        .map(id -> id.replace("-torch-bf16", "").replace("-q_heads4-kv_heads2-head_dim8", ""))
        .containsExactly(
            "rope-m4",
            "rope-m33",
            "rope-m600",
            "prefill_attention-batch2-length300",
            "decode_attention-batch4-length2000",
            "decode_attention-batch33-length101");
    dryRun("--from-run", steps).refused("steps.csv", "--config");
    dryRun("--from-run", steps, "--tokens", 1).refused("--from-run gives the tokens");
  }

  @ParameterizedTest
  @CsvSource({"cudaGraphLaunch, 16", "cudaLaunchKernel, 9"})
  void aStepThatRanAsAGraphIsSweptAtTheGraphsSize(String launch, int rows) throws IOException {
    TraceFile trace =
        new TraceFile()
            .range("execute_context_0(0)_generation_9(9)", 100, 900)
            .launch(launch, 110)
            .work("kernel", "first", 200, 50);
    if (launch.equals("cudaLaunchKernel")) {
      trace.launch(launch, 120);
    }
    Path run = trace.work("kernel", "second", 300, 50).writeTo(folder.resolve("trace.json"));

    assertThat(ids("--from-run", run, "--nk-file", file("nk.csv", "N,K/8,8"), "--device", "cpu"))
        .containsExactly("gemm-torch-bf16-m" + rows + "-n8-k8");
  }

  @Test
  void aPlanThatCannotBeIsRefused() throws IOException {
    Path products = file("nk.csv", "N,K/8,8");
    dryRun().refused("no shapes");
    dryRun("--nk-file", products, "--operator", "rope").refused("rope has no shapes");
    dryRun("--nk-file", products, "--operator", "batch-decode").refused("needs --config");
    dryRun("--nk-file", products, "--operator", "gemm", "--backend", "sglang")
        .refused("only on torch, vllm");
    dryRun("--nk-file", products, "--tokens", 0).refused("m is 0");
    dryRun("--nk-file", products, "--device", "tpu").refused("'tpu'");
    dryRun("--nk-file", products, "--iterations", 0).refused("iterations");
    String many =
        IntStream.rangeClosed(1, 400).mapToObj(String::valueOf).collect(Collectors.joining(","));
    dryRun("--nk-file", products, "--tokens", many, "--batch", many).refused("over 100,000 cases");
  }
}
