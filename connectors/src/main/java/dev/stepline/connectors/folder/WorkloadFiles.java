package dev.stepline.connectors.folder;

import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.core.json.JsonReadFeature;
import com.fasterxml.jackson.databind.DeserializationFeature;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.cfg.JsonNodeFeature;
import com.fasterxml.jackson.databind.json.JsonMapper;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.JsonOut;
import dev.stepline.schemas.Workloads;
import dev.stepline.schemas.avro.RunRecord;
import dev.stepline.schemas.avro.WorkloadDetail;
import dev.stepline.schemas.avro.WorkloadStep;
import java.io.OutputStream;
import java.util.Collection;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** What a run's record says of its workload, for the files of cascade-profiler's contract. */
final class WorkloadFiles {
  static final String WORKLOAD = "workload.json";
  static final String RECONCILE = "reconcile.json";
  static final String RECONCILE_TABLE = "reconcile.csv";

  private static final JsonMapper MAPPER =
      JsonMapper.builder()
          .enable(JsonReadFeature.ALLOW_NON_NUMERIC_NUMBERS)
          .enable(DeserializationFeature.USE_BIG_DECIMAL_FOR_FLOATS)
          .disable(JsonNodeFeature.STRIP_TRAILING_BIGDECIMAL_ZEROES)
          .build();

  private static final List<String> CONTRACT_MANIFEST =
      List.of(
          "workload",
          "phases",
          "trace_steps",
          "trace_repeat",
          "stage_wall_s",
          "package_version",
          "git_sha",
          "effective_llm_kwargs",
          "exec_mode_defaults_overridden",
          "runner_flags");

  private final JsonNode description;
  private final List<WorkloadStep> steps;
  private final Map<String, String> mangledNames;

  private WorkloadFiles(WorkloadDetail detail) {
    steps = detail.getSteps();
    mangledNames = detail.getMangledNames();
    try {
      description = MAPPER.readTree(detail.getDescription());
    } catch (JsonProcessingException e) {
      throw BadInputException.of("the run's workload is damaged", e);
    }
  }

  /** Null for a run that is of no workload. */
  static @Nullable WorkloadFiles of(RunRecord run) {
    return run.getWorkload() == null
        ? null
        : new WorkloadFiles(Workloads.unpack(run.getWorkload()));
  }

  /** In (step, rank) order, the warm-up among them. Empty when the record had no room. */
  List<WorkloadStep> steps() {
    return steps;
  }

  Map<String, String> mangledNames() {
    return mangledNames;
  }

  JsonNode part(String name) {
    return description.path(name);
  }

  /** The contract's fields and the profile's own, less those that the manifest has already. */
  void addToManifest(JsonOut json, Set<String> taken) {
    Set<String> names = new LinkedHashSet<>(CONTRACT_MANIFEST);
    part("manifest").fieldNames().forEachRemaining(names::add);
    names.removeAll(taken);
    copy(json, part("manifest"), names);
  }

  /** A lone corrected timeline gives only some of the settings. */
  void writeWorkload(OutputStream out) {
    JsonNode given = part("manifest").path("workload");
    JsonNode prompt = part("meta").path("prompt");
    try (JsonOut json = JsonOut.indented(out)) {
      if (given.isObject()) {
        write(json, given);
        return;
      }
      json.object(
          () -> {
            copy(
                json,
                part("meta"),
                List.of("model", "max_tokens", "repeats", "exec_mode", "max_model_len"));
            write(
                json.name("prompts"),
                prompt.isTextual() ? MAPPER.createArrayNode().add(prompt) : prompt);
            List.of("llm_kwargs", "sampling_kwargs", "driver")
                .forEach(name -> json.field(name, null));
          });
    }
  }

  /** These fields, null where the object lacks them. */
  static void copy(JsonOut json, JsonNode from, Collection<String> names) {
    names.forEach(name -> write(json.name(name), from.path(name)));
  }

  /** The needed fields, then whichever others the object has. */
  static void writeWith(JsonOut json, JsonNode from, List<String> needed) {
    Set<String> names = new LinkedHashSet<>(needed);
    from.fieldNames().forEachRemaining(names::add);
    json.object(() -> copy(json, from, names));
  }

  static void write(JsonOut json, JsonNode value) {
    if (value.isObject()) {
      writeWith(json, value, List.of());
    } else if (value.isArray()) {
      json.array(value, item -> write(json, item));
    } else if (value.isNumber()) {
      json.value(value.numberValue());
    } else {
      json.value(value.isBoolean() ? value.booleanValue() : value.textValue());
    }
  }
}
