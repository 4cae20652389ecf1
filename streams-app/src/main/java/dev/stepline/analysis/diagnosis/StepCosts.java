package dev.stepline.analysis.diagnosis;

import static java.util.Objects.requireNonNullElse;

import dev.stepline.analysis.avro.Expectation;
import dev.stepline.analysis.reconcile.Robust;
import dev.stepline.analysis.reference.Points;
import dev.stepline.analysis.reference.Reference;
import dev.stepline.schemas.avro.ReferencePoint;
import dev.stepline.schemas.avro.StepTimeline;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.TreeMap;
import java.util.function.Function;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * Divides a step's period into decoding, prompts, and what was slow for its shape. What is usual
 * comes from the run's reference, and for shapes that it lacks from the median of steps like it.
 */
final class StepCosts {
  private static final double SLOW_FACTOR = 1.2;

  /** Steps with prompts are grouped loosely, so one must stand out further from its group. */
  private static final double LOOSE_SLOW_FACTOR = 2.5;

  private static final int FEWEST_ALIKE = 5;

  private final Reference reference = new Reference();
  private final Map<Integer, Long> medianNsByGroup;
  private final NavigableMap<Long, Long> decodeNsByTokens;

  /** They add up to the period. */
  record Parts(long decodeNs, long prefillNs, long slowNs) {}

  StepCosts(List<ReferencePoint> learned, List<StepTimeline> steps) {
    learned.forEach(reference::add);
    List<ReferencePoint> points =
        steps.stream()
            .flatMap(
                step -> Stream.ofNullable(Points.of(step.getMark().getShape(), step.getPeriodNs())))
            .toList();
    medianNsByGroup = medians(points.stream(), Points::group, FEWEST_ALIKE);
    decodeNsByTokens =
        medians(points.stream().filter(point -> !point.getPrefill()), ReferencePoint::getTokens, 1);
  }

  private static <K extends Comparable<K>> NavigableMap<K, Long> medians(
      Stream<ReferencePoint> points, Function<ReferencePoint, K> key, int fewest) {
    NavigableMap<K, Long> medians = new TreeMap<>();
    points
        .collect(Collectors.groupingBy(key))
        .forEach(
            (each, group) -> {
              if (group.size() >= fewest) {
                medians.put(
                    each,
                    Math.round(
                        Robust.median(
                            group.stream()
                                .mapToDouble(point -> (double) point.getPeriodNs())
                                .toArray())));
              }
            });
    return medians;
  }

  Parts of(StepTimeline step) {
    long periodNs = step.getPeriodNs();
    ReferencePoint point = Points.of(step.getMark().getShape(), periodNs);
    if (point == null) {
      return new Parts(periodNs, 0, 0);
    }
    long usualNs = usualNs(point);
    long decodeNs =
        point.getPrefill()
            ? Math.min(
                usualNs,
                decodeNs(requireNonNullElse(step.getMark().getShape().getDecodeTokens(), 0L)))
            : usualNs;
    return new Parts(decodeNs, usualNs - decodeNs, periodNs - usualNs);
  }

  /** Its own period, unless that is clearly slow. */
  private long usualNs(ReferencePoint point) {
    long periodNs = point.getPeriodNs();
    Expectation expected = reference.expect(point);
    if (expected != null) {
      return periodNs > SLOW_FACTOR * expected.getHighNs() ? expected.getPeriodNs() : periodNs;
    }
    long medianNs = medianNsByGroup.getOrDefault(Points.group(point), periodNs);
    return periodNs > (point.getPrefill() ? LOOSE_SLOW_FACTOR : SLOW_FACTOR) * medianNs
        ? medianNs
        : periodNs;
  }

  /** What decoding so many tokens takes with no prompt beside them. */
  private long decodeNs(long tokens) {
    Map.Entry<Long, Long> near = decodeNsByTokens.ceilingEntry(tokens);
    near = near != null ? near : decodeNsByTokens.lastEntry();
    return tokens == 0 || near == null ? 0 : near.getValue();
  }
}
