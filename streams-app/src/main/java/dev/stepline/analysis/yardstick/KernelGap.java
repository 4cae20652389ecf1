package dev.stepline.analysis.yardstick;

import static java.util.Objects.requireNonNull;

import dev.stepline.analysis.sweep.DataType;
import dev.stepline.analysis.sweep.Operation;
import dev.stepline.analysis.sweep.Shape;
import dev.stepline.analysis.sweep.SweepCase;
import dev.stepline.schemas.Text;
import java.util.LinkedHashMap;
import java.util.Locale;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * The calls of one kernel at one shape in a pass, against the same operator alone.
 *
 * @param role the layer's name for it, or else its operation or category
 * @param kernel null when it stands for kernels of several names that are not compared
 * @param liveNs the median of one call
 * @param alone null, as is its time, when it is not compared
 * @param exact the shape alone is the same, and nothing of the live one is averaged
 */
public record KernelGap(
    String role,
    @Nullable String kernel,
    @Nullable Shape shape,
    @Nullable DataType type,
    @Nullable ShapeSource source,
    int calls,
    long totalNs,
    double liveNs,
    @Nullable SoloResult alone,
    @Nullable Double aloneNs,
    boolean exact,
    @Nullable String whyNot) {
  public @Nullable Double ratio() {
    return aloneNs == null ? null : liveNs / aloneNs;
  }

  /** In one pass, if every call took its time alone. */
  public @Nullable Long winNs() {
    return aloneNs == null ? null : Math.round(calls * Math.max(0, liveNs - aloneNs));
  }

  /** If it is, the time is lost to its surroundings; if not, another kernel is faster. */
  public @Nullable Boolean isSameKernel() {
    String own = alone == null ? null : alone.kernel();
    return own == null ? null : own.equals(kernel);
  }

  /** Only for one that is compared. */
  public String sentence() {
    Shape live = requireNonNull(shape);
    SweepCase best = requireNonNull(requireNonNull(alone).sweepCase());
    return String.format(
        Locale.ROOT,
        "%s (%s) takes %s%.1f times what it takes alone at %s: %s against %s%s.",
        live.operation() != Operation.GEMM
            ? "The operator " + live.operation().key()
            : role.equals(Operation.GEMM.key()) ? "This GEMM" : "The GEMM " + role,
        live.text(),
        exact ? "" : "about ",
        ratio(),
        best.shape().sizes().equals(live.sizes()) ? "the same shape" : "a near shape",
        Text.duration(Math.round(liveNs)),
        Text.duration(Math.round(requireNonNull(aloneNs))),
        Boolean.TRUE.equals(isSameKernel())
            ? " for the same kernel"
            : " with the " + best.backend().key() + " back end");
  }

  /** By the names that JSON and CSV give them. */
  public Map<String, @Nullable Object> fields() {
    SweepCase best = alone == null ? null : alone.sweepCase();
    Map<String, @Nullable Object> fields = new LinkedHashMap<>();
    fields.put("role", role);
    fields.put("operator", shape == null ? null : shape.operation());
    fields.put("dtype", type);
    fields.put("shape", shape == null ? null : shape.text());
    fields.put("shape_from", source);
    fields.put("calls", calls);
    fields.put("total_ns", totalNs);
    fields.put("live_ns", kernel == null ? null : Math.round(liveNs));
    fields.put("alone_ns", aloneNs == null ? null : Math.round(aloneNs));
    fields.put("ratio", aloneNs == null ? null : Math.round(1000 * liveNs / aloneNs) / 1000.0);
    fields.put("win_ns", winNs());
    fields.put("exact", alone == null ? null : exact);
    fields.put("alone_spread", alone == null ? null : alone.timeNs().range());
    fields.put("alone_shape", best == null ? null : best.shape().text());
    fields.put("alone_backend", best == null ? null : best.backend());
    fields.put("same_kernel", isSameKernel());
    fields.put("why_not", whyNot);
    fields.put("kernel", kernel);
    fields.put("alone_kernel", alone == null ? null : alone.kernel());
    return fields;
  }
}
