package dev.stepline.analysis.layers;

import java.util.BitSet;
import java.util.function.IntPredicate;
import java.util.stream.IntStream;

/**
 * Finds one attention kernel for each layer. A layer is attention and then a feed-forward block, so
 * attention kernels with no such block between them share a layer: prefill beside decode, or
 * cross-attention after self-attention.
 */
final class AttentionCores {
  /**
   * Scaling, masking, position biases, casts and dropout lie between a softmax and its two GEMMs.
   */
  private static final int MOST_AROUND_SOFTMAX = 32;

  /**
   * The output projection, the block's two, and the next layer's first, of which two may be fused.
   */
  private static final int FEWEST_GEMMS_BETWEEN = 3;

  private static final double HABIT_SHARE = 0.1;

  private final Kernels kernels;
  private final int[] all;

  private AttentionCores(Kernels kernels) {
    this.kernels = kernels;
    this.all = kernels.positions(at -> kernels.isAttention(at) || isUnfusedAttention(kernels, at));
  }

  static int[] of(Kernels kernels) {
    AttentionCores cores = new AttentionCores(kernels);
    int[] all = cores.all;
    BitSet shared = new BitSet();
    IntStream.range(1, all.length).filter(i -> !cores.partsLayers(i - 1)).forEach(shared::set);
    // A profiler that files a few kernels under the wrong times can put two layers' side by side.
    boolean habit = shared.cardinality() >= HABIT_SHARE * all.length;
    return IntStream.range(0, all.length)
        .filter(
            i ->
                !shared.get(i)
                    || (!habit
                        && kernels.id(all[i]) == kernels.id(all[i - 1])
                        && !kernels.has(all[i - 1], all[i], kernels::isMatmul)))
        .map(i -> all[i])
        .toArray();
  }

  /** A softmax between two GEMMs. A router's or a sampler's is followed by a choice. */
  private static boolean isUnfusedAttention(Kernels kernels, int at) {
    if (!kernels.is(at, "softmax")) {
      return false;
    }
    IntPredicate decides =
        other ->
            switch (kernels.group(other)) {
              case ELEMENTWISE, MEMORY, REDUCTION, QUANTIZATION, EMBEDDING, UNCATEGORISED -> false;
              default -> true;
            };
    // Some models cap their scores with a tanh.
    int before =
        kernels.last(
            at - MOST_AROUND_SOFTMAX,
            at,
            decides.and(other -> !kernels.is(other, KernelGroup.ACTIVATION)));
    int after = kernels.first(at + 1, at + MOST_AROUND_SOFTMAX, decides);
    return before >= 0
        && kernels.is(before, KernelGroup.GEMM)
        && after >= 0
        && kernels.is(after, KernelGroup.GEMM)
        && !routes(kernels, at);
  }

  /** Shared experts on another stream can put their GEMMs between a router's softmax and choice. */
  private static boolean routes(Kernels kernels, int softmax) {
    int next =
        kernels.first(
            softmax,
            softmax + MOST_AROUND_SOFTMAX,
            at -> kernels.isRouted(at) || kernels.couldBeNorm(at));
    return next >= 0 && kernels.isRouted(next);
  }

  private boolean partsLayers(int gap) {
    int gemms = kernels.count(all[gap], all[gap + 1], kernels::isMatmul);
    boolean linear = kernels.is(all[gap], "linear_attention");
    boolean nextLinear = kernels.is(all[gap + 1], "linear_attention");
    if (linear || nextLinear) {
      // A Mamba layer may have no feed-forward block. Attention beside it shares its input norm.
      int projection = kernels.first(all[gap], all[gap + 1], kernels::isMatmul);
      return gemms >= 2
          && (linear == nextLinear
              || kernels.has(
                  projection,
                  all[gap + 1],
                  at -> kernels.couldBeNorm(at) || kernels.isFeedForward(at)));
    } else if (kernels.has(all[gap], all[gap + 1], kernels::isFeedForward)) {
      return gemms > 0;
    }
    boolean activationsShow =
        (isDense(gap + 1) || isDense(gap + 2)) && (gap < 2 || isDense(gap - 1) || isDense(gap - 2));
    return gemms >= FEWEST_GEMMS_BETWEEN && !activationsShow;
  }

  private boolean isDense(int gap) {
    if (gap >= all.length) {
      return false;
    }
    int to = gap + 1 < all.length ? all[gap + 1] : 2 * all[gap] - all[gap - 1];
    return kernels.has(all[gap], to, KernelGroup.ACTIVATION)
        && !kernels.has(all[gap], to, KernelGroup.MOE);
  }
}
