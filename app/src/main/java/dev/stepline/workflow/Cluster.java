package dev.stepline.workflow;

import static java.util.Objects.requireNonNullElse;

import dev.stepline.connectors.Cleanup;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.KafkaAccess;
import dev.stepline.schemas.Topics;
import dev.stepline.topology.SteplineTopology;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeSet;
import java.util.concurrent.CancellationException;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.IntStream;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.AdminClientConfig;
import org.apache.kafka.clients.admin.DeleteConsumerGroupsOptions;
import org.apache.kafka.clients.admin.DeleteTopicsOptions;
import org.apache.kafka.clients.admin.DescribeClusterOptions;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.admin.OffsetSpec;
import org.apache.kafka.clients.admin.TopicDescription;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.KafkaFuture;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.config.TopicConfig;
import org.apache.kafka.common.errors.TopicExistsException;
import org.apache.kafka.common.errors.UnknownTopicOrPartitionException;
import org.jspecify.annotations.Nullable;

/** A Kafka cluster that answers. */
final class Cluster implements AutoCloseable {
  private static final int FIRST_CONTACT_MS = 4_000;
  private static final int REQUEST_MS = 20_000;

  /** On the user's cluster, runs can spread over this many instances. */
  private static final int PARTITIONS = 6;

  /** Retention and time ranges then go by the broker's clock, whatever a host's says. */
  private static final Map<String, String> TOPIC_SETTINGS =
      Map.of(TopicConfig.MESSAGE_TIMESTAMP_TYPE_CONFIG, "LogAppendTime");

  private final KafkaAccess access;
  private final boolean embedded;
  private final Admin admin;

  private Cluster(KafkaAccess access, boolean embedded) {
    this.access = access;
    this.embedded = embedded;
    try {
      admin =
          Admin.create(
              access.config(
                  Map.of(
                      AdminClientConfig.REQUEST_TIMEOUT_MS_CONFIG,
                      REQUEST_MS,
                      AdminClientConfig.DEFAULT_API_TIMEOUT_MS_CONFIG,
                      REQUEST_MS,
                      AdminClientConfig.RETRY_BACKOFF_MS_CONFIG,
                      20)));
    } catch (KafkaException e) {
      throw access.refusal(e);
    }
  }

  /** The user's cluster or, with none, a broker in this process that keeps nothing. */
  static Cluster open(@Nullable KafkaAccess given, Cleanup cleanup) {
    if (given == null) {
      Path data = cleanup.temporaryFolder("stepline-kafka-");
      return ofOwnBroker(cleanup.open(() -> EmbeddedBroker.start(data)), cleanup);
    }
    Cluster cluster = connect(given, cleanup);
    cluster.createTopics();
    return cluster;
  }

  static Cluster ofOwnBroker(EmbeddedBroker broker, Cleanup cleanup) {
    Cluster cluster = cleanup.open(() -> new Cluster(KafkaAccess.at(broker.bootstrap()), true));
    cluster.createTopics();
    return cluster;
  }

  /** Changes nothing on it. */
  static Cluster connect(KafkaAccess given, Cleanup cleanup) {
    Cluster cluster = cleanup.open(() -> new Cluster(given, false));
    cluster.requireAnswer(FIRST_CONTACT_MS);
    return cluster;
  }

  KafkaAccess access() {
    return access;
  }

  String id() {
    return await(admin.describeCluster().clusterId());
  }

  /** Fails unless the topics that the topology reads are there. */
  void requireInputTopics() {
    describe(Topics.ANALYSED);
  }

  List<String> missingTopics() {
    Set<String> existing = await(admin.listTopics().names());
    return Topics.ALL.stream().filter(topic -> !existing.contains(topic)).toList();
  }

  boolean isEmbedded() {
    return embedded;
  }

  void requireAnswer() {
    requireAnswer(REQUEST_MS);
  }

  boolean answers() {
    try {
      requireAnswer(FIRST_CONTACT_MS);
      return true;
    } catch (BadInputException e) {
      return false;
    }
  }

  private void requireAnswer(int timeoutMs) {
    await(admin.describeCluster(new DescribeClusterOptions().timeoutMs(timeoutMs)).clusterId());
  }

  void createTopics() {
    List<String> absent = missingTopics();
    Set<Integer> counts = new TreeSet<>();
    describe(Topics.ANALYSED.stream().filter(topic -> !absent.contains(topic)).toList())
        .forEach(topic -> counts.add(topic.partitions().size()));
    if (counts.size() > 1) {
      throw new BadInputException(
          access
              + ": the topics "
              + Topics.ANALYSED
              + " need equal partition counts, but have "
              + counts);
    }
    int partitions = counts.stream().findFirst().orElse(embedded ? 1 : PARTITIONS);
    List<NewTopic> missing =
        absent.stream()
            .map(
                topic ->
                    new NewTopic(topic, Optional.of(partitions), Optional.empty())
                        .configs(TOPIC_SETTINGS))
            .toList();
    // Another command may be creating them at the same moment.
    admin
        .createTopics(missing)
        .values()
        .values()
        .forEach(created -> awaitUnless(created, TopicExistsException.class));
    // A new partition has no leader for a moment, and a producer's first batches would be refused.
    offsets(
        missing.stream()
            .flatMap(
                topic ->
                    IntStream.range(0, partitions)
                        .mapToObj(n -> new TopicPartition(topic.name(), n)))
            .toList(),
        OffsetSpec.latest());
  }

  /** Where each partition of these topics ends now. */
  Map<TopicPartition, Long> endOffsetsOf(List<String> topics) {
    return offsets(partitionsOf(topics), OffsetSpec.latest());
  }

  /** Where an application will go on reading each partition of these topics. */
  Map<TopicPartition, Long> progressOf(String applicationId, List<String> topics) {
    Map<TopicPartition, Long> next = offsets(partitionsOf(topics), OffsetSpec.earliest());
    await(admin.listConsumerGroupOffsets(applicationId).partitionsToOffsetAndMetadata())
        .forEach(
            (partition, committed) ->
                next.merge(partition, committed == null ? 0 : committed.offset(), Math::max));
    return next;
  }

  private List<TopicPartition> partitionsOf(List<String> topics) {
    return describe(topics).stream()
        .flatMap(
            topic ->
                topic.partitions().stream()
                    .map(partition -> new TopicPartition(topic.name(), partition.partition())))
        .toList();
  }

  private Map<TopicPartition, Long> offsets(List<TopicPartition> partitions, OffsetSpec which) {
    Map<TopicPartition, OffsetSpec> asked = new HashMap<>();
    partitions.forEach(partition -> asked.put(partition, which));
    long deadlineNs = System.nanoTime() + TimeUnit.MILLISECONDS.toNanos(REQUEST_MS);
    var answer = admin.listOffsets(asked).all();
    while (!awaitUnless(answer, UnknownTopicOrPartitionException.class)
        && System.nanoTime() < deadlineNs) {
      LockSupport.parkNanos(TimeUnit.MILLISECONDS.toNanos(20));
      answer = admin.listOffsets(asked).all();
    }
    Map<TopicPartition, Long> offsets = new HashMap<>();
    await(answer).forEach((partition, end) -> offsets.put(partition, end.offset()));
    return offsets;
  }

  /** Has a new application pass over all that is in the input topics already. */
  void skipBacklog(String applicationId) {
    Map<TopicPartition, OffsetAndMetadata> offsets = new HashMap<>();
    endOffsetsOf(Topics.ANALYSED)
        .forEach((partition, end) -> offsets.put(partition, new OffsetAndMetadata(end)));
    await(admin.alterConsumerGroupOffsets(applicationId, offsets).all());
  }

  /** Removes a stopped application's changelog and group. */
  void forget(String applicationId) {
    var topics =
        admin.deleteTopics(
            List.of(SteplineTopology.changelogOf(applicationId)),
            new DeleteTopicsOptions().timeoutMs(FIRST_CONTACT_MS));
    var groups =
        admin.deleteConsumerGroups(
            List.of(applicationId), new DeleteConsumerGroupsOptions().timeoutMs(FIRST_CONTACT_MS));
    await(KafkaFuture.allOf(topics.all(), groups.all()));
  }

  private Collection<TopicDescription> describe(List<String> topics) {
    return await(admin.describeTopics(topics).allTopicNames()).values();
  }

  /** False when the request failed in the way that is tolerated. */
  private boolean awaitUnless(KafkaFuture<?> request, Class<? extends KafkaException> tolerated) {
    try {
      await(request);
      return true;
    } catch (BadInputException e) {
      if (tolerated.isInstance(e.getCause())) {
        return false;
      }
      throw e;
    }
  }

  private <T> T await(KafkaFuture<T> request) {
    try {
      return request.get();
    } catch (ExecutionException e) {
      Throwable cause = requireNonNullElse(e.getCause(), e);
      if (cause instanceof org.apache.kafka.common.errors.TimeoutException) {
        throw new BadInputException(
            access
                + ": no broker answers; check the address given to --bootstrap, and the security settings of --kafka-config",
            cause);
      }
      if (cause instanceof UnknownTopicOrPartitionException) {
        throw new BadInputException(
            access + ": it lacks Stepline's topics; start serve first", cause);
      }
      throw BadInputException.of(access, cause);
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      throw new CancellationException();
    }
  }

  @Override
  public void close() {
    admin.close(Duration.ZERO);
  }
}
