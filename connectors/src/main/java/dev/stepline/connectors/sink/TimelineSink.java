package dev.stepline.connectors.sink;

import static java.util.Objects.requireNonNullElseGet;

import dev.stepline.connectors.folder.FileSet;
import dev.stepline.connectors.storage.Storage;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.Digests;
import dev.stepline.schemas.KafkaAccess;
import dev.stepline.schemas.Threads;
import dev.stepline.schemas.Topics;
import dev.stepline.schemas.avro.Seal;
import dev.stepline.schemas.avro.TimelineRecord;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Collection;
import java.util.HashMap;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.apache.kafka.clients.consumer.CloseOptions;
import org.apache.kafka.clients.consumer.ConsumerRebalanceListener;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.errors.RetriableException;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The service's sink: writes each sealed segment under a folder named after its run. It never
 * commits past the first record of one that is not yet stored, so after a crash it reads that one
 * again. Nothing in one run's records holds up another's.
 */
public final class TimelineSink implements AutoCloseable {
  private static final Logger LOG = LoggerFactory.getLogger(TimelineSink.class);
  private static final Duration POLL = Duration.ofMillis(200);
  private static final Duration POLL_WHILE_STORING = Duration.ofMillis(10);
  private static final Duration COMMIT_EVERY = Duration.ofMillis(500);
  private static final Duration DISK_RETRY_AFTER = Duration.ofSeconds(5);
  private static final Duration ANSWER_WITHIN = Duration.ofSeconds(3);
  private static final Duration STOP_WITHIN = Duration.ofSeconds(20);

  /**
   * Where a sink works.
   *
   * @param scratch a local folder, for segments until they are stored
   * @param sealWithin a segment is lost when its partition has had this long of other records
   */
  public record Settings(
      String group, Storage root, FileSet files, Path scratch, Duration sealWithin) {}

  private final KafkaConsumer<String, byte[]> consumer;
  private final Settings settings;
  private final Consumer<String> messages;
  private final Map<Integer, Partition> partitions = new HashMap<>();
  private final StoreQueue queue;
  private final Thread thread = new Thread(this::run, "stepline-sink");
  private long commitDueNs = System.nanoTime();
  private long diskDueNs = System.nanoTime();
  private volatile boolean closing;
  private volatile @Nullable String diskFault;
  private volatile @Nullable Throwable failure;

  private static final class Partition {
    /** The one that has gone longest without a record comes first. */
    private final Map<PendingSegment.Id, PendingSegment> open = new LinkedHashMap<>();

    private final TrafficClock clock = new TrafficClock();
    private long nextOffset;
    private Bookmark bookmark = Bookmark.NONE;
    private @Nullable OffsetAndMetadata committed;
  }

  /** Starts at once. */
  public TimelineSink(KafkaAccess kafka, Settings settings, Consumer<String> messages) {
    this.consumer = TimelineTopic.consumer(kafka, settings.group());
    this.settings = settings;
    this.messages = messages;
    this.queue = new StoreQueue(settings.root(), messages);
    thread.start();
  }

  /** Why storing is failing; null while it works. */
  public @Nullable String fault() {
    String ofDisk = diskFault;
    return ofDisk != null ? ofDisk : queue.fault();
  }

  /** Throws what stopped it, if anything has. */
  public void throwIfFailed() {
    Throwable cause = failure;
    if (cause instanceof Error error) {
      throw error;
    } else if (cause != null) {
      throw BadInputException.of("the sink stopped", cause);
    }
  }

  /** A run's id comes from outside, so only a plain one is used as it is. */
  public static String folderName(String runId) {
    return runId.matches("[A-Za-z0-9][\\w.-]{0,99}") ? runId : "id-" + Digests.idOf(runId, 16);
  }

  private void run() {
    try {
      consumer.subscribe(List.of(Topics.TIMELINES), new ForgetRevoked());
      while (!closing) {
        turn();
      }
      queue.finish();
      consumer.commitSync(offsetsToCommit(), ANSWER_WITHIN);
    } catch (RuntimeException | Error e) {
      LOG.debug("the sink stopped", e);
      failure = closing ? null : e;
    } finally {
      // Cleared, or the consumer could not leave its group and the next start would wait for it.
      Thread.interrupted();
      consumer.close(
          CloseOptions.groupMembershipOperation(CloseOptions.GroupMembershipOperation.LEAVE_GROUP)
              .withTimeout(ANSWER_WITHIN));
      List.copyOf(partitions.keySet()).forEach(this::forget);
      queue.close();
    }
  }

  /** It polls even when it can take nothing, so that a rebalance never waits for storage. */
  private void turn() {
    if (queue.isFull() || System.nanoTime() - diskDueNs < 0) {
      consumer.pause(consumer.assignment());
    } else {
      consumer.resume(consumer.paused());
    }
    ConsumerRecords<String, byte[]> records =
        consumer.poll(queue.isBusy() ? POLL_WHILE_STORING : POLL);
    records
        .nextOffsets()
        .forEach((from, next) -> takeAll(from, records.records(from), next.offset()));
    queue.advance();
    if (System.nanoTime() - commitDueNs >= 0) {
      commitDueNs = System.nanoTime() + COMMIT_EVERY.toNanos();
      commit();
    }
  }

  private void takeAll(
      TopicPartition from, List<ConsumerRecord<String, byte[]>> records, long nextOffset) {
    Partition partition =
        partitions.computeIfAbsent(
            from.partition(),
            number -> resume(from, records.isEmpty() ? nextOffset : records.get(0).offset()));
    try {
      for (ConsumerRecord<String, byte[]> record : records) {
        partition.nextOffset = record.offset();
        take(partition, record);
        diskFault = null;
      }
      partition.nextOffset = nextOffset;
      if (nextOffset >= partition.bookmark.readUntil()) {
        partition.bookmark = Bookmark.NONE;
      }
    } catch (BadInputException diskFailed) {
      if (diskFault == null) {
        messages.accept(
            "Warning: " + diskFailed.getMessage() + "; trying again until it is stored");
      }
      diskFault = diskFailed.getMessage();
      diskDueNs = System.nanoTime() + DISK_RETRY_AFTER.toNanos();
      consumer.seek(from, oldestUnstored(from.partition(), partition));
      forget(from.partition());
    }
  }

  private Partition resume(TopicPartition from, long firstOffset) {
    Partition partition = new Partition();
    try {
      OffsetAndMetadata committed = consumer.committed(Set.of(from), ANSWER_WITHIN).get(from);
      // Reading from before it means that the log is no longer the one that was read.
      if (committed != null && committed.offset() <= firstOffset) {
        partition.bookmark = Bookmark.parse(committed.metadata());
      }
    } catch (RetriableException e) {
      LOG.debug("stored segments of {} are looked at again", from, e);
    }
    return partition;
  }

  private void take(Partition partition, ConsumerRecord<String, byte[]> raw) {
    long nowMs = partition.clock.advance(raw.timestamp());
    boolean wanted =
        Topics.isOwnedBy(raw.headers(), null) && partition.bookmark.needs(raw.offset(), raw.key());
    TimelineRecord record = wanted ? decode(raw) : null;
    if (record != null
        && partition.bookmark.needs(raw.offset(), record.getRunId(), record.getSegment())) {
      PendingSegment.Id id =
          new PendingSegment.Id(record.getRunId(), record.getSegment(), raw.partition());
      PendingSegment segment =
          requireNonNullElseGet(
              partition.open.remove(id),
              () -> new PendingSegment(id, raw.offset(), settings.scratch(), settings.files()));
      partition.open.put(id, segment);
      segment.add(record, raw, nowMs);
      if (segment.isSealed()) {
        partition.open.remove(id);
        queue.add(segment);
      }
    }
    giveUpOnOverdue(partition, nowMs);
  }

  private void giveUpOnOverdue(Partition partition, long nowMs) {
    for (Iterator<PendingSegment> open = partition.open.values().iterator(); open.hasNext(); ) {
      PendingSegment segment = open.next();
      if (nowMs - segment.heardAtMs() <= settings.sealWithin().toMillis()) {
        return;
      }
      open.remove();
      segment.giveUp();
      queue.add(segment);
    }
  }

  private @Nullable TimelineRecord decode(ConsumerRecord<String, byte[]> raw) {
    try {
      TimelineRecord record = TimelineTopic.decode(raw);
      if (!record.getRunId().equals(raw.key())
          || (record.getBody() instanceof Seal seal
              && !seal.getRun().getRunId().equals(raw.key()))) {
        throw new BadInputException("its key is not its run's id");
      } else if (record.getSegment() < 0 || record.getIndex() < 0) {
        throw new BadInputException("its segment or part number is negative");
      }
      return record;
    } catch (BadInputException e) {
      messages.accept(
          "Skipped offset "
              + raw.offset()
              + " of "
              + raw.topic()
              + ", partition "
              + raw.partition()
              + ": "
              + e.getMessage());
      return null;
    }
  }

  private Stream<PendingSegment> unstored(int number, Partition partition) {
    return Stream.concat(partition.open.values().stream(), queue.segments())
        .filter(segment -> segment.id().partition() == number);
  }

  private long oldestUnstored(int number, Partition partition) {
    return unstored(number, partition)
        .mapToLong(PendingSegment::firstOffset)
        .reduce(partition.nextOffset, Math::min);
  }

  private Map<TopicPartition, OffsetAndMetadata> offsetsToCommit() {
    Map<TopicPartition, OffsetAndMetadata> offsets = new HashMap<>();
    partitions.forEach(
        (number, partition) -> {
          OffsetAndMetadata place =
              new OffsetAndMetadata(
                  oldestUnstored(number, partition),
                  Bookmark.text(
                      partition.nextOffset, unstored(number, partition).map(PendingSegment::id)));
          if (partition.nextOffset >= partition.bookmark.readUntil()
              && !place.equals(partition.committed)) {
            offsets.put(new TopicPartition(Topics.TIMELINES, number), place);
          }
        });
    return offsets;
  }

  /** A commit that fails is made again. Until then a crash only has stored segments read again. */
  private void commit() {
    Map<TopicPartition, OffsetAndMetadata> offsets = offsetsToCommit();
    if (!offsets.isEmpty()) {
      consumer.commitAsync(
          offsets,
          (answer, error) -> {
            LOG.debug("committed {}", offsets, error);
            offsets.forEach(
                (where, offset) -> {
                  Partition partition = partitions.get(where.partition());
                  if (error == null && partition != null) {
                    partition.committed = offset;
                  }
                });
          });
    }
  }

  private void forget(int number) {
    Partition partition = partitions.remove(number);
    if (partition != null) {
      partition.open.values().forEach(PendingSegment::close);
      queue.forget(segment -> segment.id().partition() == number);
    }
  }

  @Override
  public void close() {
    closing = true;
    Threads.stop(thread, STOP_WITHIN);
  }

  private final class ForgetRevoked implements ConsumerRebalanceListener {
    @Override
    public void onPartitionsRevoked(Collection<TopicPartition> revoked) {
      revoked.forEach(partition -> forget(partition.partition()));
    }

    @Override
    public void onPartitionsAssigned(Collection<TopicPartition> assigned) {}
  }
}
