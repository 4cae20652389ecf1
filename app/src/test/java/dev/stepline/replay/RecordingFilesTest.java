package dev.stepline.replay;

import static org.assertj.core.api.Assertions.assertThat;

import dev.stepline.connectors.recording.Recording;
import dev.stepline.connectors.recording.RecordingWriter;
import dev.stepline.schemas.RecordingFile;
import dev.stepline.schemas.avro.RecordingEntry;
import dev.stepline.schemas.avro.StepBatch;
import dev.stepline.testing.Child;
import dev.stepline.testing.Cli;
import dev.stepline.testing.Needs;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** The files of a recording: whole, cut off and damaged. */
class RecordingFilesTest {
  private static final List<RecordingEntry> RUN = Recordings.liveRun(1, 40);
  private static final int FILE_BYTES = 80_000;

  @TempDir Path folder;

  private static List<String> contents(List<RecordingEntry> entries) {
    return entries.stream()
        .map(entry -> entry.getPublishedMs() + " " + entry.getContent().hashCode())
        .toList();
  }

  private Path recorded(long fileBytes) {
    return Recordings.write(folder.resolve("recording"), RUN, fileBytes);
  }

  private static Recording.Condition condition(Path recording) {
    return Recordings.read(recording, entry -> {});
  }

  @Test
  void filesRollBySizeAndReadAsOne() {
    Path recording = recorded(FILE_BYTES);
    assertThat(Recordings.filesOf(recording))
        .hasSizeGreaterThan(2)
        .allMatch(file -> file.toFile().length() < 2 * FILE_BYTES);
    assertThat(contents(Recordings.entriesOf(recording))).isEqualTo(contents(RUN));
    assertThat(condition(recording).whole()).isTrue();
    assertThat(condition(recording).notices()).isEmpty();
  }

  @Test
  void filesRollByAge() {
    try (var writer =
        new RecordingWriter(
            Recordings.at(folder),
            Recordings.WHOLE,
            new RecordingWriter.Roll(Long.MAX_VALUE, Duration.ZERO))) {
      RUN.subList(0, 3).forEach(writer::add);
    }
    assertThat(Recordings.filesOf(folder)).hasSize(3);
  }

  @Test
  void aFileCutAnywhereOpensUpToItsLastWholeBlock() throws IOException {
    Path file = Recordings.filesOf(recorded(Long.MAX_VALUE)).get(0);
    byte[] whole = Files.readAllBytes(file);
    byte[] sync = Arrays.copyOfRange(whole, whole.length - 16, whole.length);
    List<Integer> blockEnds =
        IntStream.rangeClosed(16, whole.length)
            .filter(end -> Arrays.equals(whole, end - 16, end, sync, 0, 16))
            .boxed()
            .toList();
    assertThat(blockEnds).hasSizeGreaterThan(4);
    int before = -1;
    for (int end : blockEnds.subList(0, blockEnds.size() - 1)) {
      Files.write(file, Arrays.copyOf(whole, end));
      List<String> kept = contents(Recordings.entriesOf(file));
      assertThat(kept).hasSizeGreaterThan(before).isEqualTo(contents(RUN.subList(0, kept.size())));
      before = kept.size();
      for (int more : new int[] {0, 1, 100, blockEnds.get(blockEnds.indexOf(end) + 1) - end - 1}) {
        Files.write(file, Arrays.copyOf(whole, end + more));
        Recording.Condition cut = condition(file.getParent());
        assertThat(cut.entries()).isEqualTo(kept.size());
        assertThat(cut.whole()).isFalse();
        assertThat(cut.notices())
            .singleElement()
            .asString()
            .contains("cut off", "recording-000000.avro");
      }
    }
  }

  @Test
  void whatIsMissingIsNamed() throws IOException {
    Path recording = recorded(40_000);
    List<Path> files = Recordings.filesOf(recording);
    assertThat(files).hasSizeGreaterThan(5);
    Files.delete(files.get(files.size() - 1));
    assertThat(condition(recording).notices()).singleElement().asString().contains("cut off");
    Files.write(files.get(files.size() - 1), new byte[] {'O', 'b'});
    assertThat(condition(recording).notices()).last().asString().contains("cannot be read");

    byte[] second = Files.readAllBytes(files.get(1));
    Files.write(files.get(1), Arrays.copyOf(second, second.length - 1));
    assertThat(condition(recording).notices())
        .anyMatch(notice -> notice.startsWith("recording-000001.avro is cut off"));
    Files.delete(files.get(1));
    assertThat(condition(recording).notices())
        .contains("The recording lacks 1 file before recording-000002.avro.");

    assertThat(condition(recording).wholeFromMs()).isEqualTo(Long.MIN_VALUE);
    Files.delete(files.get(0));
    assertThat(condition(recording).wholeFromMs()).isEqualTo(Long.MAX_VALUE);
  }

  @Test
  void noFlippedBitChangesAnEntry() throws IOException {
    Path file = Recordings.filesOf(recorded(Long.MAX_VALUE)).get(0);
    byte[] whole = Files.readAllBytes(file);
    Set<String> original = Set.copyOf(contents(RUN));
    for (int at = whole.length / 3; at < whole.length / 2; at += whole.length / 100) {
      byte[] damaged = whole.clone();
      damaged[at] ^= 4;
      Files.write(file, damaged);
      List<RecordingEntry> kept = new ArrayList<>();
      List<String> notices = Recordings.read(file, kept::add).notices();
      assertThat(original).containsAll(contents(kept));
      assertThat(contents(kept)).endsWith(contents(RUN).get(RUN.size() - 1));
      assertThat(notices)
          .hasSize(kept.size() == RUN.size() ? 0 : 1)
          .allMatch(notice -> notice.contains("damaged in 1 place"));
    }
  }

  @Test
  void aLaterFormatIsRefused() throws IOException {
    Path file = Recordings.filesOf(recorded(Long.MAX_VALUE)).get(0);
    String bytes = Files.readString(file, StandardCharsets.ISO_8859_1);
    String key = RecordingFile.VERSION_KEY + "\u0002";
    Files.writeString(
        file,
        bytes.replace(key + RecordingFile.FORMAT_VERSION, key + 9),
        StandardCharsets.ISO_8859_1);
    Cli.run("replay", file.getParent(), "--out", folder.resolve("out"))
        .refused(file.toString(), "format version 9 needs a newer Stepline");
    Cli.run("steps", file).refused("format version 9");
    assertThat(folder.resolve("out")).doesNotExist();
  }

  @Test
  void mistakesAreRefusedBeforeAnyWork() throws IOException {
    Path recording = recorded(Long.MAX_VALUE);
    Path out = folder.resolve("out");
    Path text = Files.writeString(folder.resolve("notes.txt"), "not a recording");
    Cli.run("replay", "--out", out).refused("RECORDING", "--bootstrap");
    Cli.run("replay", folder.resolve("none"), "--out", out).refused("no such file");
    Cli.run("replay", folder, "--out", out).refused("holds no recording");
    Cli.run("replay", text, "--out", out).refused("notes.txt");
    Cli.run("replay", recording, "--out", out, "--speed", "0").refused("speed");
    Cli.run("replay", recording, "--out", out, "--speed", "fast").refused("'fast'");
    Cli.run("replay", recording, "--out", out, "--range", "10..20").refused("give times");
    Cli.run("replay", recording, "--out", out, "--range", "2001-01-01..2001-01-02")
        .refused("no events");
    Cli.run("replay", recording, "--out", out, "--run", "other")
        .refused("no events of run other", "its runs are simulated-");
    Cli.run("replay", recording, "--out", recording, "--force").refused("a recording is there");
    Cli.run("demo", "--out", out, "--record", recording, "--force").refused("never replaced");
    Cli.run("record", "--out", out).refused("--bootstrap");
    assertThat(out).doesNotExist();
  }

  @Test
  void anotherAvroLibraryReadsIt() throws Exception {
    Path python = Needs.python("fastavro");
    String script =
        """
        import fastavro, sys
        steps = entries = 0
        for name in sys.argv[1:]:
            reader = fastavro.reader(open(name, 'rb'))
            assert reader.metadata['stepline.format_version'] == '1'
            for entry in reader:
                entries += 1
                steps += len(entry['content'].get('steps', []))
        print(entries, steps)
        """;
    Object[] command =
        Stream.concat(
                Stream.of(python, "-c", script), Recordings.filesOf(recorded(FILE_BYTES)).stream())
            .toArray();
    long steps =
        RUN.stream()
            .mapToLong(
                entry ->
                    entry.getContent() instanceof StepBatch batch ? batch.getSteps().size() : 0)
            .sum();
    try (Child reader = new Child(folder, Map.of(), command)) {
      assertThat(reader.succeeded().strip()).isEqualTo((RUN.size() + 1) + " " + steps);
    }
  }
}
