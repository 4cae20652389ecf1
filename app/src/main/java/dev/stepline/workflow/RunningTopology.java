package dev.stepline.workflow;

import dev.stepline.schemas.BadInputException;
import dev.stepline.topology.SteplineTopology;
import java.nio.file.Path;
import java.time.Duration;
import java.util.concurrent.atomic.AtomicReference;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.streams.CloseOptions;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.errors.StreamsUncaughtExceptionHandler;
import org.jspecify.annotations.Nullable;

/** The topology, running in this process. */
final class RunningTopology implements AutoCloseable {
  private static final Duration STOP_WITHIN = Duration.ofSeconds(10);

  private final String bootstrap;
  private final KafkaStreams streams;
  private final AtomicReference<@Nullable Throwable> failure = new AtomicReference<>();

  RunningTopology(
      String bootstrap, String applicationId, @Nullable String owner, Path stateFolder) {
    this.bootstrap = bootstrap;
    try {
      streams =
          new KafkaStreams(
              SteplineTopology.build(owner),
              SteplineTopology.config(bootstrap, applicationId, stateFolder));
    } catch (KafkaException e) {
      throw BadInputException.of(stateFolder, e);
    }
    streams.setUncaughtExceptionHandler(
        error -> {
          failure.compareAndSet(null, error);
          return StreamsUncaughtExceptionHandler.StreamThreadExceptionResponse.SHUTDOWN_CLIENT;
        });
    streams.start();
  }

  void throwIfFailed() {
    Throwable error = failure.get();
    if (error instanceof OutOfMemoryError outOfMemory) {
      throw outOfMemory;
    } else if (error != null) {
      throw BadInputException.of("the topology on Kafka at " + bootstrap + " stopped", error);
    }
  }

  @Override
  public void close() {
    streams.close(
        CloseOptions.groupMembershipOperation(CloseOptions.GroupMembershipOperation.LEAVE_GROUP)
            .withTimeout(STOP_WITHIN));
  }
}
