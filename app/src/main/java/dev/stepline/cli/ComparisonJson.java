package dev.stepline.cli;

import dev.stepline.analysis.compare.Change;
import dev.stepline.analysis.compare.Comparison;
import dev.stepline.analysis.compare.Gate;
import dev.stepline.analysis.compare.LayerChanges;
import dev.stepline.analysis.compare.Measure;
import dev.stepline.analysis.compare.ShapeKey;
import dev.stepline.analysis.layers.KernelGroup;
import dev.stepline.analysis.places.Place;
import dev.stepline.schemas.JsonOut;
import dev.stepline.workflow.Comparisons;
import java.io.OutputStream;
import java.util.Objects;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** The JSON of {@code compare --json}. */
final class ComparisonJson {
  private static final int KERNELS_PER_PART = 5;

  private final JsonOut json;

  private ComparisonJson(JsonOut json) {
    this.json = json;
  }

  static void write(Comparisons.Result result, @Nullable Gate gate, OutputStream out) {
    try (JsonOut json = JsonOut.indented(out)) {
      json.object(() -> new ComparisonJson(json).fields(result, gate));
    }
  }

  private void fields(Comparisons.Result result, @Nullable Gate gate) {
    Comparison comparison = result.comparison();
    optional("gate", gate, this::gate);
    json.name("a").object(() -> source(result.a())).name("b").object(() -> source(result.b()));
    optional("period", comparison.period(), this::measure);
    optional("kernel_time", comparison.kernelTime(), this::measure);
    optional("layers", comparison.layers(), this::layers);
    json.name("only_in_a")
        .object(() -> unshared(comparison.onlyA()))
        .name("only_in_b")
        .object(() -> unshared(comparison.onlyB()))
        .field("notices", result.notices());
  }

  private <T> void optional(String name, @Nullable T value, Consumer<T> fields) {
    if (value == null) {
      json.field(name, null);
    } else {
      json.name(name).object(() -> fields.accept(value));
    }
  }

  private void gate(Gate gate) {
    json.field("passed", gate.passed())
        .field("verdict", gate.verdict())
        .field("limit", gate.limit())
        .field("confident", gate.confident())
        .field("reasons", gate.reasons())
        .field("kernel", gate.kernel());
  }

  private void source(Comparisons.Source source) {
    json.field("run", source.run().getRunId())
        .field("simulated", source.run().getSimulated())
        .field("range", Objects.toString(source.range(), null))
        .field("steps", source.steps())
        .field("start_ns", source.startNs())
        .field("end_ns", source.endNs());
  }

  private void measure(Measure measure) {
    json.field("basis", measure.basis())
        .field("coverage_a", measure.coverageA())
        .field("coverage_b", measure.coverageB());
    figures(measure.overall(), Integer.MAX_VALUE);
    optional("with_stalls", measure.withStalls(), scope -> figures(scope, 0));
    json.name("kinds")
        .objects(measure.kinds(), this::part)
        .name("shapes")
        .objects(measure.shapes(), this::part);
  }

  private void part(Measure.Scope scope) {
    json.field("name", scope.name());
    if (scope.shape() != null) {
      shape(scope.shape());
    }
    json.field("time_share", scope.timeShare());
    figures(scope, KERNELS_PER_PART);
  }

  private void shape(ShapeKey shape) {
    json.field("kind", shape.kind())
        .field("prefill_tokens", shape.prefillTokens())
        .field("max_prefill_tokens", shape.mostPrefillTokens())
        .field("tokens", shape.tokens())
        .field("max_tokens", shape.mostTokens())
        .field("decode_tokens", shape.decodeTokens())
        .field("requests", shape.requests())
        .field("new_requests", shape.newRequests());
  }

  private void figures(Measure.Scope scope, int mostKernels) {
    Change change = scope.change();
    Change.Interval interval = change.interval();
    json.field("count_a", change.countA())
        .field("count_b", change.countB())
        .field("a_ns", Math.round(change.typicalANs()))
        .field("b_ns", Math.round(change.typicalBNs()))
        .field("change", change.share())
        .field("change_low", interval == null ? null : interval.low())
        .field("change_high", interval == null ? null : interval.high())
        .field("confidence", interval == null ? null : interval.confidence())
        .field("verdict", change.verdict().replace(' ', '_'));
    if (!scope.kernels().isEmpty()) {
      json.name("kernels")
          .objects(
              scope.kernels().stream().limit(mostKernels).toList(),
              kernel ->
                  json.field("name", kernel.name())
                      .field("a_ns", Math.round(kernel.aNs()))
                      .field("b_ns", Math.round(kernel.bNs()))
                      .field("added_ns", Math.round(kernel.addedNs()))
                      .field("change", kernel.share())
                      .field("calls_a", kernel.callsA())
                      .field("calls_b", kernel.callsB()));
    }
  }

  private void layers(LayerChanges changes) {
    json.field("count", changes.layers());
    optional("place", changes.standout(), this::standout);
    json.name("parts")
        .objects(
            changes.parts(),
            part ->
                json.field("extent", part.extent())
                    .field("kind", part.kind())
                    .field("layer_count", part.layers())
                    .field("group", part.group().key())
                    .field("a_ns", Math.round(part.aNs()))
                    .field("b_ns", Math.round(part.bNs()))
                    .field("added_ns", Math.round(part.addedNs()))
                    .field("change", part.share()));
  }

  private void standout(LayerChanges.Standout standout) {
    Place place = standout.place();
    KernelGroup group = place.group();
    Change.Interval interval = standout.interval();
    json.field("name", place.describe())
        .field("extent", place.extent())
        .field("kind", place.kind())
        .field("group", group == null ? null : group.key())
        .field("layer", place.layer())
        .field("layers", place.layers())
        .field("a_ns", Math.round(standout.aNs()))
        .field("b_ns", Math.round(standout.bNs()))
        .field("change", standout.share())
        .field("change_low", interval == null ? null : interval.low())
        .field("change_high", interval == null ? null : interval.high())
        .field("confidence", interval == null ? null : interval.confidence());
  }

  private void unshared(Comparison.Unshared unshared) {
    json.name("shapes")
        .objects(
            unshared.shapes(),
            lone -> {
              json.field("name", lone.shape().describe());
              shape(lone.shape());
              json.field("steps", lone.steps())
                  .field("mean_period_ns", Math.round(lone.meanPeriodNs()));
            });
    json.name("kernels")
        .objects(
            unshared.kernels(),
            kernel ->
                json.field("name", kernel.name())
                    .field("count", kernel.count())
                    .field("kernel_ns", kernel.totalNs()));
  }
}
