package dev.stepline.analysis.places;

import dev.stepline.analysis.layers.KernelGroup;
import dev.stepline.analysis.reconcile.Robust;
import java.util.Arrays;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * Says where in a model kernel time has grown: first the kernel group, then the layers.
 *
 * <p>A group is named when it holds 60% of the growth, and layers when they hold 70% of the
 * group's. Each must also have slowed 2.5 times as much as the rest, so that a part is never named
 * for being large. Shares are of all that grew: what shrank elsewhere does not make noise stand
 * out. It stays silent when everything is slower alike, and when the growth is scattered.
 */
public final class PlaceFinder {
  private static final double GROUP_SHARE = 0.6;
  private static final double ROWS_SHARE = 0.7;
  private static final double STANDS_OUT = 2.5;

  /** A layer has grown when it has added this much of what a typical grown one has. */
  private static final double OF_TYPICAL = 1.0 / 3;

  private final LayerGrid before;
  private final LayerGrid growth;

  private PlaceFinder(LayerGrid before, LayerGrid after) {
    this.before = before;
    this.growth = after.plus(-1, before);
  }

  /** Null when the figures single out no place. The grids must have the layers that are named. */
  public static @Nullable Place find(LayerGrid before, LayerGrid after, LayerNames names) {
    PlaceFinder finder = new PlaceFinder(before, after);
    if (finder.growth.totalNs(null) <= 0) {
      return null;
    }
    KernelGroup group = finder.group();
    List<Integer> rows = finder.rows(group);
    if (rows.isEmpty()) {
      return null;
    }
    Place place = names.place(group, rows);
    return group == null && place.extent() == Place.Extent.ALL_LAYERS ? null : place;
  }

  private @Nullable KernelGroup group() {
    KernelGroup most =
        Collections.max(LayerGrid.GROUPS, Comparator.comparingDouble(growth::totalNs));
    double grownNs =
        LayerGrid.GROUPS.stream().mapToDouble(each -> Math.max(0, growth.totalNs(each))).sum();
    return growth.totalNs(most) >= GROUP_SHARE * grownNs
            && standsOut(growth.totalNs(most), before.totalNs(most), null)
        ? most
        : null;
  }

  /** Whether a part has slowed much more than the rest of the group. */
  private boolean standsOut(double addedNs, double beforeNs, @Nullable KernelGroup of) {
    double restNs = before.totalNs(of) - beforeNs;
    double restAddedNs = growth.totalNs(of) - addedNs;
    return restNs < 1 || addedNs * restNs >= STANDS_OUT * restAddedNs * beforeNs;
  }

  private List<Integer> rows(@Nullable KernelGroup group) {
    int count = before.layers();
    double leastNs =
        ROWS_SHARE
            * IntStream.range(0, before.rows())
                .mapToDouble(row -> Math.max(0, growth.ns(row, group)))
                .sum();
    for (List<Integer> rows : List.of(List.of(count), List.of(count + 1), mostGrown(group))) {
      double addedNs = growth.ns(rows, group);
      if (addedNs >= leastNs && standsOut(addedNs, before.ns(rows, group), group)) {
        return rows;
      }
    }
    // Layers of unequal length can all be slower by one share.
    List<Integer> layers = IntStream.range(0, count).boxed().toList();
    double share = growth.ns(layers, group) / Math.max(1, before.ns(layers, group));
    List<Integer> running = layers.stream().filter(row -> before.ns(row, group) > 0).toList();
    return growth.ns(running, group) >= leastNs
            && running.stream()
                .allMatch(
                    row -> STANDS_OUT * growth.ns(row, group) >= share * before.ns(row, group))
        ? running
        : List.of();
  }

  private List<Integer> mostGrown(@Nullable KernelGroup group) {
    double[] addedNs =
        IntStream.range(0, before.layers())
            .mapToDouble(row -> Math.max(0, growth.ns(row, group)))
            .toArray();
    if (Arrays.stream(addedNs).sum() == 0) {
      return List.of();
    }
    double leastNs = OF_TYPICAL * Robust.weightedMedian(addedNs, addedNs);
    return IntStream.range(0, addedNs.length)
        .filter(row -> addedNs[row] >= leastNs)
        .boxed()
        .toList();
  }
}
