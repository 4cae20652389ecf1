package dev.stepline.analysis.passes;

import dev.stepline.analysis.layers.KernelCategory;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/**
 * One kernel's count and time in each of two layers. Kernels are the same only when their whole
 * names are: a template argument is often the only thing that sets two kinds of layer apart.
 */
public record KernelPair(
    String name,
    KernelCategory category,
    long count,
    long kernelNs,
    long otherCount,
    long otherKernelNs) {
  /** In the first layer's order, and then the other's. */
  public static List<KernelPair> of(PassRow layer, PassRow other) {
    Map<String, KernelPair> pairs = new LinkedHashMap<>();
    layer.work().stream()
        .filter(PlacedWork::isKernel)
        .forEach(
            work ->
                pairs.merge(
                    work.op().name(),
                    new KernelPair(
                        work.op().name(), work.category(), 1, work.op().durationNs(), 0, 0),
                    KernelPair::plus));
    other.work().stream()
        .filter(PlacedWork::isKernel)
        .forEach(
            work ->
                pairs.merge(
                    work.op().name(),
                    new KernelPair(
                        work.op().name(), work.category(), 0, 0, 1, work.op().durationNs()),
                    KernelPair::plus));
    return List.copyOf(pairs.values());
  }

  private KernelPair plus(KernelPair more) {
    return new KernelPair(
        name,
        category,
        count + more.count,
        kernelNs + more.kernelNs,
        otherCount + more.otherCount,
        otherKernelNs + more.otherKernelNs);
  }
}
