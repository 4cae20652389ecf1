package dev.stepline.analysis.diagnosis;

import static java.util.Objects.requireNonNullElse;

import dev.stepline.analysis.avro.GpuSums;
import dev.stepline.analysis.avro.WatchWindow;
import dev.stepline.analysis.settings.RuleSettings;
import dev.stepline.analysis.settings.Threshold;
import dev.stepline.schemas.avro.Severity;
import java.util.List;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/** A closed stretch of a run's readings, with the thresholds to judge it by. */
record Window(WatchWindow sums, RuleSettings settings) {
  /** Under this, readings may be of an engine that had nothing to do. */
  private static final double BUSY_SHARE = 0.9;

  double limit(Threshold threshold) {
    return settings.get(threshold);
  }

  boolean isBusy() {
    long lengthNs = sums.getEndNs() - requireNonNullElse(sums.getStartNs(), sums.getEndNs());
    return lengthNs > 0 && sums.getBusyNs() >= BUSY_SHARE * lengthNs;
  }

  /** In the order of their keys, which a stored map does not keep. */
  List<GpuSums> gpus() {
    return List.copyOf(new TreeMap<>(sums.getGpus()).values());
  }

  /** Those that are known to be the run's, and that have enough readings of utilisation. */
  List<GpuSums> ownGpus() {
    return gpus().stream()
        .filter(
            gpu -> gpu.getRank() != null && gpu.getUtilizationSamples() >= GpuTally.FEWEST_SAMPLES)
        .toList();
  }

  double rise(String counter) {
    return sums.getRises().getOrDefault(counter, 0.0);
  }

  /** The mean of a histogram of seconds; null with under so many values. */
  @Nullable Long meanNs(String sum, String count, int fewest) {
    return rise(count) < fewest ? null : Long.valueOf(Math.round(rise(sum) / rise(count) * 1e9));
  }

  @Nullable Double kvShare() {
    return sums.getKvScrapes() < KvCacheCheck.FEWEST_SCRAPES
        ? null
        : Double.valueOf(sums.getKvShares() / sums.getKvScrapes());
  }

  Draft finding(Severity severity, String summary) {
    return new Draft(severity, summary).during(sums.getStartNs(), sums.getEndNs());
  }
}
