package dev.stepline.analysis.diagnosis;

import static java.util.Objects.requireNonNullElse;

import dev.stepline.analysis.avro.CounterReadings;
import dev.stepline.analysis.avro.GpuSums;
import dev.stepline.analysis.avro.WatchHistory;
import dev.stepline.analysis.avro.WatchWindow;
import dev.stepline.analysis.causes.Throttling;
import dev.stepline.analysis.state.RunMemory;
import dev.stepline.analysis.state.StoredValue;
import dev.stepline.schemas.Batches;
import dev.stepline.schemas.DeviceFacts;
import dev.stepline.schemas.Digests;
import dev.stepline.schemas.GpuUuids;
import dev.stepline.schemas.VllmMetrics;
import dev.stepline.schemas.avro.Device;
import dev.stepline.schemas.avro.GpuSample;
import dev.stepline.schemas.avro.MetricSample;
import dev.stepline.schemas.avro.RankStatus;
import dev.stepline.schemas.avro.RunRecord;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.BooleanSupplier;
import java.util.function.LongSupplier;
import java.util.stream.Stream;

/**
 * Sums a run's GPU samples and metrics in windows. One closes with the first segment that makes it
 * half a minute long, and a finite run is a single window.
 */
final class Watch {
  /** Counts the requests that ended for this reason, beside all that ended. */
  static final String FAILED = "error";

  private static final long SHORTEST_WINDOW_NS = 30_000_000_000L;
  private static final int KEPT_WINDOWS = 5;
  private static final int MOST_SERIES = 256;

  private final RunRecord run;
  private final LongSupplier busyNs;
  private final BooleanSupplier inTrouble;
  private final StoredValue<WatchWindow> open;
  private final StoredValue<WatchHistory> history;
  private final StoredValue<CounterReadings> counters;

  Watch(RunMemory memory, RunRecord run, LongSupplier busyNs, BooleanSupplier inTrouble) {
    this.run = run;
    this.busyNs = busyNs;
    this.inTrouble = inTrouble;
    open =
        memory.value(
            "watch/open",
            WatchWindow.newBuilder().setGpus(new HashMap<>()).setRises(new HashMap<>()).build());
    history =
        memory.value(
            "watch/history", new WatchHistory(new ArrayList<>(), new HashMap<>(), new HashMap<>()));
    counters = memory.value("watch/counters", new CounterReadings(new HashMap<>()));
  }

  void add(int stream, GpuSample sample) {
    String key =
        requireNonNullElse(GpuUuids.bare(sample.getUuid()), stream + "/" + sample.getIndex());
    Map<String, GpuSums> gpus = open.get().getGpus();
    if (sample.getTimeNs() == null
        || Throttling.isOthers(run, sample)
        || (gpus.size() >= Batches.MOST_RANKS && !gpus.containsKey(key))) {
      return;
    }
    GpuSums sums =
        reach(sample.getTimeNs())
            .getGpus()
            .computeIfAbsent(
                key,
                unused ->
                    GpuSums.newBuilder()
                        .setIndex(sample.getIndex())
                        .setRank(Throttling.rankOf(run, stream, sample))
                        .build());
    GpuTally.count(sums, sample);
  }

  void add(RankStatus status) {
    for (Device device : status.getDevices()) {
      String key = GpuUuids.bare(device.getUuid());
      Map<String, Integer> known = history.get().getRankByGpu();
      if (key != null && (known.containsKey(key) || known.size() < Batches.MOST_RANKS)) {
        WatchHistory edited = history.edit();
        edited.getRankByGpu().putIfAbsent(key, status.getRank());
        Stream.ofNullable(device.getProperties().get(DeviceFacts.SLOWDOWN_CELSIUS))
            .forEach(celsius -> edited.getSlowdownCelsiusByGpu().put(key, celsius));
      }
    }
  }

  void add(MetricSample sample) {
    WatchWindow window = reach(sample.getTimeNs());
    double value = sample.getValue();
    if (sample.getName().equals(VllmMetrics.KV_USAGE)) {
      if (value >= 0 && value <= 1) {
        window.setKvScrapes(window.getKvScrapes() + 1);
        window.setKvShares(window.getKvShares() + value);
      }
      return;
    }
    String series = Digests.idOf(sample.getName() + new TreeMap<>(sample.getLabels()), Long.BYTES);
    Map<String, Double> latest = counters.edit().getValues();
    Double before =
        latest.size() < MOST_SERIES || latest.containsKey(series)
            ? latest.put(series, value)
            : null;
    // A counter that falls has been reset, and what it missed is not known.
    if (before != null && value >= before && Double.isFinite(value - before)) {
      window.getRises().merge(sample.getName(), value - before, Double::sum);
      if (FAILED.equals(sample.getLabels().get("finished_reason"))) {
        window.getRises().merge(FAILED, value - before, Double::sum);
      }
    }
  }

  private WatchWindow reach(long timeNs) {
    WatchWindow window = open.edit();
    Long startNs = window.getStartNs();
    window.setStartNs(startNs == null ? timeNs : Math.min(startNs, timeNs));
    window.setEndNs(startNs == null ? timeNs : Math.max(window.getEndNs(), timeNs));
    window.setExplained(window.getExplained() || inTrouble.getAsBoolean());
    return window;
  }

  void endSegment() {
    Long startNs = open.get().getStartNs();
    if (startNs == null || (isLive() && open.get().getEndNs() - startNs < SHORTEST_WINDOW_NS)) {
      return;
    }
    WatchWindow window = open.edit();
    WatchWindow closed =
        WatchWindow.newBuilder(window).setBusyNs(busyNs.getAsLong() - window.getBusyNs()).build();
    WatchHistory edited = history.edit();
    closed
        .getGpus()
        .forEach(
            (key, gpu) -> {
              gpu.setSlowdownCelsius(edited.getSlowdownCelsiusByGpu().get(key));
              gpu.setRank(edited.getRankByGpu().getOrDefault(key, gpu.getRank()));
            });
    edited.setWindows(
        Stream.concat(Stream.of(closed), edited.getWindows().stream())
            .limit(KEPT_WINDOWS)
            .toList());
    window.setStartNs(null);
    window.setBusyNs(busyNs.getAsLong());
    window.setExplained(false);
    window.setGpus(new HashMap<>());
    window.setKvScrapes(0);
    window.setKvShares(0);
    window.setRises(new HashMap<>());
  }

  boolean hasMetrics() {
    return !counters.get().getValues().isEmpty()
        || open.get().getKvScrapes() > 0
        || closed().stream().anyMatch(window -> window.getKvScrapes() > 0);
  }

  boolean isLive() {
    return run.getSettings().getSegmentNs() > 0;
  }

  /** Newest first. */
  List<WatchWindow> closed() {
    return history.get().getWindows();
  }
}
