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
  DOMINANT_KERNEL(RuleId.DOMINANT_KERNEL, "share", Unit.SHARE, 0.2, 0.1, 1);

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
