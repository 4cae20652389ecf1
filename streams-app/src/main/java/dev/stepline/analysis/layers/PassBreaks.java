package dev.stepline.analysis.layers;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.BitSet;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.BiConsumer;
import java.util.function.IntPredicate;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * Says where one forward pass ends and the next begins. Gap i lies between the cores of layers i
 * and i + 1. It is a break when it holds what only the ends of a model do (sampling, an embedding),
 * or when it is unlike its neighbours and such gaps come at even distances.
 */
final class PassBreaks {
  /** What more gaps than this hold is part of a layer. A model of two layers has breaks in half. */
  private static final double MOST_SHARE = 0.6;

  /** The same for kernels that alternate layers could run too, such as a gather. */
  private static final double MOST_WEAK_SHARE = 0.25;

  private static final int FEWEST_LAYERS_BETWEEN_ODD = 6;
  private static final int MOST_KINDS_OF_ODD = 8;
  private static final Set<String> CHOICES =
      Set.of("argmax", "sampling", "penalties", "speculative");

  private final Kernels kernels;
  private final int[] cores;
  private final int gaps;
  private final BitSet breaks = new BitSet();

  private PassBreaks(Kernels kernels, int[] cores) {
    this.kernels = kernels;
    this.cores = cores;
    this.gaps = cores.length - 1;
  }

  /** The cores of each pass. */
  static List<int[]> split(Kernels kernels, int[] cores) {
    if (cores.length == 0) {
      return List.of();
    }
    PassBreaks found = new PassBreaks(kernels, cores);
    found.addMarked();
    found.addRestarts();
    BitSet marked = (BitSet) found.breaks.clone();
    found.forEachStretch(marked, found::addEven);
    List<int[]> passes = new ArrayList<>();
    found.forEachStretch(
        found.breaks, (first, end) -> passes.add(Arrays.copyOfRange(cores, first, end)));
    return passes;
  }

  private void forEachStretch(BitSet between, BiConsumer<Integer, Integer> coresFromTo) {
    for (int first = 0; first < cores.length; ) {
      int gap = between.nextSetBit(first);
      int end = gap < 0 ? cores.length : gap + 1;
      coresFromTo.accept(first, end);
      first = end;
    }
  }

  private void addMarked() {
    int[] embeddings =
        IntStream.range(0, gaps).map(gap -> embeddingsBefore(cores[gap], cores[gap + 1])).toArray();
    // Some layers look up a position bias, so only an embedding beyond the usual tells.
    int usual = gaps == 0 ? 0 : Arrays.stream(embeddings).sorted().toArray()[(gaps - 1) / 2];
    boolean opens = embeddingsBefore(0, cores[0]) > usual;
    add(1, gap -> kernels.has(cores[gap], cores[gap + 1], this::isTraining));
    add(MOST_SHARE, this::samples);
    int opening = kernels.first(0, cores[0], this::isEmbedding);
    add(
        MOST_SHARE,
        gap ->
            opens
                && embeddings[gap] > usual
                && kernels.has(
                    cores[gap], cores[gap + 1], at -> kernels.id(at) == kernels.id(opening)));
    add(MOST_WEAK_SHARE, gap -> embeddings[gap] > usual);
    add(MOST_WEAK_SHARE, gap -> kernels.has(cores[gap], cores[gap + 1], KernelGroup.CONVOLUTION));
    add(1, this::changesModel);
  }

  private void add(double mostShare, IntPredicate isMarked) {
    int[] marked = IntStream.range(0, gaps).filter(isMarked).toArray();
    if (marked.length <= mostShare * gaps) {
      Arrays.stream(marked).forEach(breaks::set);
    }
  }

  /** A tower gives way to another: other attention, other layers, and a projection between. */
  private boolean changesModel(int gap) {
    int layers = FEWEST_LAYERS_BETWEEN_ODD;
    if (gap + 1 < layers || gap + layers > gaps || !hasExtraGemm(gap)) {
      return false;
    }
    BitSet before = new BitSet();
    IntStream.range(0, layers).forEach(back -> before.set(kernels.id(cores[gap - back])));
    return IntStream.rangeClosed(1, layers).noneMatch(on -> before.get(kernels.id(cores[gap + on])))
        && !kernels.alike(cores[gap - 1], cores[gap], cores[gap + 1], cores[gap + 2]);
  }

  /** With no embedding and no head, as in a pipeline's middle, the work's first kernel returns. */
  private void addRestarts() {
    List<Integer> again = gapsWith(at -> kernels.id(at) == kernels.id(0));
    int layers = again.isEmpty() ? 0 : again.get(0) + 1;
    if (breaks.isEmpty()
        && layers * (again.size() + 1L) == cores.length
        && isEven(again, 0, cores.length)) {
      again.forEach(breaks::set);
    }
    List<Integer> sends = gapsWith(at -> kernels.is(at, "send_recv"));
    if (breaks.isEmpty() && !sends.isEmpty() && isEven(sends, 0, cores.length)) {
      sends.forEach(breaks::set);
    }
  }

  private List<Integer> gapsWith(IntPredicate test) {
    return IntStream.range(0, gaps).filter(gap -> count(gap, test) > 0).boxed().toList();
  }

  private boolean isTraining(int at) {
    return kernels.is(at, "optimizer") || kernels.key(at).endsWith("_backward");
  }

  /** An embedding comes before a layer's first GEMM. Rotary tables are looked up after it. */
  private int embeddingsBefore(int from, int core) {
    int gemm = kernels.last(from, core, kernels::isMatmul);
    return kernels.count(
        Math.max(from, kernels.last(from, gemm, kernels::isFeedForward)), gemm, this::isEmbedding);
  }

  private boolean isEmbedding(int at) {
    return kernels.is(at, KernelGroup.EMBEDDING);
  }

  /** Routers choose too, but their experts follow with no norm before them. */
  private boolean samples(int gap) {
    int end = cores[gap + 1];
    int choice = kernels.last(cores[gap], end, at -> CHOICES.contains(kernels.key(at)));
    int block = choice < 0 ? -1 : kernels.first(choice, end, kernels::isFeedForward);
    return choice >= 0
        && (block < 0
            || kernels.has(choice, block, at -> kernels.isNorm(at) || kernels.is(at, "mean")));
  }

  /**
   * Breaks a stretch at odd gaps of one kind, if they part it evenly. Its ends may be cut short.
   */
  private void addEven(int first, int end) {
    Map<Integer, List<Integer>> oddByLength = new LinkedHashMap<>();
    for (int gap = first + 1; gap < end - 2; gap++) {
      if (hasExtraGemm(gap)) {
        oddByLength
            .computeIfAbsent(cores[gap + 1] - cores[gap], length -> new ArrayList<>())
            .add(gap);
      }
    }
    List<Integer> all = oddByLength.values().stream().flatMap(List::stream).sorted().toList();
    Stream.concat(Stream.of(all), oddByLength.values().stream().limit(MOST_KINDS_OF_ODD))
        .filter(odd -> !odd.isEmpty() && isEven(odd, first, end))
        .min(Comparator.comparingInt(List::size))
        .ifPresent(odd -> odd.forEach(breaks::set));
  }

  /** Such as an LM head. A layer of another kind has other attention or experts instead. */
  private boolean hasExtraGemm(int gap) {
    return IntStream.of(gap - 1, gap + 1)
        .allMatch(
            other ->
                count(gap, kernels::isMatmul) > count(other, kernels::isMatmul)
                    && moe(gap) <= Math.max(moe(gap - 1), moe(gap + 1))
                    && kernels.key(cores[other]).equals(kernels.key(cores[other + 1])));
  }

  /** Experts written out in PyTorch show by a top-k, and then an activation each. */
  private int moe(int gap) {
    boolean routed = count(gap, at -> kernels.is(at, "topk")) > 0;
    return count(gap, at -> routed ? kernels.isFeedForward(at) : kernels.is(at, KernelGroup.MOE));
  }

  private int count(int gap, IntPredicate test) {
    return kernels.count(cores[gap], cores[gap + 1], test);
  }

  private static boolean isEven(List<Integer> odd, int first, int end) {
    int head = odd.get(0) + 1 - first;
    int tail = end - 1 - odd.get(odd.size() - 1);
    int layers = odd.size() == 1 ? head : odd.get(1) - odd.get(0);
    boolean endsFit =
        odd.size() > 2 ? head <= layers && tail <= layers : head == layers && tail == layers;
    return layers >= FEWEST_LAYERS_BETWEEN_ODD
        && endsFit
        && IntStream.range(1, odd.size()).allMatch(i -> odd.get(i) - odd.get(i - 1) == layers);
  }
}
