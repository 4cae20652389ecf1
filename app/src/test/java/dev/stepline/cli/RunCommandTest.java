package dev.stepline.cli;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import dev.stepline.connectors.folder.RunFolder;
import dev.stepline.testing.Cli;
import dev.stepline.testing.Servers;
import dev.stepline.testing.TraceFile;
import java.io.IOException;
import java.io.InputStream;
import java.net.Socket;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.stream.Stream;
import java.util.zip.GZIPInputStream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class RunCommandTest {
  @TempDir Path folder;
  private Path trace;
  private Path out;

  @BeforeEach
  void writeTrace() throws IOException {
    trace = TraceFile.ofSteps(3, 0).writeTo(folder.resolve("trace.json"));
    out = folder.resolve("runs/first");
  }

  private Cli run(Path file, Path to, Object... more) {
    return Cli.run(
        Stream.concat(
                Stream.of("run", file, "--out", to, "--bootstrap", Servers.kafka()),
                Arrays.stream(more))
            .toArray());
  }

  @Test
  void theSameInputGivesTheSameBytesOnAnyBroker() throws IOException {
    assertThat(Cli.run("run", trace, "--out", out).succeeded().out())
        .contains(
            "Where the time went",
            "No baseline",
            "--baseline",
            "Report: " + out.resolve("report.html"));
    Path again = folder.resolve("again");
    run(trace, again).succeeded();
    for (String file : RunFolder.FILES) {
      if (!file.equals(RunFolder.MANIFEST)) {
        assertThat(again.resolve(file)).hasSameBinaryContentAs(out.resolve(file));
      }
    }
    assertThat(out.toFile().list()).containsExactlyInAnyOrderElementsOf(RunFolder.FILES);
    assertThat(
            Path.of(
                URI.create(
                    Cli.JSON.readTree(out.resolve("run.json").toFile()).get("uri").asText())))
        .isEqualTo(out);
    assertThat(Cli.run("findings", "--json", trace).out())
        .isEqualTo(Files.readString(out.resolve("findings.json")));
  }

  @Test
  void theFilesHoldMeasuredAndCorrectedTimes() throws IOException {
    Path baseline =
        Files.writeString(
            folder.resolve("b.csv"), "step,wall_ns\n0,9500000\n1,9500000\n2,9500000\n");
    run(trace, out, "--baseline", baseline).succeeded();

    JsonNode timeline = Cli.JSON.readTree(out.resolve("corrected_timeline.json").toFile());
    assertThat(timeline.at("/steps/1/host_ns").asLong()).isEqualTo(500_000);
    assertThat(timeline.at("/steps/1/kernels/0").toString())
        .contains(
            "\"grid\":[2,1,1]",
            "\"start_offset_ns\":500000",
            "\"corrected_start_offset_ns\":250000");
    assertThat(timeline.at("/summary/decode/profiler_overhead_pct").asDouble()).isEqualTo(5.263);
    try (InputStream gzip =
        new GZIPInputStream(Files.newInputStream(out.resolve("perfetto.json.gz")))) {
      assertThat(
              Cli.JSON
                  .readTree(gzip)
                  .get("traceEvents")
                  .valueStream()
                  .filter(event -> event.get("name").asText().equals("gemm"))
                  .map(event -> event.get("ts").asInt()))
          .containsExactly(500, 250, 10_500, 9_750, 20_500, 19_250);
    }
  }

  @Test
  void aRunIsReplacedOnlyWithForceAndOnlyByAGoodOne() throws IOException {
    run(trace, out).succeeded();
    Path notes = Files.writeString(out.resolve("notes.txt"), "mine");
    Path other = TraceFile.ofSteps(5, 0).writeTo(folder.resolve("other.json"));
    run(other, out).refused("already there", "--force");
    run(Files.writeString(folder.resolve("cut.json"), "{\"traceEvents\": ["), out, "--force")
        .refused("cut.json", "cut off");
    assertThat(Cli.steps(out).get("steps")).hasSize(3);

    run(other, out, "--force").succeeded();
    assertThat(Cli.steps(out).get("steps")).hasSize(5);
    assertThat(notes).hasContent("mine");
  }

  @Test
  void aDamagedOrNewerRunIsRefused() throws IOException {
    run(trace, out).succeeded();
    Path timeline = out.resolve("timeline.avro");
    Files.write(
        timeline, Arrays.copyOf(Files.readAllBytes(timeline), (int) Files.size(timeline) - 40));
    Cli.run("steps", out).refused("timeline.avro", "cut off");
    Files.writeString(out.resolve("run.json"), "{\"format_version\": 99}");
    Cli.run("steps", out).refused("newer Stepline");
    Files.delete(out.resolve("run.json"));
    Cli.run("findings", out).refused("not a complete run");
  }

  @Test
  void whatIsMissingIsNamedAndNothingIsWritten() throws IOException {
    try (Socket dead = Servers.deadPort()) {
      String address = "127.0.0.1:" + dead.getLocalPort();
      Cli.run("run", trace, "--out", out, "--bootstrap", address)
          .refused(address, "no broker answers");
    }
    Cli.run("run", folder.resolve("absent"), "--out", out).refused("absent", "no such file");
    Cli.run("run", trace, "--out", trace.resolve("run")).refused("is not a folder");
    Cli.run("run", trace).refused("--out");
    assertThat(out.getParent()).doesNotExist();
  }
}
