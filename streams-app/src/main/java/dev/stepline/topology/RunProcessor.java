package dev.stepline.topology;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import dev.stepline.analysis.Results;
import dev.stepline.analysis.RunAnalysis;
import dev.stepline.analysis.settings.RuleSettings;
import dev.stepline.analysis.state.RunMemory;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.Batches;
import dev.stepline.schemas.EventCodec;
import dev.stepline.schemas.EventSerde;
import dev.stepline.schemas.FindingJson;
import dev.stepline.schemas.Text;
import dev.stepline.schemas.Topics;
import dev.stepline.schemas.avro.CaptureRequest;
import dev.stepline.schemas.avro.Finding;
import dev.stepline.schemas.avro.Reject;
import dev.stepline.schemas.avro.TimelineRecord;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;
import java.util.stream.Stream;
import org.apache.avro.specific.SpecificRecord;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.header.Headers;
import org.apache.kafka.common.header.internals.RecordHeaders;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.processor.PunctuationType;
import org.apache.kafka.streams.processor.api.ContextualProcessor;
import org.apache.kafka.streams.processor.api.ProcessorContext;
import org.apache.kafka.streams.processor.api.Record;
import org.apache.kafka.streams.processor.api.RecordMetadata;
import org.apache.kafka.streams.state.KeyValueStore;
import org.apache.kafka.streams.state.StoreBuilder;
import org.apache.kafka.streams.state.Stores;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Decodes each record, hands it to its run's analysis and forwards the results. */
final class RunProcessor extends ContextualProcessor<String, byte[], String, byte[]>
    implements Results {
  static final String STORE = "runs";
  private static final int MOST_RUN_ID_CHARS = 200;
  private static final int REJECT_HEAD_BYTES = 1024;

  /** With what the state adds round it, a record stays under Kafka's limit. */
  private static final int MOST_INPUT_BYTES = 768 * 1024;

  private static final Logger LOG = LoggerFactory.getLogger(RunProcessor.class);

  private static final Duration REPORT_EVERY = Duration.ofMillis(500);

  private final @Nullable String owner;
  private final RuleSettings settings;
  private final @Nullable Watchdog watchdog;

  /** Built from the store on demand, so dropping one is always safe. */
  private final Map<String, RunAnalysis> openRuns = new HashMap<>();

  private Record<String, byte[]> input = new Record<>(null, null, 0);

  RunProcessor(@Nullable String owner, RuleSettings settings, @Nullable Watchdog watchdog) {
    this.settings = settings;
    this.owner = owner;
    this.watchdog = watchdog;
  }

  static StoreBuilder<?> store() {
    return Stores.keyValueStoreBuilder(
            Stores.persistentKeyValueStore(STORE), Serdes.String(), Serdes.ByteArray())
        .withCachingEnabled();
  }

  @Override
  public void init(ProcessorContext<String, byte[]> context) {
    super.init(context);
    // After an aborted transaction the store is rolled back, and what was built on it is stale.
    openRuns.clear();
    if (watchdog != null) {
      index().open().forEach(this::restoreForWatchdog);
      context.schedule(REPORT_EVERY, PunctuationType.WALL_CLOCK_TIME, nowMs -> report());
    }
  }

  private void restoreForWatchdog(String runId) {
    try {
      openRuns.put(runId, restore(runId));
    } catch (KafkaException e) {
      throw e;
    } catch (RuntimeException e) {
      // Nothing can be sent from here. Its next record will fail the same way, and end it.
      LOG.error("A run's state cannot be read", e);
    }
  }

  private void report() {
    if (watchdog != null) {
      watchdog.report(
          context().taskId(),
          openRuns.values().stream().flatMap(run -> Stream.ofNullable(run.position())).toList());
    }
  }

  @Override
  public void close() {
    openRuns.clear();
    report();
  }

  private KeyValueStore<String, byte[]> state() {
    return context().getStateStore(STORE);
  }

  @Override
  public void process(Record<String, byte[]> record) {
    if (!Topics.isOwnedBy(record.headers(), owner)) {
      return;
    }
    input = record;
    SpecificRecord event;
    try {
      event = decode(record);
    } catch (BadInputException e) {
      reject(requireNonNullElse(record.value(), new byte[0]), requireNonNull(e.getMessage()));
      return;
    }
    try {
      analyse(record.key(), event);
    } catch (KafkaException e) {

      throw e;
    } catch (RuntimeException e) {
      endAfter(record.key(), e);
    }
  }

  private void analyse(String runId, SpecificRecord event) {
    RunAnalysis run = openRuns.computeIfAbsent(runId, this::restore);
    boolean wasOpen = run.isOpen();
    boolean wasFinished = run.isFinished();
    run.accept(event);
    if (!run.isOpen()) {
      openRuns.remove(runId);
    }
    if (run.isOpen() != wasOpen) {
      KafkaCalls.run(() -> index().setOpen(runId, run.isOpen()));
    }
    if (run.isFinished() && !wasFinished) {
      KafkaCalls.run(() -> index().addFinished(runId));
    }
  }

  /** The same record would fail again after any restart, so it must cost only its own run. */
  private void endAfter(String runId, RuntimeException failure) {
    LOG.error("The analysis of a run failed, and that run has ended", failure);
    String reason = Text.shorten(failure.toString(), 300);
    reject(requireNonNull(input.value()), "the analysis failed, and the run has ended: " + reason);
    RunAnalysis run = openRuns.remove(runId);
    try {
      requireNonNull(run).endAfter(reason);
    } catch (KafkaException e) {
      throw e;
    } catch (RuntimeException e) {
      LOG.error("Its last segment could not be sealed", e);
      RunAnalysis.discard(memoryOf(runId));
    }
    index().setOpen(runId, false);
    index().addFinished(runId);
  }

  private RunIndex index() {
    return new RunIndex(state());
  }

  private RunMemory memoryOf(String runId) {
    return RunMemory.backedBy(new RunStore(state(), runId));
  }

  private SpecificRecord decode(Record<String, byte[]> record) {
    String topic = context().recordMetadata().orElseThrow().topic();
    if (record.value() != null && record.value().length > MOST_INPUT_BYTES) {
      throw new BadInputException("a record may take up to " + MOST_INPUT_BYTES + " bytes");
    }
    SpecificRecord event =
        new EventSerde<>(requireNonNull(Topics.CODECS.get(topic)))
            .deserialize(topic, record.headers(), record.value());
    if (!isRunId(record.key()) || !record.key().equals(Batches.runIdOf(event))) {
      throw new BadInputException(
          "the key must be the record's run id, of 1 to " + MOST_RUN_ID_CHARS + " characters");
    }
    return event;
  }

  private static boolean isRunId(@Nullable String key) {
    return key != null && !key.isEmpty() && key.length() <= MOST_RUN_ID_CHARS;
  }

  private RunAnalysis restore(String runId) {
    return new RunAnalysis(memoryOf(runId), settings, this);
  }

  @Override
  public void timeline(TimelineRecord record) {
    send(record);
  }

  @Override
  public void finding(Finding finding) {
    send(finding);
    forward(Topics.FINDINGS_JSON, FindingJson.toBytes(finding), new RecordHeaders());
  }

  @Override
  public void capture(CaptureRequest request) {
    send(request);
  }

  @Override
  public void reject(SpecificRecord event, String reason) {
    byte[] bytes = EventCodec.of(event.getClass()).encode(event);
    if (Topics.of(event).equals(context().recordMetadata().orElseThrow().topic())) {
      reject(bytes, reason);
    } else {
      // It came before its run's record, and its offset is no longer known.
      send(rejectOf(bytes, reason).setTopic(Topics.of(event)).setOffset(-1).build());
    }
  }

  private void reject(byte[] bytes, String reason) {
    send(rejectOf(bytes, reason).build());
  }

  private Reject.Builder rejectOf(byte[] bytes, String reason) {
    RecordMetadata source = context().recordMetadata().orElseThrow();
    return Reject.newBuilder()
        .setRunId(key())
        .setReason(Text.shorten(reason, 1000))
        .setTopic(source.topic())
        .setPartition(source.partition())
        .setOffset(source.offset())
        .setHead(ByteBuffer.wrap(Arrays.copyOf(bytes, Math.min(bytes.length, REJECT_HEAD_BYTES))));
  }

  private @Nullable String key() {
    return isRunId(input.key()) ? input.key() : null;
  }

  private void send(SpecificRecord result) {
    Headers headers = new RecordHeaders();
    forward(Topics.of(result), EventSerde.encode(result, headers), headers);
  }

  /** The timestamp is the time of publishing, so that retention does not go by an old input's. */
  private void forward(String topic, byte[] value, Headers headers) {
    Topics.markOwner(headers, owner);
    KafkaCalls.requireFits(value);
    KafkaCalls.run(
        () ->
            context()
                .forward(new Record<>(key(), value, System.currentTimeMillis(), headers), topic));
  }
}
