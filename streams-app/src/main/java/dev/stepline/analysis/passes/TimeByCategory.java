package dev.stepline.analysis.passes;

import dev.stepline.analysis.layers.KernelCategory;
import dev.stepline.analysis.layers.KernelGroup;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** The count and summed time of some kernels, by category. */
public final class TimeByCategory {
  /** The kernels of one category. */
  public record Entry(KernelCategory category, long kernels, long kernelNs) {}

  private final Map<KernelCategory, Entry> entries = new LinkedHashMap<>();

  static TimeByCategory of(Stream<PlacedWork> work) {
    TimeByCategory sums = new TimeByCategory();
    work.filter(PlacedWork::isKernel)
        .forEach(kernel -> sums.add(kernel.category(), 1, kernel.op().durationNs()));
    return sums;
  }

  void add(KernelCategory category, long kernels, long kernelNs) {
    entries.merge(
        category,
        new Entry(category, kernels, kernelNs),
        (a, b) -> new Entry(category, a.kernels() + b.kernels(), a.kernelNs() + b.kernelNs()));
  }

  /** Longest first. */
  public List<Entry> entries() {
    return entries.values().stream()
        .sorted(Comparator.comparingLong(Entry::kernelNs).reversed())
        .toList();
  }

  public long kernels() {
    return entries.values().stream().mapToLong(Entry::kernels).sum();
  }

  public long kernelNs() {
    return entries.values().stream().mapToLong(Entry::kernelNs).sum();
  }

  public long kernelNs(KernelGroup group) {
    return entries.values().stream()
        .filter(entry -> entry.category().group() == group)
        .mapToLong(Entry::kernelNs)
        .sum();
  }

  /** Null when no kernel has a time. */
  public @Nullable Double share(KernelGroup group) {
    return kernelNs() == 0 ? null : (double) kernelNs(group) / kernelNs();
  }

  public long allReduces() {
    return entries.values().stream()
        .filter(entry -> entry.category().key().startsWith("allreduce"))
        .mapToLong(Entry::kernels)
        .sum();
  }
}
