package dev.stepline.analysis.places;

import dev.stepline.analysis.layers.LayerKinds;
import dev.stepline.schemas.Text;
import dev.stepline.schemas.avro.LayerTime;
import dev.stepline.schemas.avro.StepLayers;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** The kind of each of a model's layers, from its config. It overrides what kernel names say. */
public final class ModelKinds {

  private static final int MOST_KIND_CHARS = 60;

  private final List<String> distinct;
  private final int[] kindByLayer;

  /** With an empty list, no config is known. */
  public ModelKinds(List<String> kinds) {
    Map<String, Integer> indexes = new LinkedHashMap<>();
    this.kindByLayer =
        kinds.stream()
            .map(kind -> Text.shorten(kind, MOST_KIND_CHARS))
            .mapToInt(kind -> indexes.computeIfAbsent(kind, unused -> indexes.size()))
            .toArray();
    this.distinct = List.copyOf(indexes.keySet());
  }

  /** Notes the model's count on a step's layers, and names their kinds if the counts agree. */
  public void name(StepLayers layers) {
    if (kindByLayer.length == 0) {
      return;
    }
    layers.setModelCount(kindByLayer.length);
    if (layers.getCount() == kindByLayer.length && !LayerKinds.hides(distinct, layers.getKinds())) {
      layers.setKinds(distinct);
      for (LayerTime layer : layers.getLayers()) {
        layer.setKind(kindByLayer[Math.floorMod(layer.getIndex(), kindByLayer.length)]);
      }
    }
  }

  /** The same, for a record that others read too. */
  public StepLayers namedCopy(StepLayers layers) {
    if (kindByLayer.length == 0) {
      return layers;
    }
    StepLayers copy = StepLayers.newBuilder(layers).build();
    name(copy);
    return copy;
  }
}
