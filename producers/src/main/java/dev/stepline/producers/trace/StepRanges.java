package dev.stepline.producers.trace;

import static java.util.Objects.requireNonNull;

import dev.stepline.producers.input.FileContents;
import dev.stepline.producers.input.Limits;
import dev.stepline.schemas.Counter;
import dev.stepline.schemas.Shapes;
import dev.stepline.schemas.avro.Shape;
import dev.stepline.schemas.avro.StepMark;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.TreeMap;
import java.util.regex.Pattern;
import java.util.stream.IntStream;

/**
 * Picks one process's steps from its host ranges: those that the user names, else the engine's
 * outermost annotations, else {@code ProfilerStep#N}.
 */
final class StepRanges {
  private static final int MOST_COUNTED_NAMES = 10_000;
  private static final int MOST_COUNTED_CHARS = 200;

  /** Counters and details that make each occurrence of a range look new. */
  private static final Pattern SERIAL =
      Pattern.compile(", (?:seq|op_id|sizes) = .*| \\([^()]*\\)$|(?<=\\D)\\d+$");

  private record Range(String name, long startNs, long endNs) {}

  private final FileContents contents;
  private final Names names;
  private final List<Range> named = new ArrayList<>();
  private final List<Range> engine = new ArrayList<>();
  private final List<Range> profiler = new ArrayList<>();
  private final Map<String, Long> countsByStem = new HashMap<>();

  StepRanges(FileContents contents, Names names) {
    this.contents = contents;
    this.names = names;
  }

  void offer(String name, long startNs, long endNs, boolean isAnnotation) {
    Pattern wanted = contents.options().stepRange();
    // A name pasted as it is must work too, brackets and all.
    if (wanted != null && (wanted.matcher(name).find() || name.contains(wanted.pattern()))) {
      keep(named, name, startNs, endNs);
    }
    if (StepAnnotations.isEngineStep(name)) {
      keep(engine, name, startNs, endNs);
    } else if (StepAnnotations.isProfilerStep(name)) {
      keep(profiler, name, startNs, endNs);
    }
    // A single PyTorch operator never marks a step, however often it runs.
    if (isAnnotation && !name.startsWith("aten::") && name.length() <= MOST_COUNTED_CHARS) {
      String stem = SERIAL.matcher(name).replaceFirst("");
      if (countsByStem.size() < MOST_COUNTED_NAMES || countsByStem.containsKey(stem)) {
        countsByStem.merge(stem, 1L, Long::sum);
      }
    }
  }

  /**
   * In time order, under their own numbers if all have one and these rise, else from 0. With none,
   * the ranges seen are noted as candidates.
   */
  List<StepMark> steps(long clockBaseNs, boolean captured) {
    List<Range> chosen =
        contents.options().stepRange() != null ? named : engine.isEmpty() ? profiler : engine;
    List<Range> steps = outermost(chosen);
    contents.count(Counter.NESTED_STEP_RANGES, chosen.size() - (long) steps.size());
    if (steps.isEmpty()) {
      countsByStem.forEach((stem, count) -> contents.rangeCounts().merge(stem, count, Long::sum));
    }
    NavigableMap<Long, Range> shaped = new TreeMap<>();
    outermost(engine.stream().filter(range -> !range.name().startsWith("vllm_step_")).toList())
        .forEach(range -> shaped.put(range.startNs(), range));
    long[] numbers =
        steps.stream().mapToLong(step -> StepAnnotations.numberOf(step.name())).toArray();
    boolean numbered =
        IntStream.range(0, numbers.length)
            .allMatch(i -> numbers[i] > (i == 0 ? -1 : numbers[i - 1]));
    List<StepMark> marks = new ArrayList<>();
    for (Range step : steps) {
      marks.add(
          new StepMark(
              numbered ? numbers[marks.size()] : marks.size(),
              step.name(),
              shapeOf(step, shaped),
              EpochTimes.of(clockBaseNs, step.startNs()),
              EpochTimes.of(clockBaseNs, step.endNs()),
              null,
              true,
              captured,
              marks.isEmpty(),
              null,
              null));
    }
    return marks;
  }

  /** A step whose own name has no shape takes that of the one engine annotation inside it. */
  private static Shape shapeOf(Range step, NavigableMap<Long, Range> shaped) {
    Shape own = StepAnnotations.shapeOf(step.name());
    Collection<Range> inside = shaped.subMap(step.startNs(), step.endNs()).values();
    return Shapes.isKnown(own) || inside.size() != 1
        ? own
        : StepAnnotations.shapeOf(inside.iterator().next().name());
  }

  private void keep(List<Range> into, String name, long startNs, long endNs) {
    if (into.size() >= Limits.STEPS_IN_TRACE) {
      throw Limits.exceeded("it has", Limits.STEPS_IN_TRACE, "steps");
    }
    into.add(new Range(requireNonNull(names.nameOf(names.idOf(name))), startNs, endNs));
  }

  private static List<Range> outermost(List<Range> ranges) {
    List<Range> kept = new ArrayList<>();
    ranges.stream()
        .sorted(
            Comparator.comparingLong(Range::startNs)
                .thenComparing(Range::endNs, Comparator.reverseOrder())
                .thenComparing(Range::name))
        .forEachOrdered(
            range -> {
              if (kept.isEmpty() || range.endNs() > kept.get(kept.size() - 1).endNs()) {
                kept.add(range);
              }
            });
    return kept;
  }
}
