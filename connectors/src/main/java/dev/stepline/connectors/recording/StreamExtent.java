package dev.stepline.connectors.recording;

import static java.util.Objects.requireNonNullElse;

import dev.stepline.schemas.Batches;
import dev.stepline.schemas.avro.BatchHeader;
import dev.stepline.schemas.avro.StreamId;
import dev.stepline.schemas.avro.StreamState;
import org.apache.avro.specific.SpecificRecord;
import org.jspecify.annotations.Nullable;

/** Which part of one stream a recording holds. It counts batches as the analysis does. */
final class StreamExtent {
  private @Nullable BatchHeader first;
  private boolean rowsLieBefore;
  private int epoch = -1;
  private long nextNumber;
  private long watermarkNs = Long.MIN_VALUE + 1;
  private long givenUpUntilNs = Long.MIN_VALUE;
  private boolean seen;
  private boolean ended;

  /** False for a batch that the analysis would pass over. */
  boolean add(SpecificRecord batch, boolean live) {
    BatchHeader header = Batches.headerOf(batch);
    boolean overtaken =
        header.getEpoch() == epoch ? header.getNumber() < nextNumber : header.getEpoch() < epoch;
    if (ended || overtaken || header.getNumber() < 0 || header.getEpoch() < 0) {
      return false;
    }
    seen = true;
    if (header.getState() == StreamState.ABANDONED) {
      givenUpUntilNs = Math.max(givenUpUntilNs, header.getWatermarkNs());
      ended = !live || header.getWatermarkNs() == Long.MAX_VALUE;
      return true;
    }
    if (first == null) {
      first = header;
      rowsLieBefore =
          requireNonNullElse(header.getRowsSoFar(), 0L)
              > Entries.rowsOf(batch) + header.getRowsLeftOut();
    }
    epoch = header.getEpoch();
    nextNumber = header.getNumber() + 1;
    watermarkNs = Math.max(watermarkNs, header.getWatermarkNs());
    ended = header.getState() == StreamState.FINISHED;
    return true;
  }

  /** The header of its first batch that is not a marker. */
  @Nullable BatchHeader first() {
    return first;
  }

  boolean hasBatchesBefore() {
    return first != null && first.getNumber() > 0;
  }

  boolean hasRowsBefore() {
    return rowsLieBefore;
  }

  boolean isSeen() {
    return seen;
  }

  boolean hasEnded() {
    return ended;
  }

  /** Its rows before this time have come, or have been given up on. */
  long passedNs() {
    return ended ? Long.MAX_VALUE : Math.max(watermarkNs, givenUpUntilNs);
  }

  /** The batch that would have ended it where the recording does. */
  SpecificRecord ending(String runId, StreamId id) {
    return Batches.empty(
        new BatchHeader(
            runId,
            id,
            Math.max(0, epoch),
            nextNumber,
            watermarkNs,
            StreamState.FINISHED,
            0L,
            null,
            0L,
            null));
  }
}
