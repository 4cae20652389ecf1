package dev.stepline.connectors.folder;

import dev.stepline.schemas.GpuOp;
import dev.stepline.schemas.LongColumn;
import dev.stepline.schemas.WorkColumnsCodec;
import dev.stepline.schemas.avro.WorkChunk;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;

/**
 * A piece of GPU work with its corrected times, which equal the measured ones when uncorrected.
 *
 * @param row its place in launch order, counted through all the chunks of its step
 */
public record PlacedOp(GpuOp op, long correctedStartNs, long correctedDurationNs, int row) {
  /** The work in a chunk by GPU start. Launches with no work are left out. */
  static List<PlacedOp> inStartOrder(WorkChunk chunk, int firstRow) {
    List<PlacedOp> placed = new ArrayList<>();

    var shifts = new LongColumn.Reader(chunk.getStartShiftNs());
    var changes = new LongColumn.Reader(chunk.getDurationChangeNs());
    for (GpuOp op : WorkColumnsCodec.decode(chunk.getWork())) {
      placed.add(
          new PlacedOp(
              op,
              op.startNs() + shifts.next(),
              op.durationNs() + changes.next(),
              firstRow + placed.size()));
    }
    placed.removeIf(each -> each.op().kind() == GpuOp.Kind.MISSING);
    placed.sort(Comparator.comparingLong(each -> each.op().startNs()));
    return placed;
  }
}
