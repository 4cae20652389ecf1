package dev.stepline.workflow;

import dev.stepline.analysis.settings.RuleSettings;
import dev.stepline.connectors.Cleanup;
import dev.stepline.connectors.recording.Entries;
import dev.stepline.connectors.sink.TimelineTopic;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.EventCodec;
import dev.stepline.schemas.Threads;
import dev.stepline.schemas.Topics;
import dev.stepline.schemas.avro.Reject;
import dev.stepline.schemas.avro.TimelineRecord;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CancellationException;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Consumer;
import java.util.function.ToLongFunction;
import org.apache.avro.specific.SpecificRecord;
import org.apache.kafka.clients.consumer.CloseOptions;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerConfig;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArraySerializer;
import org.jspecify.annotations.Nullable;

/**
 * Sends records through the topology on a broker of its own, which nobody else knows. So its
 * findings reach no subscriber, and its requests for captures no agent.
 */
final class ReplayPass {
  private static final String APPLICATION_ID = "stepline-replay";
  private static final Duration POLL = Duration.ofMillis(50);
  private static final Duration GIVE_UP_AFTER = Duration.ofMinutes(10);
  private static final List<String> RESULTS = List.of(Topics.TIMELINES, Topics.REJECTS);

  private final Cleanup cleanup;
  private final Cluster cluster;
  private final RunningTopology topology;

  ReplayPass(RuleSettings rules, Cleanup cleanup) {
    this.cleanup = cleanup;
    Path data = cleanup.temporaryFolder("stepline-kafka-");
    Map<String, Object> settings =
        Map.of(
            "controlled.shutdown.enable",
            false,
            "broker.session.timeout.ms",
            120_000,
            "message.max.bytes",
            2 * Entries.MOST_MESSAGE_BYTES,
            // Nothing may be deleted before it is read, however slow the replay.
            "log.retention.ms",
            -1L);
    cluster =
        Cluster.ofOwnBroker(
            cleanup.open(() -> EmbeddedBroker.start(data, Ports.onLoopback(0), settings)), cleanup);
    Path state = cleanup.temporaryFolder("stepline-state-");
    topology =
        cleanup.open(
            () -> RunningTopology.ofCommand(cluster.access(), APPLICATION_ID, rules, state));
  }

  /**
   * Returns once all that the source sent has been analysed, and every result handed over.
   *
   * @param source runs on another thread
   */
  void run(
      Consumer<Consumer<SpecificRecord>> source,
      Consumer<TimelineRecord> timelines,
      Consumer<Reject> rejects) {
    FutureTask<Map<TopicPartition, Long>> sending = new FutureTask<>(() -> send(source));
    Thread sender = new Thread(sending, "stepline-replay");
    sender.setDaemon(true);
    cleanup.onClose(() -> Threads.stop(sender, Duration.ZERO));
    sender.start();
    KafkaConsumer<String, byte[]> results = TimelineTopic.consumer(cluster.access(), null);
    try {
      results.assign(cluster.endOffsetsOf(RESULTS).keySet());
      Map<TopicPartition, Long> analysed = Map.of();
      Map<TopicPartition, Long> resultsEnd = null;
      long movedNs = System.nanoTime();
      while (resultsEnd == null || !reaches(resultsEnd, results::position)) {
        topology.throwIfFailed();
        ConsumerRecords<String, byte[]> polled = results.poll(POLL);
        polled
            .records(Topics.TIMELINES)
            .forEach(raw -> timelines.accept(TimelineTopic.decode(raw)));
        polled
            .records(Topics.REJECTS)
            .forEach(raw -> rejects.accept(EventCodec.of(Reject.class).decode(raw.value())));
        Map<TopicPartition, Long> before = analysed;
        if (sending.isDone() && resultsEnd == null) {
          Map<TopicPartition, Long> now = cluster.progressOf(APPLICATION_ID, Topics.ANALYSED);
          // Offsets are committed with their results, so those are in the log by now.
          resultsEnd =
              reaches(outcomeOf(sending), partition -> now.getOrDefault(partition, 0L))
                  ? cluster.endOffsetsOf(RESULTS)
                  : null;
          analysed = now;
        }
        movedNs =
            sending.isDone() && polled.isEmpty() && analysed.equals(before)
                ? movedNs
                : System.nanoTime();
        if (System.nanoTime() - movedNs > GIVE_UP_AFTER.toNanos()) {
          throw new BadInputException(
              "the replay made no progress for " + GIVE_UP_AFTER.toMinutes() + " minutes");
        }
      }
    } catch (KafkaException e) {
      throw BadInputException.of("the replay's own broker", e);
    } finally {
      results.close(CloseOptions.timeout(Duration.ZERO));
    }
  }

  private static boolean reaches(
      Map<TopicPartition, Long> ends, ToLongFunction<TopicPartition> position) {
    return ends.entrySet().stream()
        .allMatch(end -> position.applyAsLong(end.getKey()) >= end.getValue());
  }

  /** Gives where the input topics then end. */
  @SuppressWarnings("FutureReturnValueIgnored") // The callback reports failures.
  private Map<TopicPartition, Long> send(Consumer<Consumer<SpecificRecord>> source)
      throws Exception {
    AtomicReference<@Nullable Exception> failure = new AtomicReference<>();
    Map<String, Object> config =
        Map.of(
            ProducerConfig.COMPRESSION_TYPE_CONFIG, "zstd",
            ProducerConfig.MAX_REQUEST_SIZE_CONFIG, 2 * Entries.MOST_MESSAGE_BYTES,
            ProducerConfig.BUFFER_MEMORY_CONFIG, 2 * Entries.MOST_MESSAGE_BYTES);
    var producer =
        new KafkaProducer<>(
            cluster.access().config(config), new ByteArraySerializer(), new ByteArraySerializer());
    try {
      source.accept(
          content -> {
            ProducerRecord<byte[], byte[]> record = Entries.toKafka(content);
            Topics.markOwner(record.headers(), APPLICATION_ID);
            producer.send(record, (written, error) -> failure.compareAndSet(null, error));
          });
      producer.flush();
    } finally {
      producer.close(Duration.ZERO);
    }
    Exception error = failure.get();
    if (error != null) {
      throw error;
    }
    return cluster.endOffsetsOf(Topics.ANALYSED);
  }

  private static <T> T outcomeOf(Future<T> done) {
    try {
      return done.get();
    } catch (ExecutionException e) {
      if (e.getCause() instanceof Error error) {
        throw error;
      }
      throw e.getCause() instanceof RuntimeException failure
          ? failure
          : new IllegalStateException(e.getCause());
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      throw new CancellationException();
    }
  }
}
