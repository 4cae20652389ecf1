package dev.stepline.analysis.diagnosis;

import dev.stepline.analysis.avro.GpuSums;
import dev.stepline.analysis.causes.Throttling;
import dev.stepline.schemas.DeviceFacts;
import dev.stepline.schemas.avro.GpuFigures;
import dev.stepline.schemas.avro.GpuSample;
import java.util.LongSummaryStatistics;
import java.util.Map;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Adds up one GPU's samples. */
final class GpuTally {
  static final int FEWEST_SAMPLES = 5;

  private final GpuSums sums = GpuSums.newBuilder().build();
  private final long[] byUtilization = new long[101];
  private final LongSummaryStatistics memoryBytes = new LongSummaryStatistics();
  private final LongSummaryStatistics celsius = new LongSummaryStatistics();
  private final LongSummaryStatistics milliwatts = new LongSummaryStatistics();
  private final LongSummaryStatistics clockMhz = new LongSummaryStatistics();
  private final GpuFigures latest = GpuFigures.newBuilder().build();

  /** The part that a live run keeps too. */
  static void count(GpuSums sums, GpuSample sample) {
    Long utilization = sample.getGpuUtilizationPct();
    Long reasons = sample.getThrottleReasons();
    sums.setSamples(sums.getSamples() + 1);
    sums.setMostCelsius(most(sums.getMostCelsius(), sample.getTemperatureCelsius()));
    if (utilization != null) {
      sums.setUtilizationSamples(sums.getUtilizationSamples() + 1);
      sums.setUtilizationPct(sums.getUtilizationPct() + utilization);
    }
    if (reasons != null && !Throttling.isIdle(sample)) {
      sums.setBusySamples(sums.getBusySamples() + 1);
      sums.setThrottledSamples(
          sums.getThrottledSamples() + (Throttling.isThrottled(reasons) ? 1 : 0));
      sums.setCappedSamples(sums.getCappedSamples() + (Throttling.isPowerCapped(reasons) ? 1 : 0));
    }
  }

  static double meanUtilizationPct(GpuSums sums) {
    return (double) sums.getUtilizationPct() / sums.getUtilizationSamples();
  }

  static GpuFigures.Builder thermalOf(GpuSums sums) {
    GpuFigures.Builder figures =
        GpuFigures.newBuilder()
            .setIndex(sums.getIndex())
            .setSamples(sums.getSamples())
            .setMostCelsius(sums.getMostCelsius())
            .setSlowdownCelsius(sums.getSlowdownCelsius());
    return sums.getBusySamples() < FEWEST_SAMPLES
        ? figures
        : figures
            .setThrottledShare((double) sums.getThrottledSamples() / sums.getBusySamples())
            .setPowerCappedShare((double) sums.getCappedSamples() / sums.getBusySamples());
  }

  private static @Nullable Long most(@Nullable Long one, @Nullable Long other) {
    return one == null || (other != null && other > one) ? other : one;
  }

  /** The sample must have been screened. */
  void add(GpuSample sample) {
    count(sums, sample);
    sums.setIndex(sample.getIndex());
    Stream.ofNullable(sample.getGpuUtilizationPct())
        .forEach(percent -> byUtilization[percent.intValue()]++);
    Stream.ofNullable(sample.getMemoryUsedBytes()).forEach(memoryBytes::accept);
    Stream.ofNullable(sample.getTemperatureCelsius()).forEach(celsius::accept);
    Stream.ofNullable(sample.getPowerMilliwatts()).forEach(milliwatts::accept);
    Stream.ofNullable(sample.getSmClockMhz()).forEach(clockMhz::accept);
    Stream.ofNullable(sample.getPowerLimitMilliwatts())
        .forEach(limit -> latest.setLimitWatts(limit / 1e3));
    latest.setUuid(sample.getUuid());
    latest.setName(sample.getName());
    latest.setTotalMemoryBytes(most(latest.getTotalMemoryBytes(), sample.getMemoryTotalBytes()));
    latest.setMostPcieTxBytesPerSecond(
        most(latest.getMostPcieTxBytesPerSecond(), sample.getPcieTxBytesPerSecond()));
    latest.setMostPcieRxBytesPerSecond(
        most(latest.getMostPcieRxBytesPerSecond(), sample.getPcieRxBytesPerSecond()));
    latest.setMostNvlinkTxBytesPerSecond(
        most(latest.getMostNvlinkTxBytesPerSecond(), sample.getNvlinkTxBytesPerSecond()));
    latest.setMostNvlinkRxBytesPerSecond(
        most(latest.getMostNvlinkRxBytesPerSecond(), sample.getNvlinkRxBytesPerSecond()));
  }

  /** The facts are under the names of {@link DeviceFacts}. */
  GpuFigures figures(Map<String, Long> facts) {
    GpuFigures thermal = thermalOf(sums).build();
    GpuFigures.Builder all =
        GpuFigures.newBuilder(latest)
            .setIndex(sums.getIndex())
            .setSamples(sums.getSamples())
            .setThrottledShare(thermal.getThrottledShare())
            .setPowerCappedShare(thermal.getPowerCappedShare())
            .setSlowdownCelsius(facts.get(DeviceFacts.SLOWDOWN_CELSIUS))
            .setNvlinksUp(facts.get(DeviceFacts.NVLINKS_UP));
    if (sums.getUtilizationSamples() > 0) {
      all.setMeanUtilizationPct(meanUtilizationPct(sums))
          .setLeastUtilizationPct(utilizationAt(1))
          .setP95UtilizationPct(
              utilizationAt((long) Math.ceil(0.95 * sums.getUtilizationSamples())));
    }
    if (memoryBytes.getCount() > 0) {
      all.setMeanMemoryBytes(memoryBytes.getAverage()).setMostMemoryBytes(memoryBytes.getMax());
    }
    if (celsius.getCount() > 0) {
      all.setMeanCelsius(celsius.getAverage()).setMostCelsius(celsius.getMax());
    }
    if (milliwatts.getCount() > 0) {
      all.setMeanWatts(milliwatts.getAverage() / 1e3).setMostWatts(milliwatts.getMax() / 1e3);
    }
    if (clockMhz.getCount() > 0) {
      all.setMeanSmClockMhz(clockMhz.getAverage())
          .setLeastSmClockMhz(clockMhz.getMin())
          .setMostSmClockMhz(clockMhz.getMax());
    }
    return all.build();
  }

  /** Ranks count from 1, the lowest first. */
  private long utilizationAt(long rank) {
    int percent = 0;
    for (long seen = byUtilization[0]; seen < rank; seen += byUtilization[percent]) {
      percent++;
    }
    return percent;
  }
}
