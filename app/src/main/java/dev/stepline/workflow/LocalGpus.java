package dev.stepline.workflow;

import dev.stepline.analysis.intake.SampleInbox;
import dev.stepline.producers.agent.GpuAccess;
import dev.stepline.producers.load.ServerUrl;
import dev.stepline.producers.nvml.GpuRecorder;
import dev.stepline.producers.nvml.GpuSampler;
import dev.stepline.producers.nvml.GpuSampler.Gpu;
import dev.stepline.producers.nvml.ListeningServer;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.GpuUuids;
import dev.stepline.schemas.Text;
import dev.stepline.schemas.avro.GpuSample;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.LongSummaryStatistics;
import java.util.Map;
import java.util.Objects;
import java.util.function.Consumer;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * The GPUs of a server on this host: those that the user names, else those that its processes
 * compute on. Where processes do not tell, as in a container, those that were busy in the test.
 */
final class LocalGpus implements AutoCloseable {
  private static final double LEAST_BUSY_PCT = 10;

  private final GpuRecorder recorder;
  private final boolean known;

  /** Each GPU's facts by its UUID, and samples of these and perhaps of others. */
  record Readings(
      Map<String, Map<String, Long>> facts, Iterable<GpuSample> samples, @Nullable String note) {}

  /** Throws {@link BadInputException} with the reason why there are none. */
  LocalGpus(List<String> named, ServerUrl url, Consumer<String> messages) {
    if (named.isEmpty() && !ListeningServer.isHere(url.host())) {
      throw new BadInputException("the server is on another host; run this there, or give --run");
    }
    GpuSampler sampler = GpuAccess.DRIVER.sampler().get();
    try {
      List<Gpu> own =
          named.isEmpty()
              ? usedBy(new ListeningServer(url.port()), sampler)
              : chosen(named, sampler.gpus());
      known = !own.isEmpty();
      recorder = new GpuRecorder(sampler, known ? own : sampler.gpus(), messages);
    } catch (RuntimeException e) {
      sampler.close();
      throw e;
    }
  }

  private static List<Gpu> usedBy(ListeningServer server, GpuSampler sampler) {
    return sampler.gpus().stream()
        .filter(gpu -> sampler.processes(gpu.uuid()).stream().anyMatch(server::owns))
        .toList();
  }

  private static List<Gpu> chosen(List<String> names, List<Gpu> all) {
    for (String name : names) {
      if (all.stream().noneMatch(gpu -> isNamed(gpu, name))) {
        throw new BadInputException(
            "--gpus: this host has no GPU '"
                + Text.shorten(name, 60)
                + "'; its GPUs are "
                + all.stream()
                    .map(gpu -> Long.toString(gpu.index()))
                    .collect(Collectors.joining(", ")));
      }
    }
    return all.stream().filter(gpu -> names.stream().anyMatch(name -> isNamed(gpu, name))).toList();
  }

  private static boolean isNamed(Gpu gpu, String text) {
    String name = text.strip();
    return name.equalsIgnoreCase("all")
        || name.equals(Long.toString(gpu.index()))
        || Objects.equals(GpuUuids.bare(name), GpuUuids.bare(gpu.uuid()));
  }

  /** Throws {@link BadInputException} if none can be taken as the server's. */
  Readings stop() {
    Iterable<GpuSample> samples = recorder.stop();
    if (known) {
      return new Readings(recorder.facts(), samples, null);
    }
    Map<String, LongSummaryStatistics> utilization = new HashMap<>();
    for (GpuSample raw : samples) {
      Long percent = SampleInbox.screened(raw).getGpuUtilizationPct();
      if (percent != null) {
        utilization
            .computeIfAbsent(raw.getUuid(), unused -> new LongSummaryStatistics())
            .accept(percent);
      }
    }
    Map<String, Map<String, Long>> busy = new LinkedHashMap<>(recorder.facts());
    busy.keySet()
        .removeIf(
            uuid ->
                utilization.getOrDefault(uuid, new LongSummaryStatistics()).getAverage()
                    < LEAST_BUSY_PCT);
    if (busy.isEmpty()) {
      throw new BadInputException(
          "no process ties the server to a GPU of this host, and none was busy; give --gpus");
    }
    return new Readings(
        busy,
        samples,
        "No process ties the server to a GPU, as when it runs in a container, so the "
            + Text.count(busy.size(), "busy GPU")
            + " of this host "
            + (busy.size() == 1 ? "is" : "are")
            + " taken as its own. If that is wrong, give --gpus.");
  }

  @Override
  public void close() {
    recorder.close();
  }
}
