package dev.stepline.producers.cascade;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.stepline.producers.input.Limits;
import dev.stepline.schemas.Text;
import dev.stepline.schemas.Workloads;
import dev.stepline.schemas.avro.WorkloadDetail;
import dev.stepline.schemas.avro.WorkloadRecord;
import dev.stepline.schemas.avro.WorkloadRepeat;
import dev.stepline.schemas.avro.WorkloadStep;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Makes the workload's record: all that the contract's files say beyond the run's own timeline. */
final class Description {
  private static final int MOST_KEPT_PROMPTS = 16;
  private static final int MOST_KEPT_CHARS = 1000;

  /** They tell of the folder that was read, and not of the run. */
  private static final List<String> LEFT_OUT = List.of("s3", "s3_upload_status", "files");

  private final ObjectNode root = JsonFile.MAPPER.createObjectNode();
  private final ObjectNode manifest;
  private final ObjectNode meta = root.putObject("meta");
  private Map<String, String> mangledNames = Map.of();

  /** Of the folder's run.json or profile.json, and its workload.json; either may be empty. */
  Description(ObjectNode manifest, ObjectNode workload) {
    this.manifest = manifest.remove(LEFT_OUT);
    if (!workload.isEmpty()) {
      manifest.set("workload", workload);
    }
    root.set("manifest", manifest);
    JsonNode settings = manifest.path("workload");
    copy(settings, "model", "exec_mode", "max_tokens", "repeats", "max_model_len");
    copy(manifest, "run_name", "gpu_name", "vllm_version", "model_config");
    copy(manifest.path("runner_flags"), "layerwise_nvtx");
    JsonNode prompts = settings.path("prompts");
    if (prompts.isArray()) {
      meta.set("prompt", prompts.size() == 1 ? prompts.get(0) : prompts);
    }
  }

  private void copy(JsonNode from, String... names) {
    Arrays.stream(names).filter(from::hasNonNull).forEach(name -> meta.set(name, from.get(name)));
  }

  /** What an earlier corrected timeline says fills what is not known yet. */
  void addTimeline(JsonNode timeline) {
    timeline.path("meta").properties().stream()
        .filter(field -> !meta.hasNonNull(field.getKey()))
        .forEach(field -> meta.set(field.getKey(), field.getValue()));
    for (String name : List.of("requests", "gc_summary")) {
      if (timeline.has(name)) {
        root.putIfAbsent(name, timeline.get(name));
      }
    }
  }

  void setMangledNames(Map<String, String> names) {
    mangledNames = names;
  }

  void addDiagnostics(JsonNode diagnostics) {
    if (diagnostics.isObject()) {
      root.set("diagnostics", diagnostics);
    }
  }

  void addStage(String name, Stage stage, JsonNode metrics, ClockLog clocks) {
    ObjectNode summary = clocks.summary();
    root.withObjectProperty("diagnostics")
        .withObjectProperty(name)
        .put("step_count", stage.size())
        .set("clocks", summary);
    JsonNode collections = metrics.path("gc").path("repeats");
    if (collections.isArray()) {
      root.withObjectProperty("gc_summary").set(name, collections);
    }
    if (!meta.hasNonNull("model_config")) {
      copy(metrics, "model_config");
    }
    ObjectNode clock = meta.withObjectProperty("clock");
    if (name.equals("baseline")) {
      root.set("requests", Requests.of(metrics, stage));
      metrics
          .path("clock")
          .properties()
          .forEach(field -> clock.set(field.getKey(), field.getValue()));
    } else {
      clock.set(
          "profiled_wall_minus_monotonic_ns", metrics.path("clock").get("wall_minus_monotonic_ns"));
      meta.set("sm_clock_mhz_median", summary.path("sm_mhz").get("median"));
      meta.set("mem_clock_mhz", summary.path("mem_mhz").get("median"));
    }
  }

  @Nullable String text(String name) {
    JsonNode value = meta.path(name);
    return value.isTextual() && !value.asText().isBlank()
        ? Text.shorten(value.asText(), 200)
        : null;
  }

  /** A record that would be too large loses its longest parts, and a notice says which. */
  WorkloadRecord record(
      List<WorkloadRepeat> layout, List<WorkloadStep> steps, Consumer<String> notices) {
    ByteBuffer packed = pack(steps);
    if (packed == null && shortenPrompts()) {
      notices.accept(
          "The prompts are too long for the run's record, so only workload.json has them whole.");
      packed = pack(steps);
    }
    if (packed == null && !mangledNames.isEmpty()) {
      notices.accept(
          "The run's record has no room for mangled names, so corrected_timeline.json has only those of traced kernels.");
      mangledNames = Map.of();
      packed = pack(steps);
    }
    if (packed == null) {
      notices.accept(
          "The workload has too many steps for the run's record, so corrected_timeline.json has no warm-up, requests,"
              + " endpoints or gaps, and its baseline walls are medians over the repeats.");
      root.remove(List.of("requests", "gc_summary"));
      packed = pack(List.of());
    }
    if (packed == null) {
      throw Limits.exceeded(
          "the workload's settings take", Workloads.MOST_PACKED_BYTES, "bytes compressed");
    }
    JsonNode traced = manifest.path("trace_repeat");
    return new WorkloadRecord(
        layout.size(), layout, traced.isInt() ? traced.intValue() : null, false, packed);
  }

  private @Nullable ByteBuffer pack(List<WorkloadStep> steps) {
    return Workloads.pack(new WorkloadDetail(root.toString(), steps, mangledNames));
  }

  private boolean shortenPrompts() {
    JsonNode prompt = meta.path("prompt");
    if (prompt.toString().length() <= 2 * MOST_KEPT_PROMPTS * MOST_KEPT_CHARS) {
      return false;
    }
    ArrayNode kept = JsonFile.MAPPER.createArrayNode();
    (prompt.isArray() ? prompt.valueStream() : Stream.of(prompt))
        .limit(MOST_KEPT_PROMPTS)
        .forEach(
            each ->
                kept.add(
                    Text.shorten(
                        each.isTextual() ? each.asText() : each.toString(), MOST_KEPT_CHARS)));
    meta.put("prompts_shortened", true).set("prompt", prompt.isArray() ? kept : kept.get(0));
    if (manifest.get("workload") instanceof ObjectNode workload) {
      workload.put("prompts_shortened", true).set("prompts", kept);
    }
    return true;
  }
}
