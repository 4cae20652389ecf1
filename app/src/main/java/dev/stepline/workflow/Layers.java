package dev.stepline.workflow;

import dev.stepline.analysis.layers.KernelCategories;
import dev.stepline.analysis.layers.ModelLayers;
import dev.stepline.analysis.passes.ModelPass;
import dev.stepline.analysis.passes.PassBreakdown;
import dev.stepline.analysis.passes.PassCollector;
import dev.stepline.analysis.passes.RankLayers;
import dev.stepline.connectors.result.RankTotals;
import dev.stepline.connectors.result.Reading;
import dev.stepline.connectors.result.RunResult;
import dev.stepline.connectors.storage.S3Options;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.Progress;
import dev.stepline.schemas.Stages;
import dev.stepline.schemas.Text;
import dev.stepline.schemas.avro.Certainty;
import dev.stepline.schemas.avro.RankStage;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** The Java API of {@code stepline layers}. It needs no broker. */
public final class Layers {
  private static final int MOST_UNCATEGORISED = 10;

  private final InputLoader loader;

  public Layers() {
    this(S3Options.DEFAULTS, Progress.NONE);
  }

  public Layers(S3Options s3, Progress progress) {
    loader = new InputLoader(s3, progress);
  }

  public LayerReport read(Inputs given, LayerOptions options) {
    // All stages are read, since the run's own trace begins with the earliest.
    Inputs inputs =
        new Inputs(
            given.locations(),
            given.baselines(),
            given.options().withStage(null),
            given.name(),
            given.lastSegments(),
            given.judging());
    Path configFile = options.config();
    ModelLayers config =
        configFile == null ? null : ModelConfigFile.read(configFile, ModelLayers::of);
    KernelCategories categories =
        new KernelCategories(
            options.categories().stream()
                .flatMap(file -> CategoryFile.read(file).stream())
                .toList());
    PassCollector found = new PassCollector(categories, options.overrides(), pass -> false);
    RunResult run = loader.load(inputs, Reading.observedBy(found));
    String name = inputs.locations().get(0);
    List<RankLayers> ranks = found.ranks(config);
    RankLayers shown = choose(name, ranks, run, options.rank(), given.options().stage());
    Integer number = options.pass() != null ? options.pass() : shown.typicalPass();
    PassBreakdown breakdown = null;
    if (number != null) {
      ModelPass pass = pass(name, shown, number);
      breakdown = found.breakdown(pass, config);
      if (breakdown == null) {
        PassCollector again = new PassCollector(categories, options.overrides(), pass::equals);
        loader.load(inputs, Reading.observedBy(again));
        breakdown = again.breakdown(pass, config);
      }
      if (breakdown == null) {
        throw new BadInputException(name + ": it changed while it was read; try again");
      }
    }
    return new LayerReport(
        run,
        config,
        ranks,
        shown,
        number,
        breakdown,
        shown.certainty() == Certainty.UNSETTLED ? found.anchors(shown.rank()) : List.of(),
        found.byCategory(),
        found.uncategorised(MOST_UNCATEGORISED),
        found.originsNs());
  }

  private static RankLayers choose(
      String name,
      List<RankLayers> ranks,
      RunResult run,
      @Nullable Integer rank,
      @Nullable String stage) {
    if (ranks.isEmpty()) {
      throw new BadInputException(
          name
              + ": it has no kernels, so no layers; "
              + (run.total(RankTotals::graphs) > 0
                  ? "record with nsys --cuda-graph-trace=node"
                  : "they need a trace, or a run with a capture"));
    }
    List<RankStage> ofStage = Stages.of(run.run()).getOrDefault(stage, List.of());
    List<RankLayers> allowed =
        ranks.stream()
            .filter(each -> rank == null || each.rank() == rank)
            .filter(
                each ->
                    stage == null
                        || ofStage.stream().anyMatch(place -> place.getRank() == each.rank()))
            .toList();
    if (allowed.isEmpty()) {
      throw new BadInputException(
          name
              + ": "
              + (rank != null ? "rank " + rank : "no rank")
              + (stage != null ? " of stage " + Text.shorten(stage, 40) : "")
              + (rank != null ? " has no kernels" : " has kernels")
              + "; those that do are "
              + Text.shorten(
                  ranks.stream()
                      .map(each -> String.valueOf(each.rank()))
                      .collect(Collectors.joining(", ")),
                  200));
    }
    return allowed.stream().filter(each -> each.count() != null).findFirst().orElse(allowed.get(0));
  }

  private static ModelPass pass(String name, RankLayers rank, int number) {
    int passes = rank.passes().size();
    if (number < 0 || number >= passes) {
      throw new BadInputException(
          name
              + ": there is no pass "
              + number
              + "; rank "
              + rank.rank()
              + (passes == 0 ? " has none" : " has passes 0 to " + (passes - 1)));
    }
    return rank.passes().get(number);
  }
}
