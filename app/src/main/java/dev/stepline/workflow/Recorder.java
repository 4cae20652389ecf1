package dev.stepline.workflow;

import dev.stepline.connectors.Cleanup;
import dev.stepline.connectors.recording.RecordingWriter;
import dev.stepline.connectors.recording.Slice;
import dev.stepline.connectors.recording.TopicCopy;
import dev.stepline.connectors.recording.TopicFollower;
import dev.stepline.connectors.storage.S3Options;
import dev.stepline.connectors.storage.Storage;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.KafkaAccess;
import dev.stepline.schemas.Progress;
import java.time.Duration;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Consumer;
import org.apache.commons.io.FileUtils;

/** Saves the input topics of a cluster, which it only reads: the Java form of {@code record}. */
public final class Recorder {
  private static final String WRITER = "record";
  private static final Duration STOP_WITHIN = Duration.ofSeconds(10);

  private final KafkaAccess kafka;
  private final S3Options s3;
  private final Progress progress;
  private final Consumer<String> messages;

  Recorder(KafkaAccess kafka, S3Options s3, Progress progress, Consumer<String> messages) {
    this.kafka = kafka;
    this.s3 = s3;
    this.progress = progress;
    this.messages = messages;
  }

  /**
   * Saves what Kafka holds now, and says how many records that was.
   *
   * @param out a folder or {@code s3://bucket/prefix} with no recording in it
   */
  public long record(EventChoice choice, String out) {
    Slice slice = choice.slice(System::currentTimeMillis);
    try (Cleanup cleanup = new Cleanup()) {
      Storage storage = cleanup.open(() -> Storage.at(out, s3));
      RecordingWriter.requireVacant(storage);
      try (TopicCopy copy = new TopicCopy(order(slice, storage, cleanup), false, messages)) {
        AtomicBoolean exiting = new AtomicBoolean();
        CountDownLatch stopped = new CountDownLatch(1);
        // Ctrl-C waits until what has been read is stored.
        cleanup.onClose(
            () -> {
              exiting.set(true);
              if (!stopped.await(STOP_WITHIN.toMillis(), TimeUnit.MILLISECONDS)) {
                messages.accept("Warning: the last records were not stored");
              }
            });
        try {
          boolean whole = copy.catchUp(() -> !exiting.get(), progress);
          if (copy.writer().entries() == 0) {
            throw new BadInputException(kafka + ": it holds no events of " + slice);
          }
          copy.writer().finish(whole);
          return copy.writer().entries();
        } finally {
          stopped.countDown();
        }
      }
    }
  }

  /**
   * The same, and then what comes, until the range ends, the thread is interrupted or the process
   * ends. It outlasts outages of Kafka and S3, and goes on with a recording of the same choice that
   * is there.
   */
  public long follow(EventChoice choice, String out) {
    Slice slice = choice.slice(System::currentTimeMillis);
    try (Cleanup cleanup = new Cleanup()) {
      Storage storage = cleanup.open(() -> Storage.at(out, s3));
      storage.requireWritable();
      TopicCopy.Order order = order(slice, storage, cleanup);
      TopicFollower follower = cleanup.open(() -> new TopicFollower(order, messages));
      messages.accept("Recording " + kafka + " to " + storage.location());
      try {
        follower.await();
      } catch (InterruptedException e) {
        follower.close();
        Thread.currentThread().interrupt();
      }
      return follower.entries();
    }
  }

  private TopicCopy.Order order(Slice slice, Storage storage, Cleanup cleanup) {
    Cluster cluster = Cluster.connect(kafka, cleanup);
    cluster.requireInputTopics();
    return new TopicCopy.Order(
        kafka, cluster.id(), slice, storage, WRITER, null, FileUtils.getTempDirectory().toPath());
  }
}
