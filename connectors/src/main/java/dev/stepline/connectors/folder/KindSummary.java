package dev.stepline.connectors.folder;

import dev.stepline.connectors.result.StepFigures;
import dev.stepline.schemas.JsonOut;
import dev.stepline.schemas.avro.StepTimeline;
import dev.stepline.schemas.avro.StepWork;
import java.math.BigDecimal;
import java.math.RoundingMode;
import java.util.LinkedHashMap;
import java.util.Map;
import org.apache.commons.math3.stat.descriptive.DescriptiveStatistics;
import org.apache.commons.math3.stat.descriptive.rank.Percentile;
import org.jspecify.annotations.Nullable;

/** One entry of {@code summary} in {@code corrected_timeline.json}: the steps of one kind. */
final class KindSummary {
  private final Map<String, DescriptiveStatistics> figures = new LinkedHashMap<>();
  private final DescriptiveStatistics pairedProfiledNs = statistics();
  private final DescriptiveStatistics pairedBaselineNs = statistics();
  private long steps;

  static @Nullable Long less(@Nullable Long a, @Nullable Long b) {
    return a == null || b == null ? null : a - b;
  }

  /** The field {@code summary}. */
  static void writeAll(JsonOut json, Map<String, KindSummary> byKind) {
    json.name("summary")
        .object(
            () ->
                byKind.forEach(
                    (kind, summary) -> json.name(kind).object(() -> summary.write(json))));
  }

  /** Baseline wall less GPU busy time. It mixes two measurements, and so can be negative. */
  static @Nullable Long hostNs(StepTimeline step) {
    return less(StepFigures.baselineWallNs(step), StepFigures.ofWork(step, StepWork::getBusyNs));
  }

  void add(StepTimeline step, @Nullable Long gapBeforeNs) {
    boolean profiled = step.getMark().getProfiled();
    add(
        step,
        StepFigures.baselineWallNs(step),
        StepFigures.profiledWallNs(step),
        profiled ? null : gapBeforeNs,
        profiled ? gapBeforeNs : null);
  }

  void add(
      StepTimeline step,
      @Nullable Long baselineNs,
      @Nullable Long profiledNs,
      @Nullable Long baselineGapNs,
      @Nullable Long profiledGapNs) {
    steps++;
    Long busyNs = StepFigures.ofWork(step, StepWork::getBusyNs);
    add("baseline_wall_ns", baselineNs);
    add("profiled_wall_ns", profiledNs);
    add("corrected_wall_ns", step.getCorrection().getCorrectedWallNs());
    add("baseline_gap_before_ns", baselineGapNs);
    add("profiled_gap_before_ns", profiledGapNs);
    add("gpu_busy_ns", busyNs);
    add("host_ns", less(baselineNs, busyNs));
    if (profiledNs != null && baselineNs != null && baselineNs > 0) {
      pairedProfiledNs.addValue(profiledNs.doubleValue());
      pairedBaselineNs.addValue(baselineNs.doubleValue());
    }
  }

  private void add(String figure, @Nullable Long value) {
    DescriptiveStatistics values = figures.computeIfAbsent(figure, unused -> statistics());
    if (value != null) {
      values.addValue(value.doubleValue());
    }
  }

  private void write(JsonOut json) {
    json.field("n", steps);
    figures.forEach(
        (figure, values) ->
            json.name(figure)
                .object(
                    () ->
                        json.field("mean", known(values.getMean()))
                            .field("p50", known(values.getPercentile(50)))
                            .field("p95", known(values.getPercentile(95)))));
    json.field(
        "profiler_overhead_pct",
        known(100 * (pairedProfiledNs.getPercentile(50) / pairedBaselineNs.getPercentile(50) - 1)));
  }

  /** Percentiles interpolate at (n - 1) q. */
  static DescriptiveStatistics statistics() {
    DescriptiveStatistics values = new DescriptiveStatistics();
    values.setPercentileImpl(new Percentile().withEstimationType(Percentile.EstimationType.R_7));
    return values;
  }

  /** As a decimal, because JDKs differ in how they print a double. */
  static @Nullable BigDecimal known(double value) {
    return Double.isFinite(value)
        ? new BigDecimal(value).setScale(3, RoundingMode.HALF_EVEN)
        : null;
  }
}
