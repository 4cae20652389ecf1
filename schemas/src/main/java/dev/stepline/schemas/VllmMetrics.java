package dev.stepline.schemas;

import java.util.Set;

/** The series of vLLM's {@code /metrics} that the analysis reads. */
public final class VllmMetrics {
  public static final String KV_USAGE = "vllm:kv_cache_usage_perc";
  public static final String WAITING = "vllm:num_requests_waiting";
  public static final String PREEMPTIONS = "vllm:num_preemptions_total";
  public static final String FINISHED = "vllm:request_success_total";
  public static final String FIRST_TOKEN_SECONDS = "vllm:time_to_first_token_seconds_sum";
  public static final String FIRST_TOKENS = "vllm:time_to_first_token_seconds_count";
  public static final String TOKEN_GAP_SECONDS = "vllm:inter_token_latency_seconds_sum";
  public static final String TOKEN_GAPS = "vllm:inter_token_latency_seconds_count";
  public static final String QUEUE_SECONDS = "vllm:request_queue_time_seconds_sum";
  public static final String PREFILL_SECONDS = "vllm:request_prefill_time_seconds_sum";
  public static final String DECODE_SECONDS = "vllm:request_decode_time_seconds_sum";

  /** By the rules of a live run. */
  public static final Set<String> WATCHED =
      Set.of(KV_USAGE, FINISHED, FIRST_TOKEN_SECONDS, FIRST_TOKENS, TOKEN_GAP_SECONDS, TOKEN_GAPS);

  /** By a load test. */
  public static final Set<String> TESTED =
      Set.of(KV_USAGE, WAITING, PREEMPTIONS, QUEUE_SECONDS, PREFILL_SECONDS, DECODE_SECONDS);

  private VllmMetrics() {}
}
