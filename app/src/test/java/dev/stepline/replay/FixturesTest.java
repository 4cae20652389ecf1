package dev.stepline.replay;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.core.type.TypeReference;
import com.fasterxml.jackson.databind.JsonNode;
import dev.stepline.connectors.folder.RunFolder;
import dev.stepline.connectors.folder.RunSeries;
import dev.stepline.connectors.report.Report;
import dev.stepline.connectors.result.RunResult;
import dev.stepline.producers.link.Frame;
import dev.stepline.schemas.AvroHeader;
import dev.stepline.schemas.RecordingFile;
import dev.stepline.schemas.SchemaHistory;
import dev.stepline.schemas.avro.RecordingEntry;
import dev.stepline.testing.Cli;
import dev.stepline.testing.Needs;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Stream;
import java.util.zip.GZIPInputStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/**
 * Files of every format version, which every later build must open. Each has its figures beside it.
 * A fixture is never changed: a new version gets a new folder.
 */
@Timeout(240)
class FixturesTest {
  private static final Path FIXTURES = Needs.ROOT.resolve("app/src/test/resources/fixtures");
  private static final String EXPECTED = ".expected.json";
  private static final int LINK_VERSION_AT = 10;

  @TempDir Path folder;

  /** The fixtures of a format, which must have some for each version up to today's. */
  private static Stream<Path> fixtures(String format, int todaysVersion) throws IOException {
    List<Path> all = new ArrayList<>();
    for (int version = 1; version <= todaysVersion; version++) {
      Path home = FIXTURES.resolve(format).resolve("v" + version);
      assertThat(home).as("%s version %d needs a fixture", format, version).isNotEmptyDirectory();
      try (Stream<Path> entries = Files.list(home)) {
        List<Path> own =
            entries.filter(entry -> !entry.toString().endsWith(EXPECTED)).sorted().toList();
        assertThat(own).isNotEmpty();
        all.addAll(own);
      }
    }
    return all.stream();
  }

  static Stream<Path> runFolders() throws IOException {
    return fixtures("run-folder", RunFolder.FORMAT_VERSION);
  }

  static Stream<Path> recordings() throws IOException {
    return fixtures("recording", RecordingFile.FORMAT_VERSION);
  }

  static Stream<Path> linkFiles() throws IOException {
    return fixtures(
        "link",
        new Frame(Frame.HELLO, 0, ByteBuffer.allocate(0)).encode().getShort(LINK_VERSION_AT));
  }

  private static void assertVersion(Path fixture, Object stated) {
    assertThat("v" + stated).isEqualTo(fixture.getParent().getFileName().toString());
  }

  private static void assertFigures(Path fixture, Path run) throws IOException {
    JsonNode result = Cli.steps(run);
    Map<String, Long> figures = new TreeMap<>();
    figures.put("steps", (long) result.get("steps").size());
    List.of("kernels", "kernel_ns").forEach(name -> figures.put(name, result.get(name).asLong()));
    List.of("wall_ns", "period_ns")
        .forEach(
            name ->
                figures.put(
                    name, Cli.column(result, name).stream().mapToLong(Long::parseLong).sum()));
    assertThat(figures)
        .isEqualTo(
            Cli.JSON.readValue(
                Path.of(fixture + EXPECTED).toFile(), new TypeReference<Map<String, Long>>() {}));
    assertThat(result.get("simulated").asBoolean()).isTrue();
    assertThat(result.get("counters")).allMatch(count -> count.asLong() == 0);
  }

  @ParameterizedTest
  @MethodSource("runFolders")
  void aRunFolderOpens(Path fixture) throws IOException {
    List<String> segments = RunSeries.segmentsAt(Recordings.at(fixture));
    Path last = segments.isEmpty() ? fixture : fixture.resolve(segments.get(segments.size() - 1));
    assertVersion(fixture, RunFolder.readManifest(Recordings.at(last)).get("format_version"));
    assertFigures(fixture, fixture);
    assertThat(Cli.run("findings", fixture, "--json").json().findValuesAsText("summary"))
        .isEqualTo(
            Cli.JSON
                .readTree(last.resolve(RunFolder.FINDINGS).toFile())
                .findValuesAsText("summary"));
    assertThat(Cli.run("compare", fixture, fixture).succeeded().out()).contains("SIMULATED");

    ByteArrayOutputStream page = new ByteArrayOutputStream();
    RunResult segment = RunFolder.read(Recordings.at(last));
    Report.write(segment, Recordings.at(last), page);
    assertThat(page.toString(UTF_8)).contains(segment.run().getName());
  }

  @ParameterizedTest
  @MethodSource("recordings")
  void aRecordingIsReplayed(Path fixture) throws IOException {
    try (InputStream in =
        Files.newInputStream(
            Files.isDirectory(fixture) ? Recordings.filesOf(fixture).get(0) : fixture)) {
      assertVersion(fixture, new AvroHeader(in).text(RecordingFile.VERSION_KEY));
    }
    JsonNode replay = Cli.run("replay", fixture, "--out", folder, "--json").json();
    assertThat(replay.get("recording_whole").asBoolean()).isTrue();
    assertThat(replay.at("/runs/0/partial").asBoolean(true)).isFalse();
    assertFigures(fixture, folder);
    assertFigures(fixture, fixture);
  }

  @ParameterizedTest
  @MethodSource("linkFiles")
  void aLinkFileOpens(Path fixture) throws IOException {
    try (InputStream in = new GZIPInputStream(Files.newInputStream(fixture))) {
      assertVersion(fixture, in.readAllBytes()[LINK_VERSION_AT]);
    }
    assertFigures(fixture, fixture);
  }

  @Test
  void everyVersionOfAnEntryReadsEveryOther() {
    assertThat(SchemaHistory.problemsOf(RecordingEntry.class)).isEmpty();
  }
}
