package dev.stepline.connectors.folder;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import dev.stepline.connectors.result.InstructionsJson;
import dev.stepline.connectors.result.RankTotals;
import dev.stepline.connectors.result.RunResult;
import dev.stepline.connectors.result.StepFigures;
import dev.stepline.connectors.result.StepsJson;
import dev.stepline.schemas.GpuOp;
import dev.stepline.schemas.JsonOut;
import dev.stepline.schemas.Progress;
import dev.stepline.schemas.Shapes;
import dev.stepline.schemas.avro.CorrectionMode;
import dev.stepline.schemas.avro.RunRecord;
import dev.stepline.schemas.avro.Shape;
import dev.stepline.schemas.avro.StepMark;
import dev.stepline.schemas.avro.StepTimeline;
import dev.stepline.schemas.avro.StepWork;
import java.io.OutputStream;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.BitSet;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * Writes {@code corrected_timeline.json} with the fields of cascade-profiler's run directory, null
 * where a run cannot know them, and Stepline's beside them.
 */
final class CorrectedTimelineJson {
  private static final List<String> PHASES = List.of("baseline", "profiled");
  static final List<String> WORKLOAD_META =
      List.of(
          "model",
          "prompt",
          "exec_mode",
          "vllm_version",
          "max_tokens",
          "layerwise_nvtx",
          "sm_clock_mhz_median",
          "mem_clock_mhz");
  static final List<String> MODEL_CONFIG =
      List.of(
          "architecture",
          "num_layers",
          "hidden_size",
          "num_heads",
          "num_kv_heads",
          "head_dim",
          "dtype",
          "tensor_parallel_size",
          "quantization");
  static final List<String> CLOCK_OFFSETS =
      List.of("wall_minus_monotonic_ns", "profiled_wall_minus_monotonic_ns", "sample_bracket_ns");
  private static final List<String> GC_FIELDS =
      List.of("gc_before", "gc_after", "gc_pause_ns_in_step", "gc_pause_ns_in_gap_before");

  private final JsonOut json;
  private final Map<Integer, StepTimeline> previousByRank = new HashMap<>();
  private final Map<String, KindSummary> summaries = new TreeMap<>();

  private final @Nullable WorkloadTimeline workload;
  private final Objections objections = new Objections();
  private boolean paired;
  private final Map<String, String> mangledNames = new HashMap<>();
  private long written;

  private CorrectedTimelineJson(JsonOut json, @Nullable WorkloadTimeline workload) {
    this.json = json;
    this.workload = workload;
  }

  /** Returns what would keep a simulator from reading a workload's. */
  static Optional<String> write(
      RunResult result,
      @Nullable WorkloadFiles files,
      Path timeline,
      Progress.Task task,
      OutputStream out) {
    try (JsonOut json = JsonOut.compact(out)) {
      WorkloadTimeline workload = files == null ? null : new WorkloadTimeline(json, result, files);
      json.object(
          () -> new CorrectedTimelineJson(json, workload).writeFields(result, timeline, task));
      return workload == null ? Optional.empty() : workload.objections().notice();
    }
  }

  private void writeFields(RunResult result, Path timeline, Progress.Task task) {
    mangledNames.putAll(result.traced().mangledNames());
    if (workload != null) {
      mangledNames.putAll(workload.mangledNames());
    }
    json.field("format_version", RunFolder.FORMAT_VERSION);
    paired = result.run().getSettings().getMode() == CorrectionMode.PAIRED;
    json.name("meta").object(() -> writeMeta(result.run()));
    json.field("kernels", result.total(RankTotals::kernels))
        .field("unattributed_kernels", result.total(RankTotals::unattributedKernels));
    if (workload != null) {
      Predicate<StepTimeline> first = workload::isOfFirstRank;
      writeSteps("steps", timeline, first, task);
      if (!result.steps().stream().allMatch(first)) {
        writeSteps("other_ranks", timeline, first.negate(), task);
      }
      workload.writeRest();
      return;
    }
    writeSteps("steps", timeline, step -> true, task);
    json.field("requests", List.of());
    KindSummary.writeAll(json, summaries);
    json.name("gc_summary").object(() -> PHASES.forEach(phase -> json.field(phase, List.of())));
    if (paired) {
      objections.write(json);
    }
  }

  private void writeSteps(
      String field, Path timeline, Predicate<StepTimeline> wanted, Progress.Task task) {
    json.name(field)
        .array(
            () ->
                TimelineFile.forEachStep(
                    timeline,
                    (step, ops) -> {
                      if (wanted.test(step)) {
                        writeStep(step, ops);
                        task.reach(++written);
                      }
                    },
                    unattributed -> {}));
  }

  private void writeStep(StepTimeline step, Iterable<PlacedOp> ops) {
    if (workload != null && workload.isOfFirstRank(step)) {
      workload.writeWarmUpBefore(step.getMark().getStep());
    }
    json.object(
        () -> {
          Long originNs =
              workload == null
                  ? writeFigures(step, ops)
                  : Long.valueOf(workload.writeStep(step, ops));
          json.name("kernels").array(() -> writeKernels(ops, originNs));
        });
  }

  static @Nullable Long tokensOf(Shape shape) {
    Long prefill = shape.getPrefillTokens();
    Long decode = shape.getDecodeTokens();
    return prefill == null || decode == null ? null : prefill + decode;
  }

  private void writeMeta(RunRecord run) {
    json.field("run_name", run.getName())
        .field("run_id", run.getRunId())
        .field("simulated", run.getSimulated())
        .field("mode", run.getSettings().getMode());
    String gpuName = run.getDevices().isEmpty() ? null : run.getDevices().get(0).getName();
    if (workload != null) {
      workload.writeMeta(gpuName);
      return;
    }
    json.field("repeats", 1).field("gpu_name", gpuName);
    writeUnknown(WORKLOAD_META);
    json.name("model_config").object(() -> writeUnknown(MODEL_CONFIG));
    json.name("clock")
        .object(
            () -> {
              json.field("step_clock", "source")
                  .field("how", "each source's own clock; epoch time for traces");
              writeUnknown(CLOCK_OFFSETS);
            });
  }

  /** Writes all but the kernels, and returns the time from which their offsets count. */
  private @Nullable Long writeFigures(StepTimeline step, Iterable<PlacedOp> ops) {
    StepMark mark = step.getMark();
    Long startNs = StepFigures.wallStartNs(step);
    StepTimeline previous = previousByRank.put(step.getRank(), step);
    boolean follows =
        previous != null
            && !mark.getPredecessorUnknown()
            && previous.getMark().getStep() + 1 == mark.getStep();
    Long gapNs =
        previous != null && follows ? KindSummary.less(startNs, previous.getEndNs()) : null;
    summaries
        .computeIfAbsent(Shapes.kind(mark.getShape()), kind -> new KindSummary())
        .add(step, gapNs);
    if (paired) {
      objections.checkOrdinary(step, ops);
    }

    json.field("rank", step.getRank())
        .field("step", mark.getStep())
        .field("repeat", 0)
        .field("step_in_repeat", mark.getStep())
        .field("warmup", false)
        .field("range", mark.getRange())
        .field("profiled", mark.getProfiled())
        .field("kind", Shapes.kind(mark.getShape()))
        .field("num_reqs", mark.getShape().getRequests())
        .field("num_scheduled_tokens", tokensOf(mark.getShape()))
        .field("context_length", null);
    StepsJson.writeWalls(json, step);
    json.field("gpu_busy_ns", StepFigures.ofWork(step, StepWork::getBusyNs))
        .field("kernel_ns", StepFigures.ofWork(step, StepWork::getKernelNs))
        .field("cuda_api_ns", null)
        .field("host_ns", KindSummary.hostNs(step));
    for (String phase : PHASES) {
      boolean measured = phase.equals("profiled") == mark.getProfiled();
      json.field(phase + "_wall_start_ns", measured ? startNs : null)
          .field(phase + "_wall_end_ns", measured ? step.getEndNs() : null);
      // The simulator replays steps with no baseline gaps only if the field is absent.
      if (measured || !paired) {
        json.field(phase + "_gap_before_ns", measured ? gapNs : null);
      }
      GC_FIELDS.forEach(field -> json.field(phase + "_" + field, null));
    }
    return startNs;
  }

  /** They are listed by start, and numbered by launch. */
  private void writeKernels(Iterable<PlacedOp> ops, @Nullable Long wallStartNs) {
    BitSet rows = new BitSet();
    ops.forEach(each -> rows.set(each.row(), each.op().kind() == GpuOp.Kind.KERNEL));
    int[] kernelRows = rows.stream().toArray();
    for (PlacedOp each : ops) {
      if (each.op().kind() == GpuOp.Kind.KERNEL) {
        int seq = Arrays.binarySearch(kernelRows, each.row());
        json.object(() -> writeKernel(seq, each, requireNonNull(wallStartNs)));
      }
    }
  }

  private void writeKernel(int seq, PlacedOp kernel, long wallStartNs) {
    GpuOp op = kernel.op();
    String mangled = mangledNames.get(op.name());
    InstructionsJson.writeIdentity(
        json.field("seq", seq), requireNonNullElse(mangled, op.name()), op.geometry());
    if (mangled != null) {
      json.field("demangled_name", op.name());
    }
    json.field("stream", op.stream())
        .field("duration_ns", op.timed() ? op.durationNs() : null)
        .field("start_offset_ns", op.timed() ? op.startNs() - wallStartNs : null)
        .field("corrected_duration_ns", op.timed() ? kernel.correctedDurationNs() : null)
        .field(
            "corrected_start_offset_ns",
            op.timed() ? kernel.correctedStartNs() - wallStartNs : null);
  }

  private void writeUnknown(List<String> fields) {
    fields.forEach(field -> json.field(field, null));
  }
}
