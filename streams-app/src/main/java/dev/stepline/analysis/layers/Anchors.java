package dev.stepline.analysis.layers;

import java.util.Comparator;
import java.util.List;
import java.util.function.ToIntFunction;
import java.util.stream.IntStream;

/** Finds layers by a kernel that repeats with them, where no attention kernel is known by name. */
final class Anchors {
  private static final int MOST_TRIED = 64;
  private static final int MOST_OFFERED = 5;
  private static final int MOST_SHORT_CHARS = 100;
  private static final int FEWEST_REPEATS = 3;
  private static final int FEWEST_KERNELS_IN_LAYER = 6;
  private static final int FEWEST_GEMMS_IN_LAYER = 4;
  private static final int MOST_GEMMS_IN_LAYER = 16;
  private static final int MOST_PER_LAYER = 8;
  private static final double LEAST_COVERED_SHARE = 0.25;

  /** Counts within this share of the highest are of the same period, give or take a pass's ends. */
  private static final double SAME_PERIOD_SHARE = 0.7;

  /** A kernel, where it runs, and the share of all kernels in stretches from it that repeat. */
  @SuppressWarnings("ArrayRecordComponent") // It is never compared or printed.
  private record Repeat(int[] positions, double coveredShare) {}

  private final Kernels kernels;
  private final List<Repeat> best;

  Anchors(Kernels kernels) {
    this.kernels = kernels;
    int[] counts = new int[kernels.ids()];
    IntStream.range(0, kernels.size()).forEach(at -> counts[kernels.id(at)]++);
    List<Repeat> repeats =
        IntStream.range(0, counts.length)
            .filter(id -> counts[id] >= FEWEST_REPEATS)
            .boxed()
            .sorted(Comparator.comparingInt(id -> -counts[id]))
            .limit(MOST_TRIED)
            .map(id -> repeatOf(kernels.positions(at -> kernels.id(at) == id)))
            .filter(repeat -> repeat.coveredShare() >= LEAST_COVERED_SHARE)
            .toList();
    List<Repeat> shortest =
        repeats.stream()
            .filter(
                repeat ->
                    repeat.positions().length
                        >= SAME_PERIOD_SHARE * repeats.get(0).positions().length)
            .toList();
    ToIntFunction<Repeat> votes =
        repeat ->
            (int)
                shortest.stream()
                    .filter(other -> other.positions().length == repeat.positions().length)
                    .count();
    this.best = shortest.stream().sorted(Comparator.comparingInt(votes).reversed()).toList();
  }

  /** The kernels that repeat as layers do, the likeliest first. */
  List<Layout.Anchor> offers() {
    return best.stream()
        .map(repeat -> offerOf(repeat.positions()))
        .sorted(Comparator.comparing(offer -> offer.part().length() > MOST_SHORT_CHARS))
        .limit(MOST_OFFERED)
        .toList();
  }

  private Layout.Anchor offerOf(int[] positions) {
    String name = kernels.name(positions[0]);
    String function = KernelNames.function(name);
    return new Layout.Anchor(
        kernels.positionsNamed(function).length == positions.length ? function : name,
        positions.length);
  }

  /**
   * One position in each layer's first half; none unless what repeats could be a transformer's
   * layer.
   */
  int[] guessedCores() {
    int[] byAnchor =
        best.stream()
            .map(Repeat::positions)
            .filter(this::couldBeLayers)
            .findFirst()
            .map(this::coresOf)
            .orElse(new int[0]);
    // Blocks are the better guide where they show: an anchor may miss a kind of layer.
    int[] byBlock = HiddenLayers.all(kernels);
    return byBlock.length >= Math.max(FEWEST_REPEATS, SAME_PERIOD_SHARE * byAnchor.length)
            && couldBeLayers(byBlock)
        ? byBlock
        : byAnchor;
  }

  /** The same from the kernels that a user named, of which a layer may have several. */
  int[] coresNamed(String part, int attentionCores) {
    int[] positions = kernels.positionsNamed(part);
    if (positions.length < 2 || positions.length < 1.5 * attentionCores) {
      return coresOf(positions);
    }
    int[] beforeBlocks =
        IntStream.range(0, positions.length)
            .filter(
                i ->
                    kernels.has(
                        positions[i],
                        i + 1 < positions.length
                            ? positions[i + 1]
                            : 2 * positions[i] - positions[i - 1],
                        kernels::isFeedForward))
            .toArray();
    if (beforeBlocks.length > 1 && beforeBlocks.length < SAME_PERIOD_SHARE * positions.length) {
      IntStream.Builder kept = IntStream.builder();
      int previous = -2;
      for (int i : beforeBlocks) {
        // A layer has several anchors here, so a block straight after another is a head.
        if (i > previous + 1) {
          kept.add(positions[i]);
          previous = i;
        }
      }
      return coresOf(kept.build().toArray());
    }
    int each = perLayer(positions);
    // With one too many, the odd one comes before the first layer or after the last.
    int offset = positions.length % each == 0 ? 0 : each - 1;
    return coresOf(
        IntStream.range(0, positions.length / each)
            .map(layer -> positions[layer * each + offset])
            .toArray());
  }

  private int perLayer(int[] positions) {
    for (int each = 1; each <= MOST_PER_LAYER; each++) {
      int lag = each;
      int pairs = positions.length - 1 - lag;
      long alike =
          IntStream.range(0, pairs)
              .filter(
                  i ->
                      kernels.alike(
                          positions[i],
                          positions[i + 1],
                          positions[i + lag],
                          positions[i + lag + 1]))
              .count();
      if (pairs > 0 && alike >= SAME_PERIOD_SHARE * pairs) {
        return each;
      }
    }
    return 1;
  }

  private Repeat repeatOf(int[] positions) {
    long covered = 0;
    for (int i = 2; i < positions.length; i++) {
      int length = positions[i] - positions[i - 1];
      if (length >= FEWEST_KERNELS_IN_LAYER
          && kernels.alike(positions[i - 2], positions[i - 1], positions[i - 1], positions[i])) {
        covered += length;
      }
    }
    return new Repeat(positions, (double) covered / kernels.size());
  }

  private boolean couldBeLayers(int[] positions) {
    return IntStream.range(1, positions.length)
            .filter(i -> couldBeLayer(positions[i - 1], positions[i]))
            .count()
        >= SAME_PERIOD_SHARE * (positions.length - 1);
  }

  private boolean couldBeLayer(int from, int to) {
    if (kernels.has(
        from,
        to,
        at ->
            kernels.is(at, KernelGroup.CONVOLUTION)
                || kernels.is(at, KernelGroup.OPTIMIZER)
                || kernels.is(at, "batchnorm"))) {
      return false;
    } else if (2 * kernels.count(from, to, at -> kernels.is(at, KernelGroup.UNCATEGORISED))
        > to - from) {
      return true;
    }
    int gemms = kernels.count(from, to, kernels::isMatmul);
    return gemms >= FEWEST_GEMMS_IN_LAYER
        && gemms <= MOST_GEMMS_IN_LAYER
        && kernels.count(
                from,
                to,
                at ->
                    kernels.isNorm(at)
                        || kernels.is(at, KernelGroup.REDUCTION)
                        || kernels.is(at, KernelGroup.UNCATEGORISED))
            >= 2;
  }

  /**
   * An anchor may lie anywhere in its layer, so each moves to just after the layer's first GEMM.
   */
  private int[] coresOf(int[] anchors) {
    if (anchors.length < 2) {
      return anchors;
    }
    int intoLayer = intoLayer(anchors);
    int[] cores = new int[anchors.length];
    for (int i = 0; i < anchors.length; i++) {
      int start =
          Math.max(i == 0 ? 0 : Math.max(anchors[i - 1], cores[i - 1]) + 1, anchors[i] - intoLayer);
      int end = i + 1 < anchors.length ? anchors[i + 1] - 1 : kernels.size() - 1;
      int gemm = kernels.first(start, end, kernels::isMatmul);
      int next = gemm < 0 ? -1 : kernels.first(gemm, end, at -> !kernels.isMatmul(at));
      cores[i] = next < 0 ? start : next;
    }
    return cores;
  }

  private int intoLayer(int[] anchors) {
    int sample = Math.min(anchors.length - 1, FEWEST_REPEATS);
    int cut = new LayerCuts(kernels).after(anchors[Math.max(0, sample - 2)], anchors[sample] + 1);
    if (cut >= 0) {
      return Math.max(
          0, (cut <= anchors[sample - 1] ? anchors[sample - 1] : anchors[sample]) - cut);
    }
    // With no categories to go by, a layer begins where the repeating does.
    int back = 0;
    while (back < anchors[0]
        && back + 1 < anchors[1] - anchors[0]
        && kernels.id(anchors[0] - back - 1) == kernels.id(anchors[1] - back - 1)) {
      back++;
    }
    return back;
  }
}
