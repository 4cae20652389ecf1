package dev.stepline.connectors.recording;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import dev.stepline.connectors.storage.Storage;
import dev.stepline.schemas.AvroBlocks;
import dev.stepline.schemas.AvroHeader;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.RecordingFile;
import dev.stepline.schemas.Text;
import dev.stepline.schemas.avro.KafkaPlace;
import dev.stepline.schemas.avro.RecordingEnd;
import dev.stepline.schemas.avro.RecordingEntry;
import java.io.BufferedInputStream;
import java.io.EOFException;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.RandomAccessFile;
import java.nio.channels.FileChannel;
import java.nio.channels.OverlappingFileLockException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import org.apache.avro.specific.SpecificRecord;
import org.apache.commons.io.FileUtils;
import org.apache.commons.io.IOUtils;
import org.apache.kafka.common.TopicPartition;
import org.jspecify.annotations.Nullable;

/**
 * Writes a recording as numbered files. In a folder the open file grows in place; for S3 it grows
 * on local disk and is stored once it is closed. Each file's metadata says where in Kafka the files
 * before it end, so the latest file alone tells a later writer where to go on.
 */
public final class RecordingWriter implements AutoCloseable {
  private static final String OFFSETS_KEY = "stepline.offsets";
  private static final Pattern OFFSET = Pattern.compile("([\\w.]+)/(\\d{1,9})=(\\d{1,18})");
  private static final String LOCK = ".recording.lock";
  private static final Duration FLUSH_EVERY = Duration.ofSeconds(1);

  /** When a file is closed. */
  public record Roll(long sizeBytes, Duration age) {
    /** What S3 does not have yet is lost in a crash, so its files are closed sooner. */
    public static Roll usualFor(Storage storage) {
      return new Roll(64 << 20, Duration.ofMinutes(Storage.isS3(storage.location()) ? 1 : 10));
    }
  }

  private record OpenFile(Path path, FileOutputStream out, RecordingFile entries, long openedNs) {}

  private final Storage storage;
  private final Label label;
  private final Roll roll;
  private final boolean staged;
  private final Path scratch;
  private final Map<TopicPartition, Long> nextOffsets = new HashMap<>();
  private @Nullable Path folder;
  private @Nullable FileChannel lock;
  private @Nullable OpenFile open;
  private boolean afterGap;
  private long nextNumber;
  private long entriesInFile;
  private long entries;
  private long flushedNs = System.nanoTime();

  /** Nothing is written before the first entry. */
  public RecordingWriter(Storage storage, Label label, Roll roll) {
    this(storage, label, roll, FileUtils.getTempDirectory().toPath());
  }

  /** Files for S3 wait in a new folder inside this one. */
  RecordingWriter(Storage storage, Label label, Roll roll, Path scratch) {
    this.scratch = scratch;
    this.storage = storage;
    this.label = label;
    this.roll = roll;
    this.staged = Storage.isS3(storage.location());
  }

  /** Fails now, before any work, unless a new recording can be written there. */
  public static void requireVacant(Storage storage) {
    storage.requireWritable();
    if (Recording.isAt(storage)) {
      throw new BadInputException(
          storage.location()
              + ": a recording is already there, and is never replaced; choose another place");
    }
  }

  /** Claims the place, and goes on after the last whole block of a recording that is there. */
  void resume() {
    try {
      claim();
      List<String> names = new ArrayList<>(Recording.namesAt(storage));
      if (!names.isEmpty() && !staged && isStillborn(names.get(names.size() - 1))) {
        Files.delete(requireNonNull(folder).resolve(names.remove(names.size() - 1)));
      }
      if (names.isEmpty()) {
        openFile();
        if (staged) {
          closeFile();
        }
      } else {
        follow(names.get(names.size() - 1));
      }
    } catch (IOException e) {
      throw BadInputException.of(storage.location(), e);
    }
  }

  /** A crash came before its header was whole. */
  private boolean isStillborn(String name) throws IOException {
    try (InputStream in = new BufferedInputStream(storage.open(name))) {
      return new AvroHeader(in).sizeBytes() == 0;
    } catch (EOFException e) {
      return true;
    } catch (BadInputException e) {
      throw BadInputException.of(storage.locationOf(name), e);
    }
  }

  private void follow(String name) {
    try (InputStream in = new BufferedInputStream(storage.open(name))) {
      AvroHeader header = new AvroHeader(in);
      AvroBlocks<RecordingEntry> blocks = RecordingFile.blocks(header, in);
      Label theirs = Label.of(header);
      if (!theirs.writer().equals(label.writer()) || !theirs.slice().equals(label.slice())) {
        throw new BadInputException(
            "it is of a recording that "
                + Text.shorten(theirs.writer(), 20)
                + " made of "
                + theirs.slice()
                + ", which this one cannot go on with; choose another place");
      }
      OFFSET
          .matcher(requireNonNullElse(header.text(OFFSETS_KEY), ""))
          .results()
          .forEach(
              each ->
                  nextOffsets.put(
                      new TopicPartition(each.group(1), Integer.parseInt(each.group(2))),
                      Long.valueOf(each.group(3))));
      RecordingFile.Scan scan = RecordingFile.scan(blocks, this::pass);
      if (!Objects.equals(theirs.cluster(), label.cluster())) {
        nextOffsets.clear();
        afterGap = true;
      }
      entriesInFile = scan.entries();
      nextNumber = Recording.numberOf(name) + 1;
      if (scan.cutOff() && !staged) {
        // Other Avro readers fail on half a block, and its records are about to be read again.
        try (RandomAccessFile file =
            new RandomAccessFile(requireNonNull(folder).resolve(name).toFile(), "rw")) {
          file.setLength(header.sizeBytes() + scan.wholeUntil());
        }
      }
    } catch (IOException | BadInputException e) {
      throw BadInputException.of(storage.locationOf(name), e);
    }
  }

  /** For each partition that has given an entry, the offset after it. */
  Map<TopicPartition, Long> nextOffsets() {
    return Map.copyOf(nextOffsets);
  }

  /** Kafka no longer has what came next in this partition. The next file will say so. */
  void noteGap(TopicPartition partition) {
    nextOffsets.remove(partition);
    afterGap = true;
    try {
      closeFile();
    } catch (IOException e) {
      throw BadInputException.of(storage.location(), e);
    }
  }

  /** How many this writer has added. */
  public long entries() {
    return entries;
  }

  /** An event that is being published now. */
  public void add(SpecificRecord event) {
    add(RecordingFile.entry(System.currentTimeMillis(), event));
  }

  public void add(RecordingEntry entry) {
    try {
      (open == null ? openFile() : open).entries().append(entry);
    } catch (IOException e) {
      throw BadInputException.of(storage.location(), e);
    }
    pass(entry);
    entries++;
    entriesInFile++;
    tick();
  }

  private void pass(RecordingEntry entry) {
    KafkaPlace place = entry.getPlace();
    if (place != null) {
      nextOffsets.put(
          new TopicPartition(place.getTopic(), place.getPartition()), place.getOffset() + 1);
    }
  }

  /** Flushes and closes files when it is time. Call it while no entries come. */
  void tick() {
    long nowNs = System.nanoTime();
    try {
      if (open != null
          && (open.out().getChannel().position() >= roll.sizeBytes()
              || nowNs - open.openedNs() >= roll.age().toNanos())) {
        closeFile();
      } else if (open != null && nowNs - flushedNs >= FLUSH_EVERY.toNanos()) {
        open.entries().flush();
        flushedNs = nowNs;
      }
    } catch (IOException e) {
      throw BadInputException.of(storage.location(), e);
    }
  }

  /** Stores all entries. Unless it is whole, the recording will say that it is cut off. */
  public void finish(boolean whole) {
    try {
      if (whole) {
        (open == null ? openFile() : open)
            .entries()
            .append(RecordingFile.entry(System.currentTimeMillis(), new RecordingEnd()));
      }
      closeFile();
    } catch (IOException e) {
      throw BadInputException.of(storage.location(), e);
    }
  }

  private Path claim() throws IOException {
    if (folder == null && staged) {
      folder = Files.createTempDirectory(scratch, "stepline-recording-");
    } else if (folder == null) {
      Path own = Files.createDirectories(Path.of(storage.location()));
      lock =
          FileChannel.open(own.resolve(LOCK), StandardOpenOption.CREATE, StandardOpenOption.WRITE);
      if (!locks(lock)) {
        throw inUse();
      }
      folder = own;
    }
    return folder;
  }

  private static boolean locks(FileChannel file) throws IOException {
    try {
      return file.tryLock() != null;
    } catch (OverlappingFileLockException heldInThisProcess) {
      return false;
    }
  }

  private BadInputException inUse() {
    return new BadInputException(storage.location() + ": another command is recording there");
  }

  private OpenFile openFile() throws IOException {
    Path path = claim().resolve(Recording.nameOf(nextNumber));
    if (Files.exists(path)) {
      throw inUse();
    }
    Map<String, String> metadata = label.metadata();
    if (afterGap) {
      metadata.put(Recording.GAP_KEY, "true");
    }
    metadata.put(Recording.NUMBER_KEY, String.valueOf(nextNumber));
    metadata.put(Recording.ENTRIES_BEFORE_KEY, String.valueOf(entriesInFile));
    metadata.put(
        OFFSETS_KEY,
        nextOffsets.entrySet().stream()
            .map(
                next ->
                    next.getKey().topic() + "/" + next.getKey().partition() + "=" + next.getValue())
            .sorted()
            .collect(Collectors.joining(" ")));
    FileOutputStream out = new FileOutputStream(path.toFile());
    try {
      open = new OpenFile(path, out, RecordingFile.create(out, metadata), System.nanoTime());
    } catch (IOException e) {
      out.close();
      throw e;
    }
    nextNumber++;
    afterGap = false;
    entriesInFile = 0;
    return open;
  }

  private void closeFile() throws IOException {
    OpenFile file = open;
    if (file == null) {
      return;
    }
    file.entries().flush();
    file.out().getFD().sync();
    file.entries().close();
    open = null;
    if (staged) {
      if (storage.exists(file.path().getFileName().toString())) {
        throw inUse();
      }
      storage.put(List.of(file.path()));
      Files.delete(file.path());
    }
  }

  /** Without {@link #finish}, it leaves what a crash would. */
  @Override
  public void close() {
    IOUtils.closeQuietly(open == null ? null : open.out(), lock);
    if (staged && folder != null) {
      FileUtils.deleteQuietly(folder.toFile());
    }
  }
}
