package dev.stepline.connectors.recording;

import static java.util.Objects.requireNonNull;

import dev.stepline.schemas.KafkaAccess;
import dev.stepline.schemas.Progress;
import dev.stepline.schemas.Topics;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.Collection;
import java.util.Comparator;
import java.util.Deque;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.PriorityQueue;
import java.util.Queue;
import java.util.Set;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;
import java.util.stream.Collectors;
import org.apache.kafka.clients.consumer.CloseOptions;
import org.apache.kafka.clients.consumer.ConsumerConfig;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.OffsetOutOfRangeException;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;

/**
 * Reads the committed records of the input topics with no group, so it leaves nothing on the
 * cluster. Partitions are merged by time of publishing: any start of the result is then a stretch
 * of time, not one topic without the others.
 */
final class InputTopics implements AutoCloseable {
  private static final Duration POLL = Duration.ofMillis(100);
  private static final Duration GIVE_UP_AFTER = Duration.ofSeconds(20);

  /** A host whose clock is this far ahead does not end a range early for the others. */
  private static final Duration MOST_CLOCK_LEAD = Duration.ofMinutes(15);

  private static final Comparator<ConsumerRecord<byte[], byte[]>> BY_TIME =
      Comparator.<ConsumerRecord<byte[], byte[]>>comparingLong(ConsumerRecord::timestamp)
          .thenComparing(record -> Topics.ANALYSED.indexOf(record.topic()))
          .thenComparing(ConsumerRecord::partition);

  private final KafkaConsumer<byte[], byte[]> consumer;
  private final Slice slice;
  private final Consumer<TopicPartition> gaps;
  private final Map<TopicPartition, Deque<ConsumerRecord<byte[], byte[]>>> waiting =
      new HashMap<>();
  private final Map<TopicPartition, Long> given = new HashMap<>();

  InputTopics(KafkaAccess kafka, Slice slice, Consumer<TopicPartition> gaps) {
    this.consumer = consumer(kafka);
    this.slice = slice;
    this.gaps = gaps;
  }

  static KafkaConsumer<byte[], byte[]> consumer(KafkaAccess kafka) {
    Map<String, Object> config = new HashMap<>();
    config.put(ConsumerConfig.ISOLATION_LEVEL_CONFIG, "read_committed");
    config.put(ConsumerConfig.ENABLE_AUTO_COMMIT_CONFIG, false);
    config.put(ConsumerConfig.AUTO_OFFSET_RESET_CONFIG, "none");
    config.put(ConsumerConfig.ALLOW_AUTO_CREATE_TOPICS_CONFIG, false);
    config.put(ConsumerConfig.MAX_POLL_RECORDS_CONFIG, 32);
    config.put(ConsumerConfig.FETCH_MAX_BYTES_CONFIG, 8 << 20);
    config.put(ConsumerConfig.FETCH_MAX_WAIT_MS_CONFIG, 20);
    config.put(ConsumerConfig.DEFAULT_API_TIMEOUT_MS_CONFIG, (int) GIVE_UP_AFTER.toMillis());
    Map<String, Object> all = kafka.config(config);
    all.remove(ConsumerConfig.GROUP_INSTANCE_ID_CONFIG);
    try {
      return new KafkaConsumer<>(all, new ByteArrayDeserializer(), new ByteArrayDeserializer());
    } catch (KafkaException e) {
      throw kafka.refusal(e);
    }
  }

  static List<TopicPartition> partitionsOf(KafkaConsumer<?, ?> consumer, List<String> topics) {
    return topics.stream()
        .flatMap(topic -> consumer.partitionsFor(topic).stream())
        .map(info -> new TopicPartition(info.topic(), info.partition()))
        .toList();
  }

  /** Whether Kafka has deleted none of the records. */
  boolean areUntrimmed() {
    return consumer.beginningOffsets(partitionsOf(consumer, Topics.ANALYSED)).values().stream()
        .allMatch(offset -> offset == 0);
  }

  /** Call it before the first read. Other partitions start where the slice does. */
  void resumeAt(Map<TopicPartition, Long> offsets) {
    given.putAll(offsets);
  }

  /**
   * Gives the records up to where the partitions end now, some from outside the slice among them.
   *
   * @param goOn asked several times a second
   * @return false when it was told to stop first
   */
  boolean readToEnd(
      Consumer<ConsumerRecord<byte[], byte[]>> taker, BooleanSupplier goOn, Progress progress) {
    assignNewPartitions();
    Map<TopicPartition, Long> ends = new HashMap<>(consumer.endOffsets(waiting.keySet()));
    if (slice.hasEnd()) {
      ends.putAll(offsetsAt(ends.keySet(), slice.toMs() + MOST_CLOCK_LEAD.toMillis()));
    }
    long total =
        ends.entrySet().stream()
            .mapToLong(end -> Math.max(0, end.getValue() - consumer.position(end.getKey())))
            .sum();
    Queue<ConsumerRecord<byte[], byte[]>> heads = new PriorityQueue<>(BY_TIME);
    Set<TopicPartition> headless = new HashSet<>(ends.keySet());
    try (Progress.Task task = progress.start("Reading Kafka", total)) {
      for (long done = 1; findHeads(headless, ends, heads, goOn); done++) {
        ConsumerRecord<byte[], byte[]> next = heads.poll();
        if (next == null) {
          return true;
        }
        taker.accept(next);
        task.reach(done);
        headless.add(new TopicPartition(next.topic(), next.partition()));
      }
    }
    // A later read begins with these.
    heads.forEach(
        head -> waitingIn(new TopicPartition(head.topic(), head.partition())).addFirst(head));
    return false;
  }

  /** Moves the next record of each of these partitions to the heads, unless it is at its end. */
  private boolean findHeads(
      Set<TopicPartition> headless,
      Map<TopicPartition, Long> ends,
      Queue<ConsumerRecord<byte[], byte[]>> heads,
      BooleanSupplier goOn) {
    long heardNs = System.nanoTime();
    while (goOn.getAsBoolean()) {
      headless.removeIf(
          partition -> takeHead(partition, requireNonNull(ends.get(partition)), heads));
      if (headless.isEmpty()) {
        return true;
      }
      long before = headless.stream().mapToLong(consumer::position).sum();
      poll();
      if (headless.stream().mapToLong(consumer::position).sum() != before) {
        heardNs = System.nanoTime();
      } else if (System.nanoTime() - heardNs > GIVE_UP_AFTER.toNanos()) {
        throw new KafkaException("no records came for " + GIVE_UP_AFTER.toSeconds() + " s");
      }
    }
    return false;
  }

  private boolean takeHead(
      TopicPartition partition, long end, Queue<ConsumerRecord<byte[], byte[]>> heads) {
    Deque<ConsumerRecord<byte[], byte[]>> records = waitingIn(partition);
    if (records.isEmpty()) {
      consumer.resume(List.of(partition));
      return consumer.position(partition) >= end;
    } else if (records.getFirst().offset() < end) {
      heads.add(records.removeFirst());
    }
    return true;
  }

  private void poll() {
    try {
      ConsumerRecords<byte[], byte[]> records = consumer.poll(POLL);
      records
          .partitions()
          .forEach(partition -> waitingIn(partition).addAll(records.records(partition)));
      consumer.pause(records.partitions());
    } catch (OffsetOutOfRangeException e) {
      e.partitions().forEach(this::startOver);
    }
  }

  private Deque<ConsumerRecord<byte[], byte[]>> waitingIn(TopicPartition partition) {
    return waiting.computeIfAbsent(partition, unused -> new ArrayDeque<>());
  }

  private void startOver(TopicPartition partition) {
    gaps.accept(partition);
    consumer.seekToBeginning(List.of(partition));
  }

  private void assignNewPartitions() {
    List<TopicPartition> added =
        partitionsOf(consumer, Topics.ANALYSED).stream()
            .filter(partition -> !waiting.containsKey(partition))
            .toList();
    if (added.isEmpty()) {
      return;
    }
    Map<TopicPartition, Long> ends = consumer.endOffsets(added);
    Map<TopicPartition, Long> starts =
        new HashMap<>(slice.hasStart() ? ends : consumer.beginningOffsets(added));
    if (slice.hasStart()) {
      starts.putAll(offsetsAt(added, slice.fromMs()));
    }
    added.forEach(this::waitingIn);
    consumer.assign(waiting.keySet());
    for (TopicPartition partition : added) {
      Long resumed = given.get(partition);
      if (resumed != null && resumed > requireNonNull(ends.get(partition))) {
        startOver(partition);
      } else {
        consumer.seek(partition, resumed != null ? resumed : requireNonNull(starts.get(partition)));
      }
    }
  }

  /** The first record from this time on, of each partition that has one. */
  private Map<TopicPartition, Long> offsetsAt(Collection<TopicPartition> partitions, long timeMs) {
    Map<TopicPartition, Long> offsets = new HashMap<>();
    consumer
        .offsetsForTimes(
            partitions.stream()
                .collect(Collectors.toMap(each -> each, each -> Math.max(0, timeMs))))
        .forEach(
            (partition, found) ->
                offsets.compute(partition, (key, none) -> found == null ? null : found.offset()));
    return offsets;
  }

  @Override
  public void close() {
    consumer.close(CloseOptions.timeout(Duration.ZERO));
  }
}
