package dev.stepline.cli;

import static java.util.Objects.requireNonNull;

import dev.stepline.analysis.layers.KernelGroup;
import dev.stepline.analysis.layers.KernelNames;
import dev.stepline.analysis.layers.ModelLayers;
import dev.stepline.analysis.passes.KernelPair;
import dev.stepline.analysis.passes.ModelPass;
import dev.stepline.analysis.passes.PassBreakdown;
import dev.stepline.analysis.passes.PassRow;
import dev.stepline.analysis.passes.PlacedWork;
import dev.stepline.analysis.passes.RankLayers;
import dev.stepline.analysis.passes.TimeByCategory;
import dev.stepline.analysis.yardstick.KernelGaps;
import dev.stepline.schemas.GpuOp;
import dev.stepline.schemas.JsonOut;
import dev.stepline.workflow.LayerReport;
import java.io.PrintStream;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Writes the tables of {@code layers} as JSON or CSV. */
final class LayerExport {
  private final LayerReport report;
  private final RankLayers rank;
  private final @Nullable PassBreakdown breakdown;
  private final @Nullable PassRow layer;
  private final @Nullable PassRow other;
  private final @Nullable KernelGaps gaps;

  /** One piece of work, by its place in its row. */
  private record Work(PassRow row, int place) {
    PlacedWork placed() {
      return row.work().get(place);
    }

    GpuOp op() {
      return placed().op();
    }
  }

  LayerExport(
      LayerReport report,
      @Nullable PassRow layer,
      @Nullable PassRow other,
      @Nullable KernelGaps gaps) {
    this.gaps = gaps;
    this.report = report;
    this.rank = report.shown();
    this.breakdown = report.breakdown();
    this.layer = layer;
    this.other = other;
  }

  void csv(LayersCommand.Table table, PrintStream out) {
    switch (table) {
      case PASSES -> passColumns().printCsv(passNumbers(), out);
      case LAYERS ->
          rowColumns()
              .printCsv(
                  Stream.concat(
                          rows().stream(), Stream.ofNullable(breakdown).map(PassBreakdown::between))
                      .toList(),
                  out);
      case YARDSTICK -> YardstickPrinter.csv(requireNonNull(gaps), out);
      case KINDS -> kindColumns().printCsv(kinds(), out);
      case KERNELS -> {
        if (layer != null && other != null) {
          pairColumns().printCsv(KernelPair.of(layer, other), out);
        } else {
          workColumns()
              .printCsv(
                  (layer == null ? rows() : List.of(layer))
                      .stream().flatMap(row -> workOf(row).stream()).toList(),
                  out);
        }
      }
    }
  }

  void json(PrintStream out) {
    try (JsonOut json = JsonOut.indented(out)) {
      json.object(
          () -> {
            json.field("run", report.run().run().getRunId())
                .field("simulated", report.run().run().getSimulated());
            rankColumns().writeFields(json, rank);
            writeEvidence(json);
            rankColumns().writeObjects(json.name("ranks"), report.ranks());
            passColumns().writeObjects(json.name("passes"), passNumbers());
            writePass(json);
            json.name("layers")
                .objects(
                    rows().stream().filter(row -> row.layer() != null).toList(),
                    row -> writeRow(json, row));
            json.name("kinds")
                .objects(
                    kinds(),
                    kind -> {
                      kindColumns().writeFields(json, kind);
                      writeCategories(json, kind.byCategory());
                    });
            writeLayers(json);
            Stream.ofNullable(gaps)
                .forEach(known -> json.name("yardstick").object(() -> known.writeFields(json)));
            json.field("notices", report.run().notices());
          });
    }
  }

  private void writeEvidence(JsonOut json) {
    ModelLayers config = report.config();
    json.field("config_layer_count", config == null ? null : config.count());
    json.name("model")
        .object(
            () -> Stream.ofNullable(config).forEach(known -> known.summary().forEach(json::field)));
    json.name("anchors")
        .objects(
            report.anchors(),
            anchor -> json.field("kernel", anchor.part()).field("count", anchor.count()));
    json.field("uncategorised_share", report.byCategory().share(KernelGroup.UNCATEGORISED));
    json.name("uncategorised")
        .objects(
            report.uncategorised(),
            kernel -> json.field("name", kernel.getKey()).field("kernel_ns", kernel.getValue()));
  }

  private void writePass(JsonOut json) {
    PassBreakdown shown = breakdown;
    if (shown == null) {
      Stream.of("pass", "before", "after").forEach(name -> json.field(name, null));
      return;
    }
    json.name("pass")
        .object(
            () -> {
              passColumns().writeFields(json, requireNonNull(report.passNumber()));
              json.field("between_ns", shown.betweenNs())
                  .field("corrected_wall_ns", shown.correctedWallNs())
                  .field("corrected_between_ns", shown.correctedBetweenNs());
            });
    json.name("before").object(() -> writeRow(json, shown.rows().get(0)));
    json.name("after").object(() -> writeRow(json, shown.rows().get(shown.rows().size() - 1)));
  }

  private void writeLayers(JsonOut json) {
    PassRow one = layer;
    PassRow two = other;
    if (one != null) {
      json.name("layer").object(() -> writeWithWork(json, one));
    }
    if (one != null && two != null) {
      json.name("compared_layer").object(() -> writeWithWork(json, two));
      pairColumns().writeObjects(json.name("kernel_diff"), KernelPair.of(one, two));
    }
  }

  private void writeWithWork(JsonOut json, PassRow row) {
    writeRow(json, row);
    workColumns().writeObjects(json.name("work"), workOf(row));
  }

  private void writeRow(JsonOut json, PassRow row) {
    rowColumns().writeFields(json, row);
    writeCategories(json, row.byCategory());
  }

  private static void writeCategories(JsonOut json, TimeByCategory time) {
    json.name("categories")
        .objects(
            time.entries(),
            entry ->
                json.field("group", entry.category().group())
                    .field("category", entry.category().key())
                    .field("kernels", entry.kernels())
                    .field("kernel_ns", entry.kernelNs()));
  }

  private List<Integer> passNumbers() {
    return IntStream.range(0, rank.passes().size()).boxed().toList();
  }

  private List<PassRow> rows() {
    return breakdown == null ? List.of() : breakdown.rows();
  }

  private List<PassBreakdown.Kind> kinds() {
    return breakdown == null ? List.of() : breakdown.kinds();
  }

  private static List<Work> workOf(PassRow row) {
    return IntStream.range(0, row.work().size()).mapToObj(place -> new Work(row, place)).toList();
  }

  private Columns<RankLayers> rankColumns() {
    return new Columns<RankLayers>()
        .add("rank", RankLayers::rank)
        .add("stage", each -> report.stageOf(each.rank()))
        .add("layer_count", RankLayers::count)
        .add("certainty", RankLayers::certainty)
        .add("doubts", RankLayers::doubts)
        .add("pass_count", each -> each.passes().size());
  }

  private Columns<Integer> passColumns() {
    List<ModelPass> passes = rank.passes();
    return new Columns<Integer>()
        .add("pass", number -> number)
        .add("step", number -> passes.get(number).step())
        .add("segment", number -> passes.get(number).segment())
        .add("layer_count", number -> passes.get(number).layers())
        .add("state", rank::state)
        .add("doubt", number -> passes.get(number).doubt())
        .add("wall_ns", number -> passes.get(number).wallNs())
        .add("kernel_ns", number -> passes.get(number).kernelNs())
        .add("kernels", number -> passes.get(number).kernels())
        .add("untimed_kernels", number -> passes.get(number).untimedKernels())
        .add("layers_wall_ns", number -> passes.get(number).layersWallNs())
        .add("first_layer_wall_ns", number -> passes.get(number).firstLayerWallNs())
        .add("start_ns", number -> passes.get(number).startNs())
        .add("end_ns", number -> passes.get(number).endNs())
        .add("perfetto_file", number -> report.originOf(passes.get(number)).file())
        .add(
            "perfetto_start_ns",
            number -> inPerfetto(passes.get(number), passes.get(number).startNs()))
        .add(
            "perfetto_end_ns", number -> inPerfetto(passes.get(number), passes.get(number).endNs()))
        .add("run_trace_origin_ns", number -> report.runOriginOf(passes.get(number)).zeroNs());
  }

  private Columns<PassRow> rowColumns() {
    Columns<PassRow> columns =
        new Columns<PassRow>()
            .add("layer", PassRow::layer)
            .add("kind", PassRow::kind)
            .add("compress_ratio", this::compressRatio)
            .add("wall_ns", PassRow::wallNs)
            .add("corrected_wall_ns", PassRow::correctedWallNs)
            .add("kernel_ns", row -> row.byCategory().kernelNs())
            .add("kernels", row -> row.byCategory().kernels())
            .add("all_reduces", row -> row.byCategory().allReduces())
            .add("start_ns", PassRow::startNs)
            .add("end_ns", PassRow::endNs)
            .add(
                "perfetto_start_ns",
                row -> inPerfetto(requireNonNull(breakdown).pass(), row.startNs()))
            .add(
                "perfetto_end_ns",
                row -> inPerfetto(requireNonNull(breakdown).pass(), row.endNs()));
    for (KernelGroup group : KernelGroup.values()) {
      columns.add(group.key() + "_ns", row -> row.byCategory().kernelNs(group));
    }
    return columns;
  }

  private @Nullable Long compressRatio(PassRow row) {
    ModelLayers config = report.config();
    Integer number = row.layer();
    return number == null
            || config == null
            || config.compressRatios().size() != requireNonNull(breakdown).pass().layers()
        ? null
        : config.compressRatios().get(number);
  }

  private static Columns<PassBreakdown.Kind> kindColumns() {
    Columns<PassBreakdown.Kind> columns =
        new Columns<PassBreakdown.Kind>()
            .add("kind", PassBreakdown.Kind::name)
            .add("layers", kind -> kind.layers().stream().map(PassRow::layer).toList())
            .add("mean_wall_ns", kind -> Math.round(kind.wallsNs().getAverage()))
            .add("least_wall_ns", kind -> kind.wallsNs().getMin())
            .add("most_wall_ns", kind -> kind.wallsNs().getMax())
            .add("mean_kernel_ns", kind -> kind.byCategory().kernelNs() / kind.layers().size());
    for (KernelGroup group : KernelGroup.values()) {
      columns.add(group.key() + "_share", kind -> kind.byCategory().share(group));
    }
    return columns;
  }

  private static Columns<Work> workColumns() {
    return new Columns<Work>()
        .add("layer", work -> work.row().layer())
        .add("kind", work -> work.row().kind())
        .add("order", Work::place)
        .add("half", work -> work.row().half(work.place()))
        .add("type", work -> work.op().kind())
        .add("group", work -> work.placed().category().group())
        .add("category", work -> work.placed().category().key())
        .add("duration_ns", work -> work.op().timed() ? work.op().durationNs() : null)
        .add("start_ns", work -> work.op().timed() ? work.op().startNs() : null)
        .add("stream", work -> work.op().stream())
        .add("operator", work -> work.op().operator())
        .add("input_dims", work -> work.op().inputDims())
        .add("simplified_name", work -> KernelNames.simplified(work.op().name()))
        .add("name", work -> work.op().name());
  }

  private static Columns<KernelPair> pairColumns() {
    return new Columns<KernelPair>()
        .add(
            "in",
            pair ->
                pair.otherCount() == 0 ? "layer" : pair.count() == 0 ? "compared_layer" : "both")
        .add("category", pair -> pair.category().key())
        .add("count", KernelPair::count)
        .add("kernel_ns", KernelPair::kernelNs)
        .add("compared_count", KernelPair::otherCount)
        .add("compared_kernel_ns", KernelPair::otherKernelNs)
        .add("name", KernelPair::name);
  }

  private @Nullable Long inPerfetto(ModelPass pass, @Nullable Long timeNs) {
    return timeNs == null ? null : timeNs - report.originOf(pass).zeroNs();
  }
}
