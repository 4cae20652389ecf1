package dev.stepline.connectors.folder;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElseGet;

import com.fasterxml.jackson.databind.JsonNode;
import dev.stepline.connectors.result.RunResult;
import dev.stepline.connectors.result.StepFigures;
import dev.stepline.connectors.result.StepsJson;
import dev.stepline.schemas.JsonOut;
import dev.stepline.schemas.Shapes;
import dev.stepline.schemas.Workloads;
import dev.stepline.schemas.avro.GcSnapshot;
import dev.stepline.schemas.avro.RunRecord;
import dev.stepline.schemas.avro.Shape;
import dev.stepline.schemas.avro.StageStep;
import dev.stepline.schemas.avro.StepMark;
import dev.stepline.schemas.avro.StepTimeline;
import dev.stepline.schemas.avro.StepWork;
import dev.stepline.schemas.avro.WorkloadStep;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.Function;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The parts of {@code corrected_timeline.json} that differ for a workload. There a step's baseline
 * wall is that of its own twin, with the twin's endpoints, and Stepline's median is beside it.
 */
final class WorkloadTimeline {
  private static final List<String> OWN_META =
      List.of(
          "run_name",
          "run_id",
          "simulated",
          "mode",
          "from_workload",
          "gpu_name",
          "repeats",
          "model_config",
          "clock");

  /** The simulator takes these as absent, and not as null. */
  private static final List<String> NEVER_NULL =
      List.of("arrival_ns", "pre_first_step_ns", "post_last_step_ns");

  private final JsonOut json;
  private final RunRecord run;
  private final WorkloadFiles files;
  private final int firstRank;
  private final Map<Key, WorkloadStep> facts = new HashMap<>();
  private final Deque<WorkloadStep> warmUp = new ArrayDeque<>();
  private final List<Side> sides;
  private final Map<String, KindSummary> summaries = new TreeMap<>();
  private final Objections objections = new Objections();

  private record Key(int rank, long step) {}

  /** A stage. It has gaps when its recorder gave endpoints. */
  private record Side(
      String name, Function<WorkloadStep, @Nullable StageStep> of, boolean hasGaps) {}

  WorkloadTimeline(JsonOut json, RunResult result, WorkloadFiles files) {
    this.json = json;
    this.run = result.run();
    this.files = files;
    firstRank = result.steps().stream().mapToInt(StepTimeline::getRank).min().orElse(0);
    for (WorkloadStep step : files.steps()) {
      facts.put(new Key(step.getRank(), step.getStep()), step);
      if (step.getWarmup() && step.getRank() == firstRank) {
        warmUp.add(step);
      }
    }
    sides =
        List.of(
            side("baseline", WorkloadStep::getBaseline),
            side("profiled", WorkloadStep::getProfiled));
  }

  private Side side(String name, Function<WorkloadStep, @Nullable StageStep> of) {
    return new Side(
        name,
        of,
        files.steps().stream()
            .map(of)
            .anyMatch(stage -> stage != null && stage.getStartNs() != null));
  }

  /** The contract has one engine with one GPU, so its list of steps holds this rank alone. */
  boolean isOfFirstRank(StepTimeline step) {
    return step.getRank() == firstRank;
  }

  Map<String, String> mangledNames() {
    return files.mangledNames();
  }

  Objections objections() {
    return objections;
  }

  void writeMeta(@Nullable String gpuName) {
    JsonNode meta = files.part("meta");
    json.field("from_workload", true)
        .field("gpu_name", gpuName != null ? gpuName : meta.path("gpu_name").textValue())
        .field(
            "repeats", meta.path("repeats").asInt(requireNonNull(run.getWorkload()).getRepeats()));
    Set<String> names = new LinkedHashSet<>(CorrectedTimelineJson.WORKLOAD_META);
    meta.fieldNames().forEachRemaining(names::add);
    OWN_META.forEach(names::remove);
    WorkloadFiles.copy(json, meta, names);
    WorkloadFiles.writeWith(
        json.name("model_config"), meta.path("model_config"), CorrectedTimelineJson.MODEL_CONFIG);
    json.name("clock")
        .object(
            () -> {
              json.field("step_clock", "monotonic")
                  .field("how", meta.path("clock").path("how").asText("not recorded"));
              WorkloadFiles.copy(json, meta.path("clock"), CorrectedTimelineJson.CLOCK_OFFSETS);
            });
  }

  /** The warm-up steps that come before this one. They are no steps of the run. */
  void writeWarmUpBefore(long step) {
    while (!warmUp.isEmpty() && warmUp.element().getStep() < step) {
      WorkloadStep fact = warmUp.remove();
      json.object(
          () -> {
            writePlace(fact);
            json.field("profiled", false)
                .field(
                    "baseline_wall_ns",
                    fact.getBaseline() == null ? null : fact.getBaseline().getWallNs());
            List.of("profiled_wall_ns", "gpu_busy_ns", "cuda_api_ns", "host_ns")
                .forEach(name -> json.field(name, null));
            sides.forEach(side -> writeSide(side, fact));
            json.field("kernels", List.of());
          });
    }
  }

  /** Writes all but the kernels, and returns the time from which their offsets count. */
  long writeStep(StepTimeline step, Iterable<PlacedOp> ops) {
    StepMark mark = step.getMark();
    WorkloadStep known = facts.get(new Key(step.getRank(), mark.getStep()));
    WorkloadStep fact = known != null ? known : factOf(step);
    Long medianNs = StepFigures.baselineWallNs(step);
    Long twinNs = fact.getBaseline() == null ? null : fact.getBaseline().getWallNs();
    Long baselineNs = known == null ? medianNs : twinNs;
    // The range holds all of the step's kernels, also where the engine did not wait for them.
    long fromNs = requireNonNull(mark.getBeginNs());
    long untilNs = requireNonNull(step.getEndNs());
    for (PlacedOp each : ops) {
      fromNs = Math.min(fromNs, each.op().startNs());
      untilNs = Math.max(untilNs, each.op().endNs());
    }
    Long profiledNs = mark.getProfiled() ? untilNs - fromNs : null;
    Long busyNs = StepFigures.ofWork(step, StepWork::getBusyNs);
    writePlace(fact);
    json.field("range", mark.getRange())
        .field("profiled", mark.getProfiled())
        .field("baseline_wall_ns", baselineNs)
        .field("baseline_median_wall_ns", medianNs)
        .field("profiled_wall_ns", profiledNs)
        .field("gpu_busy_ns", busyNs)
        .field("kernel_ns", StepFigures.ofWork(step, StepWork::getKernelNs))
        .field("cuda_api_ns", fact.getCudaApiNs())
        .field("host_ns", KindSummary.less(baselineNs, busyNs));
    writeCorrection(step);
    sides.forEach(side -> writeSide(side, fact));
    if (isOfFirstRank(step)) {
      Long gapNs = gapNs(sides.get(0), fact);
      Long profiledGapNs = gapNs(sides.get(1), fact);
      summaries
          .computeIfAbsent(fact.getKind(), kind -> new KindSummary())
          .add(step, baselineNs, profiledNs, gapNs, profiledGapNs);
      objections.check(fact.getKind(), step, baselineNs);
      objections.note(
          Stream.of(gapNs, profiledGapNs).anyMatch(gap -> gap != null && gap < 0),
          "it overlaps the step before",
          mark.getStep());
    }
    return fromNs;
  }

  private WorkloadStep factOf(StepTimeline step) {
    Shape shape = step.getMark().getShape();
    Workloads.Place place = Workloads.placeOf(run, step.getMark().getStep());
    return WorkloadStep.newBuilder()
        .setRank(step.getRank())
        .setStep(step.getMark().getStep())
        .setRepeat(place.repeat())
        .setStepInRepeat(place.stepInRepeat())
        .setWarmup(false)
        .setKind(Shapes.kind(shape))
        .setRequests(shape.getRequests())
        .setTokens(CorrectedTimelineJson.tokensOf(shape))
        .build();
  }

  private void writePlace(WorkloadStep fact) {
    json.field("rank", fact.getRank())
        .field("step", fact.getStep())
        .field("repeat", fact.getRepeat())
        .field("step_in_repeat", fact.getStepInRepeat())
        .field("warmup", fact.getWarmup())
        .field("kind", fact.getKind())
        .field("num_reqs", fact.getRequests())
        .field("num_scheduled_tokens", fact.getTokens())
        .field("context_length", fact.getContextLength());
  }

  private void writeCorrection(StepTimeline step) {
    Shape shape = step.getMark().getShape();
    json.field("prefill_tokens", shape.getPrefillTokens())
        .field("decode_tokens", shape.getDecodeTokens())
        .field("kv_tokens", shape.getKvTokens());
    StepsJson.writeCorrection(json, step);
  }

  private void writeSide(Side side, WorkloadStep fact) {
    StageStep stage = requireNonNullElseGet(side.of().apply(fact), StageStep::new);
    String prefix = side.name() + "_";
    json.field(prefix + "wall_start_ns", stage.getStartNs())
        .field(prefix + "wall_end_ns", stage.getEndNs());
    if (side.hasGaps()) {
      json.field(prefix + "gap_before_ns", gapNs(side, fact));
    }
    writeGc(prefix + "gc_before", stage.getGcBefore());
    writeGc(prefix + "gc_after", stage.getGcAfter());
    json.field(prefix + "gc_pause_ns_in_step", stage.getGcPauseInStepNs())
        .field(prefix + "gc_pause_ns_in_gap_before", stage.getGcPauseInGapNs());
  }

  private void writeGc(String name, @Nullable GcSnapshot gc) {
    if (gc == null) {
      json.field(name, null);
    } else {
      json.name(name)
          .object(
              () -> json.field("count", gc.getCount()).field("collections", gc.getCollections()));
    }
  }

  private @Nullable Long gapNs(Side side, WorkloadStep fact) {
    WorkloadStep before = facts.get(new Key(fact.getRank(), fact.getStep() - 1));
    StageStep earlier =
        before == null || before.getRepeat() != fact.getRepeat() ? null : side.of().apply(before);
    StageStep own = side.of().apply(fact);
    return earlier == null || own == null
        ? null
        : KindSummary.less(own.getStartNs(), earlier.getEndNs());
  }

  /** What follows the steps. */
  void writeRest() {
    json.name("requests")
        .objects(
            files.part("requests"),
            request ->
                request.properties().stream()
                    .filter(
                        field ->
                            !(field.getValue().isNull() && NEVER_NULL.contains(field.getKey())))
                    .forEach(
                        field -> WorkloadFiles.write(json.name(field.getKey()), field.getValue())));
    KindSummary.writeAll(json, summaries);
    json.name("gc_summary")
        .object(
            () ->
                sides.forEach(
                    side ->
                        json.name(side.name())
                            .array(
                                files.part("gc_summary").path(side.name()),
                                row -> WorkloadFiles.write(json, row))));
    objections.write(json);
  }
}
