package dev.stepline.live;

import static org.assertj.core.api.Assertions.assertThat;

import dev.stepline.testing.Background;
import dev.stepline.testing.Cli;
import dev.stepline.testing.Servers;
import java.io.IOException;
import java.net.Socket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import java.util.stream.Collectors;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

@Timeout(120)
class SettingsTest {
  @TempDir Path folder;

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      value = {
        "agent | --bootstrap HOST:PORT",
        "agent --out f --overhead-budget 1 | a percentage such as 1%",
        "agent --out f --spool-limit lots | a size such as",
        "agent --out f --segment 2h | from 1 s to an hour",
        "agent --out f --kafka-config absent.properties | absent.properties: no such file",
        "capture --steps 0 | 1 to 1,000 steps",
        "agent --out s3://bucket/file | a local file",
        "serve | serve needs --out",
        "serve --out o --role sink | --role sink needs --bootstrap",
        "serve --out o --role both | is not one of all, analysis, sink",
        "serve --out o --forget-after 1m | at least as long as --give-up-after",
        "serve --out o --listen nowhere | is not HOST:PORT",
        "serve --out o --token-file absent | absent: no such file",
        "serve --out o --token-file f --token t | give the token once",
        "serve --out o --public-url stepline.example | --public-url must be like",
        "simulate --fault gremlins | slow-host, straggler"
      })
  void aBadSettingIsRefusedInOneLine(String command, String words) {
    Cli.run((Object[]) command.split(" ")).refused(words);
  }

  @Test
  void aServiceThatHasRunBeforeWaitsForKafka() throws Exception {
    Files.writeString(folder.resolve("instance"), "earlier");
    try (Socket dead = Servers.deadPort();
        Background serve =
            new Background(
                "serve",
                "--out",
                folder.resolve("runs"),
                "--data-dir",
                folder,
                "--bootstrap",
                "127.0.0.1:" + dead.getLocalPort())) {
      serve.await("does not answer; waiting for it");
    }
  }

  @Test
  void aFlagWinsOverAVariableAndThatOverTheFile() throws IOException {
    Path config =
        Files.writeString(
            folder.resolve("config"),
            "\uFEFF# mine\r\n\r\nSOCKET: \"" + folder + "/file\" \r\ncapture_every=5m\r\n");
    Map<String, String> variables =
        Map.of("STEPLINE_SOCKET", folder + "/variable", "STEPLINE_CONFIG", config.toString());
    Cli.run("capture", "--config", config).refused(folder + "/file: no agent");
    Cli.runWith(variables, "capture").refused(folder + "/variable: no agent");
    Cli.runWith(variables, "capture", "--socket", folder + "/flag")
        .refused(folder + "/flag: no agent");
    Files.writeString(config, "out=s3://bucket/runs\nbootstrap=127.0.0.1:1\nspool-limit=1");
    Cli.run("agent", "--config", config).refused("the spool needs at least");
    Cli.run("agent", "--config", config, "--out", "s3://mine/file").refused("a local file");
    Files.writeString(config, "sockett=x");
    Cli.run("capture", "--config", config).refused(config + ": there is no setting 'sockett'");
  }

  @Test
  void theDoctorSaysHowToFixWhatFailsAndPassesWhatWorks() throws Exception {
    try (Socket dead = Servers.deadPort()) {
      Cli sick =
          Cli.run(
              "doctor",
              "--json",
              "--socket",
              folder.resolve("none"),
              "--python",
              folder.resolve("no-python"),
              "--bootstrap",
              "127.0.0.1:" + dead.getLocalPort(),
              "--out",
              "s3://absent/x",
              "--s3-endpoint",
              Servers.s3());
      assertThat(sick.status()).isEqualTo(1);
      assertThat(
              Cli.JSON
                  .readTree(sick.out())
                  .get("checks")
                  .valueStream()
                  .filter(check -> check.get("status").asText().equals("failed"))
                  .map(
                      check ->
                          check.get("name").asText()
                              + ": "
                              + check.get("detail").asText()
                              + "; "
                              + check.get("fix").asText())
                  .collect(Collectors.joining("\n")))
          .containsPattern("plugin: .*pip install")
          .containsPattern("agent: .*start stepline agent")
          .containsPattern("kafka: .*no broker answers")
          .containsPattern("bucket: .*does not exist");
    }
    assertThat(
            Cli.run(
                    "doctor",
                    "--socket",
                    folder.resolve("none"),
                    "--out",
                    "s3://" + Servers.BUCKET + "/doctor",
                    "--s3-endpoint",
                    Servers.s3())
                .out())
        .containsPattern("OK +bucket")
        .containsPattern("SKIPPED +kafka");
  }
}
