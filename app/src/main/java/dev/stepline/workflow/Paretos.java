package dev.stepline.workflow;

import static java.util.Objects.requireNonNull;

import dev.stepline.analysis.diagnosis.AcrossTests;
import dev.stepline.analysis.load.LoadCaveats;
import dev.stepline.connectors.Cleanup;
import dev.stepline.connectors.folder.RunFolder;
import dev.stepline.connectors.folder.SegmentWriter;
import dev.stepline.connectors.result.Reading;
import dev.stepline.connectors.result.ResultCollector;
import dev.stepline.connectors.result.RunResult;
import dev.stepline.connectors.storage.S3Options;
import dev.stepline.connectors.storage.Storage;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.Digests;
import dev.stepline.schemas.Progress;
import dev.stepline.schemas.Text;
import dev.stepline.schemas.avro.CorrectionMode;
import dev.stepline.schemas.avro.LoadTest;
import dev.stepline.schemas.avro.PhaseSummary;
import dev.stepline.schemas.avro.RunRecord;
import dev.stepline.schemas.avro.RunSettings;
import dev.stepline.schemas.avro.Seal;
import dev.stepline.schemas.avro.TimelineEntry;
import dev.stepline.schemas.avro.TimelinePart;
import dev.stepline.schemas.avro.TimelineRecord;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** The Java API of {@code stepline pareto}: stored load tests side by side. It needs no broker. */
public final class Paretos {
  private static final int MOST_PHASES = 1000;

  private final S3Options s3;
  private final Progress progress;

  /** The report is null unless it was stored. */
  public record Result(RunResult run, @Nullable String report) {}

  public Paretos() {
    this(S3Options.DEFAULTS, Progress.NONE);
  }

  public Paretos(S3Options s3, Progress progress) {
    this.s3 = s3;
    this.progress = progress;
  }

  /** Each location is a load test's run. With an output, the comparison is stored as a run too. */
  public Result compare(List<String> locations, @Nullable Output output) {
    Map<String, RunResult> tests = new LinkedHashMap<>();
    Set<String> ids = new LinkedHashSet<>();
    for (String location : locations) {
      RunResult test = read(location);
      if (ids.add(test.run().getRunId())) {
        tests.put(location, test);
      }
    }
    boolean simulated = tests.values().stream().anyMatch(test -> test.run().getSimulated());
    RunRecord run =
        RunRecord.newBuilder()
            .setRunId(
                (simulated ? "simulated-" : "run-")
                    + Digests.idOf(String.join("\n", ids), Long.BYTES))
            .setName(Text.count(tests.size(), "load test") + " compared")
            .setSimulated(simulated)
            .setStreams(List.of())
            .setSettings(RunSettings.newBuilder().setMode(CorrectionMode.NONE).build())
            .setNotices(noticesOf(tests))
            .build();
    AcrossTests across = AcrossTests.of(run, phasesOf(tests));
    List<TimelineRecord> records =
        List.of(
            new TimelineRecord(
                run.getRunId(),
                0,
                0L,
                new TimelinePart(List.of(new TimelineEntry(across.summary())))),
            new TimelineRecord(
                run.getRunId(),
                0,
                1L,
                new Seal(run, null, true, 0L, Map.of(), across.findings(), across.notChecked())));
    if (output != null) {
      return store(records, output, ids);
    }
    ResultCollector collector = new ResultCollector();
    records.forEach(collector);
    return new Result(collector.result(), null);
  }

  private RunResult read(String location) {
    RunResult run =
        new InputLoader(s3, progress)
            .load(
                Inputs.of(location), new Reading(record -> {}, false, startsNs -> index -> false));
    if (run.load() == null || run.run().getLoadTest() == null) {
      throw new BadInputException(
          location + ": not a load test; make one with bench or analyze, and --out");
    }
    return run;
  }

  private static List<PhaseSummary> phasesOf(Map<String, RunResult> tests) {
    List<PhaseSummary> phases = new ArrayList<>();
    tests.forEach(
        (location, test) ->
            requireNonNull(test.load())
                .getPhases()
                .forEach(
                    phase ->
                        phases.add(
                            PhaseSummary.newBuilder(phase)
                                .setSource(Text.shorten(location, 200))
                                .build())));
    if (phases.size() > MOST_PHASES) {
      throw new BadInputException("up to " + Text.number(MOST_PHASES) + " phases can be compared");
    }
    return phases;
  }

  private static List<String> noticesOf(Map<String, RunResult> tests) {
    List<String> notices = new ArrayList<>();
    tests.forEach(
        (location, run) -> {
          LoadTest test = requireNonNull(run.run().getLoadTest());
          String name = Text.shorten(location, 200);
          if (test.getInterrupted()) {
            notices.add(name + " was stopped early, so its last phase lacks its slowest requests.");
          }
          if (LoadCaveats.tellOfEstimates(run.notices())) {
            notices.add(
                name + " has estimated token counts, so its tokens a second are estimates too.");
          }
          if (test.getRepeatedPrompts()) {
            notices.add(name + " repeated its prompts, so it may have hit a prefix cache.");
          }
          if (test.getPhases().stream().anyMatch(LoadCaveats::isClientBound)) {
            notices.add(name + " was limited by its client, so its figures understate the server.");
          }
        });
    return notices;
  }

  private Result store(List<TimelineRecord> records, Output output, Set<String> compared) {
    try (Cleanup cleanup = new Cleanup()) {
      Storage storage = cleanup.open(() -> Storage.at(output.location(), s3));
      RunFolder.requireVacant(storage, output.force());
      if (storage.exists(RunFolder.MANIFEST)
          && compared.contains(RunFolder.readManifest(storage).path("run_id").asText())) {
        throw new BadInputException(
            storage.location() + ": it is one of the tests; give --out another place");
      }
      SegmentWriter writer = cleanup.open(() -> new SegmentWriter(records.get(0).getRunId()));
      records.forEach(writer::add);
      RunResult result = writer.render(storage, progress);
      writer.store(storage);
      return new Result(result, storage.locationOf(RunFolder.REPORT));
    }
  }
}
