package dev.stepline.topology;

import java.util.function.Supplier;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.streams.errors.StreamsException;

/**
 * Keeps two kinds of failure apart. One of the store or the producer must take Kafka Streams back
 * to its last commit, and is always a {@link KafkaException}. Any other is one run's own, and ends
 * it.
 */
final class KafkaCalls {
  /** Kafka's default limit, less room for the key and the schema's header. */
  private static final int MOST_VALUE_BYTES = 1_000_000;

  private KafkaCalls() {}

  static <T> T call(Supplier<T> call) {
    try {
      return call.get();
    } catch (KafkaException e) {
      throw e;
    } catch (RuntimeException e) {
      throw new StreamsException(e);
    }
  }

  static void run(Runnable action) {
    call(
        () -> {
          action.run();
          return true;
        });
  }

  /** Kafka refuses a large record only later, on another thread, and that would stop every run. */
  static void requireFits(byte[] value) {
    if (value.length > MOST_VALUE_BYTES) {
      throw new IllegalStateException(
          "a record of " + value.length + " bytes is too large for Kafka");
    }
  }
}
