package dev.stepline.analysis.layers;

/** What a kernel does: a group, and a finer key such as {@code kv_cache}. */
public record KernelCategory(KernelGroup group, String key) {
  public static final KernelCategory NONE =
      new KernelCategory(KernelGroup.UNCATEGORISED, "uncategorised");

  /** A plain softmax is attention only in a layer's first half. Samplers run it too. */
  public KernelCategory outsideLayers() {
    return key.equals("softmax") ? new KernelCategory(KernelGroup.SAMPLING, "sampling") : this;
  }

  /** So do routers. */
  public KernelCategory inFeedForward() {
    return key.equals("softmax") ? new KernelCategory(KernelGroup.MOE, "moe_gate") : this;
  }
}
