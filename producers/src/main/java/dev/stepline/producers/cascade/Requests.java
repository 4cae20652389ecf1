package dev.stepline.producers.cascade;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.math.BigDecimal;
import java.math.RoundingMode;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** The contract's {@code requests}, from the baseline's metrics and the ends of each repeat. */
final class Requests {
  private static final int NS_PLACES_IN_MS = 6;

  private Requests() {}

  static ArrayNode of(JsonNode metrics, Stage baseline) {
    ArrayNode requests = JsonFile.MAPPER.createArrayNode();
    Long offsetNs = JsonFile.signed(metrics.path("clock"), "wall_minus_monotonic_ns");
    for (JsonNode request : metrics.path("requests")) {
      int repeat = (int) Math.min(JsonFile.required(request, "repeat"), StepRecord.MOST_REPEATS);
      List<StepRecord> steps = baseline.repeats().getOrDefault(repeat, List.of());
      ObjectNode row = requests.addObject().put("repeat", repeat);
      row.put("warmup", steps.isEmpty() ? repeat == 0 : steps.get(0).warmup());
      fill(row, request, steps, offsetNs);
    }
    return requests;
  }

  private static void fill(
      ObjectNode row, JsonNode request, List<StepRecord> steps, @Nullable Long offsetNs) {
    JsonNode times = request.path("metrics");
    Long tokens = JsonFile.number(times, "num_generation_tokens");
    Long arrivalNs = less(ns(times, "arrival_time"), offsetNs);
    Long queuedNs = ns(times, "queued_ts");
    Long firstNs = ns(times, "first_token_ts");
    Long lastNs = ns(times, "last_token_ts");
    Long startNs = steps.isEmpty() ? null : steps.get(0).times().getStartNs();
    Long endNs = steps.isEmpty() ? null : steps.get(steps.size() - 1).times().getEndNs();
    Long returnNs = JsonFile.number(request, "generate_return_monotonic_ns");
    row.put("num_output_tokens", tokens)
        .put("queued_ms", ms(less(ns(times, "scheduled_ts"), queuedNs), 1))
        .put("ttft_ms", ms(less(firstNs, queuedNs), 1))
        .put(
            "itl_ms_mean",
            tokens == null || tokens < 2 ? null : ms(less(lastNs, firstNs), tokens - 1))
        .putNull("itl_ms_p50")
        .put("e2e_ms", ms(less(lastNs, queuedNs), 1))
        .put("arrival_ns", arrivalNs)
        .put("queued_ns", queuedNs)
        .put("first_token_ns", firstNs)
        .put("last_token_ns", lastNs)
        .put("first_step_start_ns", startNs)
        .put("last_step_end_ns", endNs)
        .put("pre_first_step_ns", less(startNs, queuedNs))
        .put("post_last_step_ns", less(lastNs, endNs))
        .put("arrival_to_first_step_ns", less(startNs, arrivalNs))
        .put("last_step_end_to_return_ns", less(returnNs, endNs));
  }

  /** vLLM's times are seconds, and 0 until the event has happened. */
  private static @Nullable Long ns(JsonNode times, String name) {
    Long whole = JsonFile.number(times, name);
    double seconds = times.path(name).doubleValue();
    return whole == null || seconds == 0 ? null : (long) Math.rint(seconds * 1e9);
  }

  private static @Nullable Long less(@Nullable Long a, @Nullable Long b) {
    return a == null || b == null ? null : a - b;
  }

  private static @Nullable BigDecimal ms(@Nullable Long ns, long divisor) {
    return ns == null
        ? null
        : BigDecimal.valueOf(ns, NS_PLACES_IN_MS)
            .divide(BigDecimal.valueOf(divisor), RoundingMode.HALF_EVEN);
  }
}
