package dev.stepline.analysis.layers;

import static java.util.Objects.requireNonNull;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;
import java.util.stream.IntStream;

/**
 * Names the kinds of a pass's layers by their kernels alone, in the words that a config would give.
 */
public final class LayerKinds {
  static final String DENSE = "dense";
  static final String MOE = "MoE";
  static final String MLA = "MLA ";
  static final String SLIDING = "sliding-window ";
  static final String FULL = "full-attention ";
  static final String LINEAR = "linear-attention ";
  static final String C4 = "C4_LIGHT";
  static final String C128 = "C128_HEAVY";

  /** Only a few kernels say so. FlashAttention's window is an argument, or an unnamed flag. */
  private static final Pattern SAYS_SLIDING = Pattern.compile("(?i)sliding|(?<![a-z])swa(?![a-z])");

  private static final int MOST_VARIANTS = 4;

  private LayerKinds() {}

  /**
   * A config that places experts or linear attention by fields that are not known would hide them.
   */
  public static boolean hides(List<String> ofConfig, List<String> ofKernels) {
    return (ofKernels.stream().anyMatch(kind -> kind.contains(MOE))
            && ofConfig.stream().allMatch(kind -> kind.endsWith(DENSE)))
        || (ofKernels.stream().anyMatch(kind -> kind.startsWith(LINEAR))
            && ofConfig.stream().noneMatch(kind -> kind.startsWith(LINEAR)));
  }

  static List<String> of(Kernels kernels, List<Integer> starts, List<Integer> cores) {
    Map<Integer, String> attentionById = new HashMap<>();
    List<String> attentions =
        cores.stream()
            .map(
                core ->
                    attentionById.computeIfAbsent(kernels.id(core), id -> attention(kernels, core)))
            .toList();
    boolean mixed = attentions.contains(SLIDING) || attentions.contains(LINEAR);
    List<String> kinds = new ArrayList<>();
    for (int layer = 0; layer < cores.size(); layer++) {
      int from = starts.get(layer);
      int to = starts.get(layer + 1);
      if (kernels.has(from, to, at -> kernels.key(at).startsWith("c128_"))) {
        kinds.add(C128);
      } else if (kernels.has(from, to, at -> kernels.key(at).startsWith("c4_"))) {
        kinds.add(C4);
      } else {
        String attention = attentions.get(layer);
        kinds.add(
            (mixed && attention.isEmpty() ? FULL : attention)
                + (kernels.has(cores.get(layer), to, kernels::isRouted) ? MOE : DENSE));
      }
    }
    return withVariants(kernels, cores, kinds);
  }

  private static String attention(Kernels kernels, int core) {
    if (kernels.is(core, "mla")) {
      return MLA;
    } else if (kernels.is(core, "linear_attention")) {
      return LINEAR;
    }
    return kernels.isAttention(core) && SAYS_SLIDING.matcher(kernels.name(core)).find()
        ? SLIDING
        : "";
  }

  /** Layers of one kind that run different attention kernels are told apart by a letter. */
  private static List<String> withVariants(
      Kernels kernels, List<Integer> cores, List<String> kinds) {
    Map<String, List<Integer>> idsByKind = new HashMap<>();
    for (int layer = 0; layer < cores.size(); layer++) {
      List<Integer> ids = idsByKind.computeIfAbsent(kinds.get(layer), kind -> new ArrayList<>());
      int id = kernels.id(cores.get(layer));
      if (kernels.isAttention(cores.get(layer))
          && ids.size() <= MOST_VARIANTS
          && !ids.contains(id)) {
        ids.add(id);
      }
    }
    return IntStream.range(0, cores.size())
        .mapToObj(
            layer -> {
              List<Integer> ids = requireNonNull(idsByKind.get(kinds.get(layer)));
              int variant = ids.indexOf(kernels.id(cores.get(layer)));
              return ids.size() < 2 || ids.size() > MOST_VARIANTS || variant < 0
                  ? kinds.get(layer)
                  : kinds.get(layer) + " (attention " + (char) ('A' + variant) + ")";
            })
        .toList();
  }
}
