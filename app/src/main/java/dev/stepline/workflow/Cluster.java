package dev.stepline.workflow;

import static java.util.Objects.requireNonNullElse;

import dev.stepline.connectors.Cleanup;
import dev.stepline.schemas.BadInputException;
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
import org.apache.kafka.common.errors.TopicExistsException;
import org.apache.kafka.common.errors.UnknownTopicOrPartitionException;
import org.jspecify.annotations.Nullable;

/** A Kafka cluster that answers and has Stepline's topics. */
final class Cluster implements AutoCloseable {
  private static final int FIRST_CONTACT_MS = 4_000;
  private static final int REQUEST_MS = 20_000;

  /** On the user's cluster, runs can spread over this many instances. */
  private static final int PARTITIONS = 6;

  private final String bootstrap;
  private final boolean embedded;
  private final Admin admin;

  private Cluster(String bootstrap, boolean embedded) {
    this.bootstrap = bootstrap;
    this.embedded = embedded;
    try {
      admin =
          Admin.create(
              Map.of(
                  AdminClientConfig.BOOTSTRAP_SERVERS_CONFIG, bootstrap,
                  AdminClientConfig.REQUEST_TIMEOUT_MS_CONFIG, REQUEST_MS,
                  AdminClientConfig.DEFAULT_API_TIMEOUT_MS_CONFIG, REQUEST_MS,
                  AdminClientConfig.RETRY_BACKOFF_MS_CONFIG, 20));
    } catch (KafkaException e) {
      throw BadInputException.of("Kafka at " + bootstrap, e);
    }
  }

  /** The user's cluster or, with no address, a broker in this process. */
  static Cluster open(@Nullable String bootstrap, Cleanup cleanup) {
    Cluster cluster;
    if (bootstrap == null) {
      Path data = cleanup.temporaryFolder("stepline-kafka-");
      String address = cleanup.open(() -> EmbeddedBroker.start(data)).bootstrap();
      cluster = cleanup.open(() -> new Cluster(address, true));
    } else {
      cluster = cleanup.open(() -> new Cluster(bootstrap, false));
      cluster.requireAnswer(FIRST_CONTACT_MS);
    }
    cluster.createTopics();
    return cluster;
  }

  String bootstrap() {
    return bootstrap;
  }

  boolean isEmbedded() {
    return embedded;
  }

  void requireAnswer() {
    requireAnswer(REQUEST_MS);
  }

  private void requireAnswer(int timeoutMs) {
    await(admin.describeCluster(new DescribeClusterOptions().timeoutMs(timeoutMs)).clusterId());
  }

  private void createTopics() {
    Set<String> existing = await(admin.listTopics().names());
    Set<Integer> counts = new TreeSet<>();
    describe(Topics.ANALYSED.stream().filter(existing::contains).toList())
        .forEach(topic -> counts.add(topic.partitions().size()));
    if (counts.size() > 1) {
      throw new BadInputException(
          "Kafka at "
              + bootstrap
              + ": the topics "
              + Topics.ANALYSED
              + " need equal partition counts, but have "
              + counts);
    }
    int partitions = counts.stream().findFirst().orElse(embedded ? 1 : PARTITIONS);
    List<NewTopic> missing =
        Topics.ALL.stream()
            .filter(topic -> !existing.contains(topic))
            .map(topic -> new NewTopic(topic, Optional.of(partitions), Optional.empty()))
            .toList();
    // Another command may be creating them at the same moment.
    admin
        .createTopics(missing)
        .values()
        .values()
        .forEach(created -> awaitUnless(created, TopicExistsException.class));
    // A new partition has no leader for a moment, and a producer's first batches would be refused.
    endOffsets(
        missing.stream()
            .flatMap(
                topic ->
                    IntStream.range(0, partitions)
                        .mapToObj(n -> new TopicPartition(topic.name(), n)))
            .toList());
  }

  /** Where each partition of these topics ends now. */
  Map<TopicPartition, Long> endOffsetsOf(List<String> topics) {
    return endOffsets(
        describe(topics).stream()
            .flatMap(
                topic ->
                    topic.partitions().stream()
                        .map(partition -> new TopicPartition(topic.name(), partition.partition())))
            .toList());
  }

  private Map<TopicPartition, Long> endOffsets(List<TopicPartition> partitions) {
    Map<TopicPartition, OffsetSpec> latest = new HashMap<>();
    partitions.forEach(partition -> latest.put(partition, OffsetSpec.latest()));
    long deadlineNs = System.nanoTime() + TimeUnit.MILLISECONDS.toNanos(REQUEST_MS);
    var answer = admin.listOffsets(latest).all();
    while (!awaitUnless(answer, UnknownTopicOrPartitionException.class)
        && System.nanoTime() < deadlineNs) {
      LockSupport.parkNanos(TimeUnit.MILLISECONDS.toNanos(20));
      answer = admin.listOffsets(latest).all();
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
            "Kafka at " + bootstrap + ": no broker answers; check the address given to --bootstrap",
            cause);
      }
      throw BadInputException.of("Kafka at " + bootstrap, cause);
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
