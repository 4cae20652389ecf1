package dev.stepline.replay;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import dev.stepline.connectors.storage.S3Options;
import dev.stepline.producers.simulator.Scenario;
import dev.stepline.schemas.KafkaAccess;
import dev.stepline.schemas.Progress;
import dev.stepline.testing.Cli;
import dev.stepline.testing.Servers;
import dev.stepline.workflow.Output;
import dev.stepline.workflow.Stepline;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.UUID;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;

/** Replays of what {@code run} and {@code demo} recorded. */
@Timeout(240)
class ReplayTest {
  @TempDir Path folder;

  @Test
  void aDemoComesOutTheSameThroughS3() throws Exception {
    String recording = "s3://" + Servers.BUCKET + "/recordings/" + UUID.randomUUID();
    Path live = folder.resolve("live");
    Path again = folder.resolve("again");
    new Stepline(
            KafkaAccess.at(Servers.kafka()), new S3Options(Servers.s3(), null, null), Progress.NONE)
        .demo(
            new Scenario(11, 400, 2, 4, 100, 8, 9_000, List.of()),
            new Output(live.toString(), false, recording));
    Cli replay =
        Cli.run("replay", recording, "--out", again, "--s3-endpoint", Servers.s3()).succeeded();
    assertThat(Recordings.results(again)).isEqualTo(Recordings.results(live));
    assertThat(replay.out())
        .contains("SIMULATED", "800 steps", "profiler-distortion", "Stored 1 segment at " + again);
    assertThat(replay.err()).doesNotContain("Note:");

    Cli.run("replay", recording, "--out", again, "--s3-endpoint", Servers.s3()).refused("--force");
    Cli.run("demo", "--out", again, "--force").refused("a replay is there");
    Cli.run("replay", recording, "--out", live, "--force", "--s3-endpoint", Servers.s3())
        .refused("only what a replay wrote");
  }

  @Test
  void aRunKeepsItsRulesUntilOthersAreGiven() throws Exception {
    Path table =
        Files.write(
            folder.resolve("steps.csv"),
            Stream.concat(
                    Stream.of("step,wall_ns"),
                    IntStream.range(0, 3000)
                        .mapToObj(
                            step ->
                                step
                                    + ","
                                    + ((step < 1500 ? 10_000_000 : 12_000_000) + step % 7 * 9_000)))
                .toList());
    Path live = folder.resolve("live");
    Path recording = folder.resolve("recording");
    Path again = folder.resolve("again");
    Cli.run(
            "run",
            table,
            "--out",
            live,
            "--record",
            recording,
            "--bootstrap",
            Servers.kafka(),
            "--threshold",
            "step-regression.slower=30%",
            "--silence",
            "rule=gpu-idle,rank=1,until=2030-01-01T00:00Z")
        .succeeded();

    JsonNode same = Cli.run("replay", recording, "--out", again, "--json").json();
    assertThat(Recordings.results(again)).isEqualTo(Recordings.results(live));
    assertThat(same.at("/runs/0/findings")).isEmpty();
    assertThat(same.at("/runs/0/steps").asLong()).isEqualTo(3000);
    assertThat(same.at("/rules/silences/0/rank").asInt()).isEqualTo(1);

    JsonNode keener =
        Cli.run(
                "replay",
                recording,
                "--out",
                again,
                "--json",
                "--force",
                "--threshold",
                "step-regression.slower=10%")
            .json();
    assertThat(keener.at("/runs/0/findings").findValuesAsText("rule"))
        .containsExactly("step-regression");
    assertThat(keener.at("/runs/0/findings"))
        .isEqualTo(Cli.run("findings", again, "--json").json());
    assertThat(keener.at("/rules/silences")).isEqualTo(same.at("/rules/silences"));
  }
}
