package dev.stepline.analysis.reconcile;

import dev.stepline.schemas.WorkRows;
import dev.stepline.schemas.avro.WorkChunk;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * A chunk of a step that is being published, with its rows, which several stages read.
 *
 * @param decoded null in a step too large to hold as rows, whose stages each decode it again
 */
public record OpenChunk(WorkChunk stored, @Nullable WorkRows decoded) {
  private static final int MOST_HELD_ROWS = 16_384;

  /** Opens the chunks of one rank's step. */
  public static List<OpenChunk> of(List<WorkChunk> chunks) {
    List<OpenChunk> opened = new ArrayList<>(chunks.size());
    long rows = 0;
    for (WorkChunk chunk : chunks) {
      rows += chunk.getWork().getRows();
      opened.add(
          new OpenChunk(chunk, rows <= MOST_HELD_ROWS ? new WorkRows(chunk.getWork()) : null));
    }
    return opened;
  }

  public WorkRows rows() {
    return decoded != null ? decoded : new WorkRows(stored.getWork());
  }

  OpenChunk moved(ByteBuffer startShiftsNs, ByteBuffer durationChangesNs) {
    return new OpenChunk(
        new WorkChunk(
            stored.getRank(), stored.getStep(), stored.getWork(), startShiftsNs, durationChangesNs),
        decoded);
  }
}
