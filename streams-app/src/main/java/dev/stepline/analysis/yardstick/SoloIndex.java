package dev.stepline.analysis.yardstick;

import static java.util.Objects.requireNonNull;

import dev.stepline.analysis.sweep.CaseCost;
import dev.stepline.analysis.sweep.DataType;
import dev.stepline.analysis.sweep.Dim;
import dev.stepline.analysis.sweep.Operation;
import dev.stepline.analysis.sweep.Shape;
import dev.stepline.analysis.sweep.SweepCase;
import java.util.Arrays;
import java.util.Comparator;
import java.util.EnumMap;
import java.util.EnumSet;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** One GPU model's stored results, by what a live call must share with them. */
public final class SoloIndex {
  /** How far apart tokens, requests or lengths may be. Every other size must be equal. */
  static final double NEAR = 1.25;

  private static final Set<Dim> LOAD = EnumSet.of(Dim.M, Dim.BATCH, Dim.LENGTH);

  private final Map<Family, Map<SweepCase, SoloResult>> families = new HashMap<>();

  /** All that is not the load. The LM head is a GEMM like any other. */
  private record Family(Operation operation, DataType type, Map<Dim, Long> sizes) {
    static Family of(Shape shape, DataType type) {
      Map<Dim, Long> sizes = new EnumMap<>(shape.sizes());
      sizes.keySet().removeAll(LOAD);
      return new Family(
          shape.operation() == Operation.LM_HEAD ? Operation.GEMM : shape.operation(),
          type.isFp8() ? DataType.FP8 : type,
          sizes);
    }
  }

  /**
   * A result, or why there is none.
   *
   * @param timeNs its median, raised by as much as the live call has more work. It is never
   *     lowered, since a kernel that waits for memory is no faster with fewer tokens.
   */
  record Match(@Nullable SoloResult result, double timeNs, boolean exact, @Nullable String whyNot) {
    static Match none(String why) {
      return new Match(null, 0, false, why);
    }
  }

  /** It replaces an earlier result of the same case. */
  public void add(SoloResult result) {
    SweepCase known = requireNonNull(result.sweepCase());
    if (known.cost() != null) {
      families
          .computeIfAbsent(Family.of(known.shape(), known.type()), key -> new HashMap<>())
          .put(known, result);
    }
  }

  public boolean isEmpty() {
    return families.isEmpty();
  }

  /** The fastest back end at the same shape, or else at a near one. */
  Match match(Shape live, DataType type) {
    // The lengths and the routing of a live step are not known, so the even case stands for it.
    List<SoloResult> family =
        families.getOrDefault(Family.of(live, type), Map.of()).values().stream()
            .filter(result -> !shapeOf(result).uneven())
            .sorted(Comparator.comparing(result -> requireNonNull(result.sweepCase()).id()))
            .toList();
    if (family.isEmpty()) {
      boolean otherType =
          Arrays.stream(DataType.values())
              .anyMatch(other -> families.containsKey(Family.of(live, other)));
      return Match.none(
          otherType
              ? "the yardstick has this shape only in another type"
              : "the yardstick lacks this shape");
    }
    Shape nearest =
        family.stream()
            .map(SoloIndex::shapeOf)
            .min(Comparator.comparingDouble(shape -> distance(live, shape)))
            .orElseThrow();
    double distance = distance(live, nearest);
    if (distance > NEAR) {
      return Match.none("the nearest shape in the yardstick is too far: " + nearest.text());
    }
    SoloResult best =
        family.stream()
            .filter(result -> shapeOf(result).sizes().equals(nearest.sizes()))
            .min(Comparator.comparingDouble(result -> result.timeNs().median()))
            .orElseThrow();
    double more =
        requireNonNull(CaseCost.of(live, type)).flops()
            / requireNonNull(CaseCost.of(nearest, type)).flops();
    return new Match(best, best.timeNs().median() * Math.max(1, more), distance == 1, null);
  }

  private static Shape shapeOf(SoloResult result) {
    return requireNonNull(result.sweepCase()).shape();
  }

  /** The product of the ratios of the load's sizes, each taken as at least 1. */
  private static double distance(Shape live, Shape stored) {
    double distance = 1;
    for (Dim dim : LOAD) {
      double first = effective(live, dim);
      double second = effective(stored, dim);
      distance *= Math.max(first, second) / Math.min(first, second);
    }
    return distance;
  }

  /** A decoding query reads no more keys than its window holds. */
  private static long effective(Shape shape, Dim dim) {
    long size = shape.sizes().getOrDefault(dim, 1L);
    boolean windowed =
        dim == Dim.LENGTH
            && shape.operation() == Operation.DECODE_ATTENTION
            && shape.get(Dim.WINDOW) > 0;
    return windowed ? Math.min(size, shape.get(Dim.WINDOW)) : size;
  }
}
