package dev.stepline.workflow;

import dev.stepline.analysis.Results;
import dev.stepline.analysis.RunAnalysis;
import dev.stepline.analysis.state.RunMemory;
import dev.stepline.connectors.folder.StoredRuns;
import dev.stepline.connectors.recording.Entries;
import dev.stepline.connectors.recording.Playback;
import dev.stepline.connectors.recording.Recording;
import dev.stepline.connectors.recording.RunExtent;
import dev.stepline.connectors.result.Reading;
import dev.stepline.connectors.result.ResultCollector;
import dev.stepline.connectors.result.RunResult;
import dev.stepline.connectors.storage.S3Options;
import dev.stepline.connectors.storage.Storage;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.Batches;
import dev.stepline.schemas.Progress;
import dev.stepline.schemas.Text;
import dev.stepline.schemas.avro.Seal;
import dev.stepline.schemas.avro.TimelineRecord;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Collectors;
import org.apache.avro.specific.SpecificRecord;

/** Reads one run of a recording with no broker, through the analysis that a replay runs. */
final class RecordedRuns {
  private static final int MOST_NAMED = 8;

  private final S3Options s3;
  private final Progress progress;

  RecordedRuns(S3Options s3, Progress progress) {
    this.s3 = s3;
    this.progress = progress;
  }

  /** Results in the same place come first. */
  static boolean areAt(String location, S3Options s3) {
    if (!Storage.isS3(location) && !Files.isDirectory(Path.of(location))) {
      return false;
    }
    try (Storage storage = Storage.at(location, s3)) {
      return Recording.isAt(storage) && !StoredRuns.areAt(storage);
    }
  }

  /** The run that is asked for, or else the last to begin. */
  RunResult read(Inputs inputs, Reading reading) {
    String location = inputs.locations().get(0);
    if (!inputs.baselines().isEmpty()
        || inputs.options().stepRange() != null
        || inputs.lastSegments() != Inputs.ALL_SEGMENTS) {
      throw new BadInputException(
          location + ": --baseline, --step-range and --last do not go with a recording");
    }
    try (Recording recording = new Recording(location, s3)) {
      EventChoice choice = new EventChoice(inputs.options().run(), null);
      Playback playback =
          new Playback(recording, choice.slice(recording::lastPublishedMs), location);
      ReplayOptions options =
          new ReplayOptions(location, choice, ReplayOptions.FULL_SPEED, inputs.judging(), true);
      ReplayTerms terms =
          new ReplayTerms(playback, location, options, new InputLoader(s3, progress));
      List<RunExtent> runs = playback.runs();
      RunResult result = analyse(playback, runs.get(runs.size() - 1), terms, reading, location);
      for (String notice : terms.notices()) {
        result = result.withNotice(notice);
      }
      return runs.size() == 1
          ? result
          : result.withNotice(
              "The recording holds "
                  + Text.count(runs.size(), "run")
                  + ". This is the last; choose with --run among "
                  + runs.stream()
                      .skip(Math.max(0, runs.size() - MOST_NAMED))
                      .map(run -> run.record().getRunId())
                      .collect(Collectors.joining(", "))
                  + (runs.size() > MOST_NAMED ? " and others." : "."));
    }
  }

  private RunResult analyse(
      Playback playback, RunExtent run, ReplayTerms terms, Reading reading, String location) {
    ResultCollector collector = reading.newCollector();
    RunAnalysis analysis =
        new RunAnalysis(
            RunMemory.volatileOnly(),
            terms.rules(),
            new Results() {
              @Override
              public void timeline(TimelineRecord record) {
                if (record.getBody() instanceof Seal seal) {
                  ReplayTerms.sayIfUnfinished(seal, run);
                }
                collector.accept(record);
              }

              @Override
              public void reject(SpecificRecord event, String reason) {
                // The service went on without it too, and the run's counters say so.
              }
            });
    try (Progress.Task task = progress.start("Analysing", playback.condition().entries())) {
      playback.play(
          terms::describe,
          (publishedMs, content) -> {
            SpecificRecord event = Entries.eventOf(content);
            if (event != null && Batches.runIdOf(event).equals(run.record().getRunId())) {
              analysis.accept(event);
            }
          },
          task);
    }
    if (!analysis.isFinished()) {
      throw new BadInputException(
          location + ": its run cannot be analysed to its end; replay says why");
    }
    return collector.result();
  }
}
