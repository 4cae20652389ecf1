package dev.stepline.live;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import com.sun.net.httpserver.HttpServer;
import dev.stepline.connectors.Cleanup;
import dev.stepline.producers.agent.Agent;
import dev.stepline.producers.agent.AgentOptions;
import dev.stepline.producers.agent.GpuAccess;
import dev.stepline.producers.capture.CapturePolicy;
import dev.stepline.producers.link.Frame;
import dev.stepline.producers.recording.EventFile;
import dev.stepline.schemas.UnixClock;
import dev.stepline.schemas.avro.CaptureRequest;
import dev.stepline.testing.Background;
import dev.stepline.testing.Child;
import dev.stepline.testing.Cli;
import dev.stepline.testing.ScriptedWorker;
import dev.stepline.testing.TraceFile;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;

/** An agent that writes a file, with scripted workers and a mock of vLLM's HTTP routes. */
@Timeout(120)
class AgentTest {
  @TempDir Path folder;

  private final Cleanup cleanup = new Cleanup();
  private final BlockingQueue<String> posts = new LinkedBlockingQueue<>();

  @AfterEach
  void stop() {
    cleanup.close();
  }

  private Path socket() {
    return folder.resolve("agent.sock");
  }

  private Path recording() {
    return folder.resolve("recording");
  }

  private Background agent(Object... flags) throws Exception {

    Background agent =
        cleanup.open(() -> new Background(Cli.agentToFile(socket(), recording(), flags)));
    agent.await("Listening");
    return agent;
  }

  private String mockVllm() throws IOException {
    HttpServer server =
        HttpServer.create(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0), 0);
    server.createContext(
        "/",
        exchange -> {
          try (exchange) {
            exchange.sendResponseHeaders(200, 0);
            if (exchange.getRequestMethod().equals("POST")) {
              posts.add(exchange.getRequestURI().getPath());
            } else {
              exchange
                  .getResponseBody()
                  .write(
                      "vllm:num_requests_waiting{engine=\"0\"} 3\nvllm:num_requests_waiting{engine=\"1\"} 9\n"
                          .getBytes(UTF_8));
            }
          }
        });
    server.start();
    cleanup.onClose(() -> server.stop(0));
    return "http://127.0.0.1:" + server.getAddress().getPort();
  }

  @Test
  void withNoCollectorVllmsOwnTraceSuppliesTheKernelsOfLiveSteps() throws Exception {
    Path traces = folder.resolve("traces");
    Background agent = agent("--vllm-url", mockVllm(), "--trace-dir", traces);
    ScriptedWorker worker = new ScriptedWorker(socket(), 0, 1, UnixClock.nowNs() / 1000 * 1000);
    cleanup.onClose(worker);
    worker.step(30, false);
    worker.progress("absent", false);
    agent.await("connected");
    Background capture =
        cleanup.open(() -> new Background("capture", "--steps", 4, "--socket", socket()));
    assertThat(posts.take()).isEqualTo("/start_profile");
    TraceFile trace = new TraceFile();
    long step = 30;
    for (; posts.poll(100, TimeUnit.MILLISECONDS) == null; step++) {
      worker.step(1, true);
      long beginUs = (worker.beginNs(step) - TraceFile.BASE_NS) / 1000;
      trace
          .range("execute_context_0(0)_generation_4(4)", beginUs + 20, 3000)
          .kernel("traced", beginUs + 100, beginUs + 200, 5000);
    }
    worker.step(30, false);
    worker.progress("absent", false);
    trace.writeTo(
        Files.createDirectories(traces).resolve("rank0.1767276000000000000.pt.trace.json"));
    capture.await("captured a trace");
    agent.await("to its live steps");
    Background.until(
        () -> Cli.run("steps", recording(), "--json").out().contains("vllm:num_requests_waiting"));
    worker.progress("absent", true);
    agent.await("ended after");
    agent.close();

    JsonNode run = Cli.steps(recording());
    assertThat(step).isGreaterThanOrEqualTo(34);
    assertThat(run.get("steps").valueStream().filter(row -> row.get("profiled").asBoolean()))
        .hasSize((int) step - 30)
        .allSatisfy(
            row -> {
              assertThat(row.get("kernel_ns").asLong()).isEqualTo(5_000_000);
              assertThat(row.get("profiled_wall_ns").asLong()).isEqualTo(9_000_000);
              assertThat(row.get("corrected_wall_ns").asLong()).isEqualTo(8_000_000);
            });
    assertThat(run.get("engine_metrics"))
        .singleElement()
        .satisfies(metric -> assertThat(metric.get("max").asInt()).isEqualTo(3));
  }

  @Test
  void aProfilerThatAKilledAgentLeftOnIsStoppedByTheNext() throws Exception {
    String url = mockVllm();
    try (Child killed =
            Child.stepline(
                    folder,
                    Map.of(),
                    Cli.agentToFile(
                        socket(),
                        recording(),
                        "--vllm-url",
                        url,
                        "--trace-dir",
                        folder.resolve("traces")))
                .await("Listening");
        ScriptedWorker worker = new ScriptedWorker(socket(), 0, 1, UnixClock.nowNs())) {
      worker.progress("absent", false);
      killed.await("connected");
      cleanup.open(() -> new Background("capture", "--steps", 1000, "--socket", socket()));
      assertThat(posts.take()).isEqualTo("/start_profile");
    }
    assertThat(posts).isEmpty();
    agent("--vllm-url", url);
    assertThat(posts.take()).isEqualTo("/stop_profile");
  }

  @Test
  void aStoppingAgentTakesAllThatWasSentAndDamageCostsOnlyItsOwnBlock() throws Exception {
    long startNs = UnixClock.nowNs();
    List<Long> sizes = new ArrayList<>();
    for (int round = 0; round < 3; round++) {
      try (Background agent = agent();
          ScriptedWorker worker = new ScriptedWorker(socket(), 0, 1, startNs)) {
        worker.skip(5000 * round);
        worker.step(5000, false);
        worker.progress("absent", round == 2);
        agent.close();
      }
      sizes.add(Files.size(recording()));
    }
    assertThat(Cli.steps(recording()).get("steps")).hasSize(15_000);
    byte[] bytes = Files.readAllBytes(recording());
    bytes[(int) (sizes.get(0) + sizes.get(1)) / 2] ^= 1;
    Files.write(recording(), bytes);
    agent().close();
    // It adds the entry that closes a recording, and cuts nothing.
    assertThat(Files.readAllBytes(recording())).startsWith(bytes);
    JsonNode run = Cli.steps(recording());
    assertThat(run.at("/counters/damaged_frames").asInt()).isEqualTo(1);
    assertThat(run.at("/counters/dropped_steps").asInt())
        .isBetween(1, 5000)
        .isEqualTo(15_000 - run.get("steps").size());
  }

  @Test
  void theTopologysRequestIsGrantedOnlyOnceTheBudgetAllows() throws Exception {
    AgentOptions options =
        AgentOptions.of(
            socket(), folder, new CapturePolicy(0.01, 8, Duration.ZERO), Duration.ofSeconds(1));
    EventFile file = cleanup.open(() -> new EventFile(recording()));
    Agent agent = cleanup.open(() -> new Agent(options, GpuAccess.DRIVER, file, message -> {}));
    try (ScriptedWorker worker = new ScriptedWorker(socket(), 0, 1, UnixClock.nowNs())) {
      // The budget needs 200 steps to judge by.
      worker.step(150, false);
      worker.progress("ready", false);
      Background.until(() -> Cli.run("steps", recording()).out().contains("150 steps"));
      for (int steps : List.of(5, 6)) {
        agent.accept(
            new CaptureRequest(
                worker.runId(), "id", steps, "slow steps", Long.MAX_VALUE, true, null));
        // Ticks pass, at which a request that did not wait would be granted.
        Thread.sleep(1500);
      }
      worker.step(150, false);
      worker.progress("ready", false);
      assertThat(worker.awaitOrder().steps()).as("the latest of those that waited").isEqualTo(6);
    }
  }

  @Test
  void tracesOfNoLiveRunBecomeOneRunAStageAndABadOneCostsOnlyItself() throws Exception {
    Background agent = agent("--trace-dir", folder.resolve("traces"));
    for (int stage = 0; stage < 2; stage++) {
      for (int rank = 0; rank < 2; rank++) {
        Path capture =
            Files.createDirectories(
                folder.resolve(
                    "traces/20260101-140000_stage" + stage + "_rank" + rank + "_1767276000"));
        TraceFile.ofSteps(3 + stage, rank).writeTo(capture.resolve("trace_rank" + rank + ".json"));
      }
    }
    Files.writeString(
        folder.resolve("traces/rank0.1767276000000000000.pt.trace.json"), "{\"traceEvents\": 7}");
    String second = agent.await("Run (\\S+) \\(trace of stage 1\\): made of 2 traces");
    agent.await("\\(trace of stage 0\\): made of 2 traces");
    agent.close();
    assertThat(Cli.column(Cli.steps(recording(), "--run", second), "rank"))
        .containsExactly("0", "1", "0", "1", "0", "1", "0", "1");
  }

  @Test
  void aBadFrameCostsOnlyItsOwnRowsAndACutFileOpensAsFarAsItGoes() throws Exception {
    Background agent = agent();
    try (ScriptedWorker worker = new ScriptedWorker(socket(), 0, 1, UnixClock.nowNs())) {
      worker.step(5, false);
      worker.send(new Frame(Frame.STEPS, 1, ByteBuffer.allocate(150)));
      worker.send(new Frame(Frame.PROGRESS, 1, ByteBuffer.wrap("[".getBytes(UTF_8))));
      worker.send(new Frame(999, 1, ByteBuffer.allocate(3)));
      worker.step(5, false);
      worker.progress("absent", false);
      Background.until(() -> Cli.run("steps", recording()).status() == 0);
    }
    agent.await("went without a word after 10 steps");
    assertThat(agent.said())
        .contains("Skipped a frame: a step record", "a bad WorkerProgress frame");
    Cli.run("agent", "--socket", socket(), "--out", folder.resolve("other"))
        .refused("another agent is listening");
    agent.close();
    byte[] bytes = Files.readAllBytes(recording());
    JsonNode cut = Cli.steps(Files.write(recording(), Arrays.copyOf(bytes, bytes.length - 20)));
    assertThat(cut.get("steps")).hasSize(10);
    assertThat(cut.at("/counters/damaged_frames").asInt()).isEqualTo(1);
    assertThat(cut.get("notices").toString()).contains("stops before the engine's end");
  }

  @Test
  void aSimulatedResidueStopsPeriodicCapturesWithAFinding() throws Exception {
    Background engine =
        cleanup.open(
            () ->
                new Background(
                    "simulate",
                    "--out",
                    recording(),
                    "--duration",
                    0,
                    "--fault",
                    "residue",
                    "--seed",
                    5));
    engine.await("periodic captures have stopped");
    Thread.sleep(1500);
    engine.close();
    assertThat(Cli.run("findings", recording(), "--json").json().findValuesAsText("rule"))
        .contains("overhead-budget");
  }
}
