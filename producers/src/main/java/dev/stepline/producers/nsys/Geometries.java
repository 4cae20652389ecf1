package dev.stepline.producers.nsys;

import dev.stepline.schemas.GpuOp;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.Arrays;
import java.util.List;
import java.util.stream.Collectors;

/** Spells a kernel's grid and block as {@link GpuOp} has them. An export repeats few. */
final class Geometries {
  static final List<String> COLUMNS =
      List.of("gridX", "gridY", "gridZ", "blockX", "blockY", "blockZ");

  private static final int SLOTS = 1021;

  private final long[] read = new long[COLUMNS.size()];
  private final long[][] sizes = new long[SLOTS][];
  private final String[] texts = new String[SLOTS];

  /** Of a row that has {@link #COLUMNS} from this column on. */
  String of(ResultSet row, int firstColumn) throws SQLException {
    for (int i = 0; i < read.length; i++) {
      read[i] = row.getLong(firstColumn + i);
    }
    int slot = Math.floorMod(Arrays.hashCode(read), SLOTS);
    if (!Arrays.equals(sizes[slot], read)) {
      sizes[slot] = read.clone();
      texts[slot] = Arrays.stream(read).mapToObj(Long::toString).collect(Collectors.joining(","));
    }
    return texts[slot];
  }
}
