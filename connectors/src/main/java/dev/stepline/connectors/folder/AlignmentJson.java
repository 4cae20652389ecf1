package dev.stepline.connectors.folder;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import dev.stepline.connectors.result.InstructionsJson;
import dev.stepline.connectors.result.RunResult;
import dev.stepline.connectors.result.TracedKernels;
import dev.stepline.schemas.JsonOut;
import dev.stepline.schemas.Workloads;
import dev.stepline.schemas.avro.AlignedStep;
import dev.stepline.schemas.avro.RunRecord;
import dev.stepline.schemas.avro.TimedKernel;
import dev.stepline.schemas.avro.TraceState;
import dev.stepline.schemas.avro.TracedKernel;
import dev.stepline.schemas.avro.TracedLaunch;
import dev.stepline.schemas.avro.UnmatchedKernel;
import java.io.OutputStream;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Writes {@code trace_alignment.json} with the fields of cascade-profiler's, and Stepline's beside
 * them.
 */
final class AlignmentJson {
  private final JsonOut json;
  private final RunRecord run;
  private final TracedKernels traced;
  private final Map<List<?>, List<TracedKernel>> twinnedByStep;

  private AlignmentJson(JsonOut json, RunResult result) {
    this.json = json;
    this.run = result.run();
    this.traced = result.traced();
    this.twinnedByStep =
        traced.launches().stream()
            .filter(launch -> launch.getTwin() != null)
            .collect(
                Collectors.groupingBy(launch -> Arrays.asList(launch.getRank(), launch.getStep())));
  }

  static void write(RunResult result, OutputStream out) {
    try (JsonOut json = JsonOut.indented(out)) {
      json.object(new AlignmentJson(json, result)::writeFields);
    }
  }

  private void writeFields() {
    json.field("format_version", RunFolder.FORMAT_VERSION).field("simulated", run.getSimulated());
    json.name("provenance").object(this::writeProvenance);
    json.name("steps").objects(traced.steps(), this::writeStep);
    json.name("kernels")
        .objects(
            traced.launches().stream().filter(AlignmentJson::isUsable).toList(), this::writePair);
    List<TracedKernel> tracer =
        traced.launches().stream().filter(launch -> !isUsable(launch)).toList();
    List<UnmatchedKernel> timeline =
        Stream.concat(
                traced.unmatched().stream(),
                tracer.stream()
                    .filter(launch -> launch.getTwin() != null)
                    .map(
                        launch ->
                            new UnmatchedKernel(
                                requireNonNull(launch.getRank()),
                                launch.getTwin(),
                                whyUnusable(launch))))
            .toList();
    json.name("unmatched")
        .object(
            () -> {
              json.field("n_tracer", tracer.size())
                  .field(
                      "n_timeline",
                      timeline.size() - traced.unmatched().size() + traced.timedWithoutTwin());
              json.name("tracer").objects(tracer, this::writeUnmatched);
              json.name("timeline").objects(timeline, this::writeUnmatched);
            });
  }

  /** A simulator runs the file of every pair, so a twin with a cut or missing file is not one. */
  private static boolean isUsable(TracedKernel launch) {
    return launch.getTwin() != null && launch.getCounts() != null;
  }

  private static String whyUnusable(TracedKernel launch) {
    return requireNonNullElse(
        launch.getLaunch().getReason(),
        requireNonNullElse(launch.getMismatch(), "it was not traced"));
  }

  private void writeProvenance() {
    json.field("trace_repeat", Workloads.traceRepeat(run))
        .field("run_name", run.getName())
        .field(
            "traced_steps",
            traced.steps().stream()
                .flatMap(step -> Stream.ofNullable(step.getStep()))
                .distinct()
                .map(step -> Workloads.placeOf(run, step))
                .map(place -> List.of(place.repeat(), place.stepInRepeat()))
                .toList())
        .field("traced_timing_used", false);
  }

  private void writeStep(AlignedStep step) {
    long usable =
        twinnedByStep
            .getOrDefault(Arrays.asList(step.getRank(), step.getStep()), List.of())
            .stream()
            .filter(AlignmentJson::isUsable)
            .count();
    writePlace(step.getRank(), step.getStep())
        .field("n_tracer", step.getTraced())
        .field("n_timeline", step.getTimed())
        .field("matched", usable)
        .field("unmatched_tracer", step.getTraced() - usable)
        .field("unmatched_timeline", step.getTimed() - usable)
        .field("exact", usable == step.getTraced() && usable == step.getTimed());
  }

  private void writePair(TracedKernel kernel) {
    TimedKernel twin = requireNonNull(kernel.getTwin());
    writeLaunch(kernel);
    writePlace(kernel.getRank(), twin.getStep())
        .field("seq", twin.getSeq())
        .field(
            "dims_match",
            twin.getGeometry() != null
                && twin.getGeometry().equals(kernel.getLaunch().getGeometry()))
        .field("duration_ns", twin.getDurationNs())
        .field("instructions", requireNonNull(kernel.getCounts()).getInstructions());
  }

  private void writeUnmatched(TracedKernel kernel) {
    writeLaunch(kernel);
    writePlace(kernel.getRank(), kernel.getStep())
        .field("traced", kernel.getLaunch().getState() != TraceState.UNTRACED)
        .field("reason", whyUnusable(kernel));
  }

  private void writeUnmatched(UnmatchedKernel each) {
    TimedKernel kernel = each.getKernel();
    writePlace(each.getRank(), kernel.getStep()).field("seq", kernel.getSeq());
    InstructionsJson.writeIdentity(json, kernel.getName(), kernel.getGeometry())
        .field("reason", each.getReason());
  }

  private void writeLaunch(TracedKernel kernel) {
    TracedLaunch launch = kernel.getLaunch();
    json.field("tracer_uid", launch.getKernelId()).field("trace_file", launch.getFile());
    InstructionsJson.writeIdentity(json, launch.getName(), launch.getGeometry())
        .field("state", launch.getState());
  }

  private JsonOut writePlace(@Nullable Integer rank, @Nullable Long step) {
    Workloads.Place place = step == null ? null : Workloads.placeOf(run, step);
    return json.field("rank", rank)
        .field("repeat", place == null ? null : place.repeat())
        .field("step", step)
        .field("step_in_repeat", place == null ? null : place.stepInRepeat());
  }
}
