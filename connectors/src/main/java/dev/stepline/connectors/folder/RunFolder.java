package dev.stepline.connectors.folder;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import dev.stepline.connectors.result.RankTotals;
import dev.stepline.connectors.result.ResultCollector;
import dev.stepline.connectors.result.RunResult;
import dev.stepline.connectors.result.StageTotals;
import dev.stepline.connectors.result.StepsJson;
import dev.stepline.connectors.storage.Storage;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.JsonOut;
import dev.stepline.schemas.avro.RunRecord;
import dev.stepline.schemas.avro.TimelineRecord;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.util.List;
import java.util.Set;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** The files of a run folder, and reading one back. */
public final class RunFolder {
  public static final int FORMAT_VERSION = 1;

  /** Written last, so it marks a complete folder. */
  public static final String MANIFEST = "run.json";

  public static final String TIMELINE = "timeline.avro";
  public static final String REPORT = "report.html";
  static final String CORRECTED_TIMELINE = "corrected_timeline.json";
  static final String ALIGNMENT = "trace_alignment.json";
  public static final String FINDINGS = "findings.json";
  public static final String PERFETTO = "perfetto.json.gz";

  /** In the order of writing. */
  public static final List<String> FILES =
      List.of(TIMELINE, CORRECTED_TIMELINE, ALIGNMENT, FINDINGS, REPORT, PERFETTO, MANIFEST);

  /** What a profile's run has besides. */
  public static final List<String> RECONCILIATION =
      List.of(WorkloadFiles.RECONCILE, WorkloadFiles.RECONCILE_TABLE);

  /** Those of the manifest, which a workload's own cannot replace. */
  private static final Set<String> OWN_FIELDS =
      Set.of(
          "format_version",
          "status",
          "run_id",
          "run_name",
          "segment",
          "segment_start_ns",
          "last_segment",
          "uri",
          "simulated",
          "mode",
          "steps",
          "kernels",
          "unattributed_kernels",
          "traced_timing_used",
          "sources",
          "devices",
          "stages",
          "counters",
          "not_checked",
          "notices",
          "files");

  private RunFolder() {}

  /** Whether a run, complete or not, is there. */
  public static boolean isAt(Storage storage) {
    return storage.exists(MANIFEST) || storage.exists(TIMELINE);
  }

  /** Fails now, before any work, unless a run can be written there. */
  public static void requireVacant(Storage storage, boolean force) {
    storage.requireWritable();
    for (String file :
        force
            ? List.<String>of()
            : Stream.concat(Stream.of(MANIFEST), FILES.stream()).distinct().toList()) {
      if (storage.exists(file)) {
        throw new BadInputException(
            storage.location()
                + ": "
                + (file.equals(MANIFEST) ? "a run" : file)
                + " is already there; add --force to replace it");
      }
    }
  }

  public static RunResult read(Storage storage) {
    ResultCollector collector = new ResultCollector();
    readInto(storage, collector);
    return collector.result();
  }

  static void readInto(Storage storage, ResultCollector collector) {
    if (!storage.exists(MANIFEST)) {
      throw new BadInputException(
          storage.location() + ": not a complete run: it has no " + MANIFEST);
    }
    readManifest(storage);
    try {
      TimelineFile.read(storage.open(TIMELINE), collector);
      collector.requireSealed();
    } catch (IOException | RuntimeException e) {
      throw BadInputException.of(storage.locationOf(TIMELINE), e);
    }
  }

  /** Of its timeline, which is all that the folder needs to have. */
  public static void forEachRecord(Storage storage, Consumer<TimelineRecord> taker) {
    try {
      TimelineFile.read(storage.open(TIMELINE), taker);
    } catch (IOException e) {
      throw BadInputException.of(storage.locationOf(TIMELINE), e);
    }
  }

  /** Fails unless it is the manifest of a run that this version can read. */
  public static JsonNode readManifest(Storage storage) {
    JsonNode fields;
    try (InputStream manifest = storage.open(MANIFEST)) {
      fields = new ObjectMapper().readTree(manifest);
    } catch (IOException e) {
      throw BadInputException.of(storage.locationOf(MANIFEST), e);
    }
    int version = fields.path("format_version").asInt();
    if (version < 1 || version > FORMAT_VERSION) {
      throw new BadInputException(
          storage.locationOf(MANIFEST)
              + ": "
              + (version < 1
                  ? "not a Stepline run"
                  : "format version " + version + " needs a newer Stepline"));
    }
    return fields;
  }

  static void writeManifest(
      RunResult result,
      @Nullable WorkloadFiles workload,
      String uri,
      List<String> files,
      OutputStream out) {
    RunRecord run = result.run();
    try (JsonOut json = JsonOut.indented(out)) {
      json.object(
          () -> {
            json.field("format_version", FORMAT_VERSION)
                .field("status", "completed")
                .field("run_id", run.getRunId())
                .field("run_name", run.getName())
                .field("segment", result.segment())
                .field("segment_start_ns", result.seal().getStartNs())
                .field("last_segment", result.seal().getLast())
                .field("uri", uri)
                .field("simulated", run.getSimulated())
                .field("mode", run.getSettings().getMode())
                .field("steps", result.steps().size())
                .field("kernels", result.total(RankTotals::kernels))
                .field("unattributed_kernels", result.total(RankTotals::unattributedKernels))
                .field("traced_timing_used", false);
            json.name("sources")
                .objects(
                    run.getSources(),
                    source ->
                        json.field("name", source.getName())
                            .field("format", source.getFormat())
                            .field("baseline", source.getBaseline()));
            json.name("devices")
                .objects(
                    run.getDevices(),
                    device ->
                        json.field("rank", device.getRank())
                            .field("ordinal", device.getOrdinal())
                            .field("name", device.getName())
                            .field("uuid", device.getUuid()));
            StageTotals.write(json, result);
            StepsJson.writeCaveats(json, result);
            json.field("files", files);
            if (workload != null) {
              workload.addToManifest(json, OWN_FIELDS);
            }
          });
    }
  }
}
