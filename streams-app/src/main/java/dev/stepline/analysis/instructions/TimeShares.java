package dev.stepline.analysis.instructions;

import dev.stepline.analysis.avro.Tally;
import dev.stepline.analysis.state.RunMemory;
import dev.stepline.analysis.state.StoredValue;
import dev.stepline.schemas.Digests;
import dev.stepline.schemas.avro.StepTimeline;
import dev.stepline.schemas.avro.TimedKernel;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * What each kernel, by name and geometry, takes of a rank's corrected time: the walls of its
 * captured steps. For kernels that no step owns, the time is the sum of all such kernels.
 */
final class TimeShares {
  private static final int MOST_KERNELS = 10_000;
  private static final int KEY_BYTES = 8;
  private static final String WALLS = "walls";
  private static final String OUTSIDE_STEPS = "outside";

  private final StoredValue<Tally> sumsNs;

  TimeShares(RunMemory memory) {
    sumsNs = memory.value("time", new Tally(new HashMap<>(), new ArrayList<>(), null, null));
  }

  void add(StepTimeline step) {
    if (step.getWork() != null) {
      add(WALLS, step.getCorrection().getCorrectedWallNs());
    }
  }

  void add(TimedKernel kernel, long correctedNs) {
    Map<String, Long> sums = sumsNs.get().getSums();
    String key = keyOf(kernel);
    if (sums.size() < MOST_KERNELS || sums.containsKey(key)) {
      add(key, correctedNs);
    }
    if (kernel.getStep() == null) {
      add(OUTSIDE_STEPS, correctedNs);
    }
  }

  private void add(String key, long ns) {
    sumsNs.edit().getSums().merge(key, ns, Long::sum);
  }

  @Nullable Double of(TimedKernel kernel) {
    Map<String, Long> sums = sumsNs.get().getSums();
    Long ownNs = sums.get(keyOf(kernel));
    long allNs = sums.getOrDefault(kernel.getStep() == null ? OUTSIDE_STEPS : WALLS, 0L);
    return ownNs == null || allNs <= 0 ? null : Double.valueOf((double) ownNs / allNs);
  }

  private static String keyOf(TimedKernel kernel) {
    return Digests.idOf(
        (kernel.getStep() == null) + " " + kernel.getGeometry() + " " + kernel.getName(),
        KEY_BYTES);
  }
}
