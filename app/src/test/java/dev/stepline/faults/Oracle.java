package dev.stepline.faults;

import dev.stepline.analysis.Results;
import dev.stepline.analysis.RunAnalysis;
import dev.stepline.analysis.state.RunMemory;
import dev.stepline.connectors.folder.FileSet;
import dev.stepline.connectors.folder.RunFolder;
import dev.stepline.connectors.folder.RunSeries;
import dev.stepline.connectors.folder.SegmentWriter;
import dev.stepline.connectors.storage.Storage;
import dev.stepline.schemas.FindingJson;
import dev.stepline.schemas.Progress;
import dev.stepline.schemas.Text;
import dev.stepline.schemas.avro.CaptureRequest;
import dev.stepline.schemas.avro.Finding;
import dev.stepline.schemas.avro.Seal;
import dev.stepline.schemas.avro.TimelineRecord;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.Consumer;
import java.util.stream.Collectors;

/** What the analysis gives for some runs with nothing disturbed, and how other output differs. */
final class Oracle implements AutoCloseable {
  /** A sealed segment: its run's folder, its own, and its records. */
  record Segment(String run, String name, SegmentWriter writer) {
    Storage in(Storage root) {
      return root.child(run).child(name);
    }
  }

  private final Path scratch;
  private final Map<String, SegmentWriter> open = new HashMap<>();
  private final List<Segment> sealed = new CopyOnWriteArrayList<>();
  private final ResultLog results = new ResultLog();
  private long steps;

  Oracle(Path scratch) throws IOException {
    this.scratch = Files.createDirectories(scratch);
  }

  /** The analysis of one more run. */
  RunAnalysis analysis(Consumer<CaptureRequest> agent) {
    return new RunAnalysis(
        RunMemory.volatileOnly(),
        new Results() {
          @Override
          public void timeline(TimelineRecord record) {
            results.add(record);
            add(record);
          }

          @Override
          public void finding(Finding finding) {
            results.add(finding);
            results.addJson(FindingJson.toBytes(finding));
          }

          @Override
          public void capture(CaptureRequest request) {
            agent.accept(request);
          }
        });
  }

  private void add(TimelineRecord record) {
    open.computeIfAbsent(record.getRunId(), id -> new SegmentWriter(id, scratch, FileSet.ALL))
        .add(record);
    if (record.getBody() instanceof Seal seal) {
      steps += seal.getSteps();
      sealed.add(
          new Segment(
              record.getRunId(),
              RunSeries.folderOf(record.getSegment(), seal.getStartNs()),
              open.remove(record.getRunId())));
    }
  }

  List<Segment> segments() {
    return List.copyOf(sealed);
  }

  ResultLog results() {
    return results;
  }

  Set<String> runs() {
    return sealed.stream().map(Segment::run).collect(Collectors.toCollection(TreeSet::new));
  }

  String extent() {
    return Text.count(runs().size(), "simulated run")
        + ", "
        + Text.count(sealed.size(), "segment")
        + ", "
        + Text.count(steps, "step")
        + " and "
        + Text.count(results.findings().size(), "finding record");
  }

  /**
   * Compares every byte of every file, and looks for folders and files that should not be there.
   */
  List<String> differences(Storage root) throws IOException {
    List<String> found = new ArrayList<>();
    for (String run : runs()) {
      Set<String> extra = new TreeSet<>(root.child(run).folders());
      sealed.stream()
          .filter(segment -> segment.run().equals(run))
          .map(Segment::name)
          .forEach(extra::remove);
      extra.forEach(name -> found.add(run + "/" + name + " should not exist"));
    }
    for (Segment segment : sealed) {
      Storage folder = segment.in(root);
      if (!Set.copyOf(folder.files()).equals(Set.copyOf(RunFolder.FILES))) {
        found.add(segment.run() + "/" + segment.name() + " holds " + folder.files());
        continue;
      }
      segment.writer().render(folder, Progress.NONE);
      for (Path file : segment.writer().files()) {
        String name = file.getFileName().toString();
        try (InputStream actual = folder.open(name)) {
          if (!Arrays.equals(actual.readAllBytes(), Files.readAllBytes(file))) {
            found.add(segment.run() + "/" + segment.name() + "/" + name + " differs");
          }
        }
        if (!name.equals(RunFolder.TIMELINE)) {
          Files.delete(file);
        }
      }
    }
    return found;
  }

  @Override
  public void close() {
    open.values().forEach(SegmentWriter::close);
    sealed.forEach(segment -> segment.writer().close());
  }
}
