package dev.stepline.schemas;

/**
 * The rules that give findings. Findings carry the keys, so a reader can meet one that it lacks.
 */
public enum RuleId {
  STEP_REGRESSION,
  STEP_STALLS,
  LONG_PREFILL,
  KV_PRESSURE,
  GRAPH_SIZES,
  HUNG_RANK,
  SILENT_HOST,
  GPU_IDLE,
  PROFILER_DISTORTION,
  INCOMPLETE_CAPTURE,
  DOMINANT_KERNEL,
  UNCOALESCED_ACCESS,
  WARP_DIVERGENCE,
  LOCAL_MEMORY_SPILLS,
  GEMM_WITHOUT_TENSOR_CORES,
  OVERHEAD_BUDGET,
  CLOCK_SKEW,
  ANALYSIS_FAILED,
  SLA,
  FAILED_REQUESTS,
  FIRST_TOKEN,
  LATENCY_SPREAD,
  SLOW_DECODE,
  BATCHING,
  LOW_THROUGHPUT,
  PHASE_SPLIT,
  CONTEXT_SCALING,
  TOKEN_COST,
  LOAD_SCALING,
  PARETO_FRONT,
  BACKENDS,
  SLOW_REQUESTS,
  GPU_UTILIZATION,
  GPU_THERMAL,
  MULTI_GPU,
  ENERGY,
  ROOFLINE,
  KV_CACHE,
  KV_GROWTH;

  public String key() {
    return Keys.of(this);
  }

  /** In any letter case, with hyphens or underscores. */
  public static RuleId of(String key) {
    return Keys.parse(RuleId.class, key, "rule");
  }
}
