package dev.stepline.contract;

import com.fasterxml.jackson.databind.JsonNode;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.stream.Stream;

/** What a simulator that follows cascade's contract demands of {@code corrected_timeline.json}. */
public final class SimulatorDemands {
  private final Set<String> unmet = new TreeSet<>();

  private SimulatorDemands() {}

  /** Empty when it would load the timeline. */
  public static Set<String> unmetBy(JsonNode timeline) {
    SimulatorDemands demands = new SimulatorDemands();
    demands.need(
        "layout",
        timeline.path("meta").isObject()
            && timeline.path("steps").isArray()
            && timeline.path("requests").isArray());
    Map<Long, List<JsonNode>> repeats = new TreeMap<>();
    for (JsonNode step : timeline.path("steps")) {
      demands.need("key", hasRepeat(step) && step.path("step").isIntegralNumber());
      if (!step.path("warmup").asBoolean()) {
        repeats
            .computeIfAbsent(step.path("repeat").asLong(), unused -> new ArrayList<>())
            .add(step);
        demands.checkStep(step);
        demands.checkKernels(step);
      }
    }
    repeats.values().forEach(demands::checkRepeat);
    timeline.path("requests").forEach(demands::checkRequest);
    return demands.unmet;
  }

  private void need(String demand, boolean met) {
    if (!met) {
      unmet.add(demand);
    }
  }

  private static boolean hasRepeat(JsonNode record) {
    return record.path("repeat").isIntegralNumber() && record.path("warmup").isBoolean();
  }

  /** It must be a number, and not negative. */
  private long amount(JsonNode record, String field) {
    need(field, record.path(field).isNumber() && record.path(field).asDouble() >= 0);
    return record.path(field).asLong();
  }

  private void checkStep(JsonNode step) {
    need("kind", Set.of("prefill", "decode").contains(step.path("kind").asText()));
    long restNs =
        amount(step, "baseline_wall_ns") - amount(step, "gpu_busy_ns") - amount(step, "host_ns");
    need("wall is busy and host", Math.abs(restNs) <= 1);
  }

  private void checkKernels(JsonNode step) {
    need("kernels", step.path("kernels").isArray());
    Set<Long> seqs = new HashSet<>();
    long latestNs = Long.MIN_VALUE;
    long sumNs = 0;
    for (JsonNode kernel : step.path("kernels")) {
      need("name", kernel.path("name").isTextual());
      need("seq", kernel.path("seq").isIntegralNumber() && seqs.add(kernel.path("seq").asLong()));
      long startNs = amount(kernel, "start_offset_ns");
      long durationNs = amount(kernel, "duration_ns");
      need("order", startNs >= latestNs);
      need("inside the range", startNs + durationNs <= amount(step, "profiled_wall_ns") + 1);
      latestNs = startNs;
      sumNs += durationNs;
    }
    need("serial", sumNs <= step.path("gpu_busy_ns").asLong() + 1);
  }

  private void checkRepeat(List<JsonNode> steps) {
    need(
        "unique steps",
        steps.stream().map(step -> step.path("step").asLong()).distinct().count() == steps.size());
    if (steps.stream().anyMatch(step -> step.has("baseline_gap_before_ns"))) {
      for (int i = 0; i < steps.size(); i++) {
        checkGap("baseline_", steps, i);
        if (steps.get(i).has("profiled_gap_before_ns")) {
          checkGap("profiled_", steps, i);
        }
      }
    }
  }

  private void checkGap(String stage, List<JsonNode> steps, int index) {
    JsonNode step = steps.get(index);
    boolean hasEnds =
        step.hasNonNull(stage + "wall_start_ns") || step.hasNonNull(stage + "wall_end_ns");
    need(
        "endpoints",
        !hasEnds || amount(step, stage + "wall_start_ns") <= amount(step, stage + "wall_end_ns"));
    if (index == 0) {
      need("first gap", step.path(stage + "gap_before_ns").isNull());
      return;
    }
    long gapNs = amount(step, stage + "gap_before_ns");
    long betweenNs =
        step.path(stage + "wall_start_ns").asLong()
            - steps.get(index - 1).path(stage + "wall_end_ns").asLong();
    need("gap fits endpoints", !hasEnds || Math.abs(betweenNs - gapNs) <= 1);
  }

  private void checkRequest(JsonNode request) {
    need("request", hasRepeat(request));
    if (!request.path("warmup").asBoolean()) {
      Stream.of("arrival_ns", "pre_first_step_ns")
          .filter(request::has)
          .forEach(field -> amount(request, field));
      need(
          "post_last_step_ns",
          !request.has("post_last_step_ns") || request.get("post_last_step_ns").isNumber());
    }
  }
}
