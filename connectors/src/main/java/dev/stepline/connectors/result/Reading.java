package dev.stepline.connectors.result;

import dev.stepline.schemas.avro.RunRecord;
import dev.stepline.schemas.avro.TimelineRecord;
import java.util.List;
import java.util.function.Consumer;
import java.util.function.IntPredicate;
import java.util.function.UnaryOperator;

/**
 * How a timeline is read, for callers that need more or less than a {@link RunResult} holds.
 *
 * @param observer is given every record, in order
 * @param keepsSteps false leaves the result's steps empty, so that a run of any length can be read
 * @param segments which segments of a stored live run to read
 * @param filter changes each record before anything else sees it
 */
public record Reading(
    Consumer<TimelineRecord> observer,
    boolean keepsSteps,
    SegmentChoice segments,
    UnaryOperator<TimelineRecord> filter) {
  public static final Reading WHOLE = observedBy(record -> {});

  /** Spares the reading of segments that cannot matter. */
  @FunctionalInterface
  public interface SegmentChoice {
    /** Given the starts of all segments, oldest first and cut to the second, tests an index. */
    IntPredicate among(List<Long> startsNs);
  }

  public Reading(Consumer<TimelineRecord> observer, boolean keepsSteps, SegmentChoice segments) {
    this(observer, keepsSteps, segments, UnaryOperator.identity());
  }

  /** Of one stage of this run. It serves for one reading. */
  public Reading ofStage(RunRecord run, String stage) {
    return new Reading(observer, keepsSteps, segments, new StageFilter(run, stage));
  }

  public static Reading observedBy(Consumer<TimelineRecord> observer) {
    return new Reading(observer, true, startsNs -> index -> true);
  }

  public ResultCollector newCollector() {
    return new ResultCollector(this);
  }
}
