package dev.stepline.connectors.recording;

import static java.util.Objects.requireNonNull;

import dev.stepline.schemas.Batches;
import dev.stepline.schemas.avro.BatchHeader;
import dev.stepline.schemas.avro.KernelBatch;
import dev.stepline.schemas.avro.RunRecord;
import dev.stepline.schemas.avro.StepBatch;
import dev.stepline.schemas.avro.StreamId;
import dev.stepline.schemas.avro.StreamKind;
import java.time.Instant;
import java.util.HashMap;
import java.util.Map;
import java.util.Objects;
import java.util.stream.Stream;
import org.apache.avro.specific.SpecificRecord;
import org.jspecify.annotations.Nullable;

/** Which part of one run a recording holds. */
public final class RunExtent {
  private final Map<StreamId, StreamExtent> streams = new HashMap<>();
  private final Map<Integer, WholeCaptures> captures = new HashMap<>();
  private @Nullable RunRecord record;
  private long recordPublishedMs;
  private long batches;
  private long firstMs;
  private long lastMs;
  private boolean beganEarlier;

  void addRecord(RunRecord declared, long publishedMs) {
    if (record == null) {
      record = declared;
      recordPublishedMs = publishedMs;
    }
  }

  void addBatch(SpecificRecord batch, long publishedMs) {
    firstMs = batches++ == 0 ? publishedMs : firstMs;
    lastMs = publishedMs;
    BatchHeader header = Batches.headerOf(batch);
    StreamId id = header.getStream();
    if (!batch.getClass().equals(Batches.typeOf(id.getKind()))) {
      return;
    }
    StreamExtent stream = stream(id);
    if (!stream.add(batch, record == null || isLive())) {
      return;
    }
    WholeCaptures rank = capturesOf(id.getIndex());
    if (batch instanceof StepBatch steps && id.getKind() == StreamKind.STEPS) {
      steps.getSteps().forEach(rank::add);
    } else if (batch instanceof KernelBatch work
        && stream.hasBatchesBefore()
        && Objects.equals(header, stream.first())) {
      rank.workBeginsWith(header, Entries.opsOf(work));
    }
    rank.workHasPassed(stream(new StreamId(StreamKind.KERNELS, id.getIndex())).passedNs());
  }

  /**
   * Decides whether what is missing at the start lies before the recording or was lost. Rows before
   * a first batch of number 0 were lost, unless the run was already known before the range.
   */
  void settleStart(long wholeFromMs, long rangeFromMs) {
    boolean knownEarlier = recordPublishedMs < rangeFromMs;
    beganEarlier =
        firstMs < wholeFromMs
            && declared()
                .map(this::stream)
                .anyMatch(
                    stream ->
                        stream.hasBatchesBefore() || (knownEarlier && stream.hasRowsBefore()));
  }

  boolean hasRecord() {
    return record != null;
  }

  public RunRecord record() {
    return requireNonNull(record);
  }

  long batches() {
    return batches;
  }

  /** When its first batch in the recording was published. */
  public Instant first() {
    return Instant.ofEpochMilli(firstMs);
  }

  public Instant last() {
    return Instant.ofEpochMilli(lastMs);
  }

  public boolean isLive() {
    return record().getSettings().getSegmentNs() > 0;
  }

  public boolean beganEarlier() {
    return beganEarlier;
  }

  /** A stream that a later stretch of a run lacks altogether may have ended before it. */
  public boolean hasEnded() {
    return declared()
        .map(this::stream)
        .allMatch(stream -> stream.hasEnded() || (beganEarlier && !stream.isSeen()));
  }

  /** The streams that the analysis waits for. */
  Stream<StreamId> declared() {
    return record().getStreams().stream()
        .filter(id -> Batches.typeOf(id.getKind()) != null)
        .distinct();
  }

  StreamExtent stream(StreamId id) {
    return streams.computeIfAbsent(id, unused -> new StreamExtent());
  }

  WholeCaptures capturesOf(int rank) {
    return captures.computeIfAbsent(rank, unused -> new WholeCaptures());
  }
}
