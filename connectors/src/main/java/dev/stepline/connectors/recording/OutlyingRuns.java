package dev.stepline.connectors.recording;

import static java.util.Objects.requireNonNull;

import dev.stepline.schemas.KafkaAccess;
import dev.stepline.schemas.Topics;
import dev.stepline.schemas.avro.KafkaPlace;
import dev.stepline.schemas.avro.RecordingEntry;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import org.apache.kafka.clients.consumer.CloseOptions;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.TopicPartition;
import org.jspecify.annotations.Nullable;

/**
 * Finds the record of a run that was published outside a time range. It keeps only where each lies,
 * as a fleet's records would not fit in memory.
 */
final class OutlyingRuns implements AutoCloseable {
  private static final Duration POLL = Duration.ofMillis(100);
  private static final Duration GIVE_UP_AFTER = Duration.ofSeconds(20);

  private record Key(@Nullable String runId, @Nullable String owner) {
    static Key of(ConsumerRecord<byte[], byte[]> record) {
      return new Key(Entries.keyOf(record), Entries.ownerOf(record));
    }
  }

  private final KafkaConsumer<byte[], byte[]> consumer;
  private final Slice slice;
  private final Map<Key, KafkaPlace> places = new HashMap<>();

  OutlyingRuns(KafkaAccess kafka, Slice slice) {
    this.consumer = InputTopics.consumer(kafka);
    this.slice = slice;
  }

  /** Looks through all that the runs topic holds now. */
  void index() {
    List<TopicPartition> partitions = InputTopics.partitionsOf(consumer, List.of(Topics.RUNS));
    Map<TopicPartition, Long> starts = consumer.beginningOffsets(partitions);
    consumer
        .endOffsets(partitions)
        .forEach(
            (partition, end) ->
                read(partition, requireNonNull(starts.get(partition)), end, this::note));
  }

  /** Takes any record that has been read, and remembers it if it may be needed. */
  void note(ConsumerRecord<byte[], byte[]> record) {
    if (record.topic().equals(Topics.RUNS)
        && !slice.holdsTime(record.timestamp())
        && slice.holdsRun(Entries.keyOf(record))
        && !places.containsKey(Key.of(record))
        && Entries.eventOf(Entries.of(record).getContent()) != null) {
      places.put(
          Key.of(record), new KafkaPlace(record.topic(), record.partition(), record.offset()));
    }
  }

  /** Gives the outlying record of this one's run, the first time that it is asked for. */
  void fetchFor(ConsumerRecord<byte[], byte[]> record, Consumer<RecordingEntry> taker) {
    KafkaPlace place = places.remove(Key.of(record));
    if (place != null) {
      read(
          new TopicPartition(place.getTopic(), place.getPartition()),
          place.getOffset(),
          place.getOffset() + 1,
          found -> {
            RecordingEntry entry = Entries.of(found);
            entry.setPlace(null);
            taker.accept(entry);
          });
    }
  }

  private void read(
      TopicPartition partition,
      long from,
      long end,
      Consumer<ConsumerRecord<byte[], byte[]>> taker) {
    consumer.assign(List.of(partition));
    consumer.seek(partition, from);
    long heardNs = System.nanoTime();
    for (long at = from; at < end; at = consumer.position(partition)) {
      for (ConsumerRecord<byte[], byte[]> record : consumer.poll(POLL)) {
        if (record.offset() < end) {
          taker.accept(record);
        }
      }
      if (consumer.position(partition) > at) {
        heardNs = System.nanoTime();
      } else if (System.nanoTime() - heardNs > GIVE_UP_AFTER.toNanos()) {
        throw new KafkaException("no records came for " + GIVE_UP_AFTER.toSeconds() + " s");
      }
    }
  }

  @Override
  public void close() {
    consumer.close(CloseOptions.timeout(Duration.ZERO));
  }
}
