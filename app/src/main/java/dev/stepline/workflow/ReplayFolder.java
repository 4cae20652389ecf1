package dev.stepline.workflow;

import com.fasterxml.jackson.databind.ObjectMapper;
import dev.stepline.analysis.settings.RuleSettings;
import dev.stepline.connectors.folder.RunFolder;
import dev.stepline.connectors.folder.RunSeries;
import dev.stepline.connectors.folder.SegmentWriter;
import dev.stepline.connectors.folder.StoredRuns;
import dev.stepline.connectors.recording.Recording;
import dev.stepline.connectors.recording.RunExtent;
import dev.stepline.connectors.sink.TimelineSink;
import dev.stepline.connectors.storage.S3Options;
import dev.stepline.connectors.storage.Storage;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.Digests;
import dev.stepline.schemas.JsonOut;
import dev.stepline.schemas.Progress;
import dev.stepline.schemas.avro.Finding;
import dev.stepline.schemas.avro.FindingState;
import dev.stepline.schemas.avro.Seal;
import dev.stepline.schemas.avro.TimelineRecord;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Stores a replay's runs: one at the folder itself, or several under their ids. It replaces nothing
 * but what a replay wrote, which {@code replay.json} marks.
 */
final class ReplayFolder implements AutoCloseable {
  private static final String MARK = "replay.json";

  private final Storage root;
  private final Map<String, RunOutput> runs = new LinkedHashMap<>();

  private static final class RunOutput {
    private final RunExtent extent;
    private final Storage folder;
    private final Map<String, Long> counters = new TreeMap<>();
    private final Map<String, Finding> closed = new LinkedHashMap<>();
    private List<Finding> latest = List.of();
    private @Nullable SegmentWriter writer;
    private int segments;
    private long steps;
    private boolean done;

    RunOutput(RunExtent extent, Storage folder) {
      this.extent = extent;
      this.folder = folder;
    }
  }

  ReplayFolder(Storage root, List<RunExtent> extents) {
    this.root = root;
    for (RunExtent extent : extents) {
      String id = extent.record().getRunId();
      runs.put(
          id,
          new RunOutput(
              extent, extents.size() == 1 ? root : root.child(TimelineSink.folderName(id))));
    }
  }

  /** Fails now, before any work, unless a replay may write there. */
  static void requireVacant(Storage storage, S3Options s3, boolean force) {
    storage.requireWritable();
    String place = storage.location();
    if (Recording.isAt(storage)) {
      throw new BadInputException(place + ": a recording is there; choose another place");
    } else if (ServiceMark.covers(storage, s3)) {
      throw new BadInputException(
          place + ": it is a service's, and a replay never writes there; choose another place");
    } else if (storage.exists(MARK) && !force) {
      throw new BadInputException(place + ": a replay is already there; add --force to replace it");
    } else if (!storage.exists(MARK)
        && (RunFolder.FILES.stream().anyMatch(storage::exists) || StoredRuns.areAt(storage))) {
      throw new BadInputException(
          place
              + ": a run is already there, and --force replaces only what a replay wrote; choose another place");
    }
  }

  /** A run over a replay would keep its mark, and a later replay would take the run for its own. */
  static void requireNone(Storage storage) {
    if (storage.exists(MARK)) {
      throw new BadInputException(
          storage.location()
              + ": a replay is there, which only replay replaces; choose another place");
    }
  }

  /** Fails unless all that an earlier replay left there will be replaced. */
  void requireSameShape() {
    if (root.exists(MARK)) {
      try (InputStream mark = root.open(MARK)) {
        if (!new ObjectMapper().readTree(mark).path("shape").asText().equals(shape())) {
          throw new BadInputException(
              root.location()
                  + ": it holds a replay of other events, whose folders would mix with these; choose another place");
        }
      } catch (IOException e) {
        throw BadInputException.of(root.locationOf(MARK), e);
      }
    }
  }

  /** Replays of one shape write the same folders. */
  private String shape() {
    List<RunExtent> all = runs.values().stream().map(run -> run.extent).toList();
    return all.size() == 1 && !all.get(0).isLive()
        ? "folder"
        : Digests.idOf(
            all.stream()
                .map(run -> run.record().getRunId() + " " + run.first() + " " + run.last())
                .collect(Collectors.joining("\n")),
            16);
  }

  void mark(String source, RuleSettings rules, Path scratch) {
    Path file = scratch.resolve(MARK);
    try (OutputStream out = Files.newOutputStream(file);
        JsonOut json = JsonOut.indented(out)) {
      json.object(
          () ->
              StoredRules.write(
                  json.field("source", source).field("shape", shape()).name("rules"), rules));
    } catch (IOException e) {
      throw BadInputException.ofTemporaryFolder(e);
    }
    root.put(List.of(file));
  }

  /** Takes the topology's records in order. Gives the folder that this one completed, if any. */
  @Nullable String add(TimelineRecord record, Progress progress) {
    RunOutput run = runs.get(record.getRunId());
    if (run == null || run.done) {
      return null;
    } else if (run.writer == null) {
      run.writer = new SegmentWriter(record.getRunId());
    }
    if (!(record.getBody() instanceof Seal seal)) {
      run.writer.add(record);
      return null;
    }
    run.done = seal.getLast();
    ReplayTerms.sayIfUnfinished(seal, run.extent);
    Long startNs = seal.getStartNs();
    Storage folder =
        startNs == null
            ? run.folder
            : run.folder.child(RunSeries.folderOf(record.getSegment(), startNs));
    try (SegmentWriter writer = run.writer) {
      run.writer = null;
      writer.add(record);
      writer.render(folder, progress);
      writer.store(folder);
    }
    tally(run, seal);
    return folder.location();
  }

  private static void tally(RunOutput run, Seal seal) {
    run.segments++;
    run.steps += seal.getSteps();
    seal.getCounters().forEach((name, count) -> run.counters.merge(name, count, Long::sum));
    // A long run's seals drop old closed findings.
    run.latest.stream()
        .filter(finding -> finding.getState() == FindingState.CLOSED)
        .forEach(finding -> run.closed.put(finding.getId(), finding));
    run.latest = seal.getFindings();
    run.latest.forEach(finding -> run.closed.remove(finding.getId()));
  }

  /** The runs that the topology did not bring to their end. */
  List<String> unfinished() {
    return runs.entrySet().stream()
        .filter(run -> !run.getValue().done)
        .map(Map.Entry::getKey)
        .toList();
  }

  List<ReplayResult.Run> stored() {
    return runs.values().stream()
        .filter(run -> run.segments > 0)
        .map(
            run ->
                new ReplayResult.Run(
                    run.extent.record().getRunId(),
                    run.extent.record().getName(),
                    run.extent.record().getSimulated(),
                    run.folder.location(),
                    run.segments,
                    run.steps,
                    run.extent.beganEarlier(),
                    run.extent.hasEnded() && run.done,
                    run.counters,
                    Stream.concat(run.latest.stream(), run.closed.values().stream()).toList()))
        .toList();
  }

  @Override
  public void close() {
    runs.values().stream()
        .flatMap(run -> Stream.ofNullable(run.writer))
        .forEach(SegmentWriter::close);
  }
}
