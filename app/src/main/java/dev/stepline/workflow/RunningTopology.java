package dev.stepline.workflow;

import dev.stepline.analysis.settings.RuleSettings;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.KafkaAccess;
import dev.stepline.topology.SteplineTopology;
import dev.stepline.topology.Watchdog;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Locale;
import java.util.Objects;
import java.util.Properties;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.errors.InvalidTxnStateException;
import org.apache.kafka.common.errors.RetriableException;
import org.apache.kafka.streams.CloseOptions;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsConfig;
import org.apache.kafka.streams.Topology;
import org.apache.kafka.streams.errors.StreamsUncaughtExceptionHandler;
import org.jspecify.annotations.Nullable;

/** The topology, running in this process. */
final class RunningTopology implements AutoCloseable {
  private static final Duration STOP_WITHIN = Duration.ofSeconds(10);

  private final KafkaAccess kafka;
  private final KafkaStreams streams;
  private final AtomicReference<@Nullable Throwable> failure = new AtomicReference<>();

  private RunningTopology(
      KafkaAccess kafka,
      Topology topology,
      Properties config,
      boolean outlastsOutages,
      Consumer<String> messages) {
    this.kafka = kafka;
    try {
      streams = new KafkaStreams(topology, config);
    } catch (KafkaException e) {
      throw BadInputException.of("the topology did not start", e);
    }
    streams.setUncaughtExceptionHandler(
        error -> {
          if (outlastsOutages && isOutage(error)) {
            return StreamsUncaughtExceptionHandler.StreamThreadExceptionResponse.REPLACE_THREAD;
          }
          failure.compareAndSet(null, error);
          return StreamsUncaughtExceptionHandler.StreamThreadExceptionResponse.SHUTDOWN_CLIENT;
        });
    streams.setGlobalStateRestoreListener(new RestoreLog(messages));
    streams.start();
  }

  /** For the records of one command, which is their owner. */
  static RunningTopology ofCommand(
      KafkaAccess kafka, String owner, RuleSettings rules, Path stateFolder) {
    return new RunningTopology(
        kafka,
        SteplineTopology.build(owner, rules, null),
        SteplineTopology.config(kafka, owner, stateFolder),
        false,
        message -> {});
  }

  static RunningTopology ofService(
      KafkaAccess kafka,
      String applicationId,
      RuleSettings rules,
      Path stateFolder,
      Watchdog watchdog,
      Consumer<String> messages) {
    KafkaAccess tuned =
        kafka
            // Agents send once a second, and a finding reaches nobody until its commit.
            .withDefault(StreamsConfig.COMMIT_INTERVAL_MS_CONFIG, "200")
            // Otherwise a kill has the whole store wiped, and rebuilt from its changelog.
            .withDefault(StreamsConfig.TRANSACTIONAL_STATE_STORES_CONFIG, "true")
            // A new instance gets runs at the first such rebalance after it has copied their state.
            .withDefault(StreamsConfig.PROBING_REBALANCE_INTERVAL_MS_CONFIG, "60000");
    return new RunningTopology(
        kafka,
        SteplineTopology.build(null, rules, watchdog),
        SteplineTopology.config(tuned, applicationId, stateFolder),
        true,
        messages);
  }

  private static boolean isOutage(Throwable error) {
    return Stream.iterate(error, Objects::nonNull, Throwable::getCause)
        .anyMatch(
            cause ->
                cause instanceof RetriableException || cause instanceof InvalidTxnStateException);
  }

  /** Null while it is running. */
  @Nullable String fault() {
    return streams.state() == KafkaStreams.State.RUNNING
        ? null
        : streams.state().name().toLowerCase(Locale.ROOT);
  }

  void throwIfFailed() {
    Throwable error = failure.get();
    if (error instanceof OutOfMemoryError outOfMemory) {
      throw outOfMemory;
    } else if (error != null) {
      throw BadInputException.of("the topology on " + kafka + " stopped", error);
    }
  }

  @Override
  public void close() {
    streams.close(
        CloseOptions.groupMembershipOperation(CloseOptions.GroupMembershipOperation.LEAVE_GROUP)
            .withTimeout(STOP_WITHIN));
  }
}
