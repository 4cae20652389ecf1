package dev.stepline.replay;

import static org.assertj.core.api.Assertions.assertThat;

import dev.stepline.connectors.folder.RunFolder;
import dev.stepline.connectors.recording.Label;
import dev.stepline.connectors.recording.Recording;
import dev.stepline.connectors.recording.RecordingWriter;
import dev.stepline.connectors.recording.Slice;
import dev.stepline.connectors.storage.S3Options;
import dev.stepline.connectors.storage.Storage;
import dev.stepline.producers.simulator.Fault;
import dev.stepline.producers.simulator.VirtualDeployment;
import dev.stepline.schemas.Digests;
import dev.stepline.schemas.RecordingFile;
import dev.stepline.schemas.avro.RecordingEntry;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Consumer;
import java.util.stream.Stream;

/** Makes recordings with no Kafka, and looks into them. */
final class Recordings {
  static final Label WHOLE = new Label("serve", Slice.ALL, "{}", null, Long.MIN_VALUE);
  static final long START_MS = VirtualDeployment.START_NS / 1_000_000;

  private Recordings() {}

  static Storage at(Path folder) {
    return Storage.at(folder.toString(), S3Options.DEFAULTS);
  }

  /**
   * A live run of two ranks that ends in good order, each event published in its own millisecond.
   */
  static List<RecordingEntry> liveRun(long seed, int seconds, Fault... faults) {
    List<RecordingEntry> entries = new ArrayList<>();
    AtomicLong nowMs = new AtomicLong(START_MS);
    VirtualDeployment run =
        new VirtualDeployment(
            seed,
            2,
            List.of(faults),
            event -> entries.add(RecordingFile.entry(nowMs.getAndIncrement(), event)));
    for (int second = 1; second <= seconds; second++) {
      nowMs.set(START_MS + 1000L * second);
      run.runOneSecond();
    }
    run.end();
    return entries;
  }

  static Path write(Path folder, List<RecordingEntry> entries, long fileBytes) {
    try (RecordingWriter writer =
        new RecordingWriter(
            at(folder), WHOLE, new RecordingWriter.Roll(fileBytes, Duration.ofHours(1)))) {
      entries.forEach(writer::add);
      writer.finish(true);
    }
    return folder;
  }

  static List<RecordingEntry> entriesOf(Path location) {
    List<RecordingEntry> entries = new ArrayList<>();
    read(location, entries::add);
    return entries;
  }

  static Recording.Condition read(Path location, Consumer<RecordingEntry> taker) {
    try (Recording recording = new Recording(location.toString(), S3Options.DEFAULTS)) {
      return recording.read(taker);
    }
  }

  static List<Path> filesOf(Path folder) {
    return at(folder).files().stream()
        .filter(name -> name.endsWith(".avro"))
        .map(folder::resolve)
        .toList();
  }

  /** A digest of each file of a run or a series that must not change in a replay, by its path. */
  static Map<String, String> results(Path run) throws IOException {
    Map<String, String> digests = new TreeMap<>();
    try (Stream<Path> files = Files.walk(run)) {
      for (Path file : files.toList()) {
        String name = file.getFileName().toString();
        if (RunFolder.FILES.contains(name) && !name.equals(RunFolder.MANIFEST)) {
          digests.put(
              run.relativize(file).toString(),
              HexFormat.of().formatHex(Digests.sha256().digest(Files.readAllBytes(file))));
        }
      }
    }
    assertThat(digests).isNotEmpty();
    return digests;
  }
}
