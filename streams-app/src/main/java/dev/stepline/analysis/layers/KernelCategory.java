package dev.stepline.analysis.layers;

/** What a kernel does: a group, and a finer key such as {@code kv_cache}. */
public record KernelCategory(KernelGroup group, String key) {
  public static final KernelCategory NONE =
      new KernelCategory(KernelGroup.UNCATEGORISED, "uncategorised");
}
