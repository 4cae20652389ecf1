package dev.stepline.connectors.recording;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import dev.stepline.schemas.AvroBlocks;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.Batches;
import dev.stepline.schemas.EventSerde;
import dev.stepline.schemas.GpuOp;
import dev.stepline.schemas.RecordingFile;
import dev.stepline.schemas.Topics;
import dev.stepline.schemas.WorkColumnsCodec;
import dev.stepline.schemas.avro.KafkaPlace;
import dev.stepline.schemas.avro.KernelBatch;
import dev.stepline.schemas.avro.MetricBatch;
import dev.stepline.schemas.avro.NvmlBatch;
import dev.stepline.schemas.avro.RawHeader;
import dev.stepline.schemas.avro.RawMessage;
import dev.stepline.schemas.avro.RecordingEntry;
import dev.stepline.schemas.avro.RequestBatch;
import dev.stepline.schemas.avro.StepBatch;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.List;
import org.apache.avro.specific.SpecificRecord;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.header.Header;
import org.apache.kafka.common.header.Headers;
import org.apache.kafka.common.header.internals.RecordHeaders;
import org.jspecify.annotations.Nullable;

/** Kafka's records as the entries of a recording, and back. */
public final class Entries {
  /** Eight times what a broker takes by default, and well within a block. */
  public static final int MOST_MESSAGE_BYTES = AvroBlocks.MOST_BLOCK_BYTES / 2;

  private static final int HEAD_BYTES = 1024;

  private Entries() {}

  /** An event, unless that would change what a topology makes of the record. */
  static RecordingEntry of(ConsumerRecord<byte[], byte[]> record) {
    RawMessage raw = rawOf(record);
    SpecificRecord event = hasOurSchema(record) ? decode(raw) : null;
    RecordingEntry entry = RecordingFile.entry(record.timestamp(), event == null ? raw : event);
    entry.setPlace(new KafkaPlace(record.topic(), record.partition(), record.offset()));
    entry.setOwner(ownerOf(record));
    return entry;
  }

  static @Nullable String keyOf(ConsumerRecord<byte[], byte[]> record) {
    return textOf(record.key());
  }

  static @Nullable String ownerOf(ConsumerRecord<byte[], byte[]> record) {
    Header owner = record.headers().lastHeader(Topics.OWNER_HEADER);
    return owner == null ? null : textOf(owner.value());
  }

  private static @Nullable String textOf(byte @Nullable [] bytes) {
    return bytes == null ? null : new String(bytes, 0, Math.min(bytes.length, HEAD_BYTES), UTF_8);
  }

  private static boolean hasOurSchema(ConsumerRecord<byte[], byte[]> record) {
    return record.value() != null
        && requireNonNull(Topics.CODECS.get(record.topic())).wrote(record.value());
  }

  static boolean isTooLarge(ConsumerRecord<byte[], byte[]> record) {
    long bytes = (long) record.serializedKeySize() + record.serializedValueSize();
    for (Header header : record.headers()) {
      bytes +=
          16L + 3L * header.key().length() + (header.value() == null ? 0 : header.value().length);
    }
    return bytes > MOST_MESSAGE_BYTES;
  }

  private static RawMessage rawOf(ConsumerRecord<byte[], byte[]> record) {
    if (isTooLarge(record)) {
      return new RawMessage(
          record.topic(), headOf(record.key()), headOf(record.value()), List.of());
    }
    return new RawMessage(
        record.topic(),
        wrap(record.key()),
        wrap(record.value()),
        Arrays.stream(record.headers().toArray())
            .map(header -> new RawHeader(header.key(), wrap(header.value())))
            .toList());
  }

  /** The event that a topology would find in it; null when it would reject it. */
  public static @Nullable SpecificRecord eventOf(Object content) {
    return content instanceof RawMessage raw ? decode(raw) : (SpecificRecord) content;
  }

  /** None when the columns are bad, for which the analysis will reject the batch. */
  static List<GpuOp> opsOf(KernelBatch batch) {
    try {
      return WorkColumnsCodec.decode(batch.getWork());
    } catch (BadInputException e) {
      return List.of();
    }
  }

  /** The rows that a header's count goes by. */
  static long rowsOf(SpecificRecord batch) {
    if (batch instanceof KernelBatch work) {
      return opsOf(work).stream().filter(op -> op.kind() != GpuOp.Kind.MISSING).count();
    } else if (batch instanceof StepBatch steps) {
      return steps.getSteps().size();
    } else if (batch instanceof NvmlBatch samples) {
      return samples.getSamples().size();
    } else if (batch instanceof RequestBatch requests) {
      return requests.getRequests().size();
    }
    // Instruction streams keep no count.
    return batch instanceof MetricBatch samples ? samples.getSamples().size() : 0;
  }

  static @Nullable String keyOf(RecordingEntry entry) {
    return entry.getContent() instanceof RawMessage raw
        ? textOf(unwrap(raw.getKey()))
        : Batches.runIdOf((SpecificRecord) entry.getContent());
  }

  private static @Nullable SpecificRecord decode(RawMessage raw) {
    if (!Topics.ANALYSED.contains(raw.getTopic())) {
      return null;
    }
    try {
      SpecificRecord event =
          new EventSerde<>(requireNonNull(Topics.CODECS.get(raw.getTopic())))
              .deserialize(raw.getTopic(), headersOf(raw), unwrap(raw.getValue()));
      return Arrays.equals(Batches.runIdOf(event).getBytes(UTF_8), unwrap(raw.getKey()))
          ? event
          : null;
    } catch (BadInputException unreadable) {
      return null;
    }
  }

  /** An event or a raw message as a record for the service, to be published now. */
  public static ProducerRecord<byte[], byte[]> toKafka(SpecificRecord content) {
    if (content instanceof RawMessage raw) {
      return new ProducerRecord<>(
          raw.getTopic(),
          null,
          unwrap(raw.getKey()),
          unwrap(raw.getValue()),
          headersOf(raw).remove(Topics.OWNER_HEADER));
    }
    Headers headers = new RecordHeaders();
    byte[] value = EventSerde.encode(content, headers);
    return new ProducerRecord<>(
        Topics.of(content), null, Batches.runIdOf(content).getBytes(UTF_8), value, headers);
  }

  private static Headers headersOf(RawMessage raw) {
    Headers headers = new RecordHeaders();
    raw.getHeaders().forEach(header -> headers.add(header.getName(), unwrap(header.getValue())));
    return headers;
  }

  private static @Nullable ByteBuffer headOf(byte @Nullable [] bytes) {
    return bytes == null ? null : ByteBuffer.wrap(bytes, 0, Math.min(bytes.length, HEAD_BYTES));
  }

  private static @Nullable ByteBuffer wrap(byte @Nullable [] bytes) {
    return bytes == null ? null : ByteBuffer.wrap(bytes);
  }

  private static byte @Nullable [] unwrap(@Nullable ByteBuffer buffer) {
    if (buffer == null) {
      return null;
    }
    byte[] bytes = new byte[buffer.remaining()];
    buffer.duplicate().get(bytes);
    return bytes;
  }
}
