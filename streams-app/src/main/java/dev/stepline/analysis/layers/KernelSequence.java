package dev.stepline.analysis.layers;

import dev.stepline.schemas.GpuOp;
import dev.stepline.schemas.WorkRows;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * The names of some work's kernels, in launch order. Two are equal when their names are: copies and
 * memsets come and go between steps, and say nothing of layers.
 */
public final class KernelSequence {
  private final List<String> names = new ArrayList<>();
  private final Map<String, Integer> idByName = new HashMap<>();
  private int[] ids = new int[0];
  private int[] rows = new int[0];
  private int size;
  private int allRows;

  /** Appends a chunk. Rows are counted through all of them. */
  public void add(WorkRows chunk) {
    if (size + chunk.size() > ids.length) {
      ids = Arrays.copyOf(ids, Math.max(2 * ids.length, size + chunk.size()));
      rows = Arrays.copyOf(rows, ids.length);
    }
    int[] idsPlusOne = new int[chunk.dictionarySize() + 1];
    for (int row = 0; row < chunk.size(); row++) {
      if (chunk.kind(row) == GpuOp.Kind.KERNEL) {
        int reference = (int) chunk.nameReference(row);
        if (idsPlusOne[reference] == 0) {
          idsPlusOne[reference] = 1 + idOf(chunk.name(row));
        }
        ids[size] = idsPlusOne[reference] - 1;
        rows[size++] = allRows + row;
      }
    }
    allRows += chunk.size();
  }

  private int idOf(String name) {
    Integer known = idByName.putIfAbsent(name, names.size());
    if (known != null) {
      return known;
    }
    names.add(name);
    return names.size() - 1;
  }

  public int size() {
    return size;
  }

  /** The row of the kernel at this position; past the last kernel, the row after it. */
  public int row(int position) {
    return position < size ? rows[position] : rows[size - 1] + 1;
  }

  int id(int position) {
    return ids[position];
  }

  /** By id. */
  List<String> names() {
    return names;
  }

  @Override
  public boolean equals(@Nullable Object other) {
    return other instanceof KernelSequence that
        && Arrays.equals(ids, 0, size, that.ids, 0, that.size)
        && names.equals(that.names);
  }

  @Override
  public int hashCode() {
    return 31 * size + names.hashCode();
  }
}
