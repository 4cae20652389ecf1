package dev.stepline.yardstick;

import dev.stepline.testing.TraceFile;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;

/**
 * A small Llama, and one step of it as a CUDA graph. Kernels take the microseconds after a colon.
 */
public final class MadeUpModel {
  public static final String GPU = "NVIDIA H100 80GB HBM3";
  static final int LAYERS = 4;
  public static final String LAYER =
      "fused_add_rms_norm_bf16:4 qkv_bf16_gemm:18 flash_fwd_bf16:30 out_bf16_gemm:12"
          + " fused_add_rms_norm_bf16:4 up_bf16_gemm:50 act_and_mul_bf16:3 down_bf16_gemm:20 splitKreduce:5";

  private MadeUpModel() {}

  public static Path config(Path folder) throws IOException {
    return Files.writeString(
        folder.resolve("config.json"),
        """
        {"model_type": "llama", "num_hidden_layers": 4, "hidden_size": 1024, "intermediate_size": 2816,
         "num_attention_heads": 8, "num_key_value_heads": 2, "vocab_size": 32000}
        """);
  }

  /** Each request decodes one token, with 500 of context. */
  public static String decoding(int requests) {
    return "execute_%d_context_0(sq0sk0sqsq0sqsk0)_generation_%d(sq%dsk%dsqsq1sqsk1)"
        .formatted(requests, requests, requests, 500 * requests);
  }

  public static Path trace(Path folder, String gpu, String range, String layer) throws IOException {
    TraceFile trace = new TraceFile().range(range, 0, 5000).launch("cudaGraphLaunch", 10);
    long atUs = 100;
    for (String kernel :
        ((layer + " ").repeat(LAYERS) + "fused_add_rms_norm_bf16:4").split(" ", -1)) {
      long timeUs = Long.parseLong(kernel.substring(kernel.indexOf(':') + 1));
      // After < it starts 3 us before its predecessor ends. After ! it has a launch of its own.
      atUs -= kernel.startsWith("<") ? 3 : 0;
      if (kernel.startsWith("!")) {
        trace.launch("cudaLaunchKernel", 11);
      }
      trace.work(
          "kernel",
          kernel.substring(0, kernel.indexOf(':')).replaceFirst("[<!]", ""),
          atUs,
          timeUs);
      atUs += timeUs;
    }
    trace.kernel("head_bf16_gemm", 20, atUs, 90).kernel("argmax", 30, atUs + 90, 7);
    return Files.writeString(
        folder.resolve("trace.json"),
        "{\"deviceProperties\": [{\"id\": 0, \"name\": \""
            + gpu
            + "\"}], "
            + trace.text().substring(1));
  }

  /** For 16 tokens, but the LM head for 13. */
  public static MadeUpSweep sweep(Path folder) throws IOException {
    return new MadeUpSweep(folder.resolve("sweep"), GPU)
        .add("gemm-torch-bf16-m16-n1536-k1024", "qkv_bf16_gemm", 10, 10, 11)
        .add("gemm-vllm-bf16-m16-n1536-k1024", "other", 14, 14, 14)
        .add("gemm-torch-bf16-m16-n1024-k1024", "other", 15, 15, 15)
        .add("gemm-vllm-bf16-m16-n5632-k1024", "other", 40, 40, 40)
        .add("gemm-torch-bf16-m16-n1024-k2816", "other", 20, 20, 20)
        .add("lm_head-torch-bf16-m13-n32000-k1024", "other", 60, 60, 60)
        .add("fused_add_rms_norm-vllm-fp16-m16-hidden1024", "other", 2, 2, 2)
        .add("silu_and_mul-vllm-bf16-m128-width2816", "other", 2, 2, 2)
        .add(
            "decode_attention-vllm-bf16-q_heads8-kv_heads2-head_dim128-batch13-length512",
            "other",
            25,
            25,
            25);
  }
}
