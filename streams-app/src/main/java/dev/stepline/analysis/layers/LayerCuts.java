package dev.stepline.analysis.layers;

import java.util.function.IntPredicate;

/** Finds where a layer truly begins: at its input norm, after the last one's feed-forward block. */
final class LayerCuts {
  /** A norm written out in PyTorch casts and squares before its reduction. */
  private static final int KERNELS_BEFORE_REDUCTION = 2;

  private final Kernels kernels;

  LayerCuts(Kernels kernels) {
    this.kernels = kernels;
  }

  /**
   * The first start of a layer after a kernel in an earlier one's first half; -1 when none shows.
   */
  int after(int inside, int to) {
    int projection = kernels.projection(inside, to);
    if (projection < 0) {
      return -1;
    }
    int sign = kernels.first(projection + 1, to, kernels::isFeedForward);
    // With no telling name, the GEMM after the output projection is the block's first.
    int block = sign >= 0 ? sign : kernels.first(projection + 1, to, kernels::isMatmul);
    int down = block < 0 ? -1 : kernels.first(sign >= 0 ? block : block + 1, to, kernels::isMatmul);
    if (sign < 0 && (down < 0 || !kernels.has(down, to, kernels::couldBeNorm))) {
      // There is no block, as in Mamba, or its GEMMs are not known by name.
      int norm = kernels.last(projection, to, kernels::isNorm);
      if (norm >= 0) {
        return norm;
      }
    }
    if (down < 0) {
      return -1;
    }
    int norm = kernels.first(down, to, kernels::isNorm);
    boolean feedsGemm =
        norm >= 0
            && (to >= kernels.size()
                || !kernels.isAttention(to)
                || kernels.has(norm, to, kernels::isMatmul));
    return feedsGemm ? lastOfNorms(norm, to, kernels::isNorm) : withoutNormKernel(down, to);
  }

  /** Some models also norm the block's output, which belongs to the layer before. */
  private int lastOfNorms(int norm, int to, IntPredicate isNorm) {
    int end =
        kernels.first(
            norm, to, at -> kernels.isMatmul(at) || kernels.isAttention(at) || isOutside(at));
    end = end < 0 ? to : end;
    int mixing = kernels.first(norm, end, kernels::isMhcPre);
    return mixing >= 0 ? mixing : Math.max(norm, kernels.last(norm, end, isNorm));
  }

  private int withoutNormKernel(int firstDown, int to) {
    int experts = kernels.last(firstDown, to, at -> kernels.is(at, KernelGroup.MOE));
    int heart = kernels.first(Math.max(firstDown, experts), to, kernels::couldBeNorm);
    if (heart >= 0) {
      return ofReduction(lastOfNorms(heart, to, kernels::couldBeNorm));
    }
    int sign = kernels.last(firstDown, to, kernels::isFeedForward);
    int down =
        sign < 0
            ? firstDown
            : kernels.is(sign, KernelGroup.MOE)
                ? sign
                : Math.max(sign, kernels.first(sign, to, kernels::isMatmul));
    int reduction = kernels.first(down, to, at -> kernels.is(at, KernelGroup.REDUCTION));
    if (reduction < 0) {
      int next =
          kernels.first(
              down + 1,
              to,
              at ->
                  kernels.is(at, "send_recv")
                      || !(kernels.is(at, "gemm_reduce")
                          || kernels.is(at, KernelGroup.COMMUNICATION)));
      return next < 0 ? Math.min(to, kernels.size()) : next;
    }
    return ofReduction(reduction);
  }

  /** The first small kernel after the GEMM adds the residual. */
  private int ofReduction(int reduction) {
    int start = reduction;
    while (start > reduction - KERNELS_BEFORE_REDUCTION
        && isSmall(start - 1)
        && isSmall(start - 2)) {
      start--;
    }
    return start;
  }

  /**
   * Where a pass's first layer begins: as far before its core as a later layer does before its own.
   */
  int ofFirst(int earliest, int core, int laterStart, int laterCore) {
    int outside =
        kernels.has(laterStart, laterCore, this::isOutside)
            ? -1
            : kernels.last(earliest, core, this::isOutside);
    int from =
        outside >= 0 && kernels.has(outside, core, kernels::isMatmul) ? outside + 1 : earliest;
    int gemm = core;
    for (int left = kernels.count(laterStart, laterCore, kernels::isMatmul); left > 0; left--) {
      int before = kernels.last(from, gemm, kernels::isMatmul);
      if (before < 0) {
        break;
      }
      gemm = before;
    }
    from = Math.max(from, kernels.last(from, gemm, kernels::isMatmul) + 1);
    int norm =
        kernels.isMhcPre(laterStart)
            ? kernels.first(from, gemm, kernels::isMhcPre)
            : kernels.last(from, gemm, kernels::isNorm);
    int laterGemm = kernels.first(laterStart, laterCore, kernels::isMatmul);
    return norm >= 0 && kernels.isNorm(laterStart)
        ? norm
        : Math.max(from, gemm - ((laterGemm < 0 ? laterCore : laterGemm) - laterStart));
  }

  private boolean isSmall(int at) {
    return at >= 0
        && (kernels.is(at, KernelGroup.ELEMENTWISE) || kernels.is(at, KernelGroup.MEMORY));
  }

  private boolean isOutside(int at) {
    return kernels.is(at, KernelGroup.EMBEDDING) || kernels.is(at, "argmax");
  }
}
