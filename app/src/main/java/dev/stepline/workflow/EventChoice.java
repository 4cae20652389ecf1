package dev.stepline.workflow;

import dev.stepline.connectors.recording.Slice;
import dev.stepline.schemas.BadInputException;
import java.util.function.LongSupplier;
import org.jspecify.annotations.Nullable;

/**
 * Which events to record or replay.
 *
 * @param run a run's id; null for all runs
 * @param range times of publishing; null for all
 */
public record EventChoice(@Nullable String run, @Nullable RunRange range) {
  public static final EventChoice ALL = new EventChoice(null, null);

  private static final long NS_PER_MS = 1_000_000;

  public EventChoice {
    if (range != null && range.isOfSteps()) {
      throw new BadInputException(
          "the range " + range + " is of steps; give times, such as 14:00..14:05 or -10m..");
    }
  }

  /** The end is what clock times and times such as {@code -10m} count back from. */
  Slice slice(LongSupplier endMs) {
    if (range == null) {
      return new Slice(run, Long.MIN_VALUE, Long.MAX_VALUE);
    }
    RunRange.Bounds times = range.timesNs(range.needsEnd() ? endMs.getAsLong() * NS_PER_MS : 0);
    if (times.from() >= times.to() || range.looksReversed(times)) {
      throw new BadInputException("the range " + range + " ends before it begins");
    }
    return new Slice(
        run,
        times.from() == Long.MIN_VALUE ? Long.MIN_VALUE : Math.floorDiv(times.from(), NS_PER_MS),
        times.to() == Long.MAX_VALUE ? Long.MAX_VALUE : Math.floorDiv(times.to(), NS_PER_MS));
  }
}
