package dev.stepline.analysis.yardstick;

/** How a live kernel's shape is known. */
public enum ShapeSource {
  /** The trace has the input dimensions of the operator that launched it. */
  RECORDED,
  /** From the model's config, the kernel's place in its layer and the step's tokens. */
  CONFIG,
  /** The same, with the tokens rounded up to the size of the CUDA graph that ran. */
  CONFIG_PADDED
}
