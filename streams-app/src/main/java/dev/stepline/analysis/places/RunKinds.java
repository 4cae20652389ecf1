package dev.stepline.analysis.places;

import static java.util.Objects.requireNonNullElse;

import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.databind.json.JsonMapper;
import dev.stepline.analysis.avro.HeardKinds;
import dev.stepline.analysis.layers.ModelLayers;
import dev.stepline.analysis.state.RunMemory;
import dev.stepline.analysis.state.StoredValue;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.avro.RankStatus;
import dev.stepline.schemas.avro.RunRecord;
import dev.stepline.schemas.avro.StepLayers;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * The kinds of one run's layers: those in its record, or else from the first status that has the
 * model's config. A live run's record cannot hold them, since all its hosts must write the same one
 * whatever each worker could read.
 */
public final class RunKinds {
  /** More would not be found in a step, and would make the stored list large. */
  public static final int MOST_LAYERS = 2048;

  private final StoredValue<HeardKinds> heard;
  private final boolean declared;
  private ModelKinds kinds;

  public RunKinds(RunMemory memory, RunRecord run) {
    this.heard = memory.value("layer-kinds", HeardKinds.newBuilder().build());
    this.declared = !run.getLayerKinds().isEmpty();
    this.kinds =
        new ModelKinds(
            declared ? run.getLayerKinds() : requireNonNullElse(heard.get().getKinds(), List.of()));
  }

  /** Statuses must come in the run's own order. */
  public void observe(RankStatus status) {
    String config = status.getModelConfig();
    if (config != null && !declared && heard.get().getKinds() == null) {
      List<String> named = kindsOf(config);
      heard.edit().setKinds(named);
      kinds = new ModelKinds(named);
    }
  }

  public void name(@Nullable StepLayers layers) {
    if (layers != null) {
      kinds.name(layers);
    }
  }

  private static List<String> kindsOf(String config) {
    try {
      List<String> kinds = ModelLayers.of(new JsonMapper().readTree(config)).kinds();
      return kinds.size() <= MOST_LAYERS ? kinds : List.of();
    } catch (JsonProcessingException | BadInputException notUnderstood) {
      // Nobody asked for this config to be read, and the kernels' names still give kinds.
      return List.of();
    }
  }
}
