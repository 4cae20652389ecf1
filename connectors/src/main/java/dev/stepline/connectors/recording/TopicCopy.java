package dev.stepline.connectors.recording;

import dev.stepline.connectors.storage.Storage;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.KafkaAccess;
import dev.stepline.schemas.Progress;
import java.nio.file.Path;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.TopicPartition;
import org.jspecify.annotations.Nullable;

/** Copies a slice of the input topics to a recording. Failures are {@link BadInputException}s. */
public final class TopicCopy implements AutoCloseable {
  /**
   * What to copy.
   *
   * @param writer the command's name
   * @param rules the thresholds and silences, where the command knows them
   * @param scratch where files wait for S3
   */
  public record Order(
      KafkaAccess kafka,
      String clusterId,
      Slice slice,
      Storage storage,
      String writer,
      @Nullable String rules,
      Path scratch) {}

  private final Order order;
  private final Consumer<String> messages;
  private final InputTopics topics;
  private final RecordingWriter writer;
  private @Nullable OutlyingRuns outlying;

  /** With resume, it goes on with a recording that is there, and makes one at once if none is. */
  public TopicCopy(Order order, boolean resume, Consumer<String> messages) {
    this.order = order;
    this.messages = messages;
    Slice slice = order.slice();
    topics = new InputTopics(order.kafka(), slice, this::noteGap);
    try {
      // Retention can have taken the start only of runs that are going on already.
      long wholeFromMs =
          slice.hasStart()
              ? Long.MAX_VALUE
              : topics.areUntrimmed() ? Long.MIN_VALUE : System.currentTimeMillis();
      writer =
          new RecordingWriter(
              order.storage(),
              new Label(order.writer(), slice, order.rules(), order.clusterId(), wholeFromMs),
              RecordingWriter.Roll.usualFor(order.storage()),
              order.scratch());
    } catch (KafkaException e) {
      topics.close();
      throw BadInputException.of(order.kafka(), e);
    }
    try {
      if (resume) {
        writer.resume();
        topics.resumeAt(writer.nextOffsets());
      }
      if (slice.hasStart() || slice.hasEnd()) {
        outlying = new OutlyingRuns(order.kafka(), slice);
        outlying.index();
      }
    } catch (KafkaException | BadInputException e) {
      close();
      throw e instanceof BadInputException ? e : BadInputException.of(order.kafka(), e);
    }
  }

  /** Copies up to where the topics end now; false when it was told to stop first. */
  public boolean catchUp(BooleanSupplier goOn, Progress progress) {
    try {
      return topics.readToEnd(
          this::take,
          () -> {
            writer.tick();
            return goOn.getAsBoolean();
          },
          progress);
    } catch (KafkaException e) {
      writer.finish(false);
      throw BadInputException.of(order.kafka(), e);
    }
  }

  private void take(ConsumerRecord<byte[], byte[]> record) {
    if (!order.slice().holdsRun(Entries.keyOf(record))) {
      return;
    } else if (!order.slice().holdsTime(record.timestamp())) {
      if (outlying != null) {
        outlying.note(record);
      }
      return;
    }
    if (outlying != null) {
      outlying.fetchFor(record, writer::add);
    }
    if (Entries.isTooLarge(record)) {
      messages.accept(
          "Warning: offset "
              + record.offset()
              + " of "
              + record.topic()
              + " is over "
              + (Entries.MOST_MESSAGE_BYTES >> 20)
              + " MiB, so only its first bytes are recorded");
    }
    writer.add(Entries.of(record));
  }

  private void noteGap(TopicPartition partition) {
    messages.accept(
        "Warning: "
            + partition
            + " no longer goes on where the recording ends, so records may be missing there");
    writer.noteGap(partition);
  }

  public RecordingWriter writer() {
    return writer;
  }

  @Override
  public void close() {
    writer.close();
    topics.close();
    if (outlying != null) {
      outlying.close();
    }
  }
}
