package dev.stepline.workflow;

import dev.stepline.analysis.compare.Comparison;
import dev.stepline.analysis.compare.Side;
import dev.stepline.analysis.places.ModelKinds;
import dev.stepline.connectors.result.Reading;
import dev.stepline.connectors.result.RunResult;
import dev.stepline.connectors.storage.S3Options;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.Progress;
import dev.stepline.schemas.Stages;
import dev.stepline.schemas.avro.RunRecord;
import dev.stepline.schemas.avro.StepTimeline;
import dev.stepline.schemas.avro.TimelineEntry;
import dev.stepline.schemas.avro.TimelinePart;
import dev.stepline.schemas.avro.TimelineRecord;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.LongSummaryStatistics;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import java.util.function.Predicate;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The Java API of {@code stepline compare}. It needs no broker.
 *
 * <pre>{@code
 * Comparisons.Result result = new Comparisons().compare(Inputs.of("before"), Inputs.of("after"));
 * boolean passed = Gate.of(result.comparison(), 0.05).passed();
 * }</pre>
 */
public final class Comparisons {
  private final InputLoader loader;
  private final ModelKinds kinds;

  /**
   * What was read for one side.
   *
   * @param startNs when the first step in range began; null with no clock or no steps
   */
  public record Source(
      RunRecord run,
      @Nullable RunRange range,
      long steps,
      @Nullable Long startNs,
      @Nullable Long endNs,
      List<String> notices) {}

  /** B against A. The notice is null unless two ranges of one run overlap or are swapped. */
  public record Result(Source a, Source b, Comparison comparison, @Nullable String orderNotice) {
    /** What the reader should know before trusting the figures. */
    public List<String> notices() {
      return Stream.of(
              a.notices().stream().map(notice -> "A: " + notice),
              b.notices().stream().map(notice -> "B: " + notice),
              Stream.ofNullable(orderNotice),
              comparison.notices().stream())
          .flatMap(notices -> notices)
          .toList();
    }
  }

  private record Read(Source source, Side side, LongSummaryStatistics stepNumbers) {}

  public Comparisons() {
    this(S3Options.DEFAULTS, Progress.NONE);
  }

  public Comparisons(S3Options s3, Progress progress) {
    this(s3, progress, null);
  }

  /** The model's {@code config.json}, or its folder, names the kinds of both sides' layers. */
  public Comparisons(S3Options s3, Progress progress, @Nullable Path modelConfig) {
    loader = new InputLoader(s3, progress);
    kinds = new ModelKinds(ModelConfigFile.layerKinds(modelConfig));
  }

  public Result compare(Inputs a, Inputs b) {
    return compare(a, null, b, null);
  }

  /** A null range is the whole run. */
  public Result compare(Inputs a, @Nullable RunRange rangeA, Inputs b, @Nullable RunRange rangeB) {
    // Two ranges of one live run must count back from the same end, though it grows meanwhile.
    Map<Inputs, Long> endsNs = new HashMap<>();
    Read first = read(a, rangeA, endsNs);
    Read second = read(b, rangeB, endsNs);
    return new Result(
        first.source(),
        second.source(),
        Comparison.of(first.side(), second.side()),
        a.equals(b) && (rangeA != null || rangeB != null)
            ? orderNotice(first.stepNumbers(), second.stepNumbers())
            : null);
  }

  private static @Nullable String orderNotice(LongSummaryStatistics a, LongSummaryStatistics b) {
    if (b.getMax() < a.getMin()) {
      return "B lies before A in the run, so \"slower\" means that the earlier steps were slower.";
    }
    return b.getMin() > a.getMax()
        ? null
        : "A and B overlap in steps "
            + Math.max(a.getMin(), b.getMin())
            + ".."
            + Math.min(a.getMax(), b.getMax())
            + ", which hides part of any change.";
  }

  private Read read(Inputs inputs, @Nullable RunRange range, Map<Inputs, Long> endsNs) {
    Predicate<StepTimeline> inRange = step -> true;
    Reading.SegmentChoice segments = Reading.WHOLE.segments();
    List<String> notices = new ArrayList<>();
    if (range != null && range.isOfSteps()) {
      RunRange.Bounds steps = range.steps();
      inRange = step -> steps.holds(step.getMark().getStep());
    } else if (range != null) {
      RunRange.Bounds times =
          range.timesNs(range.needsEnd() ? endsNs.computeIfAbsent(inputs, this::endNs) : 0);
      inRange = step -> step.getEndNs() != null && times.holds(step.getEndNs() - step.getWallNs());
      segments = startsNs -> index -> overlaps(times, startsNs, index);
      if (range.looksReversed(times)) {
        notices.add(
            "the range "
                + range
                + " ends on the next day, at "
                + range.show(times.to())
                + "; are its ends swapped?");
      }
    }
    Side side = new Side(range == null ? null : inRange, kinds);
    Extent all = new Extent(step -> true);
    Extent chosen = new Extent(inRange);
    RunResult result =
        loader.load(inputs, new Reading(side.andThen(all).andThen(chosen), false, segments));
    if (Stages.areSeveral(result.run())) {
      throw new BadInputException(
          inputs.locations().get(0)
              + ": its stages are different programs; choose one with --stage among "
              + Stages.listed(result.run()));
    } else if (range != null && side.steps() == 0) {
      throw new BadInputException(
          inputs.locations().get(0) + ": it has no step in the range " + range + all.hint(range));
    }
    notices.addAll(notices(result.run()));
    boolean timed = chosen.timesNs.getCount() > 0;
    return new Read(
        new Source(
            result.run(),
            range,
            side.steps(),
            timed ? chosen.timesNs.getMin() : null,
            timed ? chosen.timesNs.getMax() : null,
            List.copyOf(notices)),
        side,
        chosen.numbers);
  }

  private static List<String> notices(RunRecord run) {
    return Stream.concat(
            run.getSimulated()
                ? Stream.of("simulated data: no GPU ran these steps.")
                : Stream.empty(),
            run.getNotices().stream())
        .toList();
  }

  /**
   * With a segment to spare on each side: names are cut to the second, and steps cross the cuts.
   */
  private static boolean overlaps(RunRange.Bounds times, List<Long> startsNs, int index) {
    return (index == 0 || startsNs.get(index - 1) < times.to())
        && (index + 2 >= startsNs.size()
            || startsNs.get(index + 2) + TimeUnit.SECONDS.toNanos(1) > times.from());
  }

  private long endNs(Inputs inputs) {
    Extent extent = new Extent(step -> true);
    RunResult last =
        loader.load(
            inputs, new Reading(extent, false, startsNs -> index -> index == startsNs.size() - 1));
    Long idleSegmentNs = last.seal().getStartNs();
    if (extent.timesNs.getCount() > 0) {
      return extent.timesNs.getMax();
    } else if (idleSegmentNs != null) {
      return idleSegmentNs + last.run().getSettings().getSegmentNs();
    }
    throw new BadInputException(
        inputs.locations().get(0)
            + ": it has no steps with clock times; give a range of steps, such as 100..199");
  }

  /** The numbers and times of the steps that pass a test. */
  private static final class Extent implements Consumer<TimelineRecord> {
    private final LongSummaryStatistics numbers = new LongSummaryStatistics();
    private final LongSummaryStatistics timesNs = new LongSummaryStatistics();
    private final Predicate<StepTimeline> test;

    Extent(Predicate<StepTimeline> test) {
      this.test = test;
    }

    @Override
    public void accept(TimelineRecord record) {
      if (record.getBody() instanceof TimelinePart part) {
        for (TimelineEntry entry : part.getEntries()) {
          if (entry.getValue() instanceof StepTimeline step && test.test(step)) {
            add(step);
          }
        }
      }
    }

    private void add(StepTimeline step) {
      numbers.accept(step.getMark().getStep());
      Long endNs = step.getEndNs();
      if (endNs != null) {
        timesNs.accept(endNs - step.getWallNs());
        timesNs.accept(endNs);
      }
    }

    String hint(RunRange range) {
      if (numbers.getCount() == 0) {
        return "";
      } else if (range.isOfSteps() || timesNs.getCount() == 0) {
        return "; its steps are "
            + numbers.getMin()
            + ".."
            + numbers.getMax()
            + (range.isOfSteps() ? "" : ", with no clock times");
      }
      return "; the nearest steps are from "
          + range.show(timesNs.getMin())
          + " to "
          + range.show(timesNs.getMax());
    }
  }
}
