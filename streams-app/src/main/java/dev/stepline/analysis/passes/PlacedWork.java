package dev.stepline.analysis.passes;

import dev.stepline.analysis.layers.KernelCategories;
import dev.stepline.analysis.layers.KernelCategory;
import dev.stepline.analysis.layers.KernelGroup;
import dev.stepline.schemas.GpuOp;
import dev.stepline.schemas.LongColumn;
import dev.stepline.schemas.WorkColumnsCodec;
import dev.stepline.schemas.avro.WorkChunk;
import java.util.ArrayList;
import java.util.List;

/** A kernel, copy or memset of a pass, with its corrected times. */
public record PlacedWork(
    GpuOp op, KernelCategory category, long correctedStartNs, long correctedEndNs) {
  private static final KernelCategory COPY = new KernelCategory(KernelGroup.MEMORY, "memcpy");
  private static final KernelCategory MEMSET = new KernelCategory(KernelGroup.MEMORY, "memset");

  /** These rows, counted through all the chunks. */
  static List<PlacedWork> of(
      List<WorkChunk> chunks, int fromRow, int toRow, KernelCategories categories) {
    List<PlacedWork> placed = new ArrayList<>();
    int firstRow = 0;
    for (WorkChunk chunk : chunks) {
      int endRow = firstRow + chunk.getWork().getRows();
      if (endRow > fromRow && firstRow < toRow) {
        placed.addAll(
            of(chunk, categories)
                .subList(Math.max(0, fromRow - firstRow), Math.min(toRow, endRow) - firstRow));
      }
      firstRow = endRow;
    }
    return placed;
  }

  static List<PlacedWork> of(WorkChunk chunk, KernelCategories categories) {
    var shifts = new LongColumn.Reader(chunk.getStartShiftNs());
    var changes = new LongColumn.Reader(chunk.getDurationChangeNs());
    List<PlacedWork> placed = new ArrayList<>();
    for (GpuOp op : WorkColumnsCodec.decode(chunk.getWork())) {
      long startNs = op.startNs() + shifts.next();
      KernelCategory category =
          switch (op.kind()) {
            case KERNEL -> categories.of(op.name());
            case COPY -> COPY;
            case MEMSET -> MEMSET;
            default -> KernelCategory.NONE;
          };
      placed.add(new PlacedWork(op, category, startNs, startNs + op.durationNs() + changes.next()));
    }
    return placed;
  }

  public boolean isKernel() {
    return op.kind() == GpuOp.Kind.KERNEL;
  }

  PlacedWork in(boolean layer, boolean secondHalf) {
    KernelCategory there =
        !layer ? category.outsideLayers() : secondHalf ? category.inFeedForward() : category;
    return new PlacedWork(op, there, correctedStartNs, correctedEndNs);
  }
}
