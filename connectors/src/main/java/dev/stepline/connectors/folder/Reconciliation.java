package dev.stepline.connectors.folder;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.stepline.connectors.result.RunResult;
import dev.stepline.connectors.result.StepFigures;
import dev.stepline.schemas.JsonOut;
import dev.stepline.schemas.Shapes;
import dev.stepline.schemas.avro.RunRecord;
import dev.stepline.schemas.avro.StageStep;
import dev.stepline.schemas.avro.StepTimeline;
import dev.stepline.schemas.avro.StepWork;
import dev.stepline.schemas.avro.WorkloadStep;
import java.io.IOException;
import java.io.OutputStream;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.stream.Collectors;
import org.apache.commons.math3.stat.descriptive.DescriptiveStatistics;
import org.jspecify.annotations.Nullable;

/** {@code reconcile.json} and {@code reconcile.csv}: the two timed stages side by side, by kind. */
final class Reconciliation {
  private static final List<String> STAGES = List.of("baseline", "profiled");

  /** vLLM's iteration log gives {@code elapsed_ms}. It is no step time, so it is never read. */
  private static final List<String> METRICS =
      List.of(
          "baseline_wall_ns",
          "baseline_elapsed_ms",
          "profiled_wall_ns",
          "profiled_elapsed_ms",
          "profiled_gpu_busy_ns",
          "profiled_cuda_api_ns",
          "profiled_other_host_ns",
          "corrected_wall_ns");

  private final RunRecord run;
  private final WorkloadFiles files;
  private final Map<String, Map<String, DescriptiveStatistics>> byKind = new LinkedHashMap<>();

  Reconciliation(RunResult result, WorkloadFiles files) {
    this.run = result.run();
    this.files = files;
    int rank = result.steps().stream().mapToInt(StepTimeline::getRank).min().orElse(0);
    Map<Long, WorkloadStep> facts = new HashMap<>();
    files.steps().stream()
        .filter(fact -> fact.getRank() == rank)
        .forEach(fact -> facts.put(fact.getStep(), fact));
    List.of("prefill", "decode").forEach(this::rowOf);
    result.steps().stream()
        .filter(step -> step.getRank() == rank)
        .forEach(step -> add(step, facts.get(step.getMark().getStep())));
  }

  private Map<String, DescriptiveStatistics> rowOf(String kind) {
    return byKind.computeIfAbsent(kind, unused -> new HashMap<>());
  }

  private static DescriptiveStatistics valuesOf(
      Map<String, DescriptiveStatistics> row, String metric) {
    return row.computeIfAbsent(metric, unused -> KindSummary.statistics());
  }

  private void add(StepTimeline step, @Nullable WorkloadStep fact) {
    Map<String, DescriptiveStatistics> row = rowOf(Shapes.kind(step.getMark().getShape()));
    Long apiNs = fact == null ? null : fact.getCudaApiNs();
    add(
        row,
        "baseline_wall_ns",
        fact == null ? StepFigures.baselineWallNs(step) : wallNs(fact.getBaseline()));
    add(
        row,
        "profiled_wall_ns",
        fact == null ? StepFigures.profiledWallNs(step) : wallNs(fact.getProfiled()));
    add(row, "profiled_gpu_busy_ns", StepFigures.ofWork(step, StepWork::getBusyNs));
    add(row, "profiled_cuda_api_ns", apiNs);
    add(row, "profiled_other_host_ns", KindSummary.less(StepFigures.profiledWallNs(step), apiNs));
    add(row, "corrected_wall_ns", step.getCorrection().getCorrectedWallNs());
  }

  private static @Nullable Long wallNs(@Nullable StageStep stage) {
    return stage == null ? null : stage.getWallNs();
  }

  private static void add(
      Map<String, DescriptiveStatistics> row, String metric, @Nullable Long value) {
    if (value != null) {
      valuesOf(row, metric).addValue(value.doubleValue());
    }
  }

  private List<Map<String, @Nullable Object>> table() {
    List<Map<String, @Nullable Object>> table = new ArrayList<>();
    byKind.forEach(
        (kind, row) -> {
          Map<String, @Nullable Object> cells = new LinkedHashMap<>();
          cells.put("kind", kind);
          for (String metric : METRICS) {
            DescriptiveStatistics values = valuesOf(row, metric);
            cells.put(metric + "_n", values.getN());
            cells.put(metric + "_mean", KindSummary.known(values.getMean()));
            cells.put(metric + "_p50", KindSummary.known(values.getPercentile(50)));
            cells.put(metric + "_p95", KindSummary.known(values.getPercentile(95)));
          }
          for (String metric : List.of("wall_ns", "elapsed_ms")) {
            DescriptiveStatistics baseline = valuesOf(row, "baseline_" + metric);
            DescriptiveStatistics profiled = valuesOf(row, "profiled_" + metric);
            addDelta(cells, metric + "_mean", baseline.getMean(), profiled.getMean());
            addDelta(
                cells, metric + "_p50", baseline.getPercentile(50), profiled.getPercentile(50));
          }
          table.add(cells);
        });
    return table;
  }

  private static void addDelta(
      Map<String, @Nullable Object> cells, String figure, double baseline, double profiled) {
    cells.put("delta_" + figure + "_ns", KindSummary.known(profiled - baseline));
    cells.put(
        "delta_" + figure + "_pct", KindSummary.known(100 * (profiled - baseline) / baseline));
  }

  void writeJson(OutputStream out) {
    List<String> stages =
        STAGES.stream()
            .filter(
                stage ->
                    byKind.values().stream()
                        .anyMatch(row -> valuesOf(row, stage + "_wall_ns").getN() > 0))
            .toList();
    try (JsonOut json = JsonOut.indented(out)) {
      json.object(
          () -> {
            json.field("format_version", RunFolder.FORMAT_VERSION)
                .field("run_name", run.getName())
                .field("phase", stages.size() == 1 ? stages.get(0) : "both");
            WorkloadFiles.copy(
                json,
                files.part("meta"),
                List.of(
                    "model",
                    "prompt",
                    "max_tokens",
                    "repeats",
                    "max_model_len",
                    "exec_mode",
                    "layerwise_nvtx"));
            json.name("diagnostics")
                .object(() -> stages.forEach(stage -> writeDiagnostics(json, stage)));
            json.name("table").objects(table(), cells -> cells.forEach(json::field));
          });
    }
  }

  private void writeDiagnostics(JsonOut json, String stage) {
    WorkloadFiles.writeWith(
        json.name(stage),
        files.part("diagnostics").path(stage),
        List.of(
            "iteration_count",
            "step_count",
            "iteration_step_mismatch",
            "clock_sampler_error",
            "clocks"));
  }

  /** No cell holds a user's text, so none needs quotes. */
  void writeCsv(OutputStream out) throws IOException {
    List<Map<String, @Nullable Object>> table = table();
    StringBuilder text = new StringBuilder(String.join(",", table.get(0).keySet())).append('\n');
    for (Map<String, @Nullable Object> cells : table) {
      text.append(
          cells.values().stream()
              .map(cell -> Objects.toString(cell, ""))
              .collect(Collectors.joining(",")));
      text.append('\n');
    }
    out.write(text.toString().getBytes(UTF_8));
  }
}
