package dev.stepline.workflow;

import dev.stepline.analysis.RunAnalysis;
import dev.stepline.analysis.reconcile.BaselinePairing;
import dev.stepline.analysis.rules.Findings;
import dev.stepline.analysis.settings.RuleSettings;
import dev.stepline.analysis.state.RunMemory;
import dev.stepline.connectors.Cleanup;
import dev.stepline.connectors.folder.StoredRuns;
import dev.stepline.connectors.result.Reading;
import dev.stepline.connectors.result.ResultCollector;
import dev.stepline.connectors.result.RunResult;
import dev.stepline.connectors.storage.S3Options;
import dev.stepline.connectors.storage.Storage;
import dev.stepline.producers.events.RunEvents;
import dev.stepline.producers.files.FileImport;
import dev.stepline.producers.input.HostDetail;
import dev.stepline.producers.input.ImportOptions;
import dev.stepline.producers.nvbit.InstructionImport;
import dev.stepline.producers.spool.Sequence;
import dev.stepline.producers.spool.Spool;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.Progress;
import dev.stepline.schemas.Stages;
import dev.stepline.schemas.Text;
import dev.stepline.schemas.avro.BaselineStep;
import dev.stepline.schemas.avro.CorrectionMode;
import dev.stepline.schemas.avro.InputSource;
import dev.stepline.schemas.avro.ReferencePoint;
import dev.stepline.schemas.avro.RunRecord;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;

/** Turns inputs into events, or into results with no broker. */
final class InputLoader {
  private static final int MOST_BASELINE_NOTICES = 5;

  private static final int MOST_SHOWN_CHARS = 200;

  private final S3Options s3;
  private final Progress progress;
  private final WorkloadInput workloads;

  InputLoader(S3Options s3, Progress progress) {
    this.s3 = s3;
    this.progress = progress;
    this.workloads = new WorkloadInput(s3, progress);
  }

  /** A stored run as it is, or files through the same analysis that the topology runs. */
  RunResult load(Inputs inputs) {
    return load(inputs, Reading.WHOLE);
  }

  RunResult load(Inputs inputs, Reading reading) {
    String first = inputs.locations().get(0);
    String stage = inputs.options().stage();
    if (inputs.locations().size() == 1
        && !workloads.isUnanalysedAt(first)
        && (RecordedRuns.areAt(first, s3) || isRun(first))) {
      // A timeline names its stages at its end.
      return loadStored(
          inputs,
          stage == null
              ? reading
              : reading.ofStage(loadStored(inputs, Reading.WHOLE).run(), stage));
    }
    try (Cleanup cleanup = new Cleanup()) {
      RunEvents events = events(inputs, cleanup.open(Spool::new), false);
      return analyse(
          events,
          inputs.judging().rules(),
          stage == null ? reading : reading.ofStage(events.record(), stage));
    }
  }

  private RunResult loadStored(Inputs inputs, Reading reading) {
    String first = inputs.locations().get(0);
    if (RecordedRuns.areAt(first, s3)) {
      return new RecordedRuns(s3, progress).read(inputs, reading);
    } else if (!inputs.baselines().isEmpty()
        || inputs.options().stepRange() != null
        || !inputs.judging().equals(Judging.DEFAULTS)) {
      throw new BadInputException(
          first
              + ": a run is analysed already; --baseline, --step-range, --config and the rules' flags go with its traces");
    }
    try (Storage storage = Storage.at(first, s3)) {
      return StoredRuns.read(storage, inputs.options().run(), inputs.lastSegments(), reading);
    }
  }

  /** A stored run has all its stages and its operator tables, since its traces may not be kept. */
  RunEvents eventsToStore(Inputs inputs, Spool spool) {
    return events(whole(inputs), spool, true);
  }

  /** The same with no attachments, which Kafka does not carry. */
  RunEvents eventsToPublish(Inputs inputs, Spool spool) {
    return events(whole(inputs), spool, false);
  }

  private static Inputs whole(Inputs inputs) {
    if (inputs.options().stage() != null) {
      throw new BadInputException(
          "--stage chooses what to show; to store one stage, name its capture folders");
    }
    return inputs.withOperatorTables();
  }

  private RunEvents events(Inputs inputs, Spool spool, boolean toStore) {
    String profile = inputs.locations().stream().filter(workloads::isAt).findFirst().orElse(null);
    for (String location : inputs.locations()) {
      if (profile == null && isRun(location)) {
        throw new BadInputException(
            location
                + ": expected a local trace or table; a stored run is read alone, by steps, findings, compare or --baseline");
      }
    }
    List<String> layerKinds = ModelConfigFile.layerKinds(inputs.judging().modelConfig());
    Preloading.start();
    boolean paired = !inputs.baselines().isEmpty();
    ImportOptions options = paired ? inputs.options().withTablesProfiled() : inputs.options();
    Duration quiet = options.followQuiet();
    List<Path> paths = inputs.locations().stream().map(Path::of).toList();
    if (quiet != null && profile != null) {
      throw new BadInputException(
          profile + ": --follow takes a tracer's own folder or log, not a profile");
    }
    RunEvents events =
        profile != null
            ? workloads.read(profile, inputs, spool, toStore)
            : FileImport.read(
                paths.subList(0, paths.size() - (quiet == null ? 0 : 1)), options, spool, progress);
    events.details().setLayerKinds(layerKinds);
    if (inputs.name() != null) {
      events.details().setName(inputs.name());
    }
    if (paired) {
      addBaselines(events, inputs, spool);
    }
    String earlier = inputs.judging().reference();
    if (earlier != null) {
      events.details().setReference(referenceOf(earlier));
      events
          .details()
          .getNotices()
          .add(
              "Steps are judged against the reference from "
                  + Text.shorten(earlier, MOST_SHOWN_CHARS)
                  + ".");
    }
    if (quiet != null) {
      InstructionImport.follow(paths.get(paths.size() - 1), quiet, events);
    }
    return events;
  }

  /** What the healthy steps of a run, a table or a recording teach. */
  List<ReferencePoint> referenceOf(String location) {
    RunResult earlier = load(Inputs.of(location));
    List<ReferencePoint> points = Findings.referenceOf(earlier.run(), earlier.steps());
    if (points.isEmpty()) {
      throw new BadInputException(location + ": it has too few unprofiled steps to be a reference");
    }
    return points;
  }

  private void addBaselines(RunEvents events, Inputs inputs, Spool spool) {
    requireOneStage(events.record(), inputs.locations().get(0));
    BaselinePairing pairing = new BaselinePairing(analyse(events).steps());
    RunRecord.Builder details = events.details();
    for (String location : inputs.baselines()) {
      ImportOptions own =
          inputs
              .options()
              .withFollowQuiet(null)
              .withRun(null)
              .withStage(null)
              .withHostDetail(HostDetail.NONE);
      ImportOptions options =
          isRun(location) || workloads.isAt(location) ? own.withStepRange(null) : own;
      RunResult repeat =
          load(new Inputs(List.of(location), List.of(), options, null, Inputs.ALL_SEGMENTS));
      requireOneStage(repeat.run(), location);
      pairing.addRepeat(location, repeat.steps());
      repeat.run().getNotices().stream()
          .limit(MOST_BASELINE_NOTICES)
          .forEach(notice -> details.getNotices().add("Baseline: " + notice));
      repeat.run().getSources().stream()
          .filter(source -> !source.getBaseline())
          .forEach(
              source ->
                  details
                      .getSources()
                      .add(
                          new InputSource(
                              source.getName(), source.getFormat(), true, null, List.of())));
      details.setSimulated(details.getSimulated() || repeat.run().getSimulated());
    }
    addPairing(events, pairing, spool);
  }

  static void addPairing(RunEvents events, BaselinePairing pairing, Spool spool) {
    RunRecord.Builder details = events.details();
    pairing
        .stepsByRank()
        .forEach(
            (rank, steps) -> {
              Sequence<BaselineStep> baseline = spool.sequence(BaselineStep.class);
              steps.forEach(baseline::add);
              events.addBaseline(rank, baseline);
            });
    details.getNotices().addAll(pairing.notices());
    details.getSettings().setMode(CorrectionMode.PAIRED);
  }

  /** Steps pair by number, and a stage's numbers depend on how long the stages before it ran. */
  private static void requireOneStage(RunRecord run, String location) {
    if (Stages.areSeveral(run)) {
      throw new BadInputException(
          location
              + ": --baseline goes with one stage, and it has "
              + Stages.listed(run)
              + "; name the capture folders of one");
    }
  }

  RunResult analyse(RunEvents events) {
    return analyse(events, RuleSettings.DEFAULTS, Reading.WHOLE);
  }

  private RunResult analyse(RunEvents events, RuleSettings rules, Reading reading) {
    ResultCollector collector = reading.newCollector();
    RunAnalysis analysis = new RunAnalysis(RunMemory.volatileOnly(), rules, collector::accept);
    events.forEach(progress, "Analysing", analysis::accept);
    return collector.result();
  }

  private boolean isRun(String location) {
    return Storage.isS3(location)
        || (Files.isDirectory(Path.of(location)) && StoredRuns.areAt(Storage.at(location, s3)));
  }
}
