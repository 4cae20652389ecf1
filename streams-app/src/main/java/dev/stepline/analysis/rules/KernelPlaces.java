package dev.stepline.analysis.rules;

import dev.stepline.analysis.avro.KnownPlaces;
import dev.stepline.analysis.places.LayerGrid;
import dev.stepline.analysis.places.LayerNames;
import dev.stepline.analysis.state.RunMemory;
import dev.stepline.analysis.state.StoredValue;
import dev.stepline.schemas.Digests;
import dev.stepline.schemas.KernelTotal;
import dev.stepline.schemas.WorkRows;
import dev.stepline.schemas.avro.StepLayers;
import dev.stepline.schemas.avro.StepTimeline;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/**
 * Where in the model a run's longest kernels run. It looks only at the 1st, 2nd, 4th, 8th and so on
 * of the steps that have layers, and says nothing of a kernel on which those disagree.
 */
final class KernelPlaces {
  private static final int TOP_KERNELS = 8;
  private static final int MOST_KEPT = 64;
  private static final int ID_BYTES = 8;
  private static final String NOWHERE = "";

  private final StoredValue<KnownPlaces> known;

  /** These live only from a step's start to its end, between which nothing is saved. */
  private @Nullable StepTimeline sampled;

  private final List<WorkRows> chunks = new ArrayList<>();

  KernelPlaces(RunMemory memory) {
    known = memory.value("kernel-places", new KnownPlaces(new TreeMap<>()));
  }

  /** Takes a step that has layers, and how many such there have been with it. */
  void begin(StepTimeline step, long number) {
    sampled = Long.bitCount(number) == 1 ? step : null;
  }

  void add(int rank, @Nullable Long step, WorkRows rows) {
    if (sampled != null && step != null && rank == sampled.getRank()) {
      chunks.add(rows);
    }
  }

  void end(KernelTotals totals) {
    StepLayers layers = sampled == null ? null : sampled.getLayers();
    LayerNames names = layers == null ? null : LayerNames.of(layers);
    if (layers != null && names != null && !names.partial()) {
      for (KernelTotal kernel : totals.top(TOP_KERNELS)) {
        note(kernel.name(), LayerGrid.rowsRunning(kernel.name(), layers, chunks), names);
      }
    }
    sampled = null;
    chunks.clear();
  }

  private void note(String kernel, List<Integer> rows, LayerNames names) {
    String id = Digests.idOf(kernel, ID_BYTES);
    Map<String, String> places = known.edit().getPlaces();
    if (!rows.isEmpty() && (places.size() < MOST_KEPT || places.containsKey(id))) {
      boolean straddles = rows.size() > 1 && rows.get(rows.size() - 1) >= names.kinds().size();
      places.merge(
          id,
          straddles ? NOWHERE : names.place(null, rows).where(),
          (earlier, now) -> earlier.equals(now) ? now : NOWHERE);
    }
  }

  /** Such as ", in all layers"; empty when it is not known. */
  String clause(String kernel) {
    String where = known.get().getPlaces().getOrDefault(Digests.idOf(kernel, ID_BYTES), NOWHERE);
    return where.isEmpty() ? "" : ", " + where;
  }
}
