package dev.stepline.producers.events;

import static java.util.Objects.requireNonNullElse;

import dev.stepline.producers.spool.Sequence;
import dev.stepline.schemas.Batches;
import dev.stepline.schemas.EventCodec;
import dev.stepline.schemas.WorkColumnsCodec;
import dev.stepline.schemas.avro.BaselineStep;
import dev.stepline.schemas.avro.BatchHeader;
import dev.stepline.schemas.avro.GpuSample;
import dev.stepline.schemas.avro.InstructionBatch;
import dev.stepline.schemas.avro.KernelBatch;
import dev.stepline.schemas.avro.NvmlBatch;
import dev.stepline.schemas.avro.OperatorEntry;
import dev.stepline.schemas.avro.RankStatus;
import dev.stepline.schemas.avro.RecordedEvent;
import dev.stepline.schemas.avro.RequestBatch;
import dev.stepline.schemas.avro.RequestRecord;
import dev.stepline.schemas.avro.StepBatch;
import dev.stepline.schemas.avro.StepMark;
import dev.stepline.schemas.avro.StreamId;
import dev.stepline.schemas.avro.StreamKind;
import dev.stepline.schemas.avro.StreamState;
import dev.stepline.schemas.avro.WorkColumns;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.function.BiFunction;
import java.util.function.Function;
import java.util.function.ToIntFunction;
import org.apache.avro.specific.SpecificRecord;
import org.jspecify.annotations.Nullable;

/** Cuts one stream's rows into numbered batches with watermarks. The last batch says so. */
final class BatchStream<T extends SpecificRecord> {
  private static final int BATCH_BYTES = 256 * 1024;

  /** More than a step, baseline or sample takes, apart from its text. */
  private static final int ROW_BYTES = 200;

  static final long NO_WATERMARK_NS = Long.MIN_VALUE + 1;

  private final StreamId id;
  private final Sequence<T> rows;
  private final ToIntFunction<T> bytesOf;
  private final Function<T, @Nullable Long> timeOf;
  private final BiFunction<BatchHeader, List<T>, SpecificRecord> wrap;

  private BatchStream(
      StreamId id,
      Sequence<T> rows,
      ToIntFunction<T> bytesOf,
      Function<T, @Nullable Long> timeOf,
      BiFunction<BatchHeader, List<T>, SpecificRecord> wrap) {
    this.id = id;
    this.rows = rows;
    this.bytesOf = bytesOf;
    this.timeOf = timeOf;
    this.wrap = wrap;
  }

  /** The status, if there is one, goes with the first batch. */
  static BatchStream<StepMark> ofSteps(
      int rank, Sequence<StepMark> steps, @Nullable RankStatus status) {
    return new BatchStream<>(
        new StreamId(StreamKind.STEPS, rank),
        steps,
        step -> rowBytes(step.getRange()),
        StepMark::getBeginNs,
        (header, rows) ->
            new StepBatch(
                header, rows, List.of(), header.getNumber() == 0 ? status : null, List.of()));
  }

  static BatchStream<BaselineStep> ofBaseline(int rank, Sequence<BaselineStep> steps) {
    return new BatchStream<>(
        new StreamId(StreamKind.BASELINE, rank),
        steps,
        step -> rowBytes(step.getMismatch()) + 10 * step.getWallsNs().size(),
        step -> null,
        (header, rows) -> new StepBatch(header, List.of(), rows, null, List.of()));
  }

  static BatchStream<GpuSample> ofSamples(int source, Sequence<GpuSample> samples) {
    return new BatchStream<>(
        new StreamId(StreamKind.NVML, source),
        samples,
        sample -> rowBytes(sample.getName()) + rowBytes(sample.getUuid()),
        GpuSample::getTimeNs,
        (header, rows) -> new NvmlBatch(header, rows, null));
  }

  /** The tables of all ranks are one stream. */
  static BatchStream<OperatorEntry> ofOperators(Sequence<OperatorEntry> entries) {
    return new BatchStream<>(
        new StreamId(StreamKind.OPERATORS, 0),
        entries,
        entry -> EventCodec.of(OperatorEntry.class).encode(entry).length,
        entry -> null,
        (header, rows) -> new StepBatch(header, List.of(), List.of(), null, rows));
  }

  static BatchStream<RequestRecord> ofRequests(Sequence<RequestRecord> requests) {
    return new BatchStream<>(
        new StreamId(StreamKind.REQUESTS, 0),
        requests,
        request -> EventCodec.of(RequestRecord.class).encode(request).length,
        request -> null,
        RequestBatch::new);
  }

  /** Each element is a whole batch already. */
  static BatchStream<WorkColumns> ofWork(int rank, Sequence<WorkColumns> work) {
    return new BatchStream<>(
        new StreamId(StreamKind.KERNELS, rank),
        work,
        columns -> BATCH_BYTES,
        WorkColumnsCodec::lastLaunchNs,
        (header, rows) ->
            new KernelBatch(
                header, rows.isEmpty() ? new WorkColumnsCodec.Encoder().build() : rows.get(0)));
  }

  /** Each element is a whole batch but for its header. */
  static BatchStream<InstructionBatch> ofInstructions(
      int rank, Sequence<InstructionBatch> batches) {
    return new BatchStream<>(
        new StreamId(StreamKind.INSTRUCTIONS, rank),
        batches,
        batch -> BATCH_BYTES,
        batch -> null,
        (header, rows) ->
            new InstructionBatch(header, rows.get(0).getParts(), rows.get(0).getSteps()));
  }

  /** Batches as a live producer cut them. They keep their numbers, so every loss still shows. */
  static BatchStream<RecordedEvent> ofRecorded(StreamId id, Sequence<RecordedEvent> batches) {
    return new BatchStream<>(
        id,
        batches,
        recorded -> BATCH_BYTES,
        recorded -> Batches.headerOf((SpecificRecord) recorded.getEvent()).getWatermarkNs(),
        (header, rows) -> {
          SpecificRecord batch = (SpecificRecord) rows.get(0).getEvent();
          BatchHeader own = Batches.headerOf(batch);
          own.setRunId(header.getRunId());
          own.setState(own.getState() == StreamState.OPEN ? header.getState() : own.getState());
          return batch;
        });
  }

  private static int rowBytes(@Nullable String text) {
    return ROW_BYTES + (text == null ? 0 : 3 * text.length());
  }

  StreamId id() {
    return id;
  }

  long rows() {
    return rows.size();
  }

  byte[] digest() {
    return rows.digest();
  }

  Reader reader(String runId) {
    return new Reader(runId);
  }

  /** One pass over the stream. */
  final class Reader {
    private final String runId;
    private final Iterator<T> unread = rows.iterator();
    private long number;
    private long rowsRead;
    private long watermarkNs = NO_WATERMARK_NS;

    private Reader(String runId) {
      this.runId = runId;
    }

    SpecificRecord next() {
      List<T> batch = new ArrayList<>();
      for (int bytes = 0; bytes < BATCH_BYTES && unread.hasNext(); ) {
        T row = unread.next();
        batch.add(row);
        bytes += bytesOf.applyAsInt(row);
        watermarkNs = Math.max(watermarkNs, requireNonNullElse(timeOf.apply(row), NO_WATERMARK_NS));
      }
      rowsRead += batch.size();
      StreamState state = isFinished() ? StreamState.FINISHED : StreamState.OPEN;
      return wrap.apply(
          new BatchHeader(runId, id, 0, number++, watermarkNs, state, 0L, null, 0L, null), batch);
    }

    boolean isFinished() {
      return !unread.hasNext();
    }

    long watermarkNs() {
      return watermarkNs;
    }

    long rowsRead() {
      return rowsRead;
    }
  }
}
