package dev.stepline.analysis.compare;

import dev.stepline.analysis.places.LayerGrid;
import dev.stepline.analysis.places.LayerNames;
import dev.stepline.analysis.places.ModelKinds;
import dev.stepline.analysis.reconcile.OpenChunk;
import dev.stepline.schemas.avro.StepLayers;
import dev.stepline.schemas.avro.StepTimeline;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** What one side's captured steps show of their layers. */
final class SideLayers {
  private static final int MOST_COUNTS = 64;

  private final ModelKinds kinds;
  private final Map<Integer, Long> stepsByCount = new TreeMap<>();
  private final Map<Integer, LayerNames> namesByCount = new HashMap<>();
  private final Map<Integer, Integer> modelCountByCount = new HashMap<>();
  private boolean staged;

  SideLayers(ModelKinds kinds) {
    this.kinds = kinds;
  }

  /** The grid of a step's busiest rank; null without layers, or where ranks hold different ones. */
  @Nullable LayerGrid add(
      List<StepTimeline> ranks, int busiest, List<OpenChunk> chunks, Map<Long, Long> waitNsByRow) {
    StepLayers stored = ranks.get(busiest).getLayers();
    if (stored == null) {
      return null;
    }
    StepLayers layers = kinds.namedCopy(stored);
    int count = layers.getCount();
    LayerNames names = LayerNames.of(layers);
    if (names == null || (stepsByCount.size() == MOST_COUNTS && !stepsByCount.containsKey(count))) {
      return null;
    } else if (ranks.size() > 1 && (names.partial() || countsDiffer(ranks, count))) {
      staged = true;
      return null;
    }
    LayerGrid grid =
        LayerGrid.of(layers, chunks.stream().map(OpenChunk::rows).toList(), waitNsByRow);
    if (grid != null) {
      stepsByCount.merge(count, 1L, Long::sum);
      // A live run learns its kinds as it goes, so the latest are the best.
      namesByCount.put(count, names);
      Stream.ofNullable(layers.getModelCount()).forEach(all -> modelCountByCount.put(count, all));
    }
    return grid;
  }

  private static boolean countsDiffer(List<StepTimeline> ranks, int count) {
    return ranks.stream()
        .map(StepTimeline::getLayers)
        .anyMatch(layers -> layers != null && layers.getCount() != count);
  }

  /** Of the count that most steps have; null when none has layers. */
  @Nullable LayerNames names() {
    return stepsByCount.entrySet().stream()
        .max(Map.Entry.comparingByValue())
        .map(most -> namesByCount.get(most.getKey()))
        .orElse(null);
  }

  /** What a config gave for a side whose steps have this many; null with no config. */
  @Nullable Integer modelCount(int count) {
    return modelCountByCount.get(count);
  }

  String whyNone(String side) {
    return staged
        ? side + "'s ranks do not each run the whole model, as under pipeline parallelism"
        : "no layers were found beyond doubt in " + side + "'s steps";
  }
}
