package dev.stepline.analysis.layers;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.stream.IntStream;

/**
 * Finds the layers whose attention is unknown, written out in PyTorch or not on record. They show
 * by a feed-forward block that opens with the same kernels as one that follows a known attention.
 */
final class HiddenLayers {
  /** From a norm to a router, or through a GEMM to an activation. */
  private record Opening(int norm, int sign, List<Integer> ids) {}

  private HiddenLayers() {}

  /** The known cores, and for each further layer the kernel before its output projection. */
  static int[] with(Kernels kernels, int[] known) {
    Set<List<Integer>> usual = new HashSet<>();
    List<Opening> openings = openings(kernels);
    int next = 0;
    for (Opening opening : openings) {
      for (; next < known.length && known[next] < opening.norm(); next++) {
        usual.add(opening.ids());
      }
    }
    IntStream hidden =
        cores(
            kernels, openings.stream().filter(each -> usual.contains(each.ids())).toList(), known);
    return IntStream.concat(Arrays.stream(known), hidden).sorted().distinct().toArray();
  }

  /** With no attention to go by, any block that has a first half before it ends a layer. */
  static int[] all(Kernels kernels) {
    return cores(kernels, openings(kernels), new int[0]).toArray();
  }

  private static IntStream cores(Kernels kernels, List<Opening> openings, int[] known) {
    IntStream.Builder cores = IntStream.builder();
    int from = 0;
    int next = 0;
    for (Opening opening : openings) {
      int first = next;
      while (next < known.length && known[next] < opening.norm()) {
        next++;
      }
      if (next == first && hasFirstHalf(kernels, from, opening)) {
        cores.add(kernels.last(from, opening.norm(), kernels::isMatmul) - 1);
      }
      from = opening.sign();
    }
    return cores.build();
  }

  private static List<Opening> openings(Kernels kernels) {
    List<Opening> openings = new ArrayList<>();
    int norm = -1;
    for (int at = 0; at < kernels.size(); at++) {
      if (kernels.couldBeNorm(at)) {
        norm = at;
      } else if (kernels.isFeedForward(at) || kernels.is(at, KernelGroup.ATTENTION)) {
        if (norm >= 0
            && kernels.isFeedForward(at)
            && (kernels.is(at, KernelGroup.MOE) || kernels.has(norm, at, kernels::isMatmul))) {
          openings.add(
              new Opening(
                  norm, at, IntStream.rangeClosed(norm, at).mapToObj(kernels::id).toList()));
        }
        norm = -1;
      }
    }
    return openings;
  }

  /** A head, or a second block for other tokens, has no first half before it. */
  private static boolean hasFirstHalf(Kernels kernels, int from, Opening opening) {
    int input = kernels.first(from, opening.norm(), kernels::couldBeNorm);
    return input >= 0 && kernels.count(input, opening.norm(), kernels::isMatmul) >= 2;
  }
}
