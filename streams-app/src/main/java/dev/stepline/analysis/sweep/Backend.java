package dev.stepline.analysis.sweep;

import java.util.Locale;

/** Whose kernel runs a case. */
public enum Backend {
  /** Plain PyTorch, which also runs on a CPU and checks the others. */
  TORCH,
  VLLM,
  FLASHINFER,
  FLASH_ATTN,
  /** vLLM's Triton MoE kernel, launched alone with the case's tuning. */
  TRITON,
  SGLANG;

  public String key() {
    return name().toLowerCase(Locale.ROOT);
  }
}
