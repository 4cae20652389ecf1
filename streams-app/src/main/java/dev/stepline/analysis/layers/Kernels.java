package dev.stepline.analysis.layers;

import java.util.List;
import java.util.Locale;
import java.util.function.IntPredicate;
import java.util.stream.IntStream;

/** A sequence's kernels with their categories. Ranges of positions exclude their end. */
final class Kernels {
  /** Two stretches are alike when this share of the longer one's kernels is in both. */
  private static final double ALIKE_SHARE = 0.7;

  private final KernelSequence sequence;
  private final KernelCategory[] categories;
  private final int[] scratchCounts;

  Kernels(KernelSequence sequence, KernelCategories rules) {
    this.sequence = sequence;
    this.categories = sequence.names().stream().map(rules::of).toArray(KernelCategory[]::new);
    this.scratchCounts = new int[categories.length];
  }

  int size() {
    return sequence.size();
  }

  int ids() {
    return categories.length;
  }

  int id(int at) {
    return sequence.id(at);
  }

  String name(int at) {
    return sequence.names().get(id(at));
  }

  KernelGroup group(int at) {
    return categories[id(at)].group();
  }

  String key(int at) {
    return categories[id(at)].key();
  }

  boolean is(int at, KernelGroup group) {
    return group(at) == group;
  }

  boolean is(int at, String key) {
    return key(at).equals(key);
  }

  /** The one kernel of an attention operation that does the work. */
  boolean isAttention(int at) {
    return is(at, "attention") || is(at, "mla") || is(at, "linear_attention");
  }

  boolean isMatmul(int at) {
    return (is(at, KernelGroup.GEMM) && !is(at, "gemm_reduce") && !is(at, "lora")) || is(at, "moe");
  }

  /** Seen only in a layer's second half. */
  boolean isFeedForward(int at) {
    return is(at, KernelGroup.ACTIVATION) || is(at, KernelGroup.MOE);
  }

  /** Experts written out in PyTorch show only by their router's top-k. */
  boolean isRouted(int at) {
    return is(at, KernelGroup.MOE) || is(at, "topk");
  }

  boolean isNorm(int at) {
    return is(at, KernelGroup.NORM) || is(at, "allreduce_norm") || isMhcPre(at);
  }

  /** Also the heart of a norm that is written out in PyTorch, or that Inductor gave no name. */
  boolean couldBeNorm(int at) {
    return isNorm(at) || is(at, "mean") || is(at, "fused_reduction");
  }

  boolean isMhcPre(int at) {
    return key(at).startsWith("mhc_pre");
  }

  /** The GEMM that ends an attention; -1 when there is none. A bare softmax's values come first. */
  int projection(int core, int to) {
    int gemm = first(core, to, this::isMatmul);
    return gemm >= 0 && is(core, "softmax") ? first(gemm + 1, to, this::isMatmul) : gemm;
  }

  /** -1 when there is none. */
  int first(int from, int to, IntPredicate test) {
    for (int at = Math.max(0, from); at < Math.min(to, size()); at++) {
      if (test.test(at)) {
        return at;
      }
    }
    return -1;
  }

  /** -1 when there is none. */
  int last(int from, int to, IntPredicate test) {
    for (int at = Math.min(to, size()) - 1; at >= Math.max(0, from); at--) {
      if (test.test(at)) {
        return at;
      }
    }
    return -1;
  }

  boolean has(int from, int to, IntPredicate test) {
    return first(from, to, test) >= 0;
  }

  boolean has(int from, int to, KernelGroup group) {
    return has(from, to, at -> is(at, group));
  }

  int count(int from, int to, IntPredicate test) {
    int count = 0;
    for (int at = from; at < to; at++) {
      count += test.test(at) ? 1 : 0;
    }
    return count;
  }

  int[] positions(IntPredicate test) {
    return IntStream.range(0, size()).filter(test).toArray();
  }

  /** Of the kernels whose name contains this, in any letter case. */
  int[] positionsNamed(String part) {
    String wanted = part.toLowerCase(Locale.ROOT);
    List<Boolean> named =
        sequence.names().stream()
            .map(name -> name.toLowerCase(Locale.ROOT).contains(wanted))
            .toList();
    return positions(at -> named.get(id(at)));
  }

  /** Whether the same kernels run in the same order from both positions. */
  boolean same(int from, int otherFrom, int length) {
    return Math.min(from, otherFrom) >= 0
        && Math.max(from, otherFrom) + length <= size()
        && !has(from, from + length, at -> id(at) != id(at - from + otherFrom));
  }

  /** Whether two stretches run nearly the same kernels, in any order: streams interleave freely. */
  boolean alike(int from, int to, int otherFrom, int otherTo) {
    for (int at = from; at < to; at++) {
      scratchCounts[id(at)]++;
    }
    int shared =
        count(otherFrom, otherTo, at -> scratchCounts[id(at)] > 0 && scratchCounts[id(at)]-- > 0);
    for (int at = from; at < to; at++) {
      scratchCounts[id(at)] = 0;
    }
    return shared >= ALIKE_SHARE * Math.max(to - from, otherTo - otherFrom);
  }
}
