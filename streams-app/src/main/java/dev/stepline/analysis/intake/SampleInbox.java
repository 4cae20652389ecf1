package dev.stepline.analysis.intake;

import dev.stepline.analysis.avro.LifeSign;
import dev.stepline.analysis.state.RunMemory;
import dev.stepline.analysis.state.StoredQueue;
import dev.stepline.schemas.Counter;
import dev.stepline.schemas.avro.GpuSample;
import dev.stepline.schemas.avro.NvmlBatch;
import dev.stepline.schemas.avro.Pulse;
import java.util.List;
import java.util.Map;
import org.apache.avro.specific.SpecificRecord;
import org.jspecify.annotations.Nullable;

/**
 * One source's GPU samples, and a live rank's pulses. An impossible value becomes a missing one;
 * the rest of it stays.
 */
public final class SampleInbox extends Inbox {
  private static final int MOST_LABEL_CHARS = 256;
  private static final long TEBIBYTE = 1L << 40;

  /** Far above any GPU, and below the 2^32 - 1 that drivers give for a failed reading. */
  private static final Map<String, Long> HIGHEST_VALUES =
      Map.of(
          "gpuUtilizationPct", 100L,
          "memoryUtilizationPct", 100L,
          "memoryUsedBytes", 64 * TEBIBYTE,
          "memoryTotalBytes", 64 * TEBIBYTE,
          "powerMilliwatts", 20_000_000L,
          "powerLimitMilliwatts", 20_000_000L,
          "temperatureCelsius", 200L,
          "smClockMhz", 50_000L,
          "memoryClockMhz", 50_000L);

  private final StoredQueue<LifeSign> lifeSigns;

  public SampleInbox(RunMemory memory, String key, boolean live) {
    super(memory, key, live, Counter.DROPPED_SAMPLES);
    lifeSigns = memory.queue(key + "/life", LifeSign.class);
  }

  public @Nullable LifeSign oldestLifeSign() {
    return lifeSigns.peek();
  }

  public LifeSign removeLifeSign() {
    return lifeSigns.remove();
  }

  @Override
  void fallSilent() {
    // A stream that never began has no time, and no agent that could have gone.
    if (reachedNs() != NEVER_NS) {
      lifeSigns.add(new LifeSign(reachedNs(), null));
    }
  }

  @Override
  void take(SpecificRecord batch, Arrival arrival) {
    List<GpuSample> rows = ((NvmlBatch) batch).getSamples();
    require(
        rows.stream().allMatch(row -> isLabel(row.getName()) && isLabel(row.getUuid())),
        "a GPU's name or UUID is too long");
    account(arrival, rows.size());
    if (!rows.isEmpty()) {
      arrival.placeAt(rows.get(0).getTimeNs());
      arrival.note().setSamples(rows.stream().map(row -> screened(row, arrival)).toList());
    }
    for (GpuSample sample : arrival.note().getSamples()) {
      if (sample.getTimeNs() != null) {
        signal(sample.getTimeNs(), sample);
      }
    }
    Pulse pulse = ((NvmlBatch) batch).getPulse();
    if (pulse != null) {
      lifeSigns.add(
          new LifeSign(Math.max(reachedNs(), arrival.header().getWatermarkNs() - 1), pulse));
    }
  }

  private static GpuSample screened(GpuSample sample, Arrival arrival) {
    GpuSample kept = screened(sample);
    if (!kept.equals(sample)) {
      arrival.count(Counter.REJECTED_SAMPLES, 1);
    }
    return kept;
  }

  /** Without its impossible values. */
  public static GpuSample screened(GpuSample sample) {
    List<String> impossible =
        HIGHEST_VALUES.entrySet().stream()
            .filter(
                limit ->
                    sample.get(limit.getKey()) instanceof Long value
                        && (value < 0 || value > limit.getValue()))
            .map(Map.Entry::getKey)
            .toList();
    if (impossible.isEmpty()) {
      return sample;
    }
    GpuSample kept = GpuSample.newBuilder(sample).build();
    impossible.forEach(field -> kept.put(field, null));
    return kept;
  }

  private static boolean isLabel(@Nullable String text) {
    return text == null || text.length() <= MOST_LABEL_CHARS;
  }
}
