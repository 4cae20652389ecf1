package dev.stepline.analysis.places;

import dev.stepline.analysis.layers.KernelCategories;
import dev.stepline.analysis.layers.KernelCategory;
import dev.stepline.analysis.layers.KernelGroup;
import dev.stepline.analysis.reconcile.Robust;
import dev.stepline.schemas.GpuOp;
import dev.stepline.schemas.LongColumn;
import dev.stepline.schemas.WorkRows;
import dev.stepline.schemas.avro.LayerTime;
import dev.stepline.schemas.avro.StepLayers;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.Map;
import java.util.SortedSet;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.function.IntToDoubleFunction;
import java.util.function.ToDoubleFunction;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * A step's kernel time by layer and kernel group, summed over its passes. After the layers' rows
 * come one for the work before the first layer, and one for all other work outside the layers.
 */
@SuppressWarnings("EnumOrdinal") // Only in memory: stored columns go by the groups' keys.
public final class LayerGrid {
  /** It keeps a stored grid under 100 kB. */
  public static final int MOST_LAYERS = 512;

  static final List<KernelGroup> GROUPS = List.of(KernelGroup.values());
  private static final int WIDTH = GROUPS.size();
  private static final int OUTSIDE_ROWS = 2;

  private static final ThreadLocal<KernelCategories> CATEGORIES =
      ThreadLocal.withInitial(KernelCategories::new);

  /** Floats halve the memory of a comparison's samples, and seven digits are enough. */
  private final float[] cellsNs;

  private LayerGrid(float[] cellsNs) {
    this.cellsNs = cellsNs;
  }

  /**
   * Null for a model with too many layers.
   *
   * @param waitNsByRow what to take off the rows that wait for other ranks
   */
  public static @Nullable LayerGrid of(
      StepLayers layers, List<WorkRows> chunks, Map<Long, Long> waitNsByRow) {
    int count = layers.getCount();
    List<LayerTime> times = layers.getLayers();
    if (count < 1 || count > MOST_LAYERS || times.size() < count) {
      return null;
    }
    float[] cellsNs = new float[(count + OUTSIDE_ROWS) * WIDTH];
    int next = 0;
    long stepRow = 0;
    for (WorkRows rows : chunks) {
      @Nullable KernelCategory[] categories = new KernelCategory[rows.dictionarySize() + 1];
      for (int row = 0; row < rows.size(); row++, stepRow++) {
        next = firstUnfinished(times, next, stepRow);
        if (rows.kind(row) == GpuOp.Kind.KERNEL) {
          long waitNs = waitNsByRow.isEmpty() ? 0 : waitNsByRow.getOrDefault(stepRow, 0L);
          int gridRow = rowOf(stepRow, layers, next);
          KernelCategory category = categoryOf(rows, row, categories);
          cellsNs[
                  gridRow * WIDTH
                      + (gridRow < count ? category : category.outsideLayers())
                          .group()
                          .ordinal()] +=
              (float) (rows.durationNs(row) - waitNs);
        }
      }
    }
    return new LayerGrid(cellsNs);
  }

  /** The rows in which a kernel of this name runs, in rising order. */
  public static List<Integer> rowsRunning(String kernel, StepLayers layers, List<WorkRows> chunks) {
    SortedSet<Integer> running = new TreeSet<>();
    int next = 0;
    long stepRow = 0;
    for (WorkRows rows : chunks) {
      for (int row = 0; row < rows.size(); row++, stepRow++) {
        next = firstUnfinished(layers.getLayers(), next, stepRow);
        if (rows.kind(row) == GpuOp.Kind.KERNEL && rows.name(row).equals(kernel)) {
          running.add(rowOf(stepRow, layers, next));
        }
      }
    }
    return List.copyOf(running);
  }

  private static int firstUnfinished(List<LayerTime> times, int from, long stepRow) {
    int next = from;
    while (next < times.size() && stepRow >= endRow(times.get(next))) {
      next++;
    }
    return next;
  }

  private static long endRow(LayerTime layer) {
    return (long) layer.getFirstRow() + layer.getRows();
  }

  private static int rowOf(long stepRow, StepLayers layers, int next) {
    List<LayerTime> times = layers.getLayers();
    if (next < times.size() && stepRow >= times.get(next).getFirstRow()) {
      return next % layers.getCount();
    }
    return layers.getCount() + (next == 0 ? 0 : 1);
  }

  /** Names are long, so each is looked up once a chunk. */
  private static KernelCategory categoryOf(
      WorkRows rows, int row, @Nullable KernelCategory[] known) {
    int reference = (int) rows.nameReference(row);
    KernelCategory category = known[reference];
    if (category == null) {
      category = CATEGORIES.get().of(rows.name(row));
      known[reference] = category;
    }
    return category;
  }

  /** A column for each group that has time, by its key, so that groups can be added later. */
  public Map<String, ByteBuffer> toColumns() {
    Map<String, ByteBuffer> columns = new TreeMap<>();
    for (KernelGroup group : GROUPS) {
      LongColumn.Writer column = new LongColumn.Writer();
      for (int row = 0; row < rows(); row++) {
        column.add(Math.round(ns(row, group)));
      }
      ByteBuffer bytes = column.toBytes();
      if (bytes.hasRemaining()) {
        columns.put(group.key(), bytes);
      }
    }
    return columns;
  }

  public static LayerGrid ofColumns(int layers, Map<String, ByteBuffer> columns) {
    float[] cellsNs = new float[(layers + OUTSIDE_ROWS) * WIDTH];
    for (KernelGroup group : GROUPS) {
      LongColumn.Reader column =
          new LongColumn.Reader(columns.getOrDefault(group.key(), ByteBuffer.allocate(0)));
      for (int cell = group.ordinal(); cell < cellsNs.length; cell += WIDTH) {
        cellsNs[cell] = (float) column.next();
      }
    }
    return new LayerGrid(cellsNs);
  }

  /** Cell by cell, of at least one grid. All must have as many layers. */
  public static LayerGrid median(List<LayerGrid> grids) {
    return grids
        .get(0)
        .map(
            cell ->
                Robust.median(grids.stream().mapToDouble(grid -> grid.cellsNs[cell]).toArray()));
  }

  public LayerGrid scaled(ToDoubleFunction<KernelGroup> factor) {
    double[] factors = GROUPS.stream().mapToDouble(factor).toArray();
    return map(cell -> cellsNs[cell] * factors[cell % WIDTH]);
  }

  public LayerGrid plus(double weight, LayerGrid other) {
    return map(cell -> cellsNs[cell] + weight * other.cellsNs[cell]);
  }

  private LayerGrid map(IntToDoubleFunction valueOfCell) {
    float[] mapped = new float[cellsNs.length];
    for (int cell = 0; cell < mapped.length; cell++) {
      mapped[cell] = (float) valueOfCell.applyAsDouble(cell);
    }
    return new LayerGrid(mapped);
  }

  public int layers() {
    return rows() - OUTSIDE_ROWS;
  }

  public int rows() {
    return cellsNs.length / WIDTH;
  }

  /** With null for a group, of all kernels. */
  public double ns(int row, @Nullable KernelGroup group) {
    if (group != null) {
      return cellsNs[row * WIDTH + group.ordinal()];
    }
    double sumNs = 0;
    for (int cell = row * WIDTH; cell < (row + 1) * WIDTH; cell++) {
      sumNs += cellsNs[cell];
    }
    return sumNs;
  }

  public double ns(List<Integer> rows, @Nullable KernelGroup group) {
    return rows.stream().mapToDouble(row -> ns(row, group)).sum();
  }

  public double totalNs(@Nullable KernelGroup group) {
    return IntStream.range(0, rows()).mapToDouble(row -> ns(row, group)).sum();
  }
}
