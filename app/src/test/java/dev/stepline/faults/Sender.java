package dev.stepline.faults;

import dev.stepline.schemas.Batches;
import dev.stepline.schemas.EventSerde;
import dev.stepline.schemas.Topics;
import java.time.Duration;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicReference;
import org.apache.avro.specific.SpecificRecord;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.Producer;
import org.apache.kafka.clients.producer.ProducerConfig;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.clients.producer.RecordMetadata;
import org.apache.kafka.common.header.Headers;
import org.apache.kafka.common.header.internals.RecordHeaders;
import org.apache.kafka.common.serialization.ByteArraySerializer;
import org.apache.kafka.common.serialization.StringSerializer;

/** The harness's own producer. Like an agent's, it waits out a broker that is away. */
final class Sender implements AutoCloseable {
  private final Producer<String, byte[]> producer;
  private final Map<String, Integer> partitionsByRun = new ConcurrentHashMap<>();
  private final AtomicReference<Exception> failure = new AtomicReference<>();

  Sender(String bootstrap) {
    producer =
        new KafkaProducer<>(
            Map.of(
                ProducerConfig.BOOTSTRAP_SERVERS_CONFIG,
                bootstrap,
                ProducerConfig.DELIVERY_TIMEOUT_MS_CONFIG,
                Integer.MAX_VALUE,
                ProducerConfig.MAX_BLOCK_MS_CONFIG,
                600_000,
                ProducerConfig.ENABLE_METRICS_PUSH_CONFIG,
                false),
            new StringSerializer(),
            new ByteArraySerializer());
  }

  static ProducerRecord<String, byte[]> recordOf(String key, SpecificRecord event) {
    Headers headers = new RecordHeaders();
    return new ProducerRecord<>(
        Topics.of(event), null, key, EventSerde.encode(event, headers), headers);
  }

  @SuppressWarnings("FutureReturnValueIgnored") // The callback reports failures.
  void send(SpecificRecord event) {
    String run = Batches.runIdOf(event);
    producer.send(
        recordOf(run, event),
        (written, error) -> {
          failure.compareAndSet(null, error);
          partitionsByRun.put(run, written.partition());
        });
  }

  RecordMetadata sendAndWait(ProducerRecord<String, byte[]> record) throws Exception {
    return producer.send(record).get();
  }

  void flush() {
    producer.flush();
    if (failure.get() != null) {
      throw new AssertionError("the harness could not send its input", failure.get());
    }
  }

  int partitionOf(String run) {
    return partitionsByRun.get(run);
  }

  @Override
  public void close() {
    producer.close(Duration.ZERO);
  }
}
