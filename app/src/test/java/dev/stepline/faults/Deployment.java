package dev.stepline.faults;

import dev.stepline.cli.Main;
import dev.stepline.connectors.Cleanup;
import dev.stepline.connectors.storage.S3Options;
import dev.stepline.connectors.storage.Storage;
import dev.stepline.schemas.Topics;
import dev.stepline.testing.Servers;
import java.io.IOException;
import java.net.Socket;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutionException;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.ConsumerGroupDescription;
import org.apache.kafka.clients.admin.ListTransactionsOptions;
import org.apache.kafka.clients.admin.MemberDescription;
import org.apache.kafka.clients.admin.OffsetSpec;
import org.apache.kafka.clients.admin.TransactionState;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.common.GroupState;
import org.apache.kafka.common.TopicPartition;

/** A broker, S3, and the processes of Stepline that use them. */
final class Deployment {
  static final Duration SEGMENT = Duration.ofSeconds(5);
  private static final String GROUP = "stepline";
  private static final Duration PATIENCE = Duration.ofMinutes(4);

  private final Path folder;
  private final Cleanup cleanup;
  private final SharedClasses classes;
  private final List<Node> nodes = new ArrayList<>();
  private final String bootstrap;
  private final String out;
  private final Node broker;
  private final FaultyS3 s3;
  private final Storage stored;
  private final Admin admin;

  Deployment(Path folder, long seed, Cleanup cleanup) throws Exception {
    this.folder = folder;
    this.classes = new SharedClasses(folder);
    this.cleanup = cleanup;
    int port;
    try (Socket free = Servers.deadPort()) {
      port = free.getLocalPort();
    }
    bootstrap = "127.0.0.1:" + port;
    broker =
        add(
            new Node(
                "broker",
                folder,
                classes,
                BrokerProcess.class,
                BrokerProcess.READY,
                List.of(dataOf("broker"), port)));
    broker.start();
    URI server = Servers.s3();
    s3 = new FaultyS3(server, seed);
    cleanup.onClose(s3);
    out = "s3://" + Servers.BUCKET + "/faults-" + port;
    stored = cleanup.open(() -> Storage.at(out, new S3Options(server, null, null)));
    awaitReady();
    admin = Admin.create(Map.of("bootstrap.servers", bootstrap));
    cleanup.onClose(() -> admin.close(Duration.ZERO));
  }

  Node service(String name, String role, Duration giveUpAfter) {
    return add(
        new Node(
            name,
            folder,
            classes,
            Main.class,
            "Serving",
            List.of(
                "serve",
                "--role",
                role,
                "--bootstrap",
                bootstrap,
                "--out",
                out,
                "--s3-endpoint",
                s3.endpoint(),
                "--data-dir",
                dataOf(name),
                "--listen",
                0,
                "--give-up-after",
                giveUpAfter.toSeconds() + "s")));
  }

  Node agent(String name) {
    return add(
        new Node(
            name,
            folder,
            classes,
            Main.class,
            "Listening",
            List.of(
                "agent",
                "--bootstrap",
                bootstrap,
                "--socket",
                socketOf(name),
                "--spool-dir",
                dataOf(name),
                "--segment",
                "20s",
                "--capture-every",
                0)));
  }

  private Node add(Node node) {
    nodes.add(cleanup.open(() -> node));
    return node;
  }

  Path dataOf(String name) {
    return folder.resolve(name).resolve("data");
  }

  Path socketOf(String name) {
    return folder.resolve(name + ".sock");
  }

  SharedClasses classes() {
    return classes;
  }

  Node broker() {
    return broker;
  }

  FaultyS3 s3() {
    return s3;
  }

  /** The service's folder, reached with no proxy. */
  Storage stored() {
    return stored;
  }

  String bootstrap() {
    return bootstrap;
  }

  void awaitReady() throws Exception {
    await("every process to start", () -> true);
  }

  /** Waits until this holds and every process is up. Fails if one ends by itself. */
  void await(String what, Callable<Boolean> holds) throws Exception {
    long deadlineNs = System.nanoTime() + PATIENCE.toNanos();
    while (!(allReady() && holds.call())) {
      if (System.nanoTime() > deadlineNs) {
        throw new AssertionError("waited in vain for " + what + lastWords());
      }
      Thread.sleep(100);
    }
  }

  private boolean allReady() throws IOException {
    boolean all = true;
    for (Node node : nodes) {
      all &= node.isReady();
    }
    return all;
  }

  private String lastWords() throws IOException {
    StringBuilder words = new StringBuilder();
    for (Node node : nodes) {
      List<String> lines = node.said();
      lines
          .subList(Math.max(0, lines.size() - 8), lines.size())
          .forEach(line -> words.append('\n').append(node.name()).append(": ").append(line));
    }
    return words.toString();
  }

  /** What killed processes have left in their temporary folders. */
  List<String> litter() {
    return nodes.stream()
        .flatMap(node -> Stream.ofNullable(node.temporaryFolder().toFile().listFiles()))
        .flatMap(Arrays::stream)
        .map(file -> "left behind: " + folder.relativize(file.toPath()))
        .toList();
  }

  boolean hasOpenTransaction() throws Exception {
    return !admin
        .listTransactions(
            new ListTransactionsOptions().filterStates(List.of(TransactionState.ONGOING)))
        .all()
        .get()
        .isEmpty();
  }

  /** Where each input partition ends now. */
  Map<TopicPartition, Long> inputEnds() throws Exception {
    Map<TopicPartition, OffsetSpec> asked = new HashMap<>();
    admin
        .describeTopics(Topics.ANALYSED)
        .allTopicNames()
        .get()
        .forEach(
            (topic, description) ->
                description
                    .partitions()
                    .forEach(
                        each ->
                            asked.put(
                                new TopicPartition(topic, each.partition()), OffsetSpec.latest())));
    Map<TopicPartition, Long> ends = new HashMap<>();
    admin
        .listOffsets(asked)
        .all()
        .get()
        .forEach((partition, end) -> ends.put(partition, end.offset()));
    return ends;
  }

  boolean hasAnalysed(Map<TopicPartition, Long> ends) throws Exception {
    Map<TopicPartition, OffsetAndMetadata> done =
        admin.listConsumerGroupOffsets(GROUP).partitionsToOffsetAndMetadata().get();
    return ends.entrySet().stream()
        .allMatch(
            end ->
                done.getOrDefault(end.getKey(), new OffsetAndMetadata(0)).offset()
                    >= end.getValue());
  }

  /**
   * The partitions that each instance has, by its name in its data folder; none during a rebalance.
   */
  Map<String, Set<Integer>> shares(String group) throws Exception {
    Map<String, Set<Integer>> shares = new TreeMap<>();
    try {
      ConsumerGroupDescription description =
          admin.describeConsumerGroups(List.of(group)).all().get().get(group);
      for (MemberDescription member :
          description.groupState() == GroupState.STABLE
              ? description.members()
              : List.<MemberDescription>of()) {
        shares.put(
            member.groupInstanceId().orElseThrow(),
            member.assignment().topicPartitions().stream()
                .map(TopicPartition::partition)
                .collect(Collectors.toSet()));
      }
    } catch (ExecutionException noGroupYet) {
      shares.clear();
    }
    return shares;
  }

  /** Whether this many instances each have some of the analysis and some of the storing. */
  boolean isSharedBy(int instances) throws Exception {
    for (String group : List.of(GROUP, GROUP + "-sink")) {
      if (shares(group).values().stream().filter(share -> !share.isEmpty()).count() != instances) {
        return false;
      }
    }
    return true;
  }

  Set<Integer> partitionsAnalysedBy(Node service) throws Exception {
    String instance = Files.readString(dataOf(service.name()).resolve("instance"));
    return shares(GROUP).entrySet().stream()
        .filter(share -> share.getKey().startsWith(instance))
        .flatMap(share -> share.getValue().stream())
        .collect(Collectors.toSet());
  }
}
