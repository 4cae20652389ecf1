package dev.stepline.analysis.layers;

import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** Cuts one pass into layers round its cores, and says what speaks against their count. */
final class PassCutter {
  private static final int LAYERS_IN_PATTERN = 8;
  private static final double LEAST_REGULAR_SHARE = 0.75;

  /** A layer with this many times the GEMMs of all its neighbours is two. */
  private static final double DOUBLE = 1.75;

  private final Kernels kernels;
  private final LayerCuts cuts;
  private final List<Integer> starts = new ArrayList<>();
  private final List<Integer> cores = new ArrayList<>();
  private int unnamedLayers;

  private PassCutter(Kernels kernels) {
    this.kernels = kernels;
    this.cuts = new LayerCuts(kernels);
  }

  /**
   * Needs two cores or more.
   *
   * @param earliest where the pass before it ends
   * @param latest the next pass's first core, or the end
   */
  static Layout.Pass cut(
      Kernels kernels, int[] cores, int earliest, int latest, @Nullable String doubt) {
    PassCutter cutter = new PassCutter(kernels);
    cutter.cutBetween(cores);
    cutter.starts.set(0, cutter.firstStart(earliest));
    int end = cutter.end(cores[cores.length - 1], latest);
    cutter.starts.add(end);
    return new Layout.Pass(
        cutter.layers(),
        cutter.ownUntil(end, latest),
        doubt != null ? doubt : cutter.doubt(earliest));
  }

  private void cutBetween(int[] known) {
    starts.add(0);
    cores.add(known[0]);
    for (int i = 1; i < known.length; i++) {
      int start = cuts.after(known[i - 1], known[i]);
      start = start < 0 ? known[i] : start;
      for (int next = afterUnnamed(start, known[i]);
          next >= 0;
          next = afterUnnamed(start, known[i])) {
        starts.add(start);
        cores.add(kernels.first(start, next, this::couldBeAttention));
        unnamedLayers++;
        start = next;
      }
      starts.add(start);
      cores.add(known[i]);
    }
  }

  /**
   * The end of a whole layer here whose attention kernel is unknown or was not recorded; else -1.
   */
  private int afterUnnamed(int start, int core) {
    int attention = kernels.first(start, core, this::couldBeAttention);
    int end = attention < 0 ? -1 : cuts.after(attention, core);
    return end > start
            && kernels.has(attention, end, kernels::isFeedForward)
            && kernels.count(start, end, kernels::isMatmul) >= 4
            && kernels.count(start, end, kernels::isNorm) >= 2
        ? end
        : -1;
  }

  private boolean couldBeAttention(int at) {
    return kernels.is(at, KernelGroup.ATTENTION) || kernels.is(at, KernelGroup.UNCATEGORISED);
  }

  private int firstStart(int earliest) {
    int likest =
        IntStream.range(1, Math.min(cores.size(), LAYERS_IN_PATTERN))
            .boxed()
            .max(Comparator.comparingInt(layer -> sameBefore(cores.get(0), layer)))
            .orElseThrow();
    return cuts.ofFirst(earliest, cores.get(0), starts.get(likest), cores.get(likest));
  }

  private int sameBefore(int core, int layer) {
    int same = 0;
    int most = Math.min(core, cores.get(layer) - starts.get(layer));
    while (same < most
        && kernels.group(core - same - 1) == kernels.group(cores.get(layer) - same - 1)) {
      same++;
    }
    return same;
  }

  private int end(int lastCore, int latest) {
    int last = cores.size() - 1;
    int longest =
        IntStream.range(Math.max(0, last - LAYERS_IN_PATTERN), last)
            .map(layer -> starts.get(layer + 1) - cores.get(layer))
            .max()
            .orElseThrow();
    // Further on, a head's own norms and activations would pass for the layer's.
    int end = cuts.after(lastCore, Math.min(latest, lastCore + longest + longest / 4 + 2));
    return end > lastCore
        ? end
        : Math.min(latest, lastCore + starts.get(last) - cores.get(last - 1));
  }

  private int ownUntil(int end, int latest) {
    int choice = kernels.last(end, latest, at -> kernels.is(at, KernelGroup.SAMPLING));
    return Math.max(
        end, 1 + (choice >= 0 ? choice : kernels.first(end, latest, kernels::isMatmul)));
  }

  private List<Layout.Layer> layers() {
    List<String> kinds = LayerKinds.of(kernels, starts, cores);
    return IntStream.range(0, cores.size())
        .mapToObj(
            layer ->
                new Layout.Layer(
                    starts.get(layer), feedForward(layer), starts.get(layer + 1), kinds.get(layer)))
        .toList();
  }

  /** The last norm before the block, or lacking one whatever follows the output projection. */
  private int feedForward(int layer) {
    int end = starts.get(layer + 1);
    int projection = kernels.first(cores.get(layer), end, kernels::isMatmul);
    if (projection < 0) {
      return end;
    }
    int sign = kernels.first(projection, end, kernels::isFeedForward);
    int until = sign < 0 ? end : sign;
    int mixing = kernels.first(projection, until, kernels::isMhcPre);
    int norm = mixing >= 0 ? mixing : kernels.last(projection, until, kernels::isNorm);
    int reduction = kernels.first(projection, until, at -> kernels.is(at, KernelGroup.REDUCTION));
    return norm >= 0
        ? norm
        : 1 + (reduction < 0 ? projection : kernels.last(projection, reduction, kernels::isMatmul));
  }

  private @Nullable String doubt(int earliest) {
    int count = cores.size();
    if (unnamedLayers > 0) {
      return unnamedLayers + " of its layers have no attention kernel that is known by name";
    } else if (earliest == 0 && beginsMidPass()) {
      return "the work begins in the middle of a pass";
    } else if (starts.get(count) == kernels.size() && 2 * gemms(count - 1) <= gemms(count - 2)) {
      return "the work ends in the middle of a pass";
    }
    int odd = IntStream.range(0, count).filter(this::isOutOfScale).findFirst().orElse(-1);
    if (odd >= 0) {
      return "layer "
          + odd
          + " has "
          + gemms(odd)
          + " GEMMs, unlike any near it, so it may be a part of a layer or several";
    }
    long regular = IntStream.range(0, count).filter(this::hasLikeNearby).count();
    return regular < LEAST_REGULAR_SHARE * count
        ? "only " + regular + " of its " + count + " layers are like another"
        : null;
  }

  /** The first layer lacks its head, or an earlier one ends with no embedding after it. */
  private boolean beginsMidPass() {
    int start = starts.get(0);
    if (!kernels.has(0, cores.get(0), kernels::isMatmul)
        && kernels.has(starts.get(1), cores.get(1), kernels::isMatmul)) {
      return true;
    }
    int block = kernels.last(0, start, kernels::isFeedForward);
    return block >= 0
        && start <= starts.get(2) - starts.get(1)
        && kernels.has(starts.get(1), starts.get(2), at -> kernels.id(at) == kernels.id(block))
        && !kernels.has(block, start, KernelGroup.EMBEDDING)
        && !kernels.has(0, start, KernelGroup.CONVOLUTION);
  }

  /** A lone dense layer among MoE ones may well be smaller. */
  private boolean isOutOfScale(int layer) {
    return nearby(layer)
        .allMatch(
            other ->
                gemms(layer) >= DOUBLE * Math.max(1, gemms(other))
                    || (gemms(layer) <= 2 && gemms(other) >= 4));
  }

  private boolean hasLikeNearby(int layer) {
    return nearby(layer)
        .anyMatch(
            other ->
                kernels.alike(
                    starts.get(layer),
                    starts.get(layer + 1),
                    starts.get(other),
                    starts.get(other + 1)));
  }

  private IntStream nearby(int layer) {
    return IntStream.range(
            Math.max(0, layer - LAYERS_IN_PATTERN),
            Math.min(cores.size(), layer + LAYERS_IN_PATTERN + 1))
        .filter(other -> other != layer);
  }

  private int gemms(int layer) {
    return kernels.count(starts.get(layer), starts.get(layer + 1), kernels::isMatmul);
  }
}
