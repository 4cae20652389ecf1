package dev.stepline.analysis.layers;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Finds forward passes and their layers in kernel sequences, in time near-linear in their length.
 * It remembers the latest sequences, as an engine runs the same few over and over.
 */
public final class LayerFinder {
  private static final int MOST_REMEMBERED = 128;
  private static final int MOST_REMEMBERED_KERNELS = 500_000;

  /**
   * What a user says in place of what would be found.
   *
   * @param anchor part of the name of a kernel that every layer runs
   * @param layers in one pass
   */
  public record Overrides(@Nullable String anchor, @Nullable Integer layers) {
    public static final Overrides NONE = new Overrides(null, null);
  }

  private final KernelCategories categories;
  private final Overrides overrides;
  private final Map<KernelSequence, Layout> remembered = new LinkedHashMap<>(16, 0.75f, true);
  private long rememberedKernels;

  public LayerFinder(KernelCategories categories, Overrides overrides) {
    this.categories = categories;
    this.overrides = overrides;
  }

  /** The sequence must not change afterwards. */
  public Layout find(KernelSequence sequence) {
    Layout layout = remembered.get(sequence);
    if (layout == null) {
      layout = search(new Kernels(sequence, categories));
      remembered.put(sequence, layout);
      rememberedKernels += sequence.size();
      Iterator<KernelSequence> oldest = remembered.keySet().iterator();
      while (remembered.size() > MOST_REMEMBERED || rememberedKernels > MOST_REMEMBERED_KERNELS) {
        rememberedKernels -= oldest.next().size();
        oldest.remove();
      }
    }
    return layout;
  }

  /** The kernels that would serve as anchors, the likeliest first. */
  public List<Layout.Anchor> anchors(KernelSequence sequence) {
    return new Anchors(new Kernels(sequence, categories)).offers();
  }

  private Layout search(Kernels kernels) {
    int[] named = AttentionCores.of(kernels);
    int[] cores = HiddenLayers.with(kernels, named);
    String doubt = null;
    String anchor = overrides.anchor();
    if (anchor != null) {
      int known = cores.length;
      int[] anchored = new Anchors(kernels).coresNamed(anchor, known);
      // Where they agree, attention places each layer more exactly.
      cores = anchored.length == known ? cores : anchored;
      doubt =
          known < 2 || known == cores.length
              ? null
              : "the anchor gives "
                  + cores.length
                  + " layers in all, and the attention kernels "
                  + known;
    } else if (named.length < 2) {
      cores = new Anchors(kernels).guessedCores();
      doubt = "no attention kernel is known by name, so the layers rest on repetition alone";
    }
    List<int[]> split =
        PassBreaks.split(kernels, cores).stream().flatMap(this::ofGivenLength).toList();
    List<Layout.Pass> passes = new ArrayList<>();
    int earliest = 0;
    for (int i = 0; i < split.size(); i++) {
      int[] own = split.get(i);
      if (own.length < 2) {
        earliest = own[0] + 1;
      } else {
        int latest = i + 1 < split.size() ? split.get(i + 1)[0] : kernels.size();
        String ownDoubt = doubt != null || anchor != null ? doubt : unnamed(own, named);
        passes.add(PassCutter.cut(kernels, own, earliest, latest, ownDoubt));
        earliest = passes.get(passes.size() - 1).to();
      }
    }
    return new Layout(passes);
  }

  private static @Nullable String unnamed(int[] cores, int[] named) {
    long count = Arrays.stream(cores).filter(at -> Arrays.binarySearch(named, at) < 0).count();
    return count == 0
        ? null
        : count + " of its layers have no attention kernel that is known by name";
  }

  private Stream<int[]> ofGivenLength(int[] cores) {
    Integer layers = overrides.layers();
    if (layers == null || layers < 2 || cores.length % layers != 0) {
      return Stream.<int[]>of(cores);
    }
    return IntStream.range(0, cores.length / layers)
        .mapToObj(pass -> Arrays.copyOfRange(cores, pass * layers, (pass + 1) * layers));
  }
}
