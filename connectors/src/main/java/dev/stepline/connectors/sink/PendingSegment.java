package dev.stepline.connectors.sink;

import com.fasterxml.jackson.core.JacksonException;
import dev.stepline.connectors.folder.FileSet;
import dev.stepline.connectors.folder.RunFolder;
import dev.stepline.connectors.folder.RunSeries;
import dev.stepline.connectors.folder.SegmentWriter;
import dev.stepline.connectors.storage.Storage;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.Counter;
import dev.stepline.schemas.JsonOut;
import dev.stepline.schemas.Progress;
import dev.stepline.schemas.Text;
import dev.stepline.schemas.Topics;
import dev.stepline.schemas.avro.Seal;
import dev.stepline.schemas.avro.TimelineRecord;
import java.io.EOFException;
import java.io.IOException;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.TreeMap;
import java.util.stream.Stream;
import org.apache.avro.InvalidNumberEncodingException;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.jspecify.annotations.Nullable;

/**
 * One segment, from its first record until it is stored. One that cannot be stored as it is leaves
 * {@code lost.json} and, if its seal came, an empty segment whose counters say what is missing.
 */
final class PendingSegment implements AutoCloseable {
  private static final String LOSS = "lost.json";
  private static final String UNREADABLE = "unreadable.avro";
  private static final int MOST_REASON_CHARS = 500;

  /** The heap is shared with other runs and the page. These tries take about a minute. */
  private static final int MEMORY_TRIES = 16;

  /** Rendering takes heap in proportion to a segment, so only uploads run side by side. */
  private static final Object RENDERING = new Object();

  record Id(String runId, int number, int partition) {}

  private final Id id;
  private final long firstOffset;
  private final Path scratch;
  private final FileSet fileSet;

  /** Of each record so far, to tell a repeat from a different record under the same number. */
  private final List<Integer> checksums = new ArrayList<>();

  private final SegmentWriter writer;
  private long lastOffset;
  private long heardAtMs;
  private int timesOutOfMemory;
  private @Nullable Seal seal;
  private @Nullable String loss;
  private @Nullable SegmentWriter standIn;
  private List<Path> files = List.of();

  PendingSegment(Id id, long firstOffset, Path scratch, FileSet fileSet) {
    this.fileSet = fileSet;
    this.id = id;
    this.firstOffset = firstOffset;
    this.scratch = scratch;
    this.writer = new SegmentWriter(id.runId(), scratch, fileSet);
  }

  Id id() {
    return id;
  }

  long firstOffset() {
    return firstOffset;
  }

  /** On the {@link TrafficClock} of its partition. */
  long heardAtMs() {
    return heardAtMs;
  }

  /** Throws only when the local disk fails. */
  void add(TimelineRecord record, ConsumerRecord<String, byte[]> raw, long nowMs) {
    long index = record.getIndex();
    int checksum = Arrays.hashCode(raw.value());
    lastOffset = raw.offset();
    heardAtMs = nowMs;
    seal = record.getBody() instanceof Seal ending ? ending : null;
    if (loss != null) {
      return;
    } else if (index == checksums.size()) {
      writer.add(record);
      checksums.add(checksum);
    } else if (index > checksums.size()) {
      loss = "part " + checksums.size() + " is not in Kafka, or cannot be read";
    } else if (seal != null || checksums.get((int) index) != checksum) {
      loss = "two different records claim to be its part " + index;
    }
  }

  boolean isSealed() {
    return seal != null;
  }

  void giveUp() {
    loss = "it was never sealed";
  }

  /** Gives a line for the log, or null if it was there already. It can be tried again. */
  @Nullable String store(Storage root) {
    Storage run = root.child(TimelineSink.folderName(id.runId()));
    Storage folder =
        seal == null
            ? lostFolderIn(run)
            : seal.getStartNs() == null
                ? run
                : run.child(RunSeries.folderOf(id.number(), seal.getStartNs()));
    if (folder.exists(RunFolder.MANIFEST)) {
      return null;
    }
    synchronized (RENDERING) {
      files = files.isEmpty() ? render(folder) : files;
    }
    if (loss == null) {
      folder.put(files);
      return "Wrote " + folder.location();
    }
    Storage named = standIn == null ? lostFolderIn(run) : folder;
    named.put(files);
    return "Warning: lost " + named.location() + ": " + loss;
  }

  private Storage lostFolderIn(Storage run) {
    return run.child(String.format(Locale.ROOT, "lost-%06d", id.number()));
  }

  private List<Path> render(Storage folder) {
    loss = loss != null ? loss : refusalOf(() -> writer.render(folder, Progress.NONE));
    if (loss == null) {
      return writer.files();
    }
    List<Path> made = new ArrayList<>();
    Path timeline = writer.files().get(0);
    try {
      made.add(writeLoss(timeline.resolveSibling(LOSS)));
      if (writer.isSealed()) {
        made.add(
            Files.copy(
                timeline,
                timeline.resolveSibling(UNREADABLE),
                StandardCopyOption.REPLACE_EXISTING));
      }
    } catch (IOException | UncheckedIOException e) {
      throw BadInputException.of(scratch, e);
    }
    made.addAll(seal == null ? List.of() : renderStandIn(seal, folder));
    return made;
  }

  /** It keeps the seal's findings and counters. None if the seal itself is at fault. */
  private List<Path> renderStandIn(Seal original, Storage folder) {
    Map<String, Long> counters = new TreeMap<>(original.getCounters());
    Counter.LOST_SEGMENTS.add(counters, 1);
    Counter.LOST_STEPS.add(counters, Math.max(0, original.getSteps()));
    Seal empty =
        new Seal(
            original.getRun(),
            original.getStartNs(),
            original.getLast(),
            0L,
            counters,
            original.getFindings(),
            original.getNotChecked());
    closeStandIn();
    SegmentWriter made = new SegmentWriter(id.runId(), scratch, fileSet);
    standIn = made;
    made.add(new TimelineRecord(id.runId(), id.number(), 0L, empty));
    if (refusalOf(() -> made.render(folder, Progress.NONE)) != null) {
      closeStandIn();
      return List.of();
    }
    return made.files();
  }

  /**
   * Why the data cannot be rendered; null if it was. A failing disk is thrown, to be tried again.
   */
  private @Nullable String refusalOf(Runnable rendering) {
    try {
      rendering.run();
      return null;
    } catch (OutOfMemoryError e) {
      if (++timesOutOfMemory < MEMORY_TRIES) {
        throw new BadInputException(
            "segment "
                + id.number()
                + " of "
                + TimelineSink.folderName(id.runId())
                + ": out of memory",
            e);
      }
      return "it does not fit in the service's memory";
    } catch (RuntimeException e) {
      if (Stream.<Throwable>iterate(e, Objects::nonNull, Throwable::getCause)
          .anyMatch(PendingSegment::isOfDisk)) {
        throw e;
      }
      return "it cannot be read: " + Text.shorten(BadInputException.describe(e), MOST_REASON_CHARS);
    }
  }

  private static boolean isOfDisk(Throwable cause) {
    return cause instanceof IOException
        && !(cause instanceof EOFException)
        && !(cause instanceof JacksonException)
        && !(cause instanceof InvalidNumberEncodingException);
  }

  private Path writeLoss(Path file) throws IOException {
    try (OutputStream out = Files.newOutputStream(file);
        JsonOut json = JsonOut.indented(out)) {
      json.object(
          () ->
              json.field("run_id", id.runId())
                  .field("segment", id.number())
                  .field("steps", seal == null ? null : Long.valueOf(seal.getSteps()))
                  .field("reason", loss)
                  .field("topic", Topics.TIMELINES)
                  .field("partition", id.partition())
                  .field("first_offset", firstOffset)
                  .field("last_offset", lastOffset));
    }
    return file;
  }

  private void closeStandIn() {
    if (standIn != null) {
      standIn.close();
      standIn = null;
    }
  }

  @Override
  public void close() {
    writer.close();
    closeStandIn();
  }
}
