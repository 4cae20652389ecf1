package dev.stepline.producers.kafka;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import dev.stepline.producers.events.EventOutlet;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.Batches;
import dev.stepline.schemas.EventCodec;
import dev.stepline.schemas.EventSerde;
import dev.stepline.schemas.KafkaAccess;
import dev.stepline.schemas.Text;
import dev.stepline.schemas.Threads;
import dev.stepline.schemas.Topics;
import dev.stepline.schemas.UnixClock;
import dev.stepline.schemas.avro.CaptureRequest;
import dev.stepline.schemas.avro.RunRecord;
import dev.stepline.schemas.avro.StreamState;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Consumer;
import java.util.stream.IntStream;
import org.apache.avro.specific.SpecificRecord;
import org.apache.kafka.clients.producer.Producer;
import org.apache.kafka.clients.producer.ProducerConfig;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.clients.producer.RecordMetadata;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.errors.InterruptException;
import org.apache.kafka.common.errors.RecordTooLargeException;
import org.apache.kafka.common.header.Headers;
import org.apache.kafka.common.header.internals.RecordHeaders;
import org.jspecify.annotations.Nullable;

/**
 * Sends an agent's events to Kafka by way of a spool on disk, so the agent never waits for Kafka.
 * When the spool is full it drops new batches, which the next batch's totals then count. It never
 * drops a run's record or a stream's end.
 */
public final class KafkaOutlet implements EventOutlet {
  private static final Duration AWAY_AFTER = Duration.ofSeconds(5);
  private static final Duration RETRY_AFTER = Duration.ofSeconds(1);
  private static final Duration DRAIN_AT_CLOSE = Duration.ofSeconds(5);

  private final KafkaAccess kafka;
  private final Path folder;
  private final DiskQueue queue;
  private final Consumer<String> messages;
  private final BrokerClock clock;
  private final Semaphore wake = new Semaphore(0);
  private final Thread sender = new Thread(this::sendAll, "stepline-kafka");
  private final AtomicBoolean deliveredSinceFlush = new AtomicBoolean();
  private @Nullable Producer<String, byte[]> producer;
  private volatile @Nullable String kafkaFault;
  private volatile @Nullable String spoolFault;
  private volatile boolean closing;
  private long droppedBatches;

  public KafkaOutlet(KafkaAccess kafka, Path folder, long limitBytes, Consumer<String> messages) {
    this.kafka = kafka;
    this.folder = folder;
    this.messages = messages;
    this.clock = new BrokerClock(messages);
    try {
      producer();
    } catch (BadInputException e) {
      // A name that does not resolve is how a broker that is away looks in a cluster.
      if (!String.valueOf(e.getMessage()).contains("No resolvable bootstrap")) {
        throw e;
      }
    }
    try {
      queue = new DiskQueue(folder, limitBytes);
    } catch (IOException | BadInputException e) {
      closeProducer();
      throw e instanceof BadInputException refusal ? refusal : BadInputException.of(folder, e);
    }
    sender.setDaemon(true);
    sender.start();
  }

  /** It never gives up on a record, because a later one must not overtake it. */
  private Producer<String, byte[]> producer() {
    if (producer == null) {
      producer =
          EventPublisher.producer(
              kafka,
              Map.of(
                  ProducerConfig.DELIVERY_TIMEOUT_MS_CONFIG,
                  Integer.MAX_VALUE,
                  ProducerConfig.MAX_BLOCK_MS_CONFIG,
                  AWAY_AFTER.toMillis(),
                  ProducerConfig.COMPRESSION_ZSTD_LEVEL_CONFIG,
                  1,
                  ProducerConfig.LINGER_MS_CONFIG,
                  20,
                  ProducerConfig.BATCH_SIZE_CONFIG,
                  128 * 1024));
    }
    return producer;
  }

  @Override
  public void accept(SpecificRecord event) {
    boolean essential =
        event instanceof RunRecord
            || (!(event instanceof CaptureRequest)
                && Batches.headerOf(event).getState() != StreamState.OPEN);
    byte[] address = (Topics.of(event) + "\n" + Batches.runIdOf(event) + "\n").getBytes(UTF_8);
    byte[] value =
        EventCodec.of(event.getClass())
            .encode(event instanceof CaptureRequest plan ? clock.toSend(plan) : event);
    try {
      if (!queue.add(
          ByteBuffer.allocate(address.length + value.length).put(address).put(value).array(),
          essential)) {
        dropped("it is full");
      }
    } catch (IOException e) {
      dropped(BadInputException.describe(e));
    }
  }

  /** Listens for capture requests, allowing for what this outlet learns of the host's clock. */
  public ControlListener listen(Consumer<CaptureRequest> taker) {
    return new ControlListener(
        kafka,
        request -> {
          CaptureRequest here = clock.asReceived(request);
          if (here.getExpiresNs() > UnixClock.nowNs()) {
            taker.accept(here);
          }
        });
  }

  private void dropped(String why) {
    if (droppedBatches++ == 0) {
      spoolFault = "the spool " + folder + " is dropping batches: " + why;
      messages.accept("Warning: " + spoolFault);
    }
  }

  @Override
  public void flush() {
    if (droppedBatches > 0 && kafkaFault == null && deliveredSinceFlush.getAndSet(false)) {
      messages.accept(
          "The spool has room again, after dropping "
              + Text.number(droppedBatches)
              + " of the batches");
      droppedBatches = 0;
      spoolFault = null;
    }
    wake.release();
  }

  @Override
  public @Nullable String fault() {
    return spoolFault != null ? spoolFault : kafkaFault;
  }

  private void sendAll() {
    try {
      while (!closing || queue.waitingBytes() > 0) {
        if (!sendPortion()) {
          Thread.sleep(RETRY_AFTER.toMillis());
        } else if (queue.waitingBytes() == 0 && !closing) {
          wake.acquire();
          wake.drainPermits();
        }
      }
    } catch (InterruptedException | InterruptException e) {
      // The rest stays in the spool for the next agent.
    } finally {
      Thread.interrupted();
      closeProducer();
    }
  }

  private boolean sendPortion() throws InterruptedException {
    try {
      DiskQueue.Portion portion = queue.peek();
      List<Future<RecordMetadata>> sent = new ArrayList<>();
      long sentMs = System.currentTimeMillis();
      RecordMetadata written = null;
      for (byte[] record : portion.records()) {
        sent.add(producer().send(parse(record)));
        if (sent.get(sent.size() - 1).isDone()) {
          await(sent.get(sent.size() - 1));
        }
      }
      for (Future<RecordMetadata> answer : sent) {
        written = await(answer);
      }
      if (written != null && written.hasTimestamp()) {
        clock.observe(sentMs, System.currentTimeMillis(), written.timestamp());
      }
      queue.remove(portion);
      if (!sent.isEmpty()) {
        report(null);
        deliveredSinceFlush.set(true);
      }
      return true;
    } catch (InterruptException e) {
      throw e;
    } catch (IOException | ExecutionException | KafkaException | BadInputException e) {
      boolean timedOut = e.getCause() instanceof org.apache.kafka.common.errors.TimeoutException;
      report(
          timedOut
              ? "no broker answers, or it lacks the topics that serve creates"
              : BadInputException.describe(e).replace(kafka + ": ", ""));
      if (!timedOut) {
        // A producer that was refused once can stay in that state.
        closeProducer();
      }
      return false;
    }
  }

  private void closeProducer() {
    if (producer != null) {
      producer.close(Duration.ZERO);
      producer = null;
    }
  }

  /** Null for a record that Kafka will never take. */
  private @Nullable RecordMetadata await(Future<RecordMetadata> answer)
      throws InterruptedException, ExecutionException {
    while (true) {
      try {
        return answer.get(AWAY_AFTER.toMillis(), TimeUnit.MILLISECONDS);
      } catch (java.util.concurrent.TimeoutException e) {
        report("no broker answers");
      } catch (ExecutionException e) {
        if (!(e.getCause() instanceof RecordTooLargeException)) {
          throw e;
        }
        messages.accept(
            "Warning: dropped a batch that is over the size limit of " + kafka + "; it needs 1 MB");
        return null;
      }
    }
  }

  private void report(@Nullable String cause) {
    String fault = cause == null ? null : kafka + ": " + cause;
    if (!Objects.equals(fault, kafkaFault)) {
      messages.accept(
          fault == null ? kafka + " is back" : "Warning: " + fault + "; spooling to " + folder);
    }
    kafkaFault = fault;
  }

  /** The bytes are a topic, a key and a value, with a line feed after the first two. */
  private static ProducerRecord<String, byte[]> parse(byte[] record) {
    int[] feeds =
        IntStream.range(0, record.length).filter(i -> record[i] == '\n').limit(2).toArray();
    String topic = new String(record, 0, feeds[0], UTF_8);
    Headers headers =
        new RecordHeaders()
            .add(
                EventSerde.SCHEMA_HEADER,
                requireNonNull(Topics.CODECS.get(topic)).canonicalSchema());
    return new ProducerRecord<>(
        topic,
        null,
        new String(record, feeds[0] + 1, feeds[1] - feeds[0] - 1, UTF_8),
        Arrays.copyOfRange(record, feeds[1] + 1, record.length),
        headers);
  }

  @Override
  public void close() {
    closing = true;
    wake.release();
    Threads.stop(sender, kafkaFault == null ? DRAIN_AT_CLOSE : Duration.ZERO);
    if (queue.waitingBytes() > 0) {
      messages.accept(
          Text.number(queue.waitingBytes()) + " bytes stay in " + folder + " for the next start");
    }
    queue.close();
  }
}
