package dev.stepline.producers.input;

import static java.util.Objects.requireNonNullElse;

import java.time.Duration;
import java.time.ZoneId;
import java.time.ZoneOffset;
import java.util.List;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * How to read files.
 *
 * @param stepRange host ranges whose name contains a match are the steps; null for the usual ones
 * @param smiColumns the {@code --query-gpu} list of an nvidia-smi log that has no header
 * @param smiZone the zone of nvidia-smi's timestamps, which name none
 * @param tablesProfiled whether the rows of a step table with no profiled column were profiled
 * @param searchPath where to look for {@code nsys}
 * @param run which run to read where there are several; null for the last in a file
 * @param stage the one stage of a pipeline to show; null for all
 * @param followQuiet when the last input is a tracer that is still writing, the silence that ends
 *     it
 */
public record ImportOptions(
    @Nullable Pattern stepRange,
    List<String> smiColumns,
    ZoneId smiZone,
    boolean tablesProfiled,
    String searchPath,
    @Nullable String run,
    @Nullable String stage,
    HostDetail hostDetail,
    @Nullable Duration followQuiet) {

  public static ImportOptions defaults() {
    return new ImportOptions(
        null,
        List.of(),
        ZoneOffset.UTC,
        false,
        requireNonNullElse(System.getenv("PATH"), ""),
        null,
        null,
        HostDetail.NONE,
        null);
  }

  public ImportOptions withStepRange(@Nullable Pattern pattern) {
    return new ImportOptions(
        pattern,
        smiColumns,
        smiZone,
        tablesProfiled,
        searchPath,
        run,
        stage,
        hostDetail,
        followQuiet);
  }

  public ImportOptions withSmi(List<String> columns, ZoneId zone) {
    return new ImportOptions(
        stepRange,
        List.copyOf(columns),
        zone,
        tablesProfiled,
        searchPath,
        run,
        stage,
        hostDetail,
        followQuiet);
  }

  public ImportOptions withTablesProfiled() {
    return new ImportOptions(
        stepRange, smiColumns, smiZone, true, searchPath, run, stage, hostDetail, followQuiet);
  }

  public ImportOptions withRun(@Nullable String id) {
    return new ImportOptions(
        stepRange,
        smiColumns,
        smiZone,
        tablesProfiled,
        searchPath,
        id,
        stage,
        hostDetail,
        followQuiet);
  }

  public ImportOptions withSearchPath(String folders) {
    return new ImportOptions(
        stepRange,
        smiColumns,
        smiZone,
        tablesProfiled,
        folders,
        run,
        stage,
        hostDetail,
        followQuiet);
  }

  public ImportOptions withStage(@Nullable String name) {
    return new ImportOptions(
        stepRange,
        smiColumns,
        smiZone,
        tablesProfiled,
        searchPath,
        run,
        name,
        hostDetail,
        followQuiet);
  }

  public ImportOptions withHostDetail(HostDetail detail) {
    return new ImportOptions(
        stepRange,
        smiColumns,
        smiZone,
        tablesProfiled,
        searchPath,
        run,
        stage,
        detail,
        followQuiet);
  }

  public ImportOptions withFollowQuiet(@Nullable Duration quiet) {
    return new ImportOptions(
        stepRange, smiColumns, smiZone, tablesProfiled, searchPath, run, stage, hostDetail, quiet);
  }
}
