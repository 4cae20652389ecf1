package dev.stepline.load;

import dev.stepline.producers.link.Frame;
import dev.stepline.producers.link.Hello;
import dev.stepline.producers.link.StepRecords;
import dev.stepline.producers.link.WorkerProgress;
import dev.stepline.schemas.UnixClock;
import dev.stepline.schemas.avro.EngineDetail;
import dev.stepline.schemas.avro.Shape;
import dev.stepline.schemas.avro.StepMark;
import java.io.IOException;
import java.nio.channels.WritableByteChannel;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import java.util.stream.Stream;

/**
 * A stand-in for vLLM with the plugin. It batches two requests, takes 10 ms a step and 30 more for
 * a prompt, serves its metrics, and tells an agent of its steps under vLLM's form of request ids.
 */
final class ScriptedEngine implements AutoCloseable {
  private static final int SEATS = 2;

  final ScriptedServer server = new ScriptedServer(this::answer);

  private final BlockingQueue<Request> waiting = new LinkedBlockingQueue<>();
  private final List<Request> running = new CopyOnWriteArrayList<>();
  private final List<String> finished = new ArrayList<>();
  private final WritableByteChannel agent;
  private final Hello hello =
      new Hello(
          "engine-" + System.nanoTime(),
          "scripted",
          0,
          1,
          100,
          "host",
          List.of(new Hello.Gpu(0, "Simulated GPU", "GPU-simulated-1")),
          Map.of(),
          false,
          null);
  private final Thread thread = new Thread(this::loop);
  private long steps;

  private static final class Request {
    final Exchange exchange;
    final CountDownLatch done = new CountDownLatch(1);
    int tokens;

    Request(Exchange exchange) {
      this.exchange = exchange;
    }

    String engineId() {
      return exchange.id() + "-0a1b2c3d";
    }
  }

  /** The link is an agent's socket, or the plugin's file. */
  ScriptedEngine(WritableByteChannel link) throws IOException {
    agent = link;
    agent.write(Frame.ofJson(Frame.HELLO, 1, hello).encode());
    server.serveMetrics(
        () ->
            "vllm:kv_cache_usage_perc "
                + 0.1 * running.size()
                + "\nvllm:num_requests_waiting "
                + waiting.size()
                + "\n");
    thread.start();
  }

  String runId() {
    return hello.runId(1);
  }

  private void answer(Exchange exchange) throws InterruptedException {
    Request request = new Request(exchange);
    waiting.add(request);
    request.done.await();
  }

  private void loop() {
    try {
      while (true) {
        Request next =
            running.size() < SEATS
                ? waiting.poll(
                    running.isEmpty() && finished.isEmpty() ? 100 : 0, TimeUnit.MILLISECONDS)
                : null;
        if (next != null || !running.isEmpty() || !finished.isEmpty()) {
          step(next);
        }
        long nowNs = UnixClock.nowNs();
        agent.write(
            Frame.ofJson(
                    Frame.PROGRESS,
                    1,
                    new WorkerProgress(
                        steps, nowNs, steps, 0, nowNs, 0, "absent", null, false, 0, null, 0, false))
                .encode());
      }
    } catch (IOException | InterruptedException closed) {
      // The test is over.
    }
  }

  private void step(Request joining) throws IOException, InterruptedException {
    long decoding = running.size();
    EngineDetail detail =
        EngineDetail.newBuilder()
            .setBusyBefore(decoding > 0)
            .setLeftRequests(List.copyOf(finished))
            .setJoinedRequests(Stream.ofNullable(joining).map(Request::engineId).toList())
            .build();
    finished.clear();
    Stream.ofNullable(joining).forEach(running::add);
    Shape shape =
        new Shape(
            joining == null ? 0L : joining.exchange.promptTokens(),
            decoding,
            (long) running.size(),
            100L * running.size(),
            running.size() - decoding);
    long beginNs = UnixClock.nowNs();
    Thread.sleep(running.isEmpty() ? 0 : joining == null ? 10 : 40);
    StepMark mark =
        StepMark.newBuilder()
            .setStep(steps++)
            .setShape(shape)
            .setBeginNs(beginNs)
            .setHostEndNs(UnixClock.nowNs())
            .setEngine(detail)
            .build();
    agent.write(
        new Frame(Frame.STEPS, 1, StepRecords.encode(new StepRecords.Step(mark, false))).encode());
    for (Request request : running) {
      request.exchange.text(" word");
      if (++request.tokens == request.exchange.maxTokens()) {
        request.exchange.finish(request.tokens);
        running.remove(request);
        finished.add(request.engineId());
        request.done.countDown();
      }
    }
  }

  @Override
  public void close() throws Exception {
    thread.interrupt();
    thread.join();
    agent.close();
    server.close();
  }
}
