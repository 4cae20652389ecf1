package dev.stepline.analysis.compare;

import dev.stepline.schemas.KernelTotal;
import dev.stepline.schemas.Text;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.EnumSet;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * How B differs from A.
 *
 * @param period null where the sides have no like periods; the notices say why
 * @param kernelTime by call where they have no like captured steps; null with no like calls either
 * @param layers null where they are not compared; a notice says why if a side has any
 * @param hasSteps whether both sides have steps
 */
public record Comparison(
    @Nullable Measure period,
    @Nullable Measure kernelTime,
    @Nullable LayerChanges layers,
    boolean hasSteps,
    Unshared onlyA,
    Unshared onlyB,
    List<String> notices) {
  /** What one side has and the other lacks, the most time first. */
  public record Unshared(List<LoneShape> shapes, List<KernelTotal> kernels) {}

  /** A shape that the other side never ran. */
  public record LoneShape(ShapeKey shape, long steps, double meanPeriodNs) {}

  public static Comparison of(Side a, Side b) {
    Set<ShapeKey.Part> parts = commonParts(a, b);
    Measure period = period(a, b, parts);
    boolean hasSteps = a.steps() > 0 && b.steps() > 0;
    List<Cell> captured = new ArrayList<>();
    Measure byStep =
        StepMatching.of(
            Measure.Basis.KERNEL_TIME, a.kernelTimes, b.kernelTimes, parts, captured::addAll);
    Measure kernelTime = byStep == null ? CallMatching.of(a.kernels, b.kernels) : byStep;
    List<String> notices = new ArrayList<>(a.notices("A"));
    notices.addAll(b.notices("B"));
    if (!hasSteps) {
      notices.add(
          "With no steps on a side, only calls of the same kernel and launch geometry are compared: gaps and swapped kernels are not. --step-range names the steps.");
    } else {
      noteShapes(a, b, parts, notices);
      noteMeasures(a, b, period, notices);
    }
    if (hasSteps && byStep == null && a.kernels.calls() > 0 && b.kernels.calls() > 0) {
      notices.add(
          "No captured steps are alike, so kernels are matched by name and launch geometry. Their work may differ: that is a hint, and no gate rests on it.");
    }
    LayerChanges layers =
        byStep == null && a.layers.names() == null && b.layers.names() == null
            ? null
            : LayerChanges.of(captured, a.layers, b.layers, notices);
    Set<ShapeKey> matched =
        Stream.concat(Stream.ofNullable(period), Stream.ofNullable(byStep))
            .flatMap(measure -> measure.shapes().stream())
            .map(Measure.Scope::shape)
            .filter(Objects::nonNull)
            .collect(Collectors.toSet());
    return new Comparison(
        period,
        kernelTime,
        layers,
        hasSteps,
        unshared(a, b, parts, matched),
        unshared(b, a, parts, matched),
        List.copyOf(notices));
  }

  public List<Measure> measures() {
    return Stream.concat(Stream.ofNullable(period), Stream.ofNullable(kernelTime)).toList();
  }

  /** Calls from steps of different shapes are only a hint. */
  List<Measure> decisiveMeasures() {
    return measures().stream()
        .filter(measure -> !hasSteps || measure.basis() != Measure.Basis.KERNEL_CALLS)
        .toList();
  }

  private static Set<ShapeKey.Part> commonParts(Side a, Side b) {
    Set<ShapeKey.Part> parts = EnumSet.copyOf(a.knownParts);
    parts.retainAll(b.knownParts);
    if (parts.contains(ShapeKey.Part.RANGE)
        && Collections.disjoint(
            a.allSteps.byShape(parts).keySet(), b.allSteps.byShape(parts).keySet())) {
      parts.remove(ShapeKey.Part.RANGE);
    }
    return parts;
  }

  /** A profiled period is never set against an unprofiled one. */
  private static @Nullable Measure period(Side a, Side b, Set<ShapeKey.Part> parts) {
    boolean byWall = a.hasClock() != b.hasClock();
    Measure clean =
        StepMatching.of(
            byWall ? Measure.Basis.WALL : Measure.Basis.PERIOD,
            a.cleanPeriods,
            b.cleanPeriods,
            parts);
    Measure profiled =
        StepMatching.of(
            byWall ? Measure.Basis.PROFILED_WALL : Measure.Basis.PROFILED_PERIOD,
            a.profiledPeriods,
            b.profiledPeriods,
            parts);
    return profiled != null && (clean == null || clean.overall().change().interval() == null)
        ? profiled
        : clean;
  }

  private static Unshared unshared(
      Side own, Side other, Set<ShapeKey.Part> parts, Set<ShapeKey> matched) {
    Set<ShapeKey> others = other.allSteps.byShape(parts).keySet();
    return new Unshared(
        own.allSteps.byShape(parts).entrySet().stream()
            .filter(shape -> !others.contains(shape.getKey()))
            .filter(
                shape ->
                    shape.getValue().samples().stream()
                        .noneMatch(
                            sample -> matched.contains(shape.getKey().widenedTo(sample.tokens()))))
            .map(
                shape ->
                    new LoneShape(
                        shape.getKey(), shape.getValue().steps(), shape.getValue().meanNs()))
            .sorted(Comparator.comparingDouble(shape -> -shape.steps() * shape.meanPeriodNs()))
            .toList(),
        own.kernels.absentFrom(other.kernels));
  }

  private static void noteShapes(Side a, Side b, Set<ShapeKey.Part> parts, List<String> notices) {
    if (Collections.disjoint(
        parts, Set.of(ShapeKey.Part.PREFILL, ShapeKey.Part.DECODE, ShapeKey.Part.REQUESTS))) {
      notices.add(
          "The steps' shapes are not known on both sides, so the result holds only if both ran the same workload.");
    } else if (!parts.contains(ShapeKey.Part.PREFILL)) {
      notices.add("Prompt lengths are not known on both sides, so steps are matched without them.");
    } else if (!parts.contains(ShapeKey.Part.KV)) {
      notices.add(
          "KV lengths are not known on both sides, so longer contexts would read as a slowdown.");
    }
    if (a.ranks() != b.ranks()) {
      notices.add("A has " + Text.count(a.ranks(), "rank") + " and B has " + b.ranks() + ".");
    }
  }

  private static void noteMeasures(Side a, Side b, @Nullable Measure period, List<String> notices) {
    if (period == null && (a.cleanPeriods.steps() == 0) != (b.cleanPeriods.steps() == 0)) {
      notices.add(
          (a.cleanPeriods.steps() == 0 ? "A" : "B")
              + " has no unprofiled or corrected periods to set against those of the other side. `stepline run --baseline` makes a corrected run of a trace.");
    }
    if ((a.kernels.calls() == 0) != (b.kernels.calls() == 0)) {
      notices.add(
          (a.kernels.calls() == 0 ? "A" : "B") + " has no captured kernels, so none can be named.");
    }
  }
}
