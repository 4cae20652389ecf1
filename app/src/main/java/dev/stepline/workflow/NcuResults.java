package dev.stepline.workflow;

import dev.stepline.analysis.sweep.CaseResult.Machine;
import dev.stepline.analysis.sweep.SweepCase;
import dev.stepline.analysis.yardstick.CaseIds;
import dev.stepline.analysis.yardstick.SoloResult;
import dev.stepline.producers.ncu.NcuLaunch;
import dev.stepline.producers.ncu.NcuMetric;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.Spread;
import dev.stepline.schemas.Text;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** One result for each kernel and launch size in a CSV of Nsight Compute. */
final class NcuResults {
  /** The harness names an NVTX range so. */
  private static final Pattern CASE_RANGE = Pattern.compile("stepline_case=([\\w.-]+)");

  private static final List<NcuMetric> COUNTERS =
      List.of(
          NcuMetric.DRAM_BYTES_PER_SECOND,
          NcuMetric.DRAM_PCT,
          NcuMetric.COMPUTE_PCT,
          NcuMetric.OCCUPANCY_PCT,
          NcuMetric.L2_HIT_PCT);

  private record Key(
      @Nullable SweepCase sweepCase, String kernel, String geometry, @Nullable String gpu) {}

  private NcuResults() {}

  /** A case's FLOPs belong to a kernel only where it is the case's only one. */
  static List<SoloResult> of(
      String file,
      List<NcuLaunch> launches,
      @Nullable String gpu,
      @Nullable SweepCase givenCase,
      Consumer<String> notices) {
    Map<Key, List<NcuLaunch>> groups = new LinkedHashMap<>();
    int untimed = 0;
    for (NcuLaunch launch : launches) {
      Matcher range = CASE_RANGE.matcher(launch.ranges());
      SweepCase own = range.find() ? CaseIds.parse(range.group(1)) : givenCase;
      if (launch.metrics().getOrDefault(NcuMetric.DURATION_NS, 0.0) > 0) {
        Key key =
            new Key(
                own, launch.kernel(), launch.geometry(), launch.gpu() != null ? launch.gpu() : gpu);
        groups.computeIfAbsent(key, unused -> new ArrayList<>()).add(launch);
      } else {
        untimed++;
      }
    }
    if (groups.isEmpty()) {
      throw new BadInputException(
          "no kernel has a duration; collect gpu__time_duration.sum, or the section SpeedOfLight");
    } else if (untimed > 0) {
      notices.accept(
          "Left out: " + Text.count(untimed, "kernel") + " with no duration in " + file + ".");
    }
    Map<@Nullable SweepCase, Integer> kernelsByCase = new HashMap<>();
    groups.keySet().forEach(key -> kernelsByCase.merge(key.sweepCase(), 1, Integer::sum));
    List<SoloResult> results = new ArrayList<>();
    groups.forEach(
        (key, alike) -> {
          boolean alone = kernelsByCase.getOrDefault(key.sweepCase(), 0) == 1;
          if (!alone && key.sweepCase() != null) {
            notices.accept(
                file
                    + " has several kernels for one case, so none is given its shape; choose one with ncu --kernel-name.");
          }
          results.add(result(file, key, alone ? key.sweepCase() : null, alike));
        });
    return results;
  }

  private static SoloResult result(
      String file, Key key, @Nullable SweepCase sweepCase, List<NcuLaunch> launches) {
    Map<String, Double> counters = new HashMap<>();
    for (NcuMetric metric : COUNTERS) {
      double[] values = valuesOf(launches, metric);
      if (values.length > 0) {
        counters.put(metric.key(), Spread.of(values).median());
      }
    }
    return new SoloResult(
        SoloResult.Source.NSIGHT_COMPUTE,
        file,
        sweepCase,
        key.gpu() == null ? null : new Machine("cuda", key.gpu(), Map.of()),
        null,
        Spread.of(valuesOf(launches, NcuMetric.DURATION_NS)),
        key.kernel(),
        1,
        counters);
  }

  private static double[] valuesOf(List<NcuLaunch> launches, NcuMetric metric) {
    return launches.stream()
        .flatMap(launch -> Stream.ofNullable(launch.metrics().get(metric)))
        .mapToDouble(Double::doubleValue)
        .toArray();
  }
}
