package dev.stepline.producers.agent;

import dev.stepline.producers.nvml.GpuSampler;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.Text;
import dev.stepline.schemas.Threads;
import dev.stepline.schemas.UnixClock;
import dev.stepline.schemas.avro.GpuSample;
import java.util.HashMap;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.concurrent.ScheduledExecutorService;
import java.util.function.Consumer;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** Samples the GPUs that workers use, on a thread of its own: a sick GPU can hold up a call. */
final class GpuSource implements AutoCloseable {
  private final AgentContext agent;
  private final ScheduledExecutorService thread = Threads.scheduler("stepline-nvml");
  private final Consumer<Map<String, GpuSample>> taker;
  private volatile Set<String> wanted = Set.of();
  private volatile Map<String, Map<String, Long>> properties = Map.of();

  private volatile Map<String, Map<String, Long>> facts = Map.of();

  /** What the host lacks is said once. The taker is called on the sampling thread. */
  GpuSource(AgentContext agent, GpuAccess access, Consumer<Map<String, GpuSample>> taker) {
    this.agent = agent;
    this.taker = taker;
    thread.execute(() -> start(access));
    Thread reader = new Thread(() -> readProperties(access), "stepline-devices");
    reader.setDaemon(true);
    reader.start();
  }

  private void start(GpuAccess access) {
    try {
      GpuSampler sampler = access.sampler().get();
      facts =
          sampler.gpus().stream()
              .collect(Collectors.toMap(GpuSampler.Gpu::uuid, gpu -> sampler.facts(gpu.uuid())));
      agent
          .messages()
          .accept(
              "Sampling " + Text.count(sampler.gpus().size(), "GPU") + " while workers use them");
      Threads.repeat(
          thread, agent.options().sampleEvery(), () -> sample(sampler), agent.messages());
    } catch (BadInputException e) {
      agent.messages().accept("No GPU samples: " + e.getMessage());
    }
  }

  private void readProperties(GpuAccess access) {
    try {
      properties = access.properties().get();
    } catch (BadInputException e) {
      agent.messages().accept("Going on without " + e.getMessage());
    }
  }

  void want(Set<String> uuids) {
    wanted = uuids;
  }

  Map<String, Long> propertiesOf(@Nullable String uuid) {
    Map<String, Long> all = new TreeMap<>();
    if (uuid != null) {
      all.putAll(facts.getOrDefault(uuid, Map.of()));
      all.putAll(properties.getOrDefault(uuid, Map.of()));
    }
    return all;
  }

  private void sample(GpuSampler sampler) {
    Map<String, GpuSample> byUuid = new HashMap<>();
    for (String uuid : wanted) {
      GpuSample sample = sampler.sample(uuid, UnixClock.nowNs());
      if (sample != null) {
        // NVML answers for a MIG instance with the UUID of its whole GPU.
        sample.setUuid(uuid);
        byUuid.put(uuid, sample);
      } else {
        agent
            .warnings()
            .accept(
                "No samples of "
                    + Text.shorten(uuid, 100)
                    + ": a worker uses it, but the agent cannot see it");
      }
    }
    if (!byUuid.isEmpty()) {
      taker.accept(byUuid);
    }
  }

  @Override
  public void close() {
    thread.shutdownNow();
  }
}
