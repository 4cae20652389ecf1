package dev.stepline.benchmark;

import dev.stepline.connectors.Cleanup;
import dev.stepline.connectors.sink.TimelineTopic;
import dev.stepline.producers.kafka.EventPublisher;
import dev.stepline.schemas.KafkaAccess;
import dev.stepline.schemas.Topics;
import dev.stepline.workflow.EmbeddedBroker;
import java.nio.file.Path;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.ExecutionException;
import java.util.function.Consumer;
import java.util.stream.IntStream;
import org.apache.avro.specific.SpecificRecord;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.admin.OffsetSpec;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.common.TopicPartition;

/** A broker in this process, with Stepline's topics and a producer that is set up as an agent's. */
final class BenchmarkLog implements AutoCloseable, Consumer<SpecificRecord> {
  private static final int PARTITIONS = 6;

  private final Cleanup cleanup = new Cleanup();
  private final KafkaAccess kafka;
  private final Admin admin;
  private final EventPublisher publisher;

  BenchmarkLog() throws Exception {
    Path folder = cleanup.temporaryFolder("stepline-log-");
    kafka = KafkaAccess.at(cleanup.open(() -> EmbeddedBroker.start(folder)).bootstrap());
    admin = cleanup.open(() -> Admin.create(kafka.config(Map.of())));
    admin
        .createTopics(
            Topics.ALL.stream().map(topic -> new NewTopic(topic, PARTITIONS, (short) 1)).toList())
        .all()
        .get();
    while (!answers()) {
      Thread.sleep(50);
    }
    publisher =
        cleanup.open(
            () ->
                new EventPublisher(
                    kafka
                        .withDefault("compression.zstd.level", "1")
                        .withDefault("batch.size", "131072"),
                    null));
  }

  private boolean answers() throws InterruptedException {
    try {
      return !ends(admin, Topics.ALL).isEmpty();
    } catch (ExecutionException notYet) {
      return false;
    }
  }

  String bootstrap() {
    return kafka.bootstrap();
  }

  @Override
  public void accept(SpecificRecord event) {
    publisher.send(event);
  }

  void flush() {
    publisher.flush();
  }

  /** What each topic takes on the broker's disk, compressed and with all framing. */
  Map<String, Long> bytesByTopic() throws Exception {
    Map<String, Long> bytes = new TreeMap<>();
    for (var folders : admin.describeLogDirs(List.of(1)).allDescriptions().get().values()) {
      folders
          .values()
          .forEach(
              folder ->
                  folder
                      .replicaInfos()
                      .forEach(
                          (partition, replica) ->
                              bytes.merge(partition.topic(), replica.size(), Long::sum)));
    }
    return bytes;
  }

  /** Gives every committed record of a topic, partition by partition in order. */
  void read(String topic, Consumer<ConsumerRecord<String, byte[]>> taker) throws Exception {
    readOn(topic, new HashMap<>(), taker);
  }

  /** The same from these offsets on, which it moves to the end. */
  void readOn(
      String topic, Map<TopicPartition, Long> from, Consumer<ConsumerRecord<String, byte[]>> taker)
      throws Exception {
    read(kafka, from, ends(List.of(topic)), taker);
  }

  Map<TopicPartition, Long> ends(List<String> topics) throws Exception {
    return ends(admin, topics);
  }

  static void read(
      KafkaAccess kafka,
      Map<TopicPartition, Long> from,
      Map<TopicPartition, Long> ends,
      Consumer<ConsumerRecord<String, byte[]>> taker) {
    try (var consumer = TimelineTopic.consumer(kafka, null)) {
      consumer.assign(ends.keySet());
      from.forEach(consumer::seek);
      while (ends.entrySet().stream()
          .anyMatch(end -> consumer.position(end.getKey()) < end.getValue())) {
        consumer.poll(Duration.ofMillis(100)).forEach(taker);
      }
      ends.keySet().forEach(partition -> from.put(partition, consumer.position(partition)));
    }
  }

  /** Whether a group has committed up to these offsets. */
  boolean isReadBy(String group, Map<TopicPartition, Long> ends) throws Exception {
    return isReadBy(admin, group, ends);
  }

  static boolean isReadBy(Admin admin, String group, Map<TopicPartition, Long> ends)
      throws Exception {
    var committed = admin.listConsumerGroupOffsets(group).partitionsToOffsetAndMetadata().get();
    return ends.entrySet().stream()
        .allMatch(
            end ->
                end.getValue()
                    <= (committed.get(end.getKey()) == null
                        ? 0
                        : committed.get(end.getKey()).offset()));
  }

  static Map<TopicPartition, Long> ends(Admin admin, List<String> topics)
      throws InterruptedException, ExecutionException {
    Map<TopicPartition, OffsetSpec> asked = new HashMap<>();
    topics.forEach(
        topic ->
            IntStream.range(0, PARTITIONS)
                .forEach(n -> asked.put(new TopicPartition(topic, n), OffsetSpec.latest())));
    Map<TopicPartition, Long> ends = new HashMap<>();
    admin
        .listOffsets(asked)
        .all()
        .get()
        .forEach((partition, end) -> ends.put(partition, end.offset()));
    return ends;
  }

  @Override
  public void close() {
    cleanup.close();
  }
}
