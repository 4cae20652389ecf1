package dev.stepline.analysis.layers;

import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.function.IntPredicate;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** Cuts one pass into layers round its cores, and says what speaks against their count. */
final class PassCutter {
  private static final int LAYERS_IN_PATTERN = 8;
  private static final double LEAST_REGULAR_SHARE = 0.75;

  /** A layer with this many times the GEMMs of all its neighbours is two. */
  private static final double DOUBLE = 1.75;

  /** One with more GEMMs than they, and this many times their kernels, is what remains of two. */
  private static final double LONG = 1.3;

  private final Kernels kernels;
  private final LayerCuts cuts;
  private final List<Integer> starts = new ArrayList<>();
  private final List<Integer> cores;

  private PassCutter(Kernels kernels, int[] cores) {
    this.cores = IntStream.of(cores).boxed().toList();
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
    PassCutter cutter = new PassCutter(kernels, cores);
    cutter.cutBetween();
    cutter.starts.set(0, cutter.firstStart(earliest));
    int end = cutter.end(cores[cores.length - 1], latest);
    cutter.starts.add(end);
    return new Layout.Pass(
        cutter.layers(),
        cutter.ownUntil(end, latest),
        kernels.has(end, latest, KernelGroup.SAMPLING),
        doubt != null ? doubt : cutter.doubt(earliest, latest));
  }

  private void cutBetween() {
    starts.add(0);
    for (int layer = 1; layer < cores.size(); layer++) {
      int start = cuts.after(cores.get(layer - 1), cores.get(layer));
      starts.add(start > cores.get(layer - 1) ? start : cores.get(layer));
    }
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
    int projection = kernels.projection(cores.get(layer), end);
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

  private @Nullable String doubt(int earliest, int latest) {
    int count = cores.size();
    if (earliest == 0 && beginsMidPass()) {
      return "the work begins in the middle of a pass";
    } else if (endsMidPass()) {
      return "the work ends in the middle of a pass";
    } else if (kernels.has(starts.get(count), latest, kernels::isAttention)) {
      return "attention runs after its last layer";
    }
    int odd = IntStream.range(0, count).filter(this::isOutOfScale).findFirst().orElse(-1);
    if (odd >= 0) {
      return "layer "
          + odd
          + " has "
          + gemms(odd)
          + " GEMMs, unlike others near it, so it may be a part of a layer or several";
    }
    long regular = IntStream.range(0, count).filter(this::hasLikeNearby).count();
    return regular < LEAST_REGULAR_SHARE * count
        ? "only " + regular + " of its " + count + " layers are like another"
        : null;
  }

  /** The first layer lacks its head, or what precedes it is another's end and no embedding. */
  private boolean beginsMidPass() {
    int start = starts.get(0);
    int core = cores.get(0);
    if ((!kernels.has(0, core, kernels::isMatmul)
            && kernels.has(starts.get(1), cores.get(1), kernels::isMatmul))
        || nearby(0).anyMatch(layer -> kernels.same(0, cores.get(layer) - core, core))) {
      return true;
    }
    int block = kernels.last(0, start, kernels::isFeedForward);
    return block >= 0
        && start <= length(1)
        && kernels.has(starts.get(1), starts.get(2), at -> kernels.id(at) == kernels.id(block))
        && !kernels.has(block, start, KernelGroup.EMBEDDING)
        && !kernels.has(0, start, KernelGroup.CONVOLUTION);
  }

  /** All that follows the last core follows another too, and it does not stop at a final norm. */
  private boolean endsMidPass() {
    int last = cores.size() - 1;
    int rest = kernels.size() - cores.get(last);
    return starts.get(last + 1) == kernels.size()
        || nearby(last)
            .anyMatch(
                layer ->
                    kernels.same(cores.get(last), cores.get(layer), rest)
                        && cores.get(layer) + rest != firstGemm(layer + 1));
  }

  private int firstGemm(int layer) {
    return kernels.first(starts.get(layer), cores.get(layer), kernels::isMatmul);
  }

  /** A lone dense layer among MoE ones may well be smaller. */
  private boolean isOutOfScale(int layer) {
    int own = gemms(layer);
    IntPredicate dwarfs =
        other ->
            own >= DOUBLE * Math.max(1, gemms(other))
                || (own > gemms(other) && length(layer) >= LONG * length(other));
    IntPredicate isWhole = other -> gemms(other) >= 4;
    // Where only some Mamba layers have a block, models differ in what they count as a layer.
    boolean mamba = kernels.is(cores.get(layer), "linear_attention");
    return nearby(layer).allMatch(dwarfs)
        || (own <= 2
            && (mamba ? nearby(layer).anyMatch(isWhole) : nearby(layer).allMatch(isWhole)));
  }

  private int length(int layer) {
    return starts.get(layer + 1) - starts.get(layer);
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
