package dev.stepline.producers.cascade;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.JsonToken;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.stepline.producers.input.Limits;
import dev.stepline.producers.spool.Spool;
import dev.stepline.producers.trace.RecordedWork;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.Counter;
import dev.stepline.schemas.GpuOp;
import dev.stepline.schemas.Progress;
import dev.stepline.schemas.Text;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Collectors;

/** Reads a {@code corrected_timeline.json}, holding one step's kernels at a time. */
final class TimelineReader {
  private static final List<String> KEPT =
      List.of("format_version", "meta", "requests", "gc_summary");

  private static final int MOST_MANGLED_NAMES = 2_000;

  private final Spool spool;
  private final Map<String, String> mangledNames = new TreeMap<>();
  private final Map<String, Long> counters = new TreeMap<>();
  private final Stage baseline = new Stage();
  private final Stage profiled = new Stage();
  private final ObjectNode fields = JsonFile.MAPPER.createObjectNode();
  private final Map<Integer, TimelineRank> ranks = new TreeMap<>();

  TimelineReader(Path file, Spool spool, Progress progress) {
    this.spool = spool;
    JsonFile.read(
        file,
        progress,
        json -> {
          JsonFile.forEachField(json, "the file", name -> readField(name, json));
          if (!fields.path("meta").isObject() || baseline.size() + profiled.size() == 0) {
            throw new BadInputException("a corrected timeline needs meta and steps");
          }
          baseline.finish();
          profiled.finish();
        });
  }

  Stage baseline() {
    return baseline;
  }

  Stage profiled() {
    return profiled;
  }

  /** Its {@code meta}, {@code requests} and {@code gc_summary}. */
  ObjectNode fields() {
    return fields;
  }

  Map<Integer, TimelineRank> ranks() {
    return ranks;
  }

  Map<String, String> mangledNames() {
    return mangledNames;
  }

  Map<String, Long> counters() {
    return counters;
  }

  private void readField(String name, JsonParser json) throws IOException {
    if (name.equals("steps") || name.equals("other_ranks")) {
      if (fields.has("format_version") && !fields.path("meta").path("from_workload").asBoolean()) {
        throw new BadInputException(
            "Stepline wrote it for a run with no workload; give that run's folder, with its timeline.avro");
      }
      JsonFile.forEachItem(json, name, this::readStep);
    } else if (KEPT.contains(name)) {
      fields.set(name, JsonFile.tree(json));
    } else if (name.equals("summary") && JsonFile.tree(json).has("simulation")) {
      throw new BadInputException("it is a simulator's output, and holds no measurement");
    }
  }

  private void readStep(JsonParser json) throws IOException {
    ObjectNode step = JsonFile.MAPPER.createObjectNode();
    List<TimelineRank.Kernel> kernels = new ArrayList<>();
    JsonFile.forEachField(
        json,
        "a step",
        name -> {
          if (!name.equals("kernels")) {
            step.set(name, JsonFile.tree(json));
          } else if (json.currentToken() != JsonToken.VALUE_NULL) {
            JsonFile.forEachItem(json, name, item -> addKernel(JsonFile.tree(item), kernels));
          }
        });
    StepRecord twin = StepRecord.ofTimeline(step, "baseline");
    StepRecord own = StepRecord.ofTimeline(step, "profiled");
    if (twin != null) {
      baseline.add(twin);
    }
    if (own != null) {
      profiled.add(own);
      if (!own.warmup()) {
        Long offsetNs =
            JsonFile.signed(fields.path("meta").path("clock"), "profiled_wall_minus_monotonic_ns");
        ranks
            .computeIfAbsent(own.rank(), rank -> new TimelineRank(spool))
            .add(own, step, requireNonNullElse(offsetNs, 0L), kernels);
      }
    } else if (!kernels.isEmpty()) {
      throw new BadInputException("a step has kernels and no profiled_wall_ns");
    } else if (twin == null && !step.path("warmup").asBoolean()) {
      throw new BadInputException("a step has no baseline_wall_ns and no profiled_wall_ns");
    }
  }

  private void addKernel(JsonNode kernel, List<TimelineRank.Kernel> kernels) {
    if (kernels.size() == GpuOp.MOST_IN_STEP) {
      throw Limits.exceeded("a step has", GpuOp.MOST_IN_STEP, "kernels");
    } else if (!kernel.path("name").isTextual()) {
      throw new BadInputException("a kernel has no name");
    }
    String name = kernel.path("demangled_name").asText(kernel.path("name").asText());
    String mangled = kernel.path("mangled_name").asText(kernel.path("name").asText());
    if (!mangled.equals(name)
        && Math.max(name.length(), mangled.length()) <= GpuOp.MOST_NAME_CHARS
        && mangledNames.size() < MOST_MANGLED_NAMES) {
      mangledNames.putIfAbsent(name, mangled);
    }
    if (name.length() > GpuOp.MOST_NAME_CHARS) {
      Counter.SHORTENED_NAMES.add(counters, 1);
      name = Text.prefix(name, GpuOp.MOST_NAME_CHARS);
    }
    String geometry = dimensions(kernel.path("grid")) + "," + dimensions(kernel.path("block"));
    Long offsetNs = JsonFile.number(kernel, "start_offset_ns");
    Long durationNs = JsonFile.number(kernel, "duration_ns");
    boolean timed = offsetNs != null && durationNs != null;
    if (Math.max(requireNonNullElse(offsetNs, 0L), requireNonNullElse(durationNs, 0L))
        > RecordedWork.MOST_DURATION_NS) {
      throw Limits.exceeded("a step lasts", 30, "days");
    }
    kernels.add(
        new TimelineRank.Kernel(
            JsonFile.required(kernel, "seq"),
            name,
            geometry.matches("\\d{1,10}(,\\d{1,10}){5}") ? geometry : null,
            requireNonNullElse(JsonFile.signed(kernel, "stream"), 0L),
            timed,
            requireNonNullElse(offsetNs, 0L),
            timed ? requireNonNull(durationNs) : 0));
  }

  /** The contract allows {@code [1, 2, 3]} and {@code "1x2x3"}. */
  private static String dimensions(JsonNode value) {
    return value.isArray()
        ? value.valueStream().map(JsonNode::asText).collect(Collectors.joining(","))
        : value.asText().replace('x', ',');
  }
}
