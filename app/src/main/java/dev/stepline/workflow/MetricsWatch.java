package dev.stepline.workflow;

import dev.stepline.analysis.diagnosis.Scrapes;
import dev.stepline.producers.load.Backend;
import dev.stepline.producers.load.LoadTarget;
import dev.stepline.producers.vllm.VllmServer;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.Threads;
import dev.stepline.schemas.UnixClock;
import dev.stepline.schemas.avro.MetricSample;
import java.time.Duration;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ScheduledExecutorService;
import java.util.function.Consumer;

/** Scrapes a vLLM server's metrics twice a second during a load test. */
final class MetricsWatch implements AutoCloseable {
  private static final Duration EVERY = Duration.ofMillis(500);

  private final VllmServer server;
  private final Scrapes scrapes = new Scrapes();
  private final ScheduledExecutorService thread = Threads.scheduler("stepline-metrics");
  private boolean stopped;

  /** Throws {@link BadInputException} with the reason why there are none. */
  MetricsWatch(LoadTarget target, Consumer<String> messages) {
    if (!Set.of(Backend.VLLM, Backend.GENERIC, Backend.MODAL).contains(target.backend())) {
      throw new BadInputException(
          "only vLLM's metrics are read, and the back end is " + target.backend().id());
    }
    server = new VllmServer(target.url().root(), target.key().secret());
    try {
      keep(server.scrape(UnixClock.nowNs()));
    } catch (BadInputException e) {
      // Its message can quote the server, which can quote the key.
      throw new BadInputException(target.url().root() + "/metrics gives none of vLLM's metrics", e);
    }
    Threads.repeat(thread, EVERY, this::scrape, messages);
  }

  private void scrape() {
    try {
      keep(server.scrape(UnixClock.nowNs()));
    } catch (BadInputException overloaded) {
      // Each phase's figures say how many scrapes they rest on.
    }
  }

  private synchronized void keep(List<MetricSample> samples) {
    if (!stopped) {
      samples.forEach(scrapes::add);
    }
  }

  Scrapes stop() {
    thread.shutdownNow();
    scrape();
    synchronized (this) {
      stopped = true;
      return scrapes;
    }
  }

  @Override
  public void close() {
    thread.shutdownNow();
  }
}
