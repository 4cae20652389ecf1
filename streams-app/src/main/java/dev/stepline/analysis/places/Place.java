package dev.stepline.analysis.places;

import dev.stepline.analysis.layers.KernelGroup;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * A part of a forward pass.
 *
 * @param group null for all its kernels
 * @param kind of its layers, where it is one layer or goes by their kind
 * @param rows of a {@link LayerGrid}
 * @param where such as "in the sliding-window layers"
 */
public record Place(
    @Nullable KernelGroup group,
    Extent extent,
    @Nullable String kind,
    List<Integer> rows,
    String where) {
  /** How much of the pass it spans. */
  public enum Extent {
    ONE_LAYER,
    KIND,
    SOME_LAYERS,
    ALL_LAYERS,
    BEFORE_LAYERS,
    AFTER_LAYERS
  }

  /** Counted from 0; null unless it is one layer. */
  public @Nullable Integer layer() {
    return extent == Extent.ONE_LAYER ? rows.get(0) : null;
  }

  /** Empty outside the layers. */
  public List<Integer> layers() {
    return extent == Extent.BEFORE_LAYERS || extent == Extent.AFTER_LAYERS ? List.of() : rows;
  }

  public double nsIn(LayerGrid grid) {
    return grid.ns(rows, group);
  }

  /** Such as "attention in the sliding-window layers". */
  public String describe() {
    if (group == null) {
      return "the work " + where;
    }
    return group.label()
        + switch (group) {
          case UNCATEGORISED, ELEMENTWISE, MEMORY -> " work ";
          default -> " ";
        }
        + where;
  }
}
