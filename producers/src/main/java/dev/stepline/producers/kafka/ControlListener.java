package dev.stepline.producers.kafka;

import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.EventCodec;
import dev.stepline.schemas.EventSerde;
import dev.stepline.schemas.KafkaAccess;
import dev.stepline.schemas.Threads;
import dev.stepline.schemas.Topics;
import dev.stepline.schemas.avro.CaptureRequest;
import java.time.Duration;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Consumer;
import org.apache.kafka.clients.consumer.ConsumerConfig;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.OffsetAndTimestamp;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Hands on the capture requests of {@code stepline.control}. */
public final class ControlListener implements AutoCloseable {
  private static final Logger LOG = LoggerFactory.getLogger(ControlListener.class);
  private static final EventSerde<CaptureRequest> SERDE =
      new EventSerde<>(EventCodec.of(CaptureRequest.class));
  private static final Duration LONG_POLL = Duration.ofSeconds(10);
  private static final Duration RETRY_AFTER = Duration.ofSeconds(2);

  private final Thread thread;

  /** It takes what is published from now on, even if Kafka answers only later. */
  ControlListener(KafkaAccess kafka, Consumer<CaptureRequest> taker) {
    long sinceMs = System.currentTimeMillis();
    thread = new Thread(() -> listen(kafka, sinceMs, taker), "stepline-control");
    thread.setDaemon(true);
    thread.start();
  }

  private static void listen(KafkaAccess kafka, long sinceMs, Consumer<CaptureRequest> taker) {
    Map<String, Object> config =
        kafka.config(
            Map.of(
                ConsumerConfig.ISOLATION_LEVEL_CONFIG,
                "read_committed",
                ConsumerConfig.ALLOW_AUTO_CREATE_TOPICS_CONFIG,
                false,
                ConsumerConfig.FETCH_MAX_WAIT_MS_CONFIG,
                (int) LONG_POLL.toMillis(),
                ConsumerConfig.RETRY_BACKOFF_MS_CONFIG,
                500));
    long fromMs = sinceMs;
    while (!Thread.currentThread().isInterrupted()) {
      try (KafkaConsumer<String, byte[]> consumer =
          new KafkaConsumer<>(config, new StringDeserializer(), new ByteArrayDeserializer())) {
        boolean hasTopic = start(consumer, fromMs);
        while (hasTopic) {
          for (ConsumerRecord<String, byte[]> record : consumer.poll(LONG_POLL)) {
            fromMs = Math.max(fromMs, record.timestamp() + 1);
            hand(record, taker);
          }
        }
      } catch (KafkaException e) {
        LOG.debug("the control topic cannot be read", e);
      }
      LockSupport.parkNanos(RETRY_AFTER.toNanos());
    }
  }

  private static boolean start(KafkaConsumer<String, byte[]> consumer, long fromMs) {
    Map<TopicPartition, Long> times = new HashMap<>();
    consumer
        .partitionsFor(Topics.CONTROL)
        .forEach(info -> times.put(new TopicPartition(info.topic(), info.partition()), fromMs));
    if (times.isEmpty()) {
      return false;
    }
    consumer.assign(times.keySet());
    Map<TopicPartition, Long> ends = consumer.endOffsets(times.keySet());
    Map<TopicPartition, OffsetAndTimestamp> found = consumer.offsetsForTimes(times);
    ends.forEach(
        (partition, end) -> {
          OffsetAndTimestamp first = found.get(partition);
          consumer.seek(partition, first == null ? end : first.offset());
        });
    return true;
  }

  private static void hand(ConsumerRecord<String, byte[]> record, Consumer<CaptureRequest> taker) {
    try {
      CaptureRequest request = SERDE.deserialize(record.topic(), record.headers(), record.value());
      if (Topics.isOwnedBy(record.headers(), null)) {
        taker.accept(request);
      }
    } catch (BadInputException e) {
      LOG.warn("skipped offset {} of {}", record.offset(), record.topic(), e);
    }
  }

  @Override
  public void close() {
    Threads.stop(thread, Duration.ZERO);
  }
}
