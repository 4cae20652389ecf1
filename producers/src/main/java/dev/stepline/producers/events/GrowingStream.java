package dev.stepline.producers.events;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.stepline.schemas.Batches;
import dev.stepline.schemas.avro.BatchHeader;
import dev.stepline.schemas.avro.InstructionBatch;
import dev.stepline.schemas.avro.StreamId;
import dev.stepline.schemas.avro.StreamState;
import java.util.UUID;
import java.util.function.Consumer;
import org.apache.avro.specific.SpecificRecord;

/** Numbers the instruction batches of a source that is still being written. */
final class GrowingStream {
  private final StreamId id;
  private final Consumer<Consumer<InstructionBatch>> source;

  /** Its content is not known when the run's id is, and the service ignores an id that it knows. */
  private final String nonce = UUID.randomUUID().toString();

  private long number;

  GrowingStream(StreamId id, Consumer<Consumer<InstructionBatch>> source) {
    this.id = id;
    this.source = source;
  }

  StreamId id() {
    return id;
  }

  byte[] nonce() {
    return nonce.getBytes(UTF_8);
  }

  /** If the source fails, the stream is still finished, so that the run ends with what it has. */
  void send(String runId, Consumer<SpecificRecord> taker) {
    try {
      source.accept(
          batch ->
              taker.accept(
                  new InstructionBatch(
                      header(runId, StreamState.OPEN), batch.getParts(), batch.getSteps())));
    } finally {
      taker.accept(Batches.empty(header(runId, StreamState.FINISHED)));
    }
  }

  private BatchHeader header(String runId, StreamState state) {
    return new BatchHeader(
        runId, id, 0, number++, BatchStream.NO_WATERMARK_NS, state, 0L, null, 0L, null);
  }
}
