package dev.stepline.analysis.diagnosis;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import dev.stepline.schemas.VllmMetrics;
import dev.stepline.schemas.avro.EngineTimes;
import dev.stepline.schemas.avro.KvFigures;
import dev.stepline.schemas.avro.MetricSample;
import java.util.Collection;
import java.util.Collections;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.NavigableMap;
import java.util.Set;
import java.util.TreeMap;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** A load test's scrapes of vLLM's metrics, each summed over the server's engines. */
public final class Scrapes {
  /** The KV cache is that of the fullest engine. */
  private final NavigableMap<Long, Map<String, Double>> byTime = new TreeMap<>();

  private final Set<String> engines = new HashSet<>();

  /** The samples of one scrape have the same time. */
  public void add(MetricSample sample) {
    if (VllmMetrics.TESTED.contains(sample.getName())) {
      engines.add(sample.getLabels().getOrDefault("engine", "0"));
      byTime
          .computeIfAbsent(sample.getTimeNs(), unused -> new HashMap<>())
          .merge(
              sample.getName(),
              sample.getValue(),
              sample.getName().equals(VllmMetrics.KV_USAGE) ? Math::max : Double::sum);
    }
  }

  public boolean isEmpty() {
    return byTime.isEmpty();
  }

  /** Data-parallel ones; 0 with no scrape. */
  int engines() {
    return engines.size();
  }

  /** Null with too few scrapes in this time. */
  @Nullable KvFigures cacheBetween(long fromNs, long toNs) {
    NavigableMap<Long, Double> shares = series(VllmMetrics.KV_USAGE, fromNs, toNs);
    if (shares.size() < KvCacheCheck.FEWEST_SCRAPES) {
      return null;
    }
    Map.Entry<Long, Double> first = requireNonNull(shares.firstEntry());
    Map.Entry<Long, Double> fullest =
        Collections.max(shares.entrySet(), Map.Entry.comparingByValue());
    Double preemptions = rise(VllmMetrics.PREEMPTIONS, fromNs, toNs);
    return new KvFigures(
        (long) shares.size(),
        shares.values().stream().mapToDouble(share -> share).average().orElseThrow(),
        fullest.getValue(),
        fullest.getKey() > first.getKey()
            ? Double.valueOf(
                (fullest.getValue() - first.getValue()) * 1e9 / (fullest.getKey() - first.getKey()))
            : null,
        preemptions == null ? null : Long.valueOf(Math.round(preemptions)),
        series(VllmMetrics.WAITING, fromNs, toNs).values().stream()
            .map(Math::round)
            .max(Long::compare)
            .orElse(null));
  }

  /** Null unless requests ended in this time. */
  @Nullable EngineTimes timesBetween(long fromNs, long toNs) {
    Double queue = rise(VllmMetrics.QUEUE_SECONDS, fromNs, toNs);
    Double prefill = rise(VllmMetrics.PREFILL_SECONDS, fromNs, toNs);
    Double decode = rise(VllmMetrics.DECODE_SECONDS, fromNs, toNs);
    return queue == null || prefill == null || decode == null || prefill + decode < 1e-6
        ? null
        : new EngineTimes(
            Math.round(queue * 1e9), Math.round(prefill * 1e9), Math.round(decode * 1e9));
  }

  /**
   * From the first scrape in this time to the first after it: an earlier one would take in what
   * ended just before, such as the warm-up. Null if the counter is missing or was reset.
   */
  private @Nullable Double rise(String name, long fromNs, long toNs) {
    Double before = null;
    double rise = 0;
    Collection<Double> values =
        series(name, fromNs, requireNonNullElse(byTime.ceilingKey(toNs), toNs)).values();
    for (double value : values) {
      if (before != null && value < before) {
        return null;
      }
      rise += before == null ? 0 : value - before;
      before = value;
    }
    return values.size() < 2 ? null : Double.valueOf(rise);
  }

  private NavigableMap<Long, Double> series(String name, long fromNs, long toNs) {
    NavigableMap<Long, Double> values = new TreeMap<>();
    byTime
        .subMap(fromNs, true, toNs, true)
        .forEach(
            (timeNs, scrape) ->
                Stream.ofNullable(scrape.get(name)).forEach(value -> values.put(timeNs, value)));
    return values;
  }
}
