package dev.stepline.faults;

import dev.stepline.connectors.result.RunResult;
import dev.stepline.schemas.Counter;
import dev.stepline.schemas.Text;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;

/**
 * A live run's stored steps, against its workers' own count.
 *
 * @param counted steps that the run's counters name as missing
 */
record StepAccount(String run, long made, List<RankStep> stored, long counted) {
  record RankStep(int rank, long step) {}

  static StepAccount of(RunResult result, long made) {
    Map<String, Long> counters = result.seal().getCounters();
    return new StepAccount(
        result.run().getName(),
        made,
        result.steps().stream()
            .map(step -> new RankStep(step.getRank(), step.getMark().getStep()))
            .toList(),
        Counter.DROPPED_STEPS.in(counters)
            + Counter.LATE_RECORDS.in(counters)
            + Counter.LOST_STEPS.in(counters));
  }

  /** Empty when each step is either stored once or counted. */
  List<String> faults() {
    long distinct = stored.stream().distinct().count();
    List<String> faults = new ArrayList<>();
    if (distinct != stored.size()) {
      faults.add(run + ": " + Text.count(stored.size() - distinct, "step") + " stored twice");
    }
    if (distinct + counted != made) {
      faults.add(
          run
              + ": "
              + made
              + " steps made, but "
              + distinct
              + " stored and "
              + counted
              + " counted as missing");
    }
    return faults;
  }
}
