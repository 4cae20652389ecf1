package dev.stepline.workflow;

import static java.util.Objects.requireNonNull;

import dev.stepline.analysis.layers.KernelCategories;
import dev.stepline.analysis.layers.LayerFinder;
import dev.stepline.analysis.layers.ModelLayers;
import dev.stepline.analysis.passes.ModelPass;
import dev.stepline.analysis.passes.PassBreakdown;
import dev.stepline.analysis.passes.PassCollector;
import dev.stepline.analysis.passes.RankLayers;
import dev.stepline.analysis.yardstick.KernelGaps;
import dev.stepline.analysis.yardstick.ServedPass;
import dev.stepline.analysis.yardstick.SoloIndex;
import dev.stepline.analysis.yardstick.SoloResult;
import dev.stepline.connectors.folder.RunFolder;
import dev.stepline.connectors.report.Report;
import dev.stepline.connectors.result.RunResult;
import dev.stepline.connectors.storage.S3Options;
import dev.stepline.connectors.yardstick.YardstickStore;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.Calibration;
import dev.stepline.schemas.Text;
import dev.stepline.schemas.avro.Device;
import dev.stepline.schemas.avro.RankStatus;
import dev.stepline.schemas.avro.StepMark;
import dev.stepline.schemas.avro.StepTimeline;
import dev.stepline.schemas.avro.StreamKind;
import dev.stepline.schemas.avro.TimelineRecord;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Set;
import java.util.function.Consumer;
import java.util.function.Predicate;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Holds a pass of a run against the stored results of its GPU model. */
public final class Yardsticks {
  private final S3Options s3;
  private final Options options;
  private final List<String> models;

  /**
   * Null, and no sizes, take the run's word.
   *
   * @param location a folder or {@code s3://bucket/prefix}
   * @param gpu for a run that does not name its own
   * @param graphSizes the token counts that have a CUDA graph
   */
  public record Options(
      String location,
      @Nullable String gpu,
      @Nullable Integer tensorParallel,
      List<Long> graphSizes) {
    public Options {
      if (tensorParallel != null && tensorParallel < 1) {
        throw new BadInputException("--tensor-parallel must be 1 or more");
      } else if (graphSizes.stream().anyMatch(size -> size < 1)) {
        throw new BadInputException("--graph-sizes must be 1 or more");
      }
    }

    public static Options at(String location) {
      return new Options(location, null, null, List.of());
    }
  }

  /** Fails now, before any work, if no yardstick is there. */
  public Yardsticks(Options options, S3Options s3) {
    this.s3 = s3;
    this.options = options;
    try (YardstickStore store = new YardstickStore(options.location(), s3)) {
      models = store.requireModels();
    }
  }

  /** Null, with a notice, where that model has none. */
  @Nullable Calibration calibration(String gpu, Consumer<String> notices) {
    try (YardstickStore store = new YardstickStore(options.location(), s3)) {
      Calibration found = store.calibration(gpu);
      if (found == null) {
        notices.accept(
            "The yardstick has no calibration of "
                + gpu
                + "; its folders are "
                + modelsText()
                + ".");
      }
      return found;
    }
  }

  private String modelsText() {
    return Text.shorten(String.join(", ", models), 200);
  }

  /** The config is the model's {@code config.json} or its folder. */
  public KernelGaps compare(LayerReport report, @Nullable Path config) {
    return compare(report.run(), report.shown(), report.breakdown(), config);
  }

  /** A config that cannot be read fails now. */
  Report.Part reportPart(@Nullable Path config) {
    ModelConfigFile.layerKinds(config);
    return (json, run, folder) -> {
      KernelGaps gaps =
          compareOrSayWhy(run, taker -> RunFolder.forEachRecord(folder, taker), config);
      json.name("yardstick").object(() -> gaps.writeFields(json));
    };
  }

  /** A yardstick that cannot be read must not cost a run that has been analysed. */
  private KernelGaps compareOrSayWhy(
      RunResult run, Consumer<Consumer<TimelineRecord>> timeline, @Nullable Path config) {
    try {
      return compareTypical(run, timeline, config);
    } catch (BadInputException e) {
      return KernelGaps.none(null, BadInputException.describe(e));
    }
  }

  /** The typical pass of the first rank that has layers. */
  private KernelGaps compareTypical(
      RunResult run, Consumer<Consumer<TimelineRecord>> timeline, @Nullable Path config) {
    ModelLayers layers = config == null ? null : ModelConfigFile.read(config, ModelLayers::of);
    PassCollector found = collect(timeline, pass -> false);
    RankLayers rank =
        found.ranks(layers).stream().filter(each -> each.count() != null).findFirst().orElse(null);
    if (rank == null) {
      return KernelGaps.none(null, "no layers were found");
    }
    ModelPass typical = rank.passes().get(requireNonNull(rank.typicalPass()));
    PassBreakdown pass = found.breakdown(typical, layers);
    return compare(
        run,
        rank,
        pass != null ? pass : collect(timeline, typical::equals).breakdown(typical, layers),
        config);
  }

  private static PassCollector collect(
      Consumer<Consumer<TimelineRecord>> timeline, Predicate<ModelPass> mustKeep) {
    PassCollector found =
        new PassCollector(new KernelCategories(List.of()), LayerFinder.Overrides.NONE, mustKeep);
    timeline.accept(found);
    return found;
  }

  private KernelGaps compare(
      RunResult run, RankLayers rank, @Nullable PassBreakdown pass, @Nullable Path config) {
    String named = gpuOf(run, rank.rank());
    String gpu = named != null ? named : options.gpu();
    if (run.run().getSimulated()) {
      return KernelGaps.none(gpu, "the run is simulated");
    } else if (pass == null) {
      return KernelGaps.none(gpu, "no layers were found");
    } else if (gpu == null) {
      return KernelGaps.none(null, "the run does not name the rank's GPU; give --gpu");
    } else if (options.gpu() != null
        && !YardstickStore.keyOf(options.gpu()).equals(YardstickStore.keyOf(gpu))) {
      return KernelGaps.none(gpu, "the run was on " + gpu + ", and --gpu names another model");
    }
    SoloIndex index = new SoloIndex();
    try (YardstickStore store = new YardstickStore(options.location(), s3)) {
      store.forEachResult(
          gpu, (file, result) -> index.add(SoloResult.readStored(file, gpu, result)));
    }
    if (index.isEmpty()) {
      return KernelGaps.none(
          gpu,
          "the yardstick has no operators of "
              + gpu
              + ", and another model's times say nothing of it; its folders are "
              + modelsText());
    }
    return KernelGaps.of(
        pass,
        new ServedPass(
            gpu,
            onlyStepOf(run, rank, pass.pass()),
            config == null ? null : ModelConfigFile.read(config, json -> json),
            options.tensorParallel() != null ? options.tensorParallel() : tensorParallel(run),
            options.graphSizes().isEmpty() ? graphSizes(run, rank.rank()) : options.graphSizes()),
        index);
  }

  private static @Nullable String gpuOf(RunResult run, int rank) {
    List<String> names =
        Stream.concat(
                run.run().getDevices().stream().filter(device -> device.getRank() == rank),
                statusOf(run, rank).flatMap(status -> status.getDevices().stream()))
            .map(Device::getName)
            .filter(name -> name != null && !name.isBlank())
            .distinct()
            .toList();
    return names.size() == 1 ? names.get(0) : null;
  }

  /** With several passes in a step, as for a draft model, its tokens are not one pass's. */
  private static @Nullable StepMark onlyStepOf(RunResult run, RankLayers rank, ModelPass pass) {
    Long step = pass.step();
    return step == null
            || rank.passes().stream().filter(other -> step.equals(other.step())).count() > 1
        ? null
        : run.steps().stream()
            .filter(each -> each.getRank() == rank.rank() && each.getMark().getStep() == step)
            .map(StepTimeline::getMark)
            .findFirst()
            .orElse(null);
  }

  /** Only a live run is sure to have all of its ranks. */
  private static @Nullable Integer tensorParallel(RunResult run) {
    long expected =
        run.run().getStreams().stream()
            .filter(stream -> stream.getKind() == StreamKind.STEPS)
            .count();
    List<String> places =
        run.workers().stream()
            .flatMap(status -> Stream.ofNullable(status.getDetails().get("tp_rank")))
            .toList();
    return places.isEmpty() || places.size() != expected ? null : Set.copyOf(places).size();
  }

  static List<Long> graphSizes(RunResult run, int rank) {
    return statusOf(run, rank)
        .flatMap(
            status ->
                Arrays.stream(
                    status.getDetails().getOrDefault("cudagraph_sizes", "").split(",", -1)))
        .filter(size -> size.matches("[1-9]\\d{0,8}"))
        .map(Long::valueOf)
        .toList();
  }

  private static Stream<RankStatus> statusOf(RunResult run, int rank) {
    return run.workers().stream().filter(status -> status.getRank() == rank);
  }
}
