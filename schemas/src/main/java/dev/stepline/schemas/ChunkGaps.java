package dev.stepline.schemas;

import dev.stepline.schemas.avro.RequestRecord;
import java.nio.ByteBuffer;
import java.util.function.LongConsumer;

/** The gaps between a reply's chunks: a {@link LongColumn} of microseconds. */
public final class ChunkGaps {

  /** Later gaps are not kept, so that a request's record stays under its size limit. */
  public static final int MOST_KEPT = 24_000;

  private static final long NS_PER_US = 1000;

  private final LongColumn.Writer column = new LongColumn.Writer();
  private int count;

  public void add(long gapNs) {
    if (count < MOST_KEPT) {
      column.add((gapNs + NS_PER_US / 2) / NS_PER_US);
      count++;
    }
  }

  public ByteBuffer toBytes() {
    return column.toBytes();
  }

  /** Gives each kept gap in order, in nanoseconds. */
  public static void forEach(RequestRecord request, LongConsumer takeNs) {
    LongColumn.Reader reader = new LongColumn.Reader(request.getChunkGaps());
    for (int left = Math.min(request.getChunks() - 1, MOST_KEPT); left > 0; left--) {
      takeNs.accept(reader.next() * NS_PER_US);
    }
  }
}
