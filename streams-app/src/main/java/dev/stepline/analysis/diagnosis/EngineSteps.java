package dev.stepline.analysis.diagnosis;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import dev.stepline.schemas.StepFlag;
import dev.stepline.schemas.avro.ReferencePoint;
import dev.stepline.schemas.avro.StepTimeline;
import java.util.Arrays;
import java.util.List;

/** One engine's steps in order, with running sums that give any stretch of time its parts. */
final class EngineSteps {
  private final List<StepTimeline> steps;
  private final long[] startsNs;
  private final long[] endsNs;

  /** Each is over the steps before that index. */
  private final long[] decodeNs;

  private final long[] prefillNs;
  private final long[] slowNs;
  private final long[] prefillTokens;
  private final int[] breaks;

  /** Each step has a clock time and the engine's details. */
  EngineSteps(List<StepTimeline> steps, List<ReferencePoint> reference) {
    this.steps = steps;
    int count = steps.size();
    startsNs = new long[count];
    endsNs = new long[count];
    decodeNs = new long[count + 1];
    prefillNs = new long[count + 1];
    slowNs = new long[count + 1];
    prefillTokens = new long[count + 1];
    breaks = new int[count + 1];
    StepCosts costs = new StepCosts(reference, steps);
    for (int i = 0; i < count; i++) {
      StepTimeline step = steps.get(i);
      StepCosts.Parts parts = costs.of(step);
      endsNs[i] = requireNonNull(step.getEndNs());
      startsNs[i] = endsNs[i] - step.getPeriodNs();
      decodeNs[i + 1] = decodeNs[i] + parts.decodeNs();
      prefillNs[i + 1] = prefillNs[i] + parts.prefillNs();
      slowNs[i + 1] = slowNs[i] + parts.slowNs();
      prefillTokens[i + 1] =
          prefillTokens[i] + requireNonNullElse(step.getMark().getShape().getPrefillTokens(), 0L);
      boolean broken =
          requireNonNull(step.getMark().getEngine()).getRequestsCut()
              || StepFlag.AFTER_DROPPED_STEPS.isOn(step)
              || (i > 0 && number(i) != number(i - 1) + 1);
      breaks[i + 1] = breaks[i] + (broken ? 1 : 0);
    }
  }

  List<StepTimeline> steps() {
    return steps;
  }

  long number(int index) {
    return steps.get(index).getMark().getStep();
  }

  long startNs(int index) {
    return startsNs[index];
  }

  long endNs(int index) {
    return endsNs[index];
  }

  /** How many steps had ended by this time. */
  int endedBy(long timeNs) {
    int found = Arrays.binarySearch(endsNs, timeNs);
    return found >= 0 ? found + 1 : -found - 1;
  }

  /** Whether no step and no request's id is missing after the first of these, up to the last. */
  boolean isWhole(int first, int last) {
    return breaks[last + 1] == breaks[first + 1];
  }

  long prefillTokens(int first, int last) {
    return prefillTokens[last + 1] - prefillTokens[first];
  }

  /** A step that lies partly within counts in proportion. Idle time is in no part. */
  StepCosts.Parts between(long fromNs, long toNs) {
    long untilNs = Math.max(fromNs, toNs);
    return new StepCosts.Parts(
        sumAt(decodeNs, untilNs) - sumAt(decodeNs, fromNs),
        sumAt(prefillNs, untilNs) - sumAt(prefillNs, fromNs),
        sumAt(slowNs, untilNs) - sumAt(slowNs, fromNs));
  }

  private long sumAt(long[] sums, long timeNs) {
    int index = endedBy(timeNs);
    if (index == endsNs.length || timeNs <= startsNs[index]) {
      return sums[index];
    }
    return sums[index]
        + Math.round(
            (double) (sums[index + 1] - sums[index])
                * (timeNs - startsNs[index])
                / (endsNs[index] - startsNs[index]));
  }
}
