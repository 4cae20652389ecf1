package dev.stepline.producers.events;

import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.Batches;
import dev.stepline.schemas.EventSerde;
import dev.stepline.schemas.Topics;
import java.time.Duration;
import java.util.Map;
import java.util.concurrent.atomic.AtomicReference;
import org.apache.avro.specific.SpecificRecord;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.Producer;
import org.apache.kafka.clients.producer.ProducerConfig;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.header.Headers;
import org.apache.kafka.common.header.internals.RecordHeaders;
import org.apache.kafka.common.serialization.ByteArraySerializer;
import org.apache.kafka.common.serialization.StringSerializer;
import org.jspecify.annotations.Nullable;

/** Sends events to their topics, keyed by run. */
public final class EventPublisher implements AutoCloseable {
  private static final int TIMEOUT_MS = 20_000;

  private final String bootstrap;
  private final @Nullable String owner;
  private final Producer<String, byte[]> producer;
  private final AtomicReference<@Nullable Exception> failure = new AtomicReference<>();

  /** The owner is the one-off command that will handle the events; null for the service. */
  public EventPublisher(String bootstrap, @Nullable String owner) {
    this.bootstrap = bootstrap;
    this.owner = owner;
    Map<String, Object> config =
        Map.of(
            ProducerConfig.BOOTSTRAP_SERVERS_CONFIG,
            bootstrap,
            ProducerConfig.COMPRESSION_TYPE_CONFIG,
            "zstd",
            ProducerConfig.BUFFER_MEMORY_CONFIG,
            8 << 20,
            ProducerConfig.MAX_BLOCK_MS_CONFIG,
            TIMEOUT_MS,
            ProducerConfig.REQUEST_TIMEOUT_MS_CONFIG,
            TIMEOUT_MS / 2,
            ProducerConfig.DELIVERY_TIMEOUT_MS_CONFIG,
            TIMEOUT_MS,
            ProducerConfig.ENABLE_METRICS_PUSH_CONFIG,
            false);
    producer = new KafkaProducer<>(config, new StringSerializer(), new ByteArraySerializer());
  }

  @SuppressWarnings("FutureReturnValueIgnored") // The callback reports failures.
  public void send(SpecificRecord event) {
    throwIfFailed();
    Headers headers = new RecordHeaders();
    Topics.markOwner(headers, owner);
    byte[] value = EventSerde.encode(event, headers);
    producer.send(
        new ProducerRecord<>(Topics.of(event), null, Batches.runIdOf(event), value, headers),
        (written, error) -> failure.compareAndSet(null, error));
  }

  /** Returns once the broker has everything. */
  public void flush() {
    producer.flush();
    throwIfFailed();
  }

  private void throwIfFailed() {
    Exception error = failure.get();
    if (error != null) {
      throw BadInputException.of("Kafka at " + bootstrap, error);
    }
  }

  @Override
  public void close() {
    producer.close(Duration.ZERO);
  }
}
