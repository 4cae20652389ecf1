package dev.stepline.connectors.recording;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import dev.stepline.connectors.folder.StoredRuns;
import dev.stepline.connectors.storage.S3Options;
import dev.stepline.connectors.storage.Storage;
import dev.stepline.schemas.AvroBlocks;
import dev.stepline.schemas.AvroHeader;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.RecordingFile;
import dev.stepline.schemas.Text;
import dev.stepline.schemas.avro.RecordingEntry;
import java.io.BufferedInputStream;
import java.io.EOFException;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Locale;
import java.util.Objects;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Consumer;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Reads a recording: numbered files in a folder or on S3, or one such file, as the agent writes.
 */
public final class Recording implements AutoCloseable {
  static final String NUMBER_KEY = "stepline.file";
  static final String ENTRIES_BEFORE_KEY = "stepline.previous_file_entries";

  static final String GAP_KEY = "stepline.after_gap";

  private static final Pattern FILE = Pattern.compile("recording-(\\d{6,18})\\.avro");
  private static final int MOST_NOTICES = 20;

  private final String location;
  private final Storage storage;
  private final List<String> names;

  /**
   * What a pass found, besides the entries.
   *
   * @param label that of its latest file
   * @param wholeFromMs a run that first shows from this time on cannot have begun before it
   * @param whole its writer closed it, and nothing in it is missing
   * @param notices what is missing, in whole sentences
   */
  public record Condition(
      long entries, Label label, long wholeFromMs, boolean whole, List<String> notices) {}

  /** Files that a writer adds from now on are not read. */
  public Recording(String location, S3Options s3) {
    this.location = location;
    Path file =
        Storage.isS3(location) || !Files.isRegularFile(Path.of(location))
            ? null
            : Path.of(location);
    this.storage =
        Storage.at(
            file == null ? location : requireNonNullElse(file.getParent(), ".").toString(), s3);
    try {
      this.names = file == null ? namesAt(storage) : List.of(file.getFileName().toString());
      if (names.isEmpty()) {
        throw new BadInputException(location + ": " + whyNone());
      }

    } catch (BadInputException e) {
      storage.close();
      throw e;
    }
  }

  private String whyNone() {
    if (!Storage.isS3(location) && !Files.exists(Path.of(location))) {
      return "no such file or folder";
    }
    return StoredRuns.areAt(storage)
        ? "it holds results, not a recording; make one with record or --record"
        : "it holds no recording: no file is named like " + nameOf(0);
  }

  public static boolean isAt(Storage storage) {
    return !namesAt(storage).isEmpty();
  }

  static String nameOf(long number) {
    return String.format(Locale.ROOT, "recording-%06d.avro", number);
  }

  static long numberOf(String name) {
    return Long.parseLong(FILE.matcher(name).replaceFirst("$1"));
  }

  /** Oldest first. */
  static List<String> namesAt(Storage storage) {
    return storage.files().stream()
        .filter(FILE.asMatchPredicate())
        .sorted(Comparator.comparingLong(Recording::numberOf))
        .toList();
  }

  public String location() {
    return location;
  }

  /** Gives the entries of every whole block, in the order of writing. */
  public Condition read(Consumer<RecordingEntry> taker) {
    Pass pass = new Pass(taker);
    names.forEach(pass::read);
    return pass.condition();
  }

  /** The time of its latest entry; 0 when it has none. */
  public long lastPublishedMs() {
    AtomicLong lastMs = new AtomicLong();
    for (int i = names.size() - 1; i >= 0 && lastMs.get() == 0; i--) {
      new Pass(entry -> lastMs.accumulateAndGet(entry.getPublishedMs(), Math::max))
          .read(names.get(i));
    }
    return lastMs.get();
  }

  @Override
  public void close() {
    storage.close();
  }

  private final class Pass {
    private final Consumer<RecordingEntry> taker;
    private final List<String> faults = new ArrayList<>();
    private final List<String> remarks = new ArrayList<>();
    private @Nullable Label label;
    private @Nullable BadInputException refusal;
    private String previousName = "";
    private long previousNumber;
    private RecordingFile.Scan previous = new RecordingFile.Scan(0, 0, 0, false, false);
    private long wholeFromMs;
    private long entries;

    Pass(Consumer<RecordingEntry> taker) {
      this.taker = taker;
    }

    void read(String name) {
      try (InputStream in = new BufferedInputStream(storage.open(name))) {
        readFile(name, in);
      } catch (IOException e) {
        throw BadInputException.of(storage.locationOf(name), e);
      }
    }

    private void readFile(String name, InputStream in) throws IOException {
      AvroHeader header;
      try {
        header = new AvroHeader(in);
      } catch (EOFException | BadInputException e) {
        refusal = BadInputException.of(storage.locationOf(name), e);
        faults.add(name + " cannot be read: " + BadInputException.describe(e) + ".");
        return;
      }
      AvroBlocks<RecordingEntry> blocks;
      try {
        blocks = RecordingFile.blocks(header, in);
        follow(name, header);
        if (header.text(GAP_KEY) != null) {
          faults.add(
              "Records may be missing before "
                  + name
                  + ": Kafka had deleted them, or was replaced, before they were recorded.");
        }
      } catch (BadInputException e) {
        throw BadInputException.of(storage.locationOf(name), e);
      }
      previous = RecordingFile.scan(blocks, taker);
      previousName = name;
      entries += previous.entries();
      if (previous.damagedStretches() > 0) {
        faults.add(
            name
                + " is damaged in "
                + Text.count(previous.damagedStretches(), "place")
                + ", and the records there are left out.");
      }
    }

    private void follow(String name, AvroHeader header) {
      Label own = Label.of(header);
      long number = Label.number(header, NUMBER_KEY, 0);
      if (label == null) {
        wholeFromMs = number == 0 ? own.wholeFromMs() : Long.MAX_VALUE;
        if (number > 0) {
          remarks.add("The recording begins at " + name + "; the files before it are not there.");
        }
      } else if (number <= previousNumber) {
        throw new BadInputException(
            "it does not follow " + previousName + ", so it is a copy or of another recording");
      } else if (number > previousNumber + 1) {
        faults.add(
            "The recording lacks "
                + Text.count(number - previousNumber - 1, "file")
                + " before "
                + name
                + ".");
      } else if (previous.damagedStretches() == 0
          && previous.entries() < Label.number(header, ENTRIES_BEFORE_KEY, 0)) {
        faults.add(previousName + " is cut off, and is read up to its last whole block.");
      }
      if (label != null && !Objects.equals(label.rules(), own.rules())) {
        remarks.add(
            "The thresholds or silences changed at "
                + name
                + "; a replay has one set throughout, by default the latest.");
      }
      label = own;
      previousNumber = number;
    }

    Condition condition() {
      if (label == null) {
        throw new BadInputException(
            requireNonNull(refusal).getMessage()
                + "; replay takes a recording or the agent's file, and run takes other files");
      }
      if (!previous.ended()) {
        faults.add(
            0,
            "The recording is cut off, or is still being written: it is read up to the last whole block of "
                + previousName
                + ".");
      }
      return new Condition(
          entries,
          label,
          wholeFromMs,
          faults.isEmpty(),
          Stream.concat(faults.stream().limit(MOST_NOTICES), remarks.stream().limit(MOST_NOTICES))
              .toList());
    }
  }
}
