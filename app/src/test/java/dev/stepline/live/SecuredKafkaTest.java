package dev.stepline.live;

import static org.assertj.core.api.Assertions.assertThat;

import dev.stepline.connectors.folder.RunFolder;
import dev.stepline.connectors.folder.RunSeries;
import dev.stepline.connectors.storage.S3Options;
import dev.stepline.connectors.storage.Storage;
import dev.stepline.schemas.UnixClock;
import dev.stepline.testing.Background;
import dev.stepline.testing.Child;
import dev.stepline.testing.Cli;
import dev.stepline.testing.Http;
import dev.stepline.testing.ScriptedWorker;
import dev.stepline.testing.Servers;
import dev.stepline.testing.TraceFile;
import dev.stepline.workflow.EmbeddedBroker;
import java.io.IOException;
import java.io.InputStream;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import java.util.zip.GZIPInputStream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Every command that reaches Kafka, against a broker that needs TLS and a login. */
@Timeout(180)
class SecuredKafkaTest {
  private static final String LOGIN =
      "org.apache.kafka.common.security.plain.PlainLoginModule required username=\"u\" password=\"right-secret\"";
  private static final String STORE_PASSWORD = "store-secret";

  @TempDir static Path folder;
  private static EmbeddedBroker broker;
  private static String client;
  private static Path trace;

  @BeforeAll
  static void startBroker() throws Exception {
    Path keys = folder.resolve("keys.p12");
    Child.makeLoopbackKey(keys, STORE_PASSWORD);
    Map<String, Object> secured =
        new HashMap<>(
            Map.of(
                "listener.security.protocol.map", "PLAINTEXT:SASL_SSL,CONTROLLER:PLAINTEXT",
                "inter.broker.listener.name", "PLAINTEXT",
                "sasl.enabled.mechanisms", "PLAIN",
                "sasl.mechanism.inter.broker.protocol", "PLAIN",
                "listener.name.plaintext.plain.sasl.jaas.config",
                    LOGIN + " user_u=\"right-secret\";",
                "controlled.shutdown.enable", false));
    for (String store : List.of("keystore", "truststore")) {
      secured.putAll(
          Map.of(
              "ssl." + store + ".location",
              keys.toString(),
              "ssl." + store + ".password",
              STORE_PASSWORD));
    }
    InetSocketAddress address;
    try (Socket port = Servers.deadPort()) {
      address = new InetSocketAddress("127.0.0.1", port.getLocalPort());
    }
    broker = EmbeddedBroker.start(folder.resolve("kafka"), address, secured);
    client =
        String.join(
            "\n",
            "bootstrap.servers=" + broker.bootstrap(),
            "security.protocol=SASL_SSL",
            "sasl.mechanism=PLAIN",
            "ssl.truststore.location=" + keys,
            "ssl.truststore.password=" + STORE_PASSWORD,
            "sasl.jaas.config=" + LOGIN + ";");
    trace = TraceFile.ofSteps(3, 0).writeTo(folder.resolve("trace.json"));
  }

  @AfterAll
  static void stopBroker() {
    broker.close();
  }

  private static Path settings(String text) throws IOException {
    return Files.writeString(Files.createTempFile(folder, "client", ".properties"), text);
  }

  private static Object[] with(Path settings, Object... command) {
    return Stream.concat(Arrays.stream(command), Stream.of("--kafka-config", settings)).toArray();
  }

  private static Object[] agent(String name) {
    return new Object[] {
      "agent",
      "--socket",
      folder.resolve(name + ".sock"),
      "--spool-dir",
      folder.resolve(name),
      "--segment",
      "1s",
      "--capture-every",
      0
    };
  }

  private static Object[] doctor() {
    return new Object[] {
      "doctor", "--socket", folder.resolve("none"), "--python", folder.resolve("none")
    };
  }

  @Test
  void everyCommandWorksThroughIt() throws Exception {
    Path right = settings(client);
    String out = "s3://" + Servers.BUCKET + "/secured";
    try (Background serve =
            new Background(
                with(
                    right,
                    "serve",
                    "--out",
                    out,
                    "--s3-endpoint",
                    Servers.s3(),
                    "--data-dir",
                    folder.resolve("data"),
                    "--files",
                    "essential",
                    "--listen",
                    0));
        Background agent = new Background(with(right, agent("agent")))) {
      serve.await("Serving");
      agent.await("Listening");
      String live;
      try (Background follower =
              new Background(with(right, "findings", "--follow", "--from-beginning", "--json"));
          Background engine =
              new Background(
                  "simulate",
                  "--socket",
                  folder.resolve("agent.sock"),
                  "--duration",
                  0,
                  "--fault",
                  "drop@1s")) {
        live = engine.await("simulated-\\w+");
        String published = Cli.run(with(right, "publish", trace)).succeeded().out().strip();
        Cli.run(with(right, "run", trace, "--out", folder.resolve("run"))).succeeded();
        assertThat(Cli.steps(folder.resolve("run"))).isEqualTo(Cli.steps(trace));
        serve.await("Wrote .*" + published);
        assertThat(Cli.run(with(right, "capture", "--steps", 3, "--run", live)).succeeded().out())
            .contains(live);
        follower.await("\"run\":\"" + live);
        assertThat(Cli.run(with(right, doctor())).out()).containsPattern("OK +kafka");

        Cli.run(with(right, "record", "--run", published, "--out", folder.resolve("recording")))
            .succeeded();
        assertThat(Cli.steps(folder.resolve("recording")).get("steps"))
            .isEqualTo(Cli.steps(trace).get("steps"));
      }
      serve.await("Wrote .*" + live + "/segment-.*-000002");
      assertThat(Cli.column(Cli.steps(out, "--run", live, "--s3-endpoint", Servers.s3()), "step"))
          .startsWith("0", "0", "1");
      assertThatEssentialFilesSuffice(out, live, serve.await("page at (\\S+)"));
      assertThat(serve.said() + agent.said()).doesNotContain("secret", "Warning");
    }
  }

  private static void assertThatEssentialFilesSuffice(String out, String run, String page)
      throws Exception {
    try (Storage root = Storage.at(out, new S3Options(Servers.s3(), null, null))) {
      Storage first = root.child(run).child(RunSeries.segmentsAt(root.child(run)).get(0));
      assertThat(first.files()).containsExactly("findings.json", "run.json", "timeline.avro");
      assertThat(RunFolder.readManifest(first).get("files")).hasSize(3);
      assertThat(
              Cli.run("compare", first.location(), first.location(), "--s3-endpoint", Servers.s3())
                  .status())
          .isZero();
    }
    assertThat(Http.get(page + "api/runs")).contains(run).doesNotContain("\"open_warnings\":null");
    try (InputStream trace =
        new GZIPInputStream(
            URI.create(page + "api/runs/" + run + "/perfetto").toURL().openStream())) {
      assertThat(Cli.JSON.readTree(trace).get("traceEvents").size()).isGreaterThan(100);
    }
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      value = {
        "right-secret | wrong-secret | Invalid username or password",
        "ssl\\.truststore.* | '' | certification path"
      })
  void aWrongPasswordOrAnUntrustedCertificateIsNamedInOneLine(
      String part, String replacement, String words) throws Exception {
    Path wrong = settings(client.replaceAll(part, replacement));
    Path out = folder.resolve("never");
    for (List<?> command :
        List.of(
            List.of("serve", "--out", out),
            List.of("simulate"),
            List.of("publish", trace),
            List.of("run", trace, "--out", out),
            List.of("findings", "--follow"),
            List.of("capture"),
            List.of("record", "--out", out),
            List.of("replay", "--out", out))) {
      Cli refusal = Cli.run(with(wrong, command.toArray()));
      refusal.refused(words);
      assertThat(refusal.err()).doesNotContain("secret");
    }
    assertThat(out).doesNotExist();
    assertThat(Cli.run(with(wrong, doctor())).out())
        .containsPattern("FAILED +kafka .*" + words)
        .doesNotContain("secret");

    // An agent never stops for Kafka's sake: it spools.
    String name = "agent-" + replacement.length();
    try (Background agent = new Background(with(wrong, agent(name)))) {
      agent.await("Listening");
      try (ScriptedWorker worker =
          new ScriptedWorker(folder.resolve(name + ".sock"), 0, 1, UnixClock.nowNs())) {
        worker.progress("absent", true);
        agent.await("Warning: .*" + words + ".*spooling");
      }
      assertThat(agent.said()).doesNotContain("secret");
    }
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      value = {
        "\"right-secret\" | half secret | sasl.jaas.config cannot be read",
        "store-secret | wrong-secret | a wrong ssl.truststore.password"
      })
  void settingsThatCannotBeUsedAreNotQuoted(String part, String replacement, String words)
      throws IOException {
    Cli refusal = Cli.run(with(settings(client.replace(part, replacement)), "publish", trace));
    refusal.refused(words);
    assertThat(refusal.err()).doesNotContain("secret");
  }
}
