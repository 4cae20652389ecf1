package dev.stepline.analysis.rules;

import static java.util.Objects.requireNonNullElse;

import dev.stepline.analysis.avro.Tally;
import dev.stepline.analysis.state.RunMemory;
import dev.stepline.analysis.state.StoredValue;
import dev.stepline.schemas.avro.Finding;
import dev.stepline.schemas.avro.Severity;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** A rule's running sums, with the steps and ranks that they concern. */
final class StepTally {
  private final StoredValue<Tally> tally;

  StepTally(RunMemory memory, String key) {
    tally = memory.value("rule/" + key, new Tally(new HashMap<>(), new ArrayList<>(), null, null));
  }

  void add(String sum, long amount) {
    tally.edit().getSums().merge(sum, amount, Long::sum);
  }

  long get(String sum) {
    return tally.get().getSums().getOrDefault(sum, 0L);
  }

  void place(int rank, @Nullable Long step) {
    Tally edited = tally.edit();
    int index = Collections.binarySearch(edited.getRanks(), rank);
    if (index < 0) {
      edited.getRanks().add(-index - 1, rank);
    }
    if (step != null) {
      edited.setFirstStep(requireNonNullElse(edited.getFirstStep(), step));
      edited.setLastStep(step);
    }
  }

  /** A finding placed at those steps and ranks. */
  Finding.Builder finding(Severity severity) {
    return Finding.newBuilder()
        .setSeverity(severity)
        .setRanks(List.copyOf(tally.get().getRanks()))
        .setFirstStep(tally.get().getFirstStep())
        .setLastStep(tally.get().getLastStep());
  }
}
