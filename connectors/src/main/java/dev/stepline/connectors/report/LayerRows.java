package dev.stepline.connectors.report;

import dev.stepline.schemas.avro.StepLayers;
import dev.stepline.schemas.avro.StepTimeline;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/**
 * The steps that have layers, in (step, rank) order. When their layers pass a limit it keeps every
 * second step, then every fourth and so on, each with all its ranks.
 */
public final class LayerRows {
  private static final int ROW_BYTES = 240;
  private static final int LAYER_BYTES = 8;

  /** Its step's place among the steps that were offered. */
  private record Kept(LayerRow row, long place) {}

  private final long mostLayers;
  private final List<Kept> kept = new ArrayList<>();

  /** Steps share a few layouts. */
  private final Map<List<String>, List<String>> layouts = new HashMap<>();

  private long layerCount;
  private long stride = 1;
  private long place = -1;
  private long lastStep;

  LayerRows(long mostLayers) {
    this.mostLayers = mostLayers;
  }

  void add(StepTimeline step) {
    StepLayers layers = step.getLayers();
    if (layers != null) {
      List<String> layout =
          layers.getLayers().stream()
              .limit(layers.getCount())
              .map(layer -> layers.getKinds().get(layer.getKind()))
              .toList();
      add(LayerRow.of(step, layers, layouts.computeIfAbsent(layout, fresh -> fresh)));
    }
  }

  void add(LayerRow row) {
    place += place < 0 || row.step() != lastStep ? 1 : 0;
    lastStep = row.step();
    if (place % stride != 0) {
      return;
    }
    kept.add(new Kept(row, place));
    layerCount += row.layout().size();
    while (layerCount > mostLayers && stride <= place) {
      stride *= 2;
      kept.removeIf(each -> each.place() % stride != 0);
      layerCount = kept.stream().mapToLong(each -> each.row().layout().size()).sum();
    }
  }

  LayerRows thinned(long toLayers) {
    LayerRows thin = new LayerRows(toLayers);
    rows().forEach(thin::add);
    return thin;
  }

  public List<LayerRow> rows() {
    return kept.stream().map(Kept::row).toList();
  }

  /** Whether it has left no step out. */
  boolean isWhole() {
    return stride == 1;
  }

  long sizeBytes() {
    return (long) ROW_BYTES * kept.size() + LAYER_BYTES * layerCount;
  }
}
