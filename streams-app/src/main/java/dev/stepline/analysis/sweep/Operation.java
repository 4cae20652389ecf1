package dev.stepline.analysis.sweep;

import static dev.stepline.analysis.sweep.Backend.FLASHINFER;
import static dev.stepline.analysis.sweep.Backend.FLASH_ATTN;
import static dev.stepline.analysis.sweep.Backend.SGLANG;
import static dev.stepline.analysis.sweep.Backend.TORCH;
import static dev.stepline.analysis.sweep.Backend.TRITON;
import static dev.stepline.analysis.sweep.Backend.VLLM;

import java.util.List;
import java.util.Locale;

/** What a case computes. The harness has one entry for each of an operation's back ends. */
public enum Operation {
  GEMM(TORCH, VLLM),
  /** K is split over the GPUs and the parts are summed, as in a row-parallel layer. */
  SHARDED_GEMM(TORCH),
  /** M requests, N words, K the hidden size. */
  LM_HEAD(TORCH, VLLM),
  RMS_NORM(TORCH, VLLM, FLASHINFER),
  FUSED_ADD_RMS_NORM(TORCH, VLLM, FLASHINFER),
  ROPE(TORCH, VLLM, FLASHINFER),
  SILU_AND_MUL(TORCH, VLLM, FLASHINFER),
  /** Temperature, softmax, top-k, top-p and a draw. */
  SAMPLING(TORCH, VLLM, FLASHINFER),
  /** Causal attention over whole prompts, packed end to end. */
  PREFILL_ATTENTION(TORCH, VLLM, FLASHINFER, FLASH_ATTN),
  /** One query a request against a paged cache. */
  DECODE_ATTENTION(TORCH, VLLM, FLASHINFER, FLASH_ATTN),
  /** The same over latent vectors, which all heads share. */
  MLA_DECODE(TORCH, FLASHINFER),
  /** The routed experts whole: both products, the activation and the weighted sum. */
  MOE(TORCH, VLLM),
  /** The experts' gate and up product alone. */
  MOE_W13(TORCH, TRITON),
  /** The experts' down product alone. */
  MOE_W2(TORCH, TRITON),
  /** A plain product, posed to the MoE kernel as one expert. */
  MOE_GEMM(TORCH, TRITON),
  /** A whole model's pass over a batch of prompts. */
  BATCH_PREFILL(TORCH, VLLM, SGLANG),
  /** A whole model's decode step after those prompts. */
  BATCH_DECODE(TORCH, VLLM, SGLANG);

  @SuppressWarnings("ImmutableEnumChecker") // List.of is immutable.
  private final List<Backend> backends;

  Operation(Backend... backends) {
    this.backends = List.of(backends);
  }

  public List<Backend> backends() {
    return backends;
  }

  /** The sizes that make up its shape. */
  public List<Dim> dims() {
    return switch (this) {
      case GEMM, LM_HEAD, MOE_GEMM -> List.of(Dim.M, Dim.N, Dim.K);
      case SHARDED_GEMM -> List.of(Dim.M, Dim.N, Dim.K, Dim.GPUS);
      case RMS_NORM, FUSED_ADD_RMS_NORM -> List.of(Dim.M, Dim.HIDDEN);
      case ROPE -> List.of(Dim.M, Dim.Q_HEADS, Dim.KV_HEADS, Dim.HEAD_DIM);
      case SILU_AND_MUL -> List.of(Dim.M, Dim.WIDTH);
      case SAMPLING -> List.of(Dim.M, Dim.VOCAB);
      case PREFILL_ATTENTION, DECODE_ATTENTION ->
          List.of(
              Dim.Q_HEADS,
              Dim.KV_HEADS,
              Dim.HEAD_DIM,
              Dim.V_DIM,
              Dim.WINDOW,
              Dim.BATCH,
              Dim.LENGTH);
      case MLA_DECODE -> List.of(Dim.Q_HEADS, Dim.LATENT, Dim.ROPE_DIM, Dim.BATCH, Dim.LENGTH);
      case MOE, MOE_W13, MOE_W2 -> List.of(Dim.M, Dim.HIDDEN, Dim.WIDTH, Dim.EXPERTS, Dim.TOP_K);
      case BATCH_PREFILL, BATCH_DECODE -> List.of(Dim.BATCH, Dim.LENGTH);
    };
  }

  public boolean isAttention() {
    return this == PREFILL_ATTENTION || this == DECODE_ATTENTION || this == MLA_DECODE;
  }

  public boolean isRouted() {
    return dims().contains(Dim.EXPERTS);
  }

  public boolean isWholeModel() {
    return this == BATCH_PREFILL || this == BATCH_DECODE;
  }

  public String key() {
    return name().toLowerCase(Locale.ROOT);
  }
}
