package dev.stepline.workflow;

import dev.stepline.analysis.layers.Layout;
import dev.stepline.analysis.layers.ModelLayers;
import dev.stepline.analysis.passes.ModelPass;
import dev.stepline.analysis.passes.PassBreakdown;
import dev.stepline.analysis.passes.PassRow;
import dev.stepline.analysis.passes.RankLayers;
import dev.stepline.analysis.passes.TimeByCategory;
import dev.stepline.connectors.result.RunResult;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.Stages;
import dev.stepline.schemas.avro.RankStage;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The layers of a trace or a run.
 *
 * @param shown the rank that is looked into
 * @param passNumber the pass that is looked into; null, as is the breakdown, when there are no
 *     layers
 * @param anchors offered when the count is unsettled
 * @param byCategory of all kernels on all ranks
 * @param uncategorised the longest kernels that no rule matches, with their time
 * @param segmentOriginsNs time zero in the run's own Perfetto traces
 */
public record LayerReport(
    RunResult run,
    @Nullable ModelLayers config,
    List<RankLayers> ranks,
    RankLayers shown,
    @Nullable Integer passNumber,
    @Nullable PassBreakdown breakdown,
    List<Layout.Anchor> anchors,
    TimeByCategory byCategory,
    List<Map.Entry<String, Long>> uncategorised,
    Map<Integer, Long> segmentOriginsNs) {
  /**
   * A trace that Perfetto opens, and its time zero.
   *
   * @param file null for the run's own trace
   */
  public record Origin(@Nullable String file, long zeroNs) {}

  /**
   * In the file that the pass came from, where Perfetto opens that; otherwise in the run's trace.
   */
  public Origin originOf(ModelPass pass) {
    return run.run().getSources().stream()
        .filter(source -> !source.getBaseline() && source.getRanks().contains(pass.rank()))
        .flatMap(
            source ->
                Stream.ofNullable(source.getOriginNs())
                    .map(zeroNs -> new Origin(source.getName(), zeroNs)))
        .filter(origin -> origin.zeroNs() <= pass.startNs())
        .max(Comparator.comparingLong(Origin::zeroNs))
        .orElseGet(() -> runOriginOf(pass));
  }

  public Origin runOriginOf(ModelPass pass) {
    return new Origin(null, segmentOriginsNs.getOrDefault(pass.segment(), pass.startNs()));
  }

  public @Nullable String stageOf(int rank) {
    RankStage place = Stages.byRank(run.run()).get(rank);
    return place == null ? null : place.getStage();
  }

  /** A layer of the pass that is looked into, or a {@link BadInputException}. */
  public PassRow layer(int number) {
    if (breakdown == null) {
      throw new BadInputException("there is no layer " + number + ": no layers were found");
    } else if (number < 0 || number >= breakdown.layers().size()) {
      throw new BadInputException(
          "there is no layer "
              + number
              + ": pass "
              + passNumber
              + " has layers 0 to "
              + (breakdown.layers().size() - 1));
    }
    return breakdown.layers().get(number);
  }
}
