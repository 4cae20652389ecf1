package dev.stepline.analysis.settings;

import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.RuleId;
import dev.stepline.schemas.Text;
import java.math.BigDecimal;

/** The figures of the rules that users can set. Each rule's class says how it uses them. */
public enum Threshold {
  REGRESSION_SLOWER(RuleId.STEP_REGRESSION, "slower", Unit.SHARE, 0.08, 0.01, 0.3),
  REGRESSION_CRITICAL(RuleId.STEP_REGRESSION, "critical", Unit.SHARE, 0.5, 0.01, 100),
  REGRESSION_STEPS(RuleId.STEP_REGRESSION, "steps", Unit.NUMBER, 256, 64, 512),
  REGRESSION_CAPTURE_EVERY(
      RuleId.STEP_REGRESSION, "capture-every", Unit.NANOSECONDS, 20e9, 0, 86_400e9),
  STALL_FACTOR(RuleId.STEP_STALLS, "factor", Unit.NUMBER, 3, 1.5, 1000),
  STALL_LOST(RuleId.STEP_STALLS, "lost", Unit.SHARE, 0.07, 0.001, 10),
  PREFILL_FACTOR(RuleId.LONG_PREFILL, "factor", Unit.NUMBER, 4, 1.5, 1000),
  PREFILL_LOST(RuleId.LONG_PREFILL, "lost", Unit.SHARE, 0.06, 0.001, 10),
  PREEMPTIONS(RuleId.KV_PRESSURE, "preemptions", Unit.NUMBER, 3, 1, 1e6),
  GRAPH_LOST(RuleId.GRAPH_SIZES, "lost", Unit.SHARE, 0.05, 0.001, 10),
  HUNG_AFTER(RuleId.HUNG_RANK, "after", Unit.NANOSECONDS, 15e9, 3e9, 86_400e9),
  UNCOALESCED_FACTOR(RuleId.UNCOALESCED_ACCESS, "factor", Unit.NUMBER, 2, 1.1, 32),
  LANE_USE(RuleId.WARP_DIVERGENCE, "active", Unit.SHARE, 0.6, 0.01, 1),
  SPILL_SHARE(RuleId.LOCAL_MEMORY_SPILLS, "share", Unit.SHARE, 0.01, 0.0001, 1),
  GPU_IDLE(RuleId.GPU_IDLE, "idle", Unit.SHARE, 0.25, 0.01, 1),
  DISTORTION(RuleId.PROFILER_DISTORTION, "longer", Unit.SHARE, 0.05, 0.001, 10),
  DOMINANT_KERNEL(RuleId.DOMINANT_KERNEL, "share", Unit.SHARE, 0.2, 0.1, 1),
  FAILED_WARNING(RuleId.FAILED_REQUESTS, "warning", Unit.SHARE, 0.01, 0, 1),
  FAILED_CRITICAL(RuleId.FAILED_REQUESTS, "critical", Unit.SHARE, 0.1, 0, 1),
  FIRST_TOKEN_WARNING(RuleId.FIRST_TOKEN, "warning", Unit.NANOSECONDS, 0.5e9, 0, 3600e9),
  FIRST_TOKEN_CRITICAL(RuleId.FIRST_TOKEN, "critical", Unit.NANOSECONDS, 2e9, 0, 3600e9),
  FIRST_TOKEN_TAIL(RuleId.FIRST_TOKEN, "tail", Unit.NUMBER, 5, 1, 1000),
  LATENCY_TAIL(RuleId.LATENCY_SPREAD, "tail", Unit.NUMBER, 5, 1, 1000),
  DECODE_PER_TOKEN(RuleId.SLOW_DECODE, "per-token", Unit.NANOSECONDS, 0.1e9, 0, 3600e9),
  DECODE_TAIL(RuleId.SLOW_DECODE, "tail", Unit.NUMBER, 4, 1, 1000),
  BATCHING_DECODING(RuleId.BATCHING, "decoding", Unit.SHARE, 0.5, 0, 1),
  BATCHING_REQUESTS(RuleId.BATCHING, "requests-per-second", Unit.NUMBER, 2, 0, 1e6),
  LEAST_THROUGHPUT(RuleId.LOW_THROUGHPUT, "tokens-per-second", Unit.NUMBER, 10, 0, 1e9),
  PREFILL_HIGH(RuleId.PHASE_SPLIT, "high", Unit.SHARE, 0.5, 0, 1),
  PREFILL_LOW(RuleId.PHASE_SPLIT, "low", Unit.SHARE, 0.1, 0, 1),
  CONTEXT_FACTOR(RuleId.CONTEXT_SCALING, "factor", Unit.NUMBER, 1.5, 1, 1000),
  TOKEN_COST(RuleId.TOKEN_COST, "usd-per-million", Unit.NUMBER, 10, 0, 1e6),
  REQUESTS_HELD_UP(RuleId.SLOW_REQUESTS, "held-up", Unit.SHARE, 0.2, 0.01, 1),
  UTILIZATION_WARNING(RuleId.GPU_UTILIZATION, "warning", Unit.SHARE, 0.7, 0, 1),
  UTILIZATION_CRITICAL(RuleId.GPU_UTILIZATION, "critical", Unit.SHARE, 0.4, 0, 1),
  UTILIZATION_SATURATED(RuleId.GPU_UTILIZATION, "saturated", Unit.SHARE, 0.95, 0, 1),
  THROTTLED_INFO(RuleId.GPU_THERMAL, "info", Unit.SHARE, 0.1, 0, 1),
  THROTTLED_WARNING(RuleId.GPU_THERMAL, "warning", Unit.SHARE, 0.3, 0, 1),
  THERMAL_HEADROOM(RuleId.GPU_THERMAL, "headroom-celsius", Unit.NUMBER, 5, 0, 100),
  GPU_IMBALANCE(RuleId.MULTI_GPU, "imbalance", Unit.SHARE, 0.2, 0.01, 1),
  POWER_HEADROOM(RuleId.ENERGY, "power-headroom", Unit.SHARE, 0.3, 0, 1),
  ROOFLINE_LOW(RuleId.ROOFLINE, "low", Unit.SHARE, 0.3, 0, 1),
  KV_FULL(RuleId.KV_CACHE, "full", Unit.SHARE, 0.95, 0, 1),
  KV_SPARE(RuleId.KV_CACHE, "spare", Unit.SHARE, 0.5, 0, 1),
  KV_GROWTH_INFO(RuleId.KV_GROWTH, "info", Unit.SHARE, 0.8, 0, 1),
  KV_GROWTH_WARNING(RuleId.KV_GROWTH, "warning", Unit.SHARE, 0.9, 0, 1);

  /** What a threshold counts. */
  public enum Unit {
    SHARE,
    NUMBER,
    NANOSECONDS
  }

  private final String key;
  private final Unit unit;
  private final double usual;
  private final double least;
  private final double most;

  Threshold(RuleId rule, String name, Unit unit, double usual, double least, double most) {
    this.key = rule.key() + "." + name;
    this.unit = unit;
    this.usual = usual;
    this.least = least;
    this.most = most;
  }

  public String key() {
    return key;
  }

  public Unit unit() {
    return unit;
  }

  double usual() {
    return usual;
  }

  /** Throws {@link BadInputException} for a value out of its range. */
  public void check(double value) {
    if (!(value >= least && value <= most)) {
      throw new BadInputException(
          key + " must be from " + describe(least) + " to " + describe(most));
    }
  }

  private String describe(double value) {
    return switch (unit) {
      case SHARE -> Text.percent(value);
      case NUMBER -> BigDecimal.valueOf(value).stripTrailingZeros().toPlainString();
      case NANOSECONDS -> Text.number(Math.round(value / 1e9)) + "s";
    };
  }
}
