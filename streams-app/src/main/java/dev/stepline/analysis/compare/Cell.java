package dev.stepline.analysis.compare;

import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Queue;
import java.util.function.Predicate;
import java.util.function.ToLongFunction;
import java.util.function.UnaryOperator;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** The steps of both sides that have one shape and a like KV length. */
record Cell(ShapeKey shape, Trimmed a, Trimmed b) {
  static final double KV_WIDTH = 1.05;
  static final double ANY_KV = Double.POSITIVE_INFINITY;

  /**
   * Added to KV lengths before they are compared: a short cache costs little beside the weights.
   */
  private static final double KV_FLOOR_TOKENS = 8192;

  /** Cuts a shape's KV lengths into stretches, and keeps those in which both sides have steps. */
  static List<Cell> match(
      ShapeKey shape, Series a, Series b, double kvWidth, UnaryOperator<Sample> view) {
    Queue<Sample> restA = inKvOrder(a, view);
    Queue<Sample> restB = inKvOrder(b, view);
    List<Cell> cells = new ArrayList<>();
    while (!restA.isEmpty() && !restB.isEmpty()) {
      long lowA = restA.element().kvTokens();
      long lowB = restB.element().kvTokens();
      double mostKv = (Math.min(lowA, lowB) + KV_FLOOR_TOKENS) * kvWidth - KV_FLOOR_TOKENS;
      if (Math.max(lowA, lowB) > mostKv) {
        (lowA < lowB ? restA : restB).remove();
      } else {
        cells.add(
            new Cell(
                shape,
                new Trimmed(take(restA, mostKv), a.stepsPerSample()),
                new Trimmed(take(restB, mostKv), b.stepsPerSample())));
      }
    }
    return cells;
  }

  private static Queue<Sample> inKvOrder(Series series, UnaryOperator<Sample> view) {
    return series.samples().stream()
        .map(view)
        .sorted(Comparator.comparingLong(Sample::kvTokens))
        .collect(Collectors.toCollection(ArrayDeque::new));
  }

  private static List<Sample> take(Queue<Sample> rest, double mostKv) {
    List<Sample> taken = new ArrayList<>();
    while (!rest.isEmpty() && rest.element().kvTokens() <= mostKv) {
      taken.add(rest.remove());
    }
    return taken;
  }

  /** The same for both sides, so that a change of traffic is no change of speed. */
  double weight() {
    return a.steps() * b.steps() / (a.steps() + b.steps());
  }

  Cell untrimmed() {
    return new Cell(shape, a.untrimmed(), b.untrimmed());
  }

  double ratio() {
    return b.centreNs() / a.centreNs();
  }

  /** Null when a side has no such step. */
  @Nullable Cell only(Predicate<Sample> wanted) {
    List<Sample> ofA = a.samples().stream().filter(wanted).toList();
    List<Sample> ofB = b.samples().stream().filter(wanted).toList();
    return ofA.isEmpty() || ofB.isEmpty() ? null : new Cell(shape, a.with(ofA), b.with(ofB));
  }

  /** The same steps, by another of their times. */
  Cell valued(ToLongFunction<Sample> timeNs) {
    UnaryOperator<Trimmed> side =
        steps ->
            steps.with(
                steps.samples().stream()
                    .map(step -> step.valued(timeNs.applyAsLong(step)))
                    .toList());
    return new Cell(shape, side.apply(a), side.apply(b));
  }
}
