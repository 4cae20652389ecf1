package dev.stepline.workflow;

import static java.util.Objects.requireNonNullElse;

import dev.stepline.connectors.Cleanup;
import dev.stepline.connectors.sink.TimelineSink;
import dev.stepline.connectors.storage.S3Options;
import dev.stepline.connectors.storage.Storage;
import dev.stepline.connectors.storage.StorageBusyException;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.KafkaAccess;
import dev.stepline.schemas.Keys;
import dev.stepline.topology.Watchdog;
import java.net.InetSocketAddress;
import java.nio.file.Path;
import java.time.Duration;
import java.util.HashMap;
import java.util.Map;
import java.util.TreeMap;
import java.util.UUID;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.apache.kafka.clients.consumer.ConsumerConfig;
import org.jspecify.annotations.Nullable;

/** The topology, the sink and the watchdog, with a broker of their own if there is no other. */
final class Service {
  private static final String APPLICATION_ID = "stepline";
  private static final String SINK_GROUP = "stepline-sink";
  private static final String INSTANCE = "instance";
  private static final int USUAL_BROKER_PORT = 9092;

  /** Twice the longest segment. A hung engine holds one open too, so --forget-after is added. */
  private static final Duration SEAL_WITHIN = Duration.ofHours(2);

  private static final Duration CHECK_EVERY = Duration.ofMillis(200);

  /** The fault is null while all is well. The check throws once the part has stopped for good. */
  private record Part(Supplier<@Nullable String> fault, Runnable check) {}

  private final ServeOptions options;
  private final Watchdog watchdog;
  private final Map<String, Part> parts = new HashMap<>();
  private final Consumer<String> messages;
  private volatile Supplier<Health> health =
      () -> new Health(Map.of("service", "starting"), false, 0);

  Service(ServeOptions options, Consumer<String> messages) {
    this.options = options;
    this.watchdog = new Watchdog(options.giveUpAfter(), options.forgetAfter());
    this.messages = messages;
  }

  /** Runs until the cleanup closes it or this thread is interrupted. */
  void run(@Nullable KafkaAccess given, S3Options s3, Cleanup cleanup) {
    if (given != null && options.brokerAddress() != null) {
      throw new BadInputException(
          "--broker is for the service's own broker, so it does not go with --bootstrap");
    }
    if (given == null && options.role() != ServeOptions.Role.ALL) {
      throw new BadInputException(
          "--role "
              + Keys.of(options.role())
              + " needs --bootstrap: the Kafka that it shares with the other role");
    }
    Storage root = cleanup.open(() -> Storage.at(options.out(), s3));
    check(root);
    Path folder =
        requireNonNullElse(
            options.dataFolder(), DataFolder.defaultFor(options.out(), options.role()));
    if (given != null && DataFolder.remembers(folder, INSTANCE)) {
      awaitKafka(given);
    }
    Cluster users = given == null ? null : Cluster.open(given, cleanup);
    DataFolder data = cleanup.open(() -> new DataFolder(folder));
    NativeLibraries.unpackInto(data.scratch());
    Alerts alerts = cleanup.open(() -> new Alerts(options.alerts(), messages));
    Web web =
        cleanup.open(
            () ->
                new Web(
                    options.web(),
                    root,
                    () -> health.get(),
                    alerts::latestFindings,
                    () -> alerts.metricsText(health.get())));
    Cluster cluster =
        users != null
            ? users
            : Cluster.ofOwnBroker(
                cleanup.open(() -> EmbeddedBroker.startLasting(data.broker(), brokerAddress(data))),
                cleanup);

    ServiceRecording recording =
        cleanup.open(() -> new ServiceRecording(options, s3, cluster, data.scratch(), messages));
    parts.put("recording", new Part(recording::fault, () -> {}));
    Watch watch = startParts(cluster, data, root, cleanup);
    alerts.start(cluster.access(), web::linkTo);
    health =
        () -> {
          Map<String, String> faults = new TreeMap<>();
          parts.forEach((name, part) -> faults.compute(name, (same, none) -> part.fault().get()));
          faults.compute("kafka", (same, none) -> watch.fault());
          return new Health(faults, watch.isCaughtUp(), watchdog.openRuns());
        };
    messages.accept(
        "Serving "
            + cluster.access()
            + (options.role() == ServeOptions.Role.ANALYSIS
                ? "; analysing only"
                : "; runs go to " + root.location())
            + "; page at "
            + web.url());
    CountDownLatch closed = new CountDownLatch(1);
    cleanup.onClose(closed::countDown);
    try {
      while (!closed.await(CHECK_EVERY.toMillis(), TimeUnit.MILLISECONDS)) {
        parts.values().forEach(part -> part.check().run());
      }
    } catch (InterruptedException askedToStop) {
      // Not set again, or the parts could not leave their groups as the caller closes them.
    }
  }

  private void check(Storage root) {
    try {
      root.requireWritable();
    } catch (StorageBusyException e) {
      // Findings and alerts do not need it, and segments wait in Kafka.
      messages.accept("Warning: " + e.getMessage() + "; starting all the same");
    }
  }

  /** At a first start, silence is probably a wrong address. At a later one, it is an outage. */
  private void awaitKafka(KafkaAccess kafka) {
    for (int tries = 0; ; tries++) {
      try (Cleanup probe = new Cleanup()) {
        Cluster.connect(kafka, probe);
        return;
      } catch (BadInputException e) {
        if (!(e.getCause() instanceof org.apache.kafka.common.errors.TimeoutException)) {
          throw e;
        } else if (tries == 0) {
          messages.accept("Warning: " + kafka + " does not answer; waiting for it");
        }
      }
    }
  }

  private Watch startParts(Cluster cluster, DataFolder data, Storage root, Cleanup cleanup) {
    // With a name that lasts, a service that was killed gets its work back without waiting. If it
    // stays away, the others get it when its session ends; Kafka's default for that is 45 s.
    KafkaAccess member =
        cluster
            .access()
            .withDefault(
                "group.instance.id", data.remembered(INSTANCE, () -> UUID.randomUUID().toString()))
            .withDefault(ConsumerConfig.SESSION_TIMEOUT_MS_CONFIG, "10000")
            .withDefault(ConsumerConfig.HEARTBEAT_INTERVAL_MS_CONFIG, "1000");
    if (options.role() != ServeOptions.Role.SINK) {

      RunningTopology topology =
          cleanup.open(
              () ->
                  RunningTopology.ofService(
                      member,
                      APPLICATION_ID,
                      options.rules(),
                      data.state(cluster.id()),
                      watchdog,
                      messages));
      parts.put("topology", new Part(topology::fault, topology::throwIfFailed));
      cleanup.open(() -> new OrphanedTransactions(cluster.access(), APPLICATION_ID, messages));
    }
    if (options.role() != ServeOptions.Role.ANALYSIS) {
      ServiceMark.leave(root, data.scratch(), cleanup, messages);
      TimelineSink.Settings settings =
          new TimelineSink.Settings(
              SINK_GROUP,
              root,
              options.files(),
              data.scratch(),
              SEAL_WITHIN.plus(options.forgetAfter()));
      TimelineSink sink = cleanup.open(() -> new TimelineSink(member, settings, messages));
      parts.put("storage", new Part(sink::fault, sink::throwIfFailed));
    }
    return cleanup.open(() -> new Watch(cluster, APPLICATION_ID, watchdog, messages));
  }

  /** Agents know the broker by its address, so a restart keeps the port that was first chosen. */
  private InetSocketAddress brokerAddress(DataFolder data) {
    InetSocketAddress address = options.brokerAddress();
    if (address == null) {
      String port =
          data.remembered(
              "broker-port", () -> String.valueOf(Ports.onLoopback(USUAL_BROKER_PORT).getPort()));
      address = InetSocketAddress.createUnresolved(Ports.LOOPBACK, Integer.parseInt(port));
    } else if (address.getHostString().matches("0\\.0\\.0\\.0|[0:]+") || address.getPort() == 0) {
      throw new BadInputException(
          "--broker needs the name or address, and the port, by which agents reach this machine");
    }
    Ports.requireFree(address, "choose another address with --broker");
    return address;
  }
}
