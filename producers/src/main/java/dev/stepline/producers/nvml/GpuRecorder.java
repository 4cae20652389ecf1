package dev.stepline.producers.nvml;

import dev.stepline.producers.nvml.GpuSampler.Gpu;
import dev.stepline.producers.spool.Sequence;
import dev.stepline.producers.spool.Spool;
import dev.stepline.schemas.Threads;
import dev.stepline.schemas.UnixClock;
import dev.stepline.schemas.avro.GpuSample;
import java.time.Duration;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import java.util.stream.Stream;

/**
 * Samples some of this host's GPUs ten times a second, into a temporary file, until it is stopped.
 */
public final class GpuRecorder implements AutoCloseable {
  private static final Duration EVERY = Duration.ofMillis(100);
  private static final Duration STOP_WITHIN = Duration.ofSeconds(5);

  private final GpuSampler sampler;
  private final List<Gpu> gpus;
  private final Map<String, Map<String, Long>> facts = new LinkedHashMap<>();
  private final Spool spool = new Spool();
  private final Sequence<GpuSample> samples = spool.sequence(GpuSample.class);
  private final ScheduledExecutorService thread = Threads.scheduler("stepline-nvml");
  private boolean stopped;

  /** It takes the first samples before it returns, and closes the sampler when it is closed. */
  public GpuRecorder(GpuSampler sampler, List<Gpu> gpus, Consumer<String> messages) {
    this.sampler = sampler;
    this.gpus = gpus;
    gpus.forEach(gpu -> facts.put(gpu.uuid(), sampler.facts(gpu.uuid())));
    sample();
    Threads.repeat(thread, EVERY, this::sample, messages);
  }

  private void sample() {
    for (Gpu gpu : gpus) {
      Stream.ofNullable(sampler.sample(gpu.uuid(), UnixClock.nowNs())).forEach(this::keep);
    }
  }

  private synchronized void keep(GpuSample sample) {
    if (!stopped) {
      samples.add(sample);
    }
  }

  /** By UUID, under the names of {@link DeviceFacts}. */
  public Map<String, Map<String, Long>> facts() {
    return facts;
  }

  /**
   * Takes the last samples, unless a sick GPU holds that up. They can be read until it is closed.
   */
  public Iterable<GpuSample> stop() {
    thread.execute(this::sample);
    thread.shutdown();
    try {
      thread.awaitTermination(STOP_WITHIN.toMillis(), TimeUnit.MILLISECONDS);
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
    }
    synchronized (this) {
      stopped = true;
    }
    return samples;
  }

  @Override
  public void close() {
    synchronized (this) {
      stopped = true;
    }
    if (thread.isTerminated()) {
      sampler.close();
    }
    thread.shutdownNow();
    spool.close();
  }
}
