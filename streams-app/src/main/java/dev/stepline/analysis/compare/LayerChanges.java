package dev.stepline.analysis.compare;

import static java.util.Objects.requireNonNull;

import dev.stepline.analysis.layers.KernelGroup;
import dev.stepline.analysis.places.LayerGrid;
import dev.stepline.analysis.places.LayerNames;
import dev.stepline.analysis.places.Place;
import dev.stepline.analysis.places.PlaceFinder;
import dev.stepline.schemas.Text;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * How the kernel time of a typical shared step has changed, by kind of layer and kernel group.
 *
 * @param layers in one pass
 * @param parts the largest change first; they add up to the steps that have layers
 * @param standout null when the figures single out no place
 */
public record LayerChanges(int layers, List<Part> parts, @Nullable Standout standout) {
  /** A place must have moved this share of the kernel time, and this share of its own. */
  private static final double LEAST_OF_WHOLE = 0.005;

  private static final double LEAST_OF_OWN = 0.05;

  /**
   * One group's time in the layers of one kind, or before or after them.
   *
   * @param kind null outside the layers
   */
  public record Part(
      Place.Extent extent,
      @Nullable String kind,
      int layers,
      KernelGroup group,
      double aNs,
      double bNs) {
    public double addedNs() {
      return bNs - aNs;
    }

    /** Null where only one side has such kernels. */
    public @Nullable Double share() {
      return aNs > 0 && bNs > 0 ? bNs / aNs - 1 : null;
    }
  }

  /**
   * The place that holds most of the change, be it a loss or a gain.
   *
   * @param interval of its own change; null with too few steps, or when one side lacks its kernels
   */
  public record Standout(Place place, double aNs, double bNs, Change.@Nullable Interval interval) {
    /** Null where only one side has such kernels. */
    public @Nullable Double share() {
      return aNs > 0 && bNs > 0 ? bNs / aNs - 1 : null;
    }
  }

  /** Null where the sides' layers cannot be set against each other; a notice then says why. */
  static @Nullable LayerChanges of(
      List<Cell> shared, SideLayers a, SideLayers b, List<String> notices) {
    LayerNames names = sharedNames(a, b, notices);
    if (names == null) {
      return null;
    }
    int count = names.kinds().size();
    List<Cell> cells =
        shared.stream()
            .flatMap(
                cell ->
                    Stream.ofNullable(
                        cell.only(
                            step -> step.layers() != null && step.layers().layers() == count)))
            .toList();
    if (cells.isEmpty()) {
      notices.add("Layers are not compared: no like steps have them on both sides.");
      return null;
    } else if (samples(cells) < samples(shared)) {
      notices.add(
          "Layers are compared in "
              + Text.number(samples(cells))
              + " of the "
              + Text.number(samples(shared))
              + " matched steps; the others have none beyond doubt, or another count.");
    }
    LayerGrid inA = typical(cells, Cell::a);
    LayerGrid inB = typical(cells, Cell::b);
    return new LayerChanges(count, parts(inA, inB, names), standout(cells, inA, inB, names));
  }

  private static long samples(List<Cell> cells) {
    return cells.stream()
        .mapToLong(cell -> (long) cell.a().samples().size() + cell.b().samples().size())
        .sum();
  }

  private static @Nullable LayerNames sharedNames(
      SideLayers a, SideLayers b, List<String> notices) {
    LayerNames ofA = a.names();
    LayerNames ofB = b.names();
    if (ofA == null || ofB == null) {
      List<String> reasons = new ArrayList<>();
      if (ofA == null) {
        reasons.add(a.whyNone("A"));
      }
      if (ofB == null) {
        reasons.add(b.whyNone("B"));
      }
      notices.add("Layers are not compared: " + String.join("; ", reasons) + ".");
      return null;
    }
    int count = ofA.kinds().size();
    if (count != ofB.kinds().size()) {
      notices.add(
          "Layers are not compared: A has " + count + " and B has " + ofB.kinds().size() + ".");
      return null;
    }
    Integer modelA = a.modelCount(count);
    Integer modelB = b.modelCount(count);
    boolean byA = modelA != null && modelB == null;
    LayerNames names = byA ? ofA : ofB;
    if (names.partial()) {
      notices.add(
          "The model's config gives "
              + (byA ? modelA : modelB)
              + " layers and the steps have "
              + count
              + ", so their kinds are from kernel names alone.");
    } else if ((modelA == null) == (modelB == null) && !ofA.kinds().equals(ofB.kinds())) {
      notices.add("The sides' layers are of different kinds; they are named as B has them.");
    }
    return names;
  }

  /** From the same steps and weights as the change in kernel time. */
  private static LayerGrid typical(List<Cell> cells, Function<Cell, Trimmed> sideOf) {
    double allWeight = cells.stream().mapToDouble(Cell::weight).sum();
    LayerGrid sum = requireNonNull(cells.get(0).a().kept().get(0).layers()).scaled(group -> 0);
    for (Cell cell : cells) {
      List<Sample> kept = sideOf.apply(cell).kept();
      for (Sample step : kept) {
        sum = sum.plus(cell.weight() / allWeight / kept.size(), requireNonNull(step.layers()));
      }
    }
    return sum;
  }

  private static List<Part> parts(LayerGrid a, LayerGrid b, LayerNames names) {
    List<Part> parts = new ArrayList<>();
    int count = a.layers();
    Map<String, List<Integer>> rowsByKind = names.rowsByKind();
    for (KernelGroup group : KernelGroup.values()) {
      rowsByKind.forEach(
          (kind, rows) ->
              parts.add(
                  new Part(
                      Place.Extent.KIND,
                      kind,
                      rows.size(),
                      group,
                      a.ns(rows, group),
                      b.ns(rows, group))));
      parts.add(
          new Part(
              Place.Extent.BEFORE_LAYERS, null, 0, group, a.ns(count, group), b.ns(count, group)));
      parts.add(
          new Part(
              Place.Extent.AFTER_LAYERS,
              null,
              0,
              group,
              a.ns(count + 1, group),
              b.ns(count + 1, group)));
    }
    return parts.stream()
        .filter(part -> part.aNs() > 0 || part.bNs() > 0)
        .sorted(Comparator.comparingDouble(part -> -Math.abs(part.addedNs())))
        .toList();
  }

  private static @Nullable Standout standout(
      List<Cell> cells, LayerGrid a, LayerGrid b, LayerNames names) {
    boolean slower = b.totalNs(null) >= a.totalNs(null);
    Place place = slower ? PlaceFinder.find(a, b, names) : PlaceFinder.find(b, a, names);
    if (place == null) {
      return null;
    }
    double aNs = place.nsIn(a);
    double bNs = place.nsIn(b);
    if (Math.abs(bNs - aNs) < Math.max(LEAST_OF_WHOLE * a.totalNs(null), LEAST_OF_OWN * aNs)) {
      return null;
    }
    Estimate own =
        new Estimate(
            cells.stream()
                .map(
                    cell ->
                        cell.valued(step -> Math.round(place.nsIn(requireNonNull(step.layers())))))
                .toList());
    if (!(own.ratio() > 0 && Double.isFinite(own.ratio()))) {
      return new Standout(place, aNs, bNs, null);
    }
    // It was picked for its change from among the layers, so the interval is widened for them.
    Change change = own.change(a.rows(), 0);
    boolean holds =
        change.interval() == null
            ? (change.share() > 0) == slower && Math.abs(change.share()) >= LEAST_OF_OWN
            : slower ? change.isSurelyAbove(0) : change.isSurelyBelow(0);
    return holds
        ? new Standout(place, change.typicalANs(), change.typicalBNs(), change.interval())
        : null;
  }
}
