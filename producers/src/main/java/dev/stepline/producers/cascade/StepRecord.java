package dev.stepline.producers.cascade;

import static java.util.Objects.requireNonNullElse;

import com.fasterxml.jackson.databind.JsonNode;
import dev.stepline.producers.input.Limits;
import dev.stepline.producers.trace.RecordedWork;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.Batches;
import dev.stepline.schemas.avro.GcSnapshot;
import dev.stepline.schemas.avro.Shape;
import dev.stepline.schemas.avro.StageStep;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * One step of one stage, as its recorder wrote it.
 *
 * @param epochStartNs null when only the monotonic clock is known
 * @param promptLength of each request in a prefill step, when all have one length
 */
record StepRecord(
    int rank,
    long step,
    int repeat,
    boolean warmup,
    Shape shape,
    @Nullable Long tokens,
    @Nullable Long promptLength,
    @Nullable Long contextLength,
    @Nullable Long epochStartNs,
    StageStep times) {
  static final int MOST_REPEATS = 10_000;

  /** When the two clocks differ by more over a step, the system's was being set. */
  private static final long CLOCK_JUMP_NS = 1_000_000;

  private static final int MOST_GENERATIONS = 8;

  /** Of a stage's {@code steps.json}. The offset is epoch less monotonic time. */
  static StepRecord ofStage(JsonNode fields, @Nullable Long offsetNs) {
    Long epochNs = lengthNs(fields, "wall_");
    Long monotonicNs = lengthNs(fields, "monotonic_");
    boolean byEpoch =
        epochNs != null && (monotonicNs == null || Math.abs(epochNs - monotonicNs) < CLOCK_JUMP_NS);
    Long wallNs = byEpoch ? epochNs : monotonicNs;
    if (wallNs == null || wallNs < 0) {
      throw new BadInputException(
          wallNs == null
              ? "a step has no wall_start_ns and wall_end_ns"
              : "a step ends before it starts");
    }
    Long epochStartNs = JsonFile.number(fields, "wall_start_ns");
    Long startNs = null;
    if (monotonicNs != null) {
      startNs = JsonFile.required(fields, "monotonic_start_ns");
    } else if (epochStartNs != null) {
      startNs = epochStartNs - requireNonNullElse(offsetNs, 0L);
    }
    Long endNs = startNs == null ? null : startNs + requireNonNullElse(monotonicNs, wallNs);
    return of(fields, epochStartNs, times(fields, "", wallNs, startNs, endNs));
  }

  /** One stage's side of a step of {@code corrected_timeline.json}; null when it has none. */
  static @Nullable StepRecord ofTimeline(JsonNode fields, String stage) {
    Long wallNs = JsonFile.number(fields, stage + "_wall_ns");
    Long lengthNs = lengthNs(fields, stage + "_wall_");
    if (lengthNs != null && lengthNs < 0) {
      throw new BadInputException("a step ends before it starts");
    }
    // The profiled wall is the profiler's range, and the recorder's own is between the endpoints.
    wallNs = wallNs == null || (lengthNs != null && stage.equals("profiled")) ? lengthNs : wallNs;
    if (wallNs == null) {
      return null;
    }
    Long startNs = lengthNs == null ? null : JsonFile.number(fields, stage + "_wall_start_ns");
    Long endNs = lengthNs == null ? null : JsonFile.number(fields, stage + "_wall_end_ns");
    return of(fields, null, times(fields, stage + "_", wallNs, startNs, endNs));
  }

  private static StepRecord of(JsonNode fields, @Nullable Long epochStartNs, StageStep times) {
    long rank = requireNonNullElse(JsonFile.number(fields, "rank"), 0L);
    long repeat = JsonFile.required(fields, "repeat");
    if (rank >= Batches.MOST_RANKS) {
      throw Limits.exceeded("it has", Batches.MOST_RANKS, "ranks");
    } else if (repeat >= MOST_REPEATS) {
      throw Limits.exceeded("it has", MOST_REPEATS, "repeats");
    } else if (fields.hasNonNull("warmup") && !fields.path("warmup").isBoolean()) {
      throw new BadInputException("warmup must be true or false");
    }
    Long tokens = JsonFile.number(fields, "num_scheduled_tokens");
    Shape shape = shapeOf(fields, tokens);
    if (tokens == null && shape.getPrefillTokens() != null && shape.getDecodeTokens() != null) {
      tokens = shape.getPrefillTokens() + shape.getDecodeTokens();
    }
    return new StepRecord(
        (int) rank,
        JsonFile.required(fields, "step"),
        (int) repeat,
        fields.path("warmup").asBoolean(repeat == 0),
        shape,
        tokens,
        promptLength(fields, shape),
        JsonFile.number(fields, "context_length"),
        epochStartNs,
        times);
  }

  private static Shape shapeOf(JsonNode fields, @Nullable Long tokens) {
    Long prefill = JsonFile.number(fields, "prefill_tokens");
    Long decode = JsonFile.number(fields, "decode_tokens");
    if (prefill == null && decode == null && tokens != null) {
      // To cascade's recorder, a decoding request is one that was given a single token.
      decode =
          switch (fields.path("kind").asText()) {
            case "prefill", "empty" -> Long.valueOf(0);
            case "decode" -> tokens;
            default -> JsonFile.number(fields, "num_decode_reqs");
          };
      prefill = decode == null ? null : Math.max(0, tokens - decode);
    }
    return new Shape(
        prefill,
        decode,
        JsonFile.number(fields, "num_reqs"),
        JsonFile.number(fields, "kv_tokens"),
        null);
  }

  private static @Nullable Long promptLength(JsonNode fields, Shape shape) {
    Long requests = shape.getRequests();
    Long tokens = shape.getPrefillTokens();
    if (requests == null || tokens == null || requests == 0) {
      return null;
    }
    boolean even =
        requests == 1 || fields.path("tokens_per_req").valueStream().distinct().count() == 1;
    return even ? tokens / requests : null;
  }

  private static @Nullable Long lengthNs(JsonNode fields, String prefix) {
    Long startNs = JsonFile.number(fields, prefix + "start_ns");
    Long endNs = JsonFile.number(fields, prefix + "end_ns");
    return startNs == null || endNs == null ? null : endNs - startNs;
  }

  private static StageStep times(
      JsonNode fields, String prefix, long wallNs, @Nullable Long startNs, @Nullable Long endNs) {
    if (wallNs > RecordedWork.MOST_DURATION_NS) {
      throw Limits.exceeded("a step lasts", 30, "days");
    }
    return new StageStep(
        wallNs,
        startNs,
        endNs,
        snapshot(fields.path(prefix + "gc_before")),
        snapshot(fields.path(prefix + "gc_after")),
        JsonFile.number(fields, prefix + "gc_pause_ns_in_step"),
        JsonFile.number(fields, prefix + "gc_pause_ns_in_gap_before"));
  }

  private static @Nullable GcSnapshot snapshot(JsonNode gc) {
    return gc.isObject()
        ? new GcSnapshot(counts(gc.path("count")), counts(gc.path("collections")))
        : null;
  }

  private static List<Long> counts(JsonNode list) {
    return list.valueStream().limit(MOST_GENERATIONS).map(JsonNode::asLong).toList();
  }
}
