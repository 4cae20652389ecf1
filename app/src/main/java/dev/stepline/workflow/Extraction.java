package dev.stepline.workflow;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import dev.stepline.analysis.yardstick.CaseIds;
import dev.stepline.analysis.yardstick.SoloResult;
import dev.stepline.analysis.yardstick.SoloRow;
import dev.stepline.analysis.yardstick.SoloTable;
import dev.stepline.connectors.storage.S3Options;
import dev.stepline.connectors.storage.Storage;
import dev.stepline.connectors.yardstick.SmallFiles;
import dev.stepline.connectors.yardstick.YardstickStore;
import dev.stepline.schemas.Progress;
import dev.stepline.schemas.Text;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** The Java API of {@code stepline operators extract}. */
public final class Extraction {
  private final S3Options s3;
  private final Progress progress;

  /**
   * What the files may not say, and where results are kept.
   *
   * @param gpu for files that do not name theirs
   * @param caseId the case of a Nsight Compute CSV that has no NVTX range of one
   * @param store a yardstick: it gives calibrations, and takes the results that can serve as one
   */
  public record Options(@Nullable String gpu, @Nullable String caseId, @Nullable String store) {
    public static final Options DEFAULTS = new Options(null, null, null);
  }

  public Extraction(S3Options s3, Progress progress) {
    this.s3 = s3;
    this.progress = progress;
  }

  /** Each input is a sweep's folder, a trace, a CSV of Nsight Compute, or a folder of these. */
  public SoloTable extract(List<Path> inputs, Options options) {
    ExtractedFiles read =
        new ExtractedFiles(
            options.gpu(),
            options.caseId() == null ? null : CaseIds.parse(options.caseId()),
            progress);
    if (options.store() == null) {
      read.addAll(inputs);
      return SoloTable.of(read.results(), gpu -> null, read.skipped(), read.notices());
    }
    try (YardstickStore store = new YardstickStore(options.store(), s3)) {
      store.requireWritable();
      read.addAll(inputs);
      SoloTable table =
          SoloTable.of(read.results(), store::calibration, read.skipped(), read.notices());
      return new SoloTable(
          table.rows(),
          table.skipped(),
          Stream.concat(table.notices().stream(), keep(table.rows(), store).stream()).toList());
    }
  }

  /** Says what it stored, and what not. */
  private static List<String> keep(List<SoloRow> rows, YardstickStore store) {
    Map<String, List<SoloResult>> byGpu = new TreeMap<>();
    Map<String, Long> unfit = new TreeMap<>();
    for (SoloRow row : rows) {
      SoloResult result = row.result();
      String why = result.whyNoYardstick();
      if (why == null && !row.isOverPeak()) {
        byGpu
            .computeIfAbsent(requireNonNull(result.machine()).name(), gpu -> new ArrayList<>())
            .add(result);
      } else {
        unfit.merge(requireNonNullElse(why, "beat the GPU's peaks"), 1L, Long::sum);
      }
    }
    List<String> notices = new ArrayList<>();
    byGpu.forEach(
        (gpu, results) ->
            notices.add(
                "Stored "
                    + Text.count(results.size(), "result")
                    + " in "
                    + store.store(gpu, results, SoloResult::writeStored)
                    + "."));
    unfit.forEach(
        (why, count) ->
            notices.add("Not stored: " + Text.count(count, "result") + " that " + why + "."));
    return notices;
  }

  /** Writes these files in a folder or on S3, and returns where the named one is. */
  public String write(String location, Map<String, byte[]> files, String named) {
    try (Storage folder = Storage.at(location, s3)) {
      folder.requireWritable();
      SmallFiles.store(folder, files);
      return folder.locationOf(named);
    }
  }
}
