package dev.stepline.producers.files;

import dev.stepline.producers.events.RunEvents;
import dev.stepline.producers.input.FileContents;
import dev.stepline.producers.input.HostTotals;
import dev.stepline.producers.input.ImportOptions;
import dev.stepline.producers.input.Worker;
import dev.stepline.producers.nvbit.InstructionImport;
import dev.stepline.producers.operators.OperatorTable;
import dev.stepline.producers.spool.Sequence;
import dev.stepline.producers.spool.Spool;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.Batches;
import dev.stepline.schemas.Counter;
import dev.stepline.schemas.Progress;
import dev.stepline.schemas.Text;
import dev.stepline.schemas.avro.CorrectionMode;
import dev.stepline.schemas.avro.Device;
import dev.stepline.schemas.avro.InputSource;
import dev.stepline.schemas.avro.OperatorEntry;
import dev.stepline.schemas.avro.RangeCount;
import dev.stepline.schemas.avro.RankStage;
import dev.stepline.schemas.avro.RunRecord;
import dev.stepline.schemas.avro.RunSettings;
import dev.stepline.schemas.avro.StepMark;
import dev.stepline.schemas.avro.WorkColumns;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.Iterator;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.OptionalLong;
import java.util.Set;
import java.util.TreeMap;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** Turns files, or folders of them, into the events of one run. */
public final class FileImport {
  private static final int MOST_CANDIDATES = 10;
  private static final int MOST_NOTICES = 100;

  private final Spool spool;
  private final boolean staged;
  private final RunRecord.Builder record = RunRecord.newBuilder();
  private final RunEvents events = new RunEvents(record);
  private final Set<String> notices = new LinkedHashSet<>();
  private final List<Device> devices = new ArrayList<>();
  private final Map<Path, List<Integer>> ranksByFile = new HashMap<>();
  private final Sequence<OperatorEntry> operators;

  /** The highest number that a step has been given by joining or shifting. */
  private long highestStep = -1;

  private FileImport(Spool spool, boolean staged) {
    this.staged = staged;
    this.spool = spool;
    this.operators = spool.sequence(OperatorEntry.class);
  }

  /** The events can be read for as long as the spool is open. */
  public static RunEvents read(
      List<Path> paths, ImportOptions options, Spool spool, Progress progress) {
    // Reading needs no schema until its end, so they can load meanwhile.
    InputFiles input = new InputFiles(paths, options, spool, progress);
    FileImport run = new FileImport(spool, input.isStaged());
    if (input.isStaged()) {
      run.addStages(StageAssigner.assign(input.files(), run.notices::add));
    } else {
      RankAssigner.assign(input.files(), run.notices::add)
          .forEach((rank, parts) -> run.addRank(rank, parts, 0));
    }
    if (run.operators.size() > 0) {
      run.events.addOperators(run.operators);
    }
    run.describe(input, options);
    InstructionImport.read(input.tracerOutputs(), run.events, spool, progress);
    InstructionImport.attach(input.tracerOutputs(), run.events);
    return run.events;
  }

  /**
   * Each stage's steps are numbered after those of the stage before. No step then has ranks of two
   * stages, so nothing that compares the ranks of a step needs to know of stages.
   */
  private void addStages(List<StageAssigner.Stage> stages) {
    List<RankStage> places = new ArrayList<>();
    for (StageAssigner.Stage stage : stages) {
      OptionalLong firstStep =
          stage.workers().stream()
              .flatMap(worker -> worker.parts().stream())
              .map(part -> part.worker().steps())
              .filter(steps -> steps.size() > 0)
              .mapToLong(steps -> steps.iterator().next().getStep())
              .min();
      long shift = Math.max(0, highestStep + 1 - firstStep.orElse(0));
      for (StageWorker worker : stage.workers()) {
        addRank(places.size(), worker.parts(), shift);
        places.add(worker.describe(places.size(), stage.name()));
      }
    }
    record.setStages(places);
  }

  private void addRank(int rank, List<RankAssigner.Part> parts, long stepShift) {
    List<Worker> workers = parts.stream().map(RankAssigner.Part::worker).toList();
    Worker first = workers.get(0);
    parts.stream()
        .filter(part -> part.file().contents().originNs() != null)
        .forEach(part -> ranksByFile.put(part.file().path(), List.of(rank)));
    events.addSteps(
        rank, workers.size() == 1 && !staged ? first.steps() : joinSteps(workers, stepShift));
    OperatorTable.join(
        rank,
        parts.stream()
            .flatMap(part -> Stream.ofNullable(part.file().contents().host()))
            .map(HostTotals::operators)
            .toList(),
        operators::add);
    List<Sequence<WorkColumns>> work =
        workers.stream().flatMap(worker -> Stream.ofNullable(worker.work())).toList();
    if (!work.isEmpty()) {
      events.addWork(rank, work.size() == 1 ? work.get(0) : joinWork(work));
    }
    workers.stream()
        .flatMap(worker -> worker.devices().stream())
        .distinct()
        .forEach(device -> devices.add(Device.newBuilder(device).setRank(rank).build()));
  }

  private Sequence<StepMark> joinSteps(List<Worker> workers, long shift) {
    Sequence<StepMark> all = spool.sequence(StepMark.class);
    long lastStep = -1;
    for (int i = 0; i < workers.size(); i++) {
      Worker worker = workers.get(i);
      for (Iterator<StepMark> steps = worker.steps().iterator(); steps.hasNext(); ) {
        StepMark step = steps.next();
        if (worker.fromTrace()) {
          step.setStep(Math.max(step.getStep() + shift, lastStep + 1));
          lastStep = step.getStep();
          highestStep = Math.max(highestStep, lastStep);
          step.setCaptureEndNs(
              steps.hasNext() || i + 1 == workers.size()
                  ? null
                  : Long.valueOf(workers.get(i + 1).first()));
        }
        all.add(step);
      }
    }
    return all;
  }

  private Sequence<WorkColumns> joinWork(List<Sequence<WorkColumns>> captures) {
    Sequence<WorkColumns> all = spool.sequence(WorkColumns.class);
    captures.forEach(capture -> capture.forEach(all::add));
    return all;
  }

  private void describe(InputFiles input, ImportOptions options) {
    List<ReadFile> files = input.files();
    Map<String, Long> counters = new TreeMap<>();
    Counter.SKIPPED_FILES.add(counters, input.skipped().size());
    input.skipped().forEach(skipped -> notices.add("Skipped " + skipped + "."));
    RecordedImport recorded = new RecordedImport(files, notices::add);
    if (!recorded.isEmpty()) {
      recorded.addTo(events, options.run(), spool);
    }
    // A live run's own samples are numbered by rank.
    int sampleSources = recorded.isEmpty() ? 0 : Batches.MOST_RANKS;
    for (ReadFile file : files) {
      FileContents contents = file.contents();
      contents.counters().forEach((name, count) -> counters.merge(name, count, Long::sum));
      notices.addAll(contents.notices());
      if (file.isTrace() && !file.hasGpuWork() && !staged) {
        notices.add(
            file.name()
                + " has no GPU activity. Was the CUDA activity off, or another profiler attached?");
      }
      if (contents.samples().size() > 0) {
        events.addSamples(sampleSources++, contents.samples());
      }
    }
    boolean matched =
        !recorded.isEmpty()
            || files.stream().anyMatch(file -> file.contents().hasUnprofiledSteps());
    record
        .setStepRangeCandidates(stepRangeCandidates(files, options))
        .setSettings(
            RunSettings.newBuilder()
                .setMode(matched ? CorrectionMode.MATCHED : CorrectionMode.NONE)
                .build())
        .setDevices(devices)
        .setSources(
            new ArrayList<>(
                files.stream()
                    .map(
                        file ->
                            new InputSource(
                                file.name(),
                                file.format(),
                                false,
                                file.contents().originNs(),
                                ranksByFile.getOrDefault(file.path(), List.of())))
                    .toList()))
        .setCounters(counters)
        .setNotices(new ArrayList<>(notices.stream().limit(MOST_NOTICES).toList()));
  }

  /** The most repeated ranges, when there are traces but no steps. */
  private List<RangeCount> stepRangeCandidates(List<ReadFile> files, ImportOptions options) {
    List<ReadFile> traces = files.stream().filter(ReadFile::isTrace).toList();
    boolean hasSteps =
        traces.stream()
            .flatMap(file -> file.contents().workers().stream())
            .anyMatch(worker -> worker.steps().size() > 0);
    if (hasSteps || traces.isEmpty()) {
      return List.of();
    }
    Map<String, Long> counts = new TreeMap<>();
    traces.forEach(
        file ->
            file.contents()
                .rangeCounts()
                .forEach((name, count) -> counts.merge(name, count, Long::sum)));
    List<RangeCount> candidates =
        counts.entrySet().stream()
            .sorted(Map.Entry.<String, Long>comparingByValue().reversed())
            .limit(MOST_CANDIDATES)
            .map(entry -> new RangeCount(entry.getKey(), entry.getValue()))
            .toList();
    if (options.stepRange() != null) {
      String listed =
          candidates.stream()
              .map(range -> "'" + Text.shorten(range.getName(), 60) + "'")
              .collect(Collectors.joining(", "));
      throw new BadInputException(
          traces.get(0).path()
              + ": no host range matches --step-range '"
              + options.stepRange()
              + "'; "
              + (candidates.isEmpty()
                  ? "it has no annotations"
                  : "the most repeated are " + listed));
    }
    notices.add(
        "No step annotations were found, so all GPU work is unattributed. "
            + (candidates.isEmpty()
                ? "Mark each step with an NVTX range or record_function named vllm_step_N."
                : "Name the range that marks a step with --step-range REGEX."));
    return candidates;
  }
}
