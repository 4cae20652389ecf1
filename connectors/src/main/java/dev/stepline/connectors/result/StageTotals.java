package dev.stepline.connectors.result;

import dev.stepline.schemas.JsonOut;
import dev.stepline.schemas.Stages;
import dev.stepline.schemas.avro.RankStage;
import dev.stepline.schemas.avro.StepTimeline;
import java.util.HashMap;
import java.util.List;
import java.util.LongSummaryStatistics;
import java.util.Map;
import java.util.Set;
import java.util.function.BinaryOperator;
import java.util.function.Function;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * One stage of a pipeline. Kernels and times are summed over its ranks, and null is unknown.
 *
 * @param steps each counted once, whatever its ranks
 * @param spanNs from the first thing that its traces recorded to the end of the last
 */
public record StageTotals(
    String name,
    List<RankStage> ranks,
    long steps,
    @Nullable Long firstStep,
    @Nullable Long lastStep,
    @Nullable Long startNs,
    @Nullable Long spanNs,
    @Nullable Long kernels,
    @Nullable Long kernelNs,
    @Nullable Long gpuBusyNs,
    @Nullable Long hostNs) {

  /** Empty for a run that has no stages. */
  public static List<StageTotals> of(RunResult result) {
    if (result.run().getStages().isEmpty()) {
      return List.of();
    }
    Map<Integer, RankStage> places = Stages.byRank(result.run());
    Map<String, LongSummaryStatistics> stepsByStage = new HashMap<>();
    for (StepTimeline step : result.steps()) {
      RankStage place = places.get(step.getRank());
      if (place != null) {
        LongSummaryStatistics numbers =
            stepsByStage.computeIfAbsent(place.getStage(), name -> new LongSummaryStatistics());
        if (step.getMark().getStep() > numbers.getMax()) {
          numbers.accept(step.getMark().getStep());
        }
      }
    }
    return Stages.of(result.run()).entrySet().stream()
        .map(
            stage -> of(stage.getKey(), stage.getValue(), stepsByStage.get(stage.getKey()), result))
        .toList();
  }

  private static StageTotals of(
      String name, List<RankStage> ranks, @Nullable LongSummaryStatistics steps, RunResult result) {
    Set<Integer> own = ranks.stream().map(RankStage::getRank).collect(Collectors.toSet());
    List<RankTotals> work =
        result.ranks().stream().filter(rank -> own.contains(rank.rank())).toList();
    Long startNs = reduce(ranks, RankStage::getBeginNs, Math::min);
    Long endNs = reduce(ranks, RankStage::getEndNs, Math::max);
    return new StageTotals(
        name,
        ranks,
        steps == null ? 0 : steps.getCount(),
        steps == null ? null : steps.getMin(),
        steps == null ? null : steps.getMax(),
        startNs,
        startNs == null || endNs == null ? null : endNs - startNs,
        reduce(work, RankTotals::kernels, Long::sum),
        reduce(work, RankTotals::kernelNs, Long::sum),
        reduce(work, RankTotals::busyNs, Long::sum),
        reduce(ranks, RankStage::getHostNs, Long::sum));
  }

  /** Over the ranks that have the figure; null when none has. */
  private static <T> @Nullable Long reduce(
      List<T> ranks, Function<T, @Nullable Long> figure, BinaryOperator<Long> join) {
    return ranks.stream()
        .flatMap(rank -> Stream.ofNullable(figure.apply(rank)))
        .reduce(join)
        .orElse(null);
  }

  /** The field {@code stages}, of {@code steps --json} and of run.json. */
  public static void write(JsonOut json, RunResult result) {
    json.name("stages").objects(of(result), stage -> stage.writeFields(json));
  }

  private void writeFields(JsonOut json) {
    json.field("stage", name)
        .name("ranks")
        .objects(
            ranks,
            rank ->
                json.field("rank", rank.getRank())
                    .field("local_rank", rank.getLocalRank())
                    .field("host_ns", rank.getHostNs()))
        .field("steps", steps)
        .field("first_step", firstStep)
        .field("last_step", lastStep)
        .field("start_ns", startNs)
        .field("span_ns", spanNs)
        .field("kernels", kernels)
        .field("kernel_ns", kernelNs)
        .field("gpu_busy_ns", gpuBusyNs)
        .field("host_ns", hostNs);
  }
}
