package dev.stepline.producers.cascade;

import static java.util.Objects.requireNonNull;

import com.fasterxml.jackson.databind.JsonNode;
import dev.stepline.producers.events.RunEvents;
import dev.stepline.producers.files.FileImport;
import dev.stepline.producers.input.ImportOptions;
import dev.stepline.producers.input.WrongKindException;
import dev.stepline.producers.nsys.NsysApiTimes;
import dev.stepline.producers.nsys.NsysKernelNames;
import dev.stepline.producers.nvbit.InstructionImport;
import dev.stepline.producers.nvbit.TracerInputs;
import dev.stepline.producers.spool.Sequence;
import dev.stepline.producers.spool.Spool;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.Batches;
import dev.stepline.schemas.Counter;
import dev.stepline.schemas.GpuOp;
import dev.stepline.schemas.Progress;
import dev.stepline.schemas.Text;
import dev.stepline.schemas.WorkColumnsCodec;
import dev.stepline.schemas.avro.CorrectionMode;
import dev.stepline.schemas.avro.Device;
import dev.stepline.schemas.avro.InputSource;
import dev.stepline.schemas.avro.KernelBatch;
import dev.stepline.schemas.avro.RunRecord;
import dev.stepline.schemas.avro.StepMark;
import dev.stepline.schemas.avro.StreamKind;
import dev.stepline.schemas.avro.WorkloadRepeat;
import dev.stepline.schemas.avro.WorkloadStep;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.function.BinaryOperator;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Turns a {@link WorkloadFolder} into the events of one run, whose steps are the profiled stage's
 * without the warm-up. Kernels come from the stage's capture, or else from the corrected timeline.
 */
public final class WorkloadImport {
  private final ImportOptions options;
  private final Spool spool;
  private final Progress progress;
  private final List<Path> captures = new ArrayList<>();
  private final Description description;

  /** The run's events, which still lack a baseline. */
  public record Result(RunEvents events, WorkloadSteps steps) {}

  private WorkloadImport(
      Description description, ImportOptions options, Spool spool, Progress progress) {
    this.description = description;
    this.options = options;
    this.spool = spool;
    this.progress = progress;
  }

  /** Reads a folder, or a corrected timeline alone. */
  public static Result read(Path path, ImportOptions options, Spool spool, Progress progress) {
    if (!Files.isDirectory(path)) {
      Description none =
          new Description(JsonFile.MAPPER.createObjectNode(), JsonFile.MAPPER.createObjectNode());
      return new WorkloadImport(none, options, spool, progress).readTimeline(path);
    }
    Description description =
        new Description(
            WorkloadFolder.manifest(path), JsonFile.object(path.resolve(WorkloadFolder.WORKLOAD)));
    description.addDiagnostics(
        JsonFile.object(path.resolve(WorkloadFolder.RECONCILE), "diagnostics").path("diagnostics"));
    WorkloadImport reader = new WorkloadImport(description, options, spool, progress);
    Result result = reader.readFolder(path);
    reader.readTraced(path.resolve(WorkloadFolder.TRACED), result.events());
    if (result.events().stepCount() == 0 && result.events().record().getStreams().isEmpty()) {
      throw new BadInputException(
          path + ": it has no timed stage, and no instruction trace that Stepline reads");
    }
    return result;
  }

  /** The timings stand without it, so a stage with nothing that Stepline reads is only noted. */
  private void readTraced(Path folder, RunEvents events) {
    TracerInputs tracers = new TracerInputs();
    tracers.takeFolder(folder);
    try {
      InstructionImport.read(tracers.outputs(), events, spool, progress);
    } catch (WrongKindException e) {
      events
          .details()
          .getNotices()
          .add(
              "No instructions were read. "
                  + BadInputException.describe(e)
                      .replace(folder.toString(), WorkloadFolder.TRACED));
    }
  }

  private Result readFolder(Path folder) {
    Optional<Path> capture =
        Stream.of(WorkloadFolder.EXPORT, WorkloadFolder.LINK)
            .map(folder::resolve)
            .filter(Files::exists)
            .findFirst();
    Path timeline = folder.resolve(WorkloadFolder.TIMELINE);
    long stages =
        Stream.of(WorkloadFolder.BASELINE, WorkloadFolder.PROFILED)
            .filter(stage -> Files.exists(folder.resolve(stage).resolve(WorkloadFolder.STEPS)))
            .count();
    if (Files.exists(timeline) && (stages < 2 || capture.isEmpty())) {
      return readTimeline(timeline);
    } else if (stages == 0 && Files.exists(folder.resolve(WorkloadFolder.TRACED_STEPS))) {
      return readUntimed(folder);
    } else if (stages == 0) {
      throw new BadInputException(
          folder
              + ": it has no corrected_timeline.json, and no steps.json in baseline or profiled");
    }
    capture.ifPresent(captures::add);
    return readStages(folder, capture.orElse(null));
  }

  /** Only the tracer ran. Its times are no timings, so the run has no steps. */
  private Result readUntimed(Path folder) {
    RunEvents events = FileImport.read(List.of(), options, spool, progress);
    Map<Integer, WorkloadRepeat> layout = new TreeMap<>();
    JsonFile.read(
        folder.resolve(WorkloadFolder.TRACED_STEPS),
        Progress.NONE,
        json ->
            JsonFile.forEachItem(json, "the file", item -> extend(layout, JsonFile.tree(item))));
    describe(folder, events.details(), List.copyOf(layout.values()), List.of());
    return new Result(events, new WorkloadSteps(new Stage(), new Stage()));
  }

  private static void extend(Map<Integer, WorkloadRepeat> layout, JsonNode step) {
    int repeat = (int) Math.min(JsonFile.required(step, "repeat"), StepRecord.MOST_REPEATS);
    long place = JsonFile.required(step, "step_in_repeat");
    layout.merge(
        repeat,
        new WorkloadRepeat(
            repeat,
            JsonFile.required(step, "step") - place,
            place + 1,
            step.path("warmup").asBoolean(repeat == 0)),
        BinaryOperator.maxBy(Comparator.comparingLong(WorkloadRepeat::getSteps)));
  }

  private Result readStages(Path folder, @Nullable Path capture) {
    RunEvents events = FileImport.read(captures, options, spool, progress);
    Stage baseline = readStage(folder, WorkloadFolder.BASELINE, events);
    Stage profiled = readStage(folder, WorkloadFolder.PROFILED, events);
    WorkloadSteps steps = new WorkloadSteps(baseline, profiled);
    Map<NsysApiTimes.Key, Long> apiNs = Map.of();
    if (capture != null && capture.endsWith(WorkloadFolder.EXPORT)) {
      apiNs = NsysApiTimes.read(capture, progress);
      description.setMangledNames(NsysKernelNames.read(capture, progress));
    }
    Map<Integer, Map<Long, Long>> apiNsByRank = new HashMap<>();
    long missing = 0;
    long found = 0;
    for (int rank : steps.own().ranks()) {
      CapturedSteps captured = new CapturedSteps(events.stepsOf(rank));
      List<StepMark> marks = captured.marksOf(steps.own().measured(rank), profiled.size() > 0);
      events.replaceSteps(rank, sequenceOf(marks));
      apiNsByRank.put(rank, apiTimesOf(marks, apiNs));
      found += captured.found();
      missing += marks.size() - captured.found();
    }
    List<String> notices = events.details().getNotices();
    if (capture == null) {
      notices.add("The folder has no capture of kernels, so its steps have only walls.");
    } else if (found == 0 && missing > 0) {
      throw new BadInputException(capture + ": it has none of the steps in profiled/steps.json");
    } else if (missing > 0) {
      notices.add("The capture lacks " + Text.count(missing, "step") + " of the profiled stage.");
    }
    finish(
        folder, events, steps, (rank, step) -> apiNsByRank.getOrDefault(rank, Map.of()).get(step));
    boolean numberedAlike =
        Files.exists(folder.resolve(WorkloadFolder.PROFILE))
            || !Files.exists(folder.resolve(WorkloadFolder.SIMULATION))
            || (!steps.differInLength() && startInLaunchOrder(events));
    events.details().getWorkload().setRenumbered(!numberedAlike);
    return new Result(events, steps);
  }

  /** cascade-profiler numbers a step's kernels by their start, and Stepline by their launch. */
  private static boolean startInLaunchOrder(RunEvents events) {
    long[] latestNs = {Long.MIN_VALUE};
    boolean[] ordered = {true};
    events
        .batchesOf(stream -> stream.getKind() == StreamKind.KERNELS, KernelBatch.class)
        .flatMap(batch -> WorkColumnsCodec.decode(batch.getWork()).stream())
        .filter(op -> op.kind() == GpuOp.Kind.KERNEL)
        .forEachOrdered(
            op -> {
              ordered[0] &= op.launched() && op.startNs() >= latestNs[0];
              latestNs[0] = op.startNs();
            });
    return ordered[0];
  }

  private static Map<Long, Long> apiTimesOf(
      List<StepMark> marks, Map<NsysApiTimes.Key, Long> apiNs) {
    Map<Long, Long> byStep = new HashMap<>();
    for (StepMark mark : marks) {
      long lengthNs = requireNonNull(mark.getHostEndNs()) - requireNonNull(mark.getBeginNs());
      Optional.ofNullable(apiNs.get(new NsysApiTimes.Key(mark.getStep(), lengthNs)))
          .ifPresent(timeNs -> byStep.put(mark.getStep(), timeNs));
    }
    return byStep;
  }

  private Stage readStage(Path folder, String name, RunEvents events) {
    Path metricsFile = folder.resolve(name).resolve(WorkloadFolder.METRICS);
    JsonNode metrics = JsonFile.object(metricsFile, "clock", "requests", "gc", "model_config");
    Stage stage = Stage.read(folder.resolve(name).resolve(WorkloadFolder.STEPS), metrics, progress);
    if (stage.size() == 0) {
      return stage;
    }
    ClockLog clocks = new ClockLog(folder.resolve(name).resolve(WorkloadFolder.CLOCKS), spool);
    try {
      description.addStage(name, stage, metrics, clocks);
    } catch (BadInputException e) {
      throw BadInputException.of(metricsFile, e);
    }
    boolean own =
        name.equals(WorkloadFolder.PROFILED)
            || !Files.exists(folder.resolve(WorkloadFolder.PROFILED).resolve(WorkloadFolder.STEPS));
    if (own && clocks.samples().size() > 0) {
      events.addSamples(Batches.MOST_RANKS, clocks.samples());
      Counter.MALFORMED_SAMPLE_ROWS.add(events.details().getCounters(), clocks.cutRows());
    }
    addSource(events, name + "/" + WorkloadFolder.STEPS, "workload-steps", !own);
    return stage;
  }

  private Result readTimeline(Path file) {
    TimelineReader timeline = new TimelineReader(file, spool, progress);
    RunEvents events = FileImport.read(captures, options, spool, progress);
    WorkloadSteps steps = new WorkloadSteps(timeline.baseline(), timeline.profiled());
    for (int rank : steps.own().ranks()) {
      TimelineRank read = timeline.ranks().get(rank);
      List<StepMark> marks =
          read != null
              ? read.marks()
              : new CapturedSteps(List.of()).marksOf(steps.own().measured(rank), false);
      events.addSteps(rank, sequenceOf(marks));
      if (read != null && marks.stream().anyMatch(StepMark::getCaptured)) {
        events.addWork(rank, read.work());
      }
    }
    description.addTimeline(timeline.fields());
    description.setMangledNames(timeline.mangledNames());
    timeline
        .counters()
        .forEach((name, count) -> events.details().getCounters().merge(name, count, Long::sum));
    events.details().setSimulated(timeline.fields().path("meta").path("simulated").asBoolean());
    addSource(
        events, Text.shorten(String.valueOf(file.getFileName()), 120), "corrected-timeline", false);
    if (timeline.ranks().values().stream().anyMatch(rank -> rank.work().size() > 0)) {
      events
          .details()
          .getNotices()
          .add(
              "A corrected timeline lists no launches, copies or memsets. Busy time beyond the kernels is"
                  + " shown as a copy in each step's longest gap.");
    }
    finish(
        file,
        events,
        steps,
        (rank, step) ->
            timeline.ranks().containsKey(rank) ? timeline.ranks().get(rank).cudaApiNs(step) : null);
    events
        .details()
        .getWorkload()
        .setRenumbered(
            !timeline.ranks().values().stream().allMatch(TimelineRank::isNumberedFromZero));
    return new Result(events, steps);
  }

  private void finish(
      Path path, RunEvents events, WorkloadSteps steps, WorkloadSteps.ApiTimes apiTimes) {
    if (steps.own().ranks().stream().allMatch(rank -> steps.own().measured(rank).isEmpty())) {
      throw new BadInputException(
          path + ": it has only warm-up steps; a profile needs two repeats");
    }
    RunRecord.Builder record = events.details();
    if (path.resolve(WorkloadFolder.TIMELINE).toFile().isFile()) {
      // Only there does cascade-profiler name the GPU and vLLM's version.
      description.addTimeline(JsonFile.firstField(path.resolve(WorkloadFolder.TIMELINE), "meta"));
    }
    if (steps.differInLength()) {
      record
          .getNotices()
          .add(
              "The baseline and the profiled stage took different numbers of steps; the numbers are the profiled stage's.");
    }
    describe(path, record, steps.layout(), steps.steps(apiTimes));
    String gpu = description.text("gpu_name");
    if (gpu != null && record.getDevices().isEmpty()) {
      record.setDevices(
          steps.own().ranks().stream()
              .map(rank -> new Device(rank, 0, gpu, null, Map.of()))
              .toList());
    }
    record.getDevices().stream()
        .filter(device -> device.getName() == null)
        .forEach(device -> device.setName(gpu));
  }

  private void describe(
      Path path, RunRecord.Builder record, List<WorkloadRepeat> layout, List<WorkloadStep> steps) {
    try {
      record.setWorkload(description.record(layout, steps, record.getNotices()::add));
    } catch (BadInputException e) {
      throw BadInputException.of(path, e);
    }
    record.getSettings().setMode(CorrectionMode.NONE);
    Optional.ofNullable(description.text("run_name")).ifPresent(record::setName);
  }

  private static void addSource(RunEvents events, String name, String format, boolean baseline) {
    events.details().getSources().add(new InputSource(name, format, baseline, null, List.of()));
  }

  private Sequence<StepMark> sequenceOf(List<StepMark> marks) {
    Sequence<StepMark> sequence = spool.sequence(StepMark.class);
    marks.forEach(sequence::add);
    return sequence;
  }
}
