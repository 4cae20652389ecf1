package dev.stepline.analysis.sweep;

import org.jspecify.annotations.Nullable;

/**
 * The useful work of one iteration, and the least memory traffic that it needs, over all of its
 * GPUs. A multiply-add is two FLOPs.
 */
public record CaseCost(double flops, double bytes) {
  private static final int FLOAT_BYTES = 4;

  /** Null for a whole model, which its sizes alone do not describe. */
  public static @Nullable CaseCost of(Shape shape, DataType type) {
    return switch (shape.operation()) {
      case GEMM, LM_HEAD, MOE_GEMM, SHARDED_GEMM -> product(shape, type);
      case RMS_NORM, FUSED_ADD_RMS_NORM, ROPE, SILU_AND_MUL, SAMPLING ->
          byToken(shape, type.bytes());
      case PREFILL_ATTENTION, DECODE_ATTENTION -> attention(shape, type.bytes());
      case MLA_DECODE -> latentAttention(shape, type.bytes());
      case MOE, MOE_W13, MOE_W2 -> experts(shape, type);
      case BATCH_PREFILL, BATCH_DECODE -> null;
    };
  }

  /** Each GPU of a sharded product writes a whole output. What the links carry is left out. */
  private static CaseCost product(Shape shape, DataType type) {
    double m = shape.get(Dim.M);
    double n = shape.get(Dim.N);
    double k = shape.get(Dim.K);
    double outputs = shape.sizes().getOrDefault(Dim.GPUS, 1L) * m * n;
    return new CaseCost(2 * m * n * k, type.bytes() * (m + n) * k + type.outputBytes() * outputs);
  }

  private static CaseCost byToken(Shape shape, int size) {
    double m = shape.get(Dim.M);
    if (shape.operation() == Operation.ROPE) {
      double angles = m * shape.get(Dim.HEAD_DIM);
      double values = angles * (shape.get(Dim.Q_HEADS) + shape.get(Dim.KV_HEADS));
      return new CaseCost(3 * values, size * (2 * values + angles));
    }
    double row = shape.get(shape.operation().dims().get(1));
    return switch (shape.operation()) {
      case RMS_NORM -> new CaseCost(4 * m * row, size * (2 * m + 1) * row);
      case FUSED_ADD_RMS_NORM -> new CaseCost(5 * m * row, size * (4 * m + 1) * row);
      case SILU_AND_MUL -> new CaseCost(5 * m * row, size * 3 * m * row);
      default -> new CaseCost(5 * m * row, size * m * row + FLOAT_BYTES * m);
    };
  }

  private static CaseCost attention(Shape shape, int size) {
    boolean prefill = shape.operation() == Operation.PREFILL_ATTENTION;
    double window = shape.get(Dim.WINDOW);
    double pairs = 0;
    double queries = 0;
    double keys = 0;
    for (double length : shape.lengths()) {
      double seen = window == 0 ? length : Math.min(window, length);
      pairs += prefill ? seen * length - seen * (seen - 1) / 2 : seen;
      queries += prefill ? length : 1;
      keys += prefill ? length : seen;
    }
    double heads = shape.get(Dim.Q_HEADS);
    double width = shape.get(Dim.HEAD_DIM) + shape.get(Dim.V_DIM);
    return new CaseCost(
        2 * heads * width * pairs,
        size * width * (heads * queries + shape.get(Dim.KV_HEADS) * keys));
  }

  private static CaseCost latentAttention(Shape shape, int size) {
    double keys = (double) shape.get(Dim.BATCH) * shape.get(Dim.LENGTH);
    double cached = shape.get(Dim.LATENT) + shape.get(Dim.ROPE_DIM);
    double perQuery = shape.get(Dim.Q_HEADS) * (cached + shape.get(Dim.LATENT));
    return new CaseCost(
        2 * perQuery * keys, size * (perQuery * shape.get(Dim.BATCH) + cached * keys));
  }

  /** Whole, the layer need not write what passes between its two products. */
  private static CaseCost experts(Shape shape, DataType type) {
    double m = shape.get(Dim.M);
    double hidden = shape.get(Dim.HIDDEN);
    double width = shape.get(Dim.WIDTH);
    double rows = m * shape.get(Dim.TOP_K);
    double matrices = Math.min(rows, (double) shape.routedExperts()) * hidden * width;
    double product = 2 * rows * hidden * width;
    int in = type.bytes();
    int out = type.outputBytes();
    return switch (shape.operation()) {
      case MOE_W13 ->
          new CaseCost(2 * product, in * (m * hidden + 2 * matrices) + out * 2 * rows * width);
      case MOE_W2 -> new CaseCost(product, in * (rows * width + matrices) + out * rows * hidden);
      default ->
          new CaseCost(3 * product + 5 * rows * width, in * 3 * matrices + out * 2 * m * hidden);
    };
  }
}
