package dev.stepline.schemas;

/** What a finding blames. Findings carry the keys, so a reader can meet one that it lacks. */
public enum Cause {
  UNKNOWN,
  HOST_BOUND,
  HOST_STALLS,
  GRAPH_FALLBACK,
  RECOMPILING,
  PADDING,
  LONG_PREFILL,
  KV_PRESSURE,
  THROTTLING,
  SLOW_KERNEL,
  SWAPPED_KERNEL,
  SLOW_LAYERS,
  SLOW_COPIES,
  STRAGGLER,
  HUNG_RANK,
  SILENT_HOST,
  OWN_OVERHEAD;

  public String key() {
    return Keys.of(this);
  }

  /** In any letter case, with hyphens or underscores. */
  public static Cause of(String key) {
    return Keys.parse(Cause.class, key, "cause");
  }
}
