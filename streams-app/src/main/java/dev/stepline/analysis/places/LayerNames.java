package dev.stepline.analysis.places;

import dev.stepline.analysis.layers.KernelGroup;
import dev.stepline.schemas.avro.LayerTime;
import dev.stepline.schemas.avro.StepLayers;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * Words for the rows of a {@link LayerGrid}.
 *
 * @param kinds one for each layer
 * @param partial the model's config gives another count, as on a pipeline-parallel rank, so the
 *     layers' numbers may not be the model's
 */
public record LayerNames(List<String> kinds, boolean partial) {
  private static final Pattern TWO_PARTS = Pattern.compile("(\\S+) (dense|MoE)");
  private static final int MOST_LISTED = 4;

  /** Of some layers and of a kind, this much must be in both for them to take its name. */
  private static final double LEAST_OVERLAP = 0.9;

  /** Null where the record contradicts itself, as a damaged file's may. */
  public static @Nullable LayerNames of(StepLayers layers) {
    List<String> kinds = new ArrayList<>();
    for (LayerTime layer : layers.getLayers()) {
      if (layer.getKind() < 0 || layer.getKind() >= layers.getKinds().size()) {
        return null;
      } else if (kinds.size() < layers.getCount()) {
        kinds.add(layers.getKinds().get(layer.getKind()));
      }
    }
    Integer modelCount = layers.getModelCount();
    return new LayerNames(kinds, modelCount != null && modelCount != layers.getCount());
  }

  /** The rows of each kind, in the order in which a pass first meets them. */
  public Map<String, List<Integer>> rowsByKind() {
    return IntStream.range(0, kinds.size())
        .boxed()
        .collect(Collectors.groupingBy(kinds::get, LinkedHashMap::new, Collectors.toList()));
  }

  /** The layers, in rising order, or one of the two rows outside them. */
  public Place place(@Nullable KernelGroup group, List<Integer> rows) {
    int first = rows.get(0);
    int count = kinds.size();
    String whose = partial ? " that the rank runs" : "";
    if (first >= count) {
      return first == count
          ? new Place(
              group, Place.Extent.BEFORE_LAYERS, null, rows, "before the first layer" + whose)
          : new Place(group, Place.Extent.AFTER_LAYERS, null, rows, "after the last layer" + whose);
    } else if (rows.size() == count) {
      return new Place(group, Place.Extent.ALL_LAYERS, null, rows, "in all layers" + whose);
    } else if (rows.size() == 1 && !partial) {
      return new Place(group, Place.Extent.ONE_LAYER, kinds.get(first), rows, "in layer " + first);
    }
    String kind = rows.size() == 1 ? null : kindOf(rows);
    return kind == null
        ? new Place(group, Place.Extent.SOME_LAYERS, null, rows, listed(rows))
        : new Place(group, Place.Extent.KIND, kind, rows, "in the " + kind + " layers");
  }

  private String listed(List<Integer> rows) {
    return "in "
        + rows.size()
        + " of the "
        + kinds.size()
        + (partial ? " layers that the rank runs (its own " : " layers (")
        + rows.stream().limit(MOST_LISTED).map(String::valueOf).collect(Collectors.joining(", "))
        + (rows.size() > MOST_LISTED ? ", ...)" : ")");
  }

  /** A kind, or half of one: "sliding-window" stands for such layers with experts and without. */
  private @Nullable String kindOf(List<Integer> rows) {
    Map<String, Set<Integer>> rowsByName = new TreeMap<>();
    rowsByKind()
        .forEach(
            (kind, ofKind) -> {
              Matcher parts = TWO_PARTS.matcher(kind);
              for (String name :
                  parts.matches() ? List.of(kind, parts.group(1), parts.group(2)) : List.of(kind)) {
                rowsByName.computeIfAbsent(name, unused -> new HashSet<>()).addAll(ofKind);
              }
            });
    return rowsByName.entrySet().stream()
        .filter(each -> each.getValue().size() < kinds.size())
        .filter(each -> overlap(rows, each.getValue()) >= LEAST_OVERLAP)
        .max(
            Comparator.<Map.Entry<String, Set<Integer>>>comparingDouble(
                    each -> overlap(rows, each.getValue()))
                .thenComparingInt(each -> -each.getKey().length()))
        .map(Map.Entry::getKey)
        .orElse(null);
  }

  private static double overlap(List<Integer> rows, Set<Integer> others) {
    return (double) rows.stream().filter(others::contains).count()
        / Math.max(rows.size(), others.size());
  }
}
