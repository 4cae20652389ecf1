package dev.stepline.analysis.yardstick;

import static java.util.Objects.requireNonNull;

import dev.stepline.analysis.efficiency.Roofs;
import dev.stepline.analysis.sweep.CaseResult.Machine;
import dev.stepline.analysis.sweep.Dim;
import dev.stepline.analysis.sweep.SweepCase;
import dev.stepline.schemas.Calibration;
import dev.stepline.schemas.Spread;
import dev.stepline.schemas.Text;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.SortedMap;
import java.util.TreeMap;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * Results by device, operator and shape, the fastest of each shape first.
 *
 * @param skipped the cases that have no time
 */
public record SoloTable(List<SoloRow> rows, List<Skipped> skipped, List<String> notices) {
  public record Skipped(String id, String status, @Nullable String reason) {}

  /**
   * The fastest way to run one shape.
   *
   * @param runnerUp the fastest of any other back end
   * @param clear the best one's slowest run beat the runner-up's fastest
   * @param bestTuning the fastest setting of the Triton MoE kernel, where several were tried
   * @param medianTuningNs the median over those settings
   */
  public record Choice(
      SoloRow best,
      @Nullable SoloRow runnerUp,
      @Nullable Boolean clear,
      @Nullable SoloRow bestTuning,
      int tunings,
      @Nullable Double medianTuningNs) {}

  private static final Comparator<SweepCase> BY_SHAPE =
      Comparator.comparing(SweepCase::operation)
          .thenComparing(SweepCase::type)
          .thenComparing(each -> each.shape().model())
          .thenComparing(each -> each.shape().uneven())
          .thenComparing(SoloTable::sizesWithTokensLast, Arrays::compare);

  private static final Comparator<SoloResult> BY_CONTEST =
      Comparator.comparing(SoloResult::isCpu)
          .thenComparing(SoloResult::device)
          .thenComparing(SoloResult::source)
          .thenComparing(each -> String.valueOf(each.flushed()))
          .thenComparing(SoloResult::sweepCase, Comparator.nullsLast(BY_SHAPE));

  /** A GPU's calibration is asked for once, by its name. */
  public static SoloTable of(
      List<SoloResult> results,
      Function<String, @Nullable Calibration> calibrations,
      List<Skipped> skipped,
      List<String> earlierNotices) {
    Map<String, Optional<Roofs>> roofs = new TreeMap<>();
    SortedMap<SoloResult, List<SoloResult>> contests = new TreeMap<>(BY_CONTEST);
    results.forEach(
        result -> contests.computeIfAbsent(result, key -> new ArrayList<>()).add(result));
    List<SoloRow> rows = new ArrayList<>();
    for (List<SoloResult> rivals : contests.values()) {
      SoloResult first = rivals.get(0);
      Machine machine = first.machine();
      Roofs own =
          machine == null || machine.isCpu()
              ? null
              : roofs
                  .computeIfAbsent(
                      machine.name(),
                      gpu ->
                          Optional.ofNullable(Roofs.of(gpu, calibrations.apply(gpu), null, null)))
                  .orElse(null);
      boolean shaped = first.sweepCase() != null;
      rivals.sort(
          shaped
              ? Comparator.comparingDouble(each -> each.timeNs().median())
              : Comparator.comparingDouble(
                  each -> -each.timeNs().median() * each.timeNs().samples()));
      double bestNs = rivals.get(0).timeNs().median();
      rivals.forEach(
          result -> rows.add(new SoloRow(result, own, shaped ? rivals.size() : 1, bestNs)));
    }
    List<String> notices = new ArrayList<>(earlierNotices);
    note(rows, notices);
    return new SoloTable(rows, skipped, notices);
  }

  private static long[] sizesWithTokensLast(SweepCase sweepCase) {
    return sweepCase.operation().dims().stream()
        .sorted(Comparator.comparing(dim -> dim == Dim.M))
        .mapToLong(sweepCase.shape()::get)
        .toArray();
  }

  private static void note(List<SoloRow> rows, List<String> notices) {
    if (rows.stream().anyMatch(row -> row.result().isCpu())) {
      notices.add(
          "Times on a CPU are the host's own, with the profiler on. They say nothing of a GPU.");
    }
    if (rows.stream().anyMatch(row -> row.result().source() == SoloResult.Source.NSIGHT_COMPUTE)) {
      notices.add(
          "Nsight Compute lowers the clocks by default, so its times are ranked only against each other.");
    }
    rows.stream()
        .filter(row -> row.roofs() == null && !row.result().isCpu() && row.flopsPerSecond() != null)
        .map(row -> row.result().machine())
        .map(
            machine ->
                machine == null
                    ? "No share of the roofline where the file does not name its GPU; give --gpu."
                    : "No share of the roofline on "
                        + machine.name()
                        + ", whose peaks are not known; calibrate it, and give --store.")
        .distinct()
        .forEach(notices::add);
    long overPeak = rows.stream().filter(SoloRow::isOverPeak).count();
    if (overPeak > 0) {
      notices.add(
          "No share of the roofline for "
              + Text.count(overPeak, "result")
              + " beyond the GPU's peaks: the data was in the L2 cache, or the shape is wrong.");
    }
  }

  /** One for each shape that has a time. */
  public List<Choice> choices() {
    List<Choice> choices = new ArrayList<>();
    for (int from = 0; from < rows.size(); from += rows.get(from).rivals()) {
      if (rows.get(from).result().sweepCase() != null) {
        choices.add(choice(rows.subList(from, from + rows.get(from).rivals())));
      }
    }
    return choices;
  }

  private static Choice choice(List<SoloRow> rivals) {
    SoloRow best = rivals.get(0);
    SoloRow runnerUp =
        rivals.stream()
            .filter(row -> caseOf(row).backend() != caseOf(best).backend())
            .findFirst()
            .orElse(null);
    List<SoloRow> tuned = rivals.stream().filter(row -> !caseOf(row).tuning().isEmpty()).toList();
    return new Choice(
        best,
        runnerUp,
        runnerUp == null
            ? null
            : best.result().timeNs().most() < runnerUp.result().timeNs().least(),
        tuned.size() < 2 ? null : tuned.get(0),
        tuned.size(),
        tuned.size() < 2
            ? null
            : Spread.of(tuned.stream().mapToDouble(row -> row.result().timeNs().median()).toArray())
                .median());
  }

  private static SweepCase caseOf(SoloRow row) {
    return requireNonNull(row.result().sweepCase());
  }
}
