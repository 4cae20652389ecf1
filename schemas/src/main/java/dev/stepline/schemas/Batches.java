package dev.stepline.schemas;

import dev.stepline.schemas.avro.BatchHeader;
import dev.stepline.schemas.avro.CaptureRequest;
import dev.stepline.schemas.avro.InstructionBatch;
import dev.stepline.schemas.avro.KernelBatch;
import dev.stepline.schemas.avro.MetricBatch;
import dev.stepline.schemas.avro.NvmlBatch;
import dev.stepline.schemas.avro.RequestBatch;
import dev.stepline.schemas.avro.RunRecord;
import dev.stepline.schemas.avro.StepBatch;
import dev.stepline.schemas.avro.StreamId;
import dev.stepline.schemas.avro.StreamKind;
import dev.stepline.schemas.avro.StreamState;
import java.util.List;
import org.apache.avro.Schema;
import org.apache.avro.specific.SpecificRecord;
import org.jspecify.annotations.Nullable;

/** What all batch types share. */
public final class Batches {
  public static final int MOST_RANKS = 1024;

  /** Of one instruction stream, untraced ones included. */
  public static final int MOST_TRACED_LAUNCHES = 200_000;

  private static final int NO_RANK = -1;

  private Batches() {}

  public static BatchHeader headerOf(SpecificRecord batch) {
    Schema.Field header = batch.getSchema().getField("header");
    if (header == null) {
      throw new BadInputException(batch.getSchema().getName() + " is not a batch");
    }
    return (BatchHeader) batch.get(header.pos());
  }

  /** The type of the batches of this kind of stream; null when the analysis does not read it. */
  public static @Nullable Class<? extends SpecificRecord> typeOf(StreamKind kind) {
    return switch (kind) {
      case STEPS, BASELINE, OPERATORS -> StepBatch.class;
      case KERNELS -> KernelBatch.class;
      case NVML -> NvmlBatch.class;
      case METRICS -> MetricBatch.class;
      case INSTRUCTIONS -> InstructionBatch.class;
      case REQUESTS -> RequestBatch.class;
      default -> null;
    };
  }

  /** A batch of that stream with no rows. */
  public static SpecificRecord empty(BatchHeader header) {
    return switch (header.getStream().getKind()) {
      case STEPS, BASELINE, OPERATORS ->
          new StepBatch(header, List.of(), List.of(), null, List.of());
      case KERNELS -> new KernelBatch(header, new WorkColumnsCodec.Encoder().build());
      case NVML -> new NvmlBatch(header, List.of(), null);
      case METRICS -> new MetricBatch(header, List.of());
      case INSTRUCTIONS -> new InstructionBatch(header, List.of(), List.of());
      case REQUESTS -> new RequestBatch(header, List.of());
      default -> throw new IllegalArgumentException("no batches for " + header.getStream());
    };
  }

  /** The marker that gives up on a stream, unless a batch of this number or later comes first. */
  public static SpecificRecord abandon(
      String runId, StreamId stream, int epoch, long number, long untilNs) {
    return empty(
        new BatchHeader(
            runId, stream, epoch, number, untilNs, StreamState.ABANDONED, 0L, null, 0L, null));
  }

  /** The marker that gives up waiting for a run's record. It is void if the record has come. */
  public static SpecificRecord abandonRecord(String runId) {
    return abandon(runId, new StreamId(StreamKind.STEPS, NO_RANK), 0, 0, Long.MAX_VALUE);
  }

  public static boolean abandonsRecord(SpecificRecord event) {
    return event instanceof StepBatch batch
        && batch.getHeader().getState() == StreamState.ABANDONED
        && batch.getHeader().getStream().getIndex() == NO_RANK;
  }

  /** The key of a run's record or of a batch. */
  public static String runIdOf(SpecificRecord event) {
    if (event instanceof CaptureRequest request) {
      return request.getRunId();
    }
    return event instanceof RunRecord run ? run.getRunId() : headerOf(event).getRunId();
  }
}
