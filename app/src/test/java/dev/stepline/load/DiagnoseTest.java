package dev.stepline.load;

import static dev.stepline.load.Bench.rows;
import static dev.stepline.load.Bench.values;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import com.fasterxml.jackson.databind.JsonNode;
import dev.stepline.connectors.Cleanup;
import dev.stepline.testing.Background;
import dev.stepline.testing.Child;
import dev.stepline.testing.Cli;
import dev.stepline.testing.Needs;
import dev.stepline.testing.Servers;
import java.io.IOException;
import java.net.Socket;
import java.net.UnixDomainSocketAddress;
import java.nio.channels.SocketChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;

/** bench's --diagnose, --deep and --run, and pareto, from end to end. */
@Timeout(180)
class DiagnoseTest {
  @TempDir Path folder;
  private final Cleanup cleanup = new Cleanup();

  @AfterEach
  void stop() {
    cleanup.close();
  }

  /** The variables that give a process two GPUs of the fake driver, at 412 W each. */
  private Map<String, Object> fakeNvml() throws Exception {
    List<Object> command =
        new ArrayList<>(
            List.of(
                Needs.program("gcc"),
                "-shared",
                "-fPIC",
                "producers/src/test/c/fake_nvml.c",
                "-o",
                folder.resolve("libnvidia-ml.so.1")));
    Arrays.stream(Needs.cudaHeaders().split(" +", -1))
        .forEach(headers -> command.add("-I" + headers));
    try (Child compiler = new Child(folder, Map.of(), command.toArray())) {
      compiler.succeeded();
    }
    return Map.of("LD_LIBRARY_PATH", folder, "HF_HUB_CACHE", folder);
  }

  /** As Hugging Face's cache holds the model "m". */
  private Path config() throws IOException {
    Files.writeString(
        Files.createDirectories(folder.resolve("models--m/refs")).resolve("main"), "abc");
    return Files.writeString(
        Files.createDirectories(folder.resolve("models--m/snapshots/abc")).resolve("config.json"),
        """
        {"model_type": "llama", "hidden_size": 4096, "intermediate_size": 14336, "num_hidden_layers": 32,
         "num_attention_heads": 32, "num_key_value_heads": 8, "vocab_size": 128256}""");
  }

  @Test
  void deepSamplesThisHostsGpusAndFindsTheModel() throws Exception {
    Map<String, Object> variables = fakeNvml();
    config();
    try (var server = new ScriptedServer(exchange -> exchange.stream(50, 10, 1));
        Child bench =
            Child.stepline(
                folder,
                variables,
                Bench.arguments(
                    server,
                    "bench --requests 8 --concurrency 4 --max-tokens 80 --diagnose --deep",
                    "--gpu",
                    "H100 SXM"))) {
      server.serveMetrics(() -> "vllm:kv_cache_usage_perc 0.97\n");
      assertThat(bench.succeeded())
          .containsPattern("1  Simulated GPU +\\d+ +96.0 +96 +96 +70.0 +70.0 +80.0 +412 +412 +700")
          .containsPattern("1 +62.0 +62 +87 +25 +0.0%")
          .containsPattern("decode step .* estimate")
          .containsPattern("output tokens per joule at 8\\d\\d W")
          .contains(
              "2 GPUs are linked by NVLink",
              "8.03 billion parameters",
              "WARNING kv-cache",
              "2 busy GPUs of this host are taken as its own",
              "Not checked: slow-requests");
    }
  }

  /** Behind it are an agent with the fake driver, and the service. */
  private ScriptedEngine watchedEngine(String broker, Path store) throws Exception {
    Map<String, Object> variables = fakeNvml();
    Path socket = folder.resolve("agent.sock");
    cleanup
        .open(() -> new Background("serve", "--out", store, "--broker", broker, "--listen", 0))
        .await("Serving");
    Child agent =
        Child.stepline(
            folder,
            variables,
            "agent",
            "--bootstrap",
            broker,
            "--socket",
            socket,
            "--spool-dir",
            folder.resolve("spool"),
            "--segment",
            "1s",
            "--capture-every",
            0,
            "--sample-every",
            "100ms");
    cleanup.onClose(agent);
    agent.await("Listening").await("Sampling");
    ScriptedEngine engine =
        new ScriptedEngine(SocketChannel.open(UnixDomainSocketAddress.of(socket)));
    cleanup.onClose(engine);
    Background.until(() -> Cli.run("steps", store).status() == 0);
    return engine;
  }

  @Test
  void aJoinExplainsTheSlowestRequestsAndTakesTheAgentsSamples() throws Exception {
    String broker;
    try (Socket port = Servers.deadPort()) {
      broker = "127.0.0.1:" + port.getLocalPort();
    }
    Path store = folder.resolve("runs");
    ScriptedEngine engine = watchedEngine(broker, store);
    JsonNode result =
        Bench.json(
            0,
            engine.server,
            "bench --requests 12 --concurrency 6 --max-tokens 30 --deep --gpu H200 --run "
                + engine.runId(),
            "--store",
            store,
            "--config",
            config());
    JsonNode server = result.get("server");
    assertThat(
            values(
                server,
                "join/run",
                "join/joined_requests",
                "join/slowest/0/reason",
                "phases/0/decode/tokens",
                "phases/0/decode/accuracy"))
        .containsExactly(engine.runId(), "12", "waiting", "2.0", "counted");
    JsonNode slowest = server.at("/join/slowest/0");
    assertThat(slowest.get("parts").valueStream().mapToLong(JsonNode::asLong))
        .allMatch(ns -> ns >= 0);
    assertThat(slowest.at("/parts/unexplained_ns").asLong())
        .isLessThan(slowest.at("/parts/waiting_ns").asLong());
    assertThat(slowest.get("last_step").asLong() - slowest.get("first_step").asLong())
        .isEqualTo(29);
    assertThat(rows(server.get("gpus"), "index", "slowdown_celsius")).containsExactly("1 87");
    assertThat(
            server.at("/phases/0/tokens_per_joule").asDouble()
                * 412
                / result.get("output_tokens_per_second").asDouble())
        .isCloseTo(1, within(0.15));
    assertThat(rows(result.get("findings"), "rule"))
        .contains("slow-requests", "batching", "energy", "roofline");

    String out =
        Bench.run(
                engine.server,
                "bench --requests 4 --concurrency 4 --max-tokens 10 --run " + engine.runId(),
                "--bootstrap",
                broker)
            .succeeded()
            .out();
    assertThat(out)
        .contains(
            "Joined to " + engine.runId() + ": 4 of 4 requests with all their steps",
            "Behind prefill",
            "Published as ");
    Path published = store.resolve(out.substring(out.lastIndexOf(' ')).strip());
    Background.until(() -> Cli.run("pareto", published).status() == 0);
    assertThat(
            rows(Cli.run("pareto", published, "--json").json().get("phases"), "phase", "requests"))
        .containsExactly("concurrency 4 4");
  }

  @Test
  void aJoinReadsThePluginsFileWhileTheEngineStillWritesIt() throws Exception {
    Path file = folder.resolve("engine.link");
    try (var engine =
        new ScriptedEngine(
            Files.newByteChannel(file, StandardOpenOption.CREATE_NEW, StandardOpenOption.APPEND))) {
      JsonNode result =
          Bench.json(
              0,
              engine.server,
              "bench --requests 6 --concurrency 6 --max-tokens 25 --warm-up 0",
              "--run",
              file);
      assertThat(values(result, "server/join/joined_requests", "server/join/slowest/0/reason"))
          .containsExactly("6", "waiting");
    }
  }

  @Test
  void whatIsMissingIsSaidAndTheFiguresStand() throws Exception {
    Path table = Files.writeString(folder.resolve("steps.csv"), "step,wall_ns\n0,1000\n");
    try (var server = ScriptedServer.quick()) {
      JsonNode result =
          Bench.json(
              0, server, "bench --requests 3 --max-tokens 4 --deep --join-wait 0", "--run", table);
      assertThat(result.get("output_tokens").asInt()).isEqualTo(12);
      assertThat(String.join("\n", rows(result.get("not_checked"), "rule", "reason")))
          .contains(
              "slow-requests none of the requests",
              "roofline it needs the model's config.json",
              "/metrics gives none");
    }
  }

  @Test
  void mistakesAreRefusedBeforeAnyRequest() throws Exception {
    try (var server = ScriptedServer.quick()) {
      Bench.run(server, "bench --run live-0123456789abcdef").refused("--bootstrap", "--store");
      Bench.run(server, "bench --run nothing").refused("no run's id");
      Bench.run(server, "bench --run live-0123456789abcdef", "--store", folder)
          .refused("no service");
      Bench.run(server, "bench --gpus 0").refused("--deep");
      Bench.run(server, "bench --store x").refused("--run");
      Bench.run(server, "bench --deep --electricity-price -1").refused("--electricity-price");
      Bench.run(server, "bench --deep", "--config", folder.resolve("none.json"))
          .refused("none.json");
      Cli.run("pareto", Files.writeString(folder.resolve("steps.csv"), "step,wall_ns\n0,1000\n"))
          .refused("not a load test");
      assertThat(server.seen()).isEmpty();
    }
  }
}
