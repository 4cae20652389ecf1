package dev.stepline.analysis.sweep;

import java.util.List;
import java.util.Locale;

/** One size of a case's shape, or one setting of a tuned kernel. */
public enum Dim {
  /** Tokens; for the LM head and sampling, requests. */
  M,
  /** A matrix product's output width. */
  N,
  /** A matrix product's input width. */
  K,
  GPUS,
  HIDDEN,
  /** The output width of SiLU-and-mul, and an expert's intermediate size. */
  WIDTH,
  VOCAB,
  Q_HEADS,
  KV_HEADS,
  HEAD_DIM,
  /** The size of a value head, which latent attention makes smaller than that of a key. */
  V_DIM,
  /** How many keys a query sees, itself included; 0 for all. */
  WINDOW,
  LATENT,
  ROPE_DIM,
  BATCH,
  /** A request's tokens; the mean, where they vary. */
  LENGTH,
  EXPERTS,
  TOP_K,
  BLOCK_M,
  BLOCK_N,
  BLOCK_K,
  GROUP_M,
  WARPS,
  STAGES;

  /** The settings of the Triton MoE kernel. */
  public static final List<Dim> TUNING = List.of(BLOCK_M, BLOCK_N, BLOCK_K, GROUP_M, WARPS, STAGES);

  public String key() {
    return name().toLowerCase(Locale.ROOT);
  }
}
