package dev.stepline.connectors.folder;

import com.fasterxml.jackson.databind.JsonNode;
import dev.stepline.connectors.report.Report;
import dev.stepline.connectors.result.ResultCollector;
import dev.stepline.connectors.result.RunResult;
import dev.stepline.connectors.simulation.SimDurations;
import dev.stepline.connectors.storage.S3Options;
import dev.stepline.connectors.storage.Storage;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.FindingJson;
import dev.stepline.schemas.Progress;
import dev.stepline.schemas.avro.Seal;
import dev.stepline.schemas.avro.TimelineRecord;
import java.io.BufferedOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import org.apache.avro.file.DataFileWriter;
import org.apache.commons.io.FileUtils;
import org.apache.commons.io.IOUtils;
import org.jspecify.annotations.Nullable;

/**
 * Gathers one segment's records on local disk and, once it is sealed, stores it as a run folder.
 */
public final class SegmentWriter implements AutoCloseable {
  private final Path staging;
  private final FileSet fileSet;

  /**
   * Null once it is sealed: many sealed segments can wait for storage, and its buffers are large.
   */
  private @Nullable DataFileWriter<TimelineRecord> timeline;

  private Attachments attachments = new Attachments("", List.of());
  private final List<String> extras = new ArrayList<>();
  private Report.Part reportPart = Report.Part.NONE;
  private long records;

  private boolean kept;

  private interface Content {
    void write(OutputStream out) throws IOException;
  }

  public SegmentWriter(String runId) {
    this(runId, FileUtils.getTempDirectory().toPath(), FileSet.ALL);
  }

  /** Its files wait in a new folder inside this one. */
  public SegmentWriter(String runId, Path scratch, FileSet fileSet) {
    this.fileSet = fileSet;
    try {
      staging = Files.createTempDirectory(scratch, "stepline-run-");
      timeline = TimelineFile.create(staging.resolve(RunFolder.TIMELINE), runId);
    } catch (IOException e) {
      throw BadInputException.of("temporary folder " + scratch, e);
    }
  }

  /** A record that has been seen already is ignored. */
  public void add(TimelineRecord record) {
    if (timeline == null || record.getIndex() < records) {
      return;
    }
    try {
      timeline.append(record);
      records++;
      if (record.getBody() instanceof Seal) {
        timeline.close();
        timeline = null;
      }
    } catch (IOException | DataFileWriter.AppendWriteException e) {
      throw BadInputException.of(staging, e);
    }
  }

  public long records() {
    return records;
  }

  public boolean isSealed() {
    return timeline == null;
  }

  /** Files to store with it. Call it before {@link #render}. */
  public void attach(Attachments files) {
    attachments = files;
  }

  /** Call it before {@link #render}. */
  public void addToReport(Report.Part part) {
    reportPart = part;
  }

  /** Makes every file from the timeline, as it will stand at this storage. */
  public RunResult render(Storage storage, Progress progress) {
    Path source = staging.resolve(RunFolder.TIMELINE);
    try {
      ResultCollector collector = new ResultCollector();
      TimelineFile.read(Files.newInputStream(source), collector);
      RunResult result = collector.result();
      write(RunFolder.FINDINGS, out -> FindingJson.writeList(result.findings(), out));
      WorkloadFiles workload = WorkloadFiles.of(result.run());
      extras.clear();
      RunResult noted =
          fileSet == FileSet.ALL ? writeViews(result, workload, source, progress) : result;
      if (!attachments.isEmpty()) {
        write(Attachments.LIST, attachments::writeList);
      }
      write(
          RunFolder.MANIFEST,
          out -> RunFolder.writeManifest(noted, workload, storage.uri(), names(), out));
      return noted;
    } catch (IOException | UncheckedIOException e) {
      throw BadInputException.of(staging, e);
    }
  }

  /** Returns the result with any notice of what was written. */
  private RunResult writeViews(
      RunResult result, @Nullable WorkloadFiles workload, Path source, Progress progress)
      throws IOException {
    List<String> notices = new ArrayList<>();
    try (Progress.Task task = progress.start("Writing the timeline", result.steps().size())) {
      write(
          RunFolder.CORRECTED_TIMELINE,
          out ->
              CorrectedTimelineJson.write(result, workload, source, task, out)
                  .ifPresent(notices::add));
    }
    try (Progress.Task task = progress.start("Writing for Perfetto", result.steps().size())) {
      write(RunFolder.PERFETTO, out -> PerfettoTrace.write(result, source, task, out));
    }
    if (attachments.has(SimDurations.FILE)) {
      write(SimDurations.FILE, out -> attachments.copy(SimDurations.FILE, out));
    }
    write(RunFolder.ALIGNMENT, out -> AlignmentJson.write(result, out));
    write(
        RunFolder.REPORT,
        out ->
            Report.write(
                result, Storage.at(staging.toString(), S3Options.DEFAULTS), reportPart, out));
    if (workload != null) {
      Reconciliation reconciliation = new Reconciliation(result, workload);
      writeExtra(WorkloadFiles.WORKLOAD, workload::writeWorkload);
      writeExtra(WorkloadFiles.RECONCILE, reconciliation::writeJson);
      writeExtra(WorkloadFiles.RECONCILE_TABLE, reconciliation::writeCsv);
    }
    return notices.isEmpty() ? result : result.withNotice(notices.get(0));
  }

  /** An attachment of that name is the original, and so is stored in its place. */
  private void writeExtra(String name, Content content) throws IOException {
    if (!attachments.has(name)) {
      write(name, content);
      extras.add(name);
    }
  }

  private List<String> names() {
    List<String> names = new ArrayList<>(fileSet.names());
    names.addAll(names.size() - 1, extras);
    return names;
  }

  /** Stores what {@link #render} made. It can be tried again after a failure. */
  public void store(Storage storage) {
    store(storage, Progress.NONE);
  }

  public void store(Storage storage, Progress progress) {
    if (!attachments.isEmpty()) {
      attachments.store(storage, staging.resolve(Attachments.LIST), progress);
    }
    storage.replace(files());
  }

  /** Stores it in place of a run that may be there, and removes what only that run had made. */
  public void replace(Storage storage, Progress progress) {
    List<String> stale = new ArrayList<>(RunFolder.RECONCILIATION);
    stale.add(WorkloadFiles.WORKLOAD);
    stale.retainAll(filesOfRunAt(storage));
    stale.removeIf(name -> extras.contains(name) || attachments.has(name));
    store(storage, progress);
    stale.forEach(storage::remove);
  }

  private static List<String> filesOfRunAt(Storage storage) {
    try {
      return RunFolder.readManifest(storage)
          .path("files")
          .valueStream()
          .map(JsonNode::asText)
          .toList();
    } catch (BadInputException noRunOfOurs) {
      return List.of();
    }
  }

  /** What {@link #render} makes, in the order of storing. The first is the timeline itself. */
  public List<Path> files() {
    return names().stream().map(staging::resolve).toList();
  }

  /** Leaves the rendered folder on local disk, and says where. */
  public Path keep() {
    kept = true;
    return staging;
  }

  private void write(String name, Content content) throws IOException {
    try (OutputStream out =
        new BufferedOutputStream(Files.newOutputStream(staging.resolve(name)), 64 * 1024)) {
      content.write(out);
    }
  }

  @Override
  public void close() {
    IOUtils.closeQuietly(timeline);
    if (!kept) {
      FileUtils.deleteQuietly(staging.toFile());
    }
  }
}
