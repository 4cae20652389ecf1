package dev.stepline.producers.profile;

import com.fasterxml.jackson.databind.JsonNode;
import dev.stepline.schemas.Shapes;
import dev.stepline.schemas.avro.Shape;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import org.apache.commons.io.FileUtils;
import org.jspecify.annotations.Nullable;

/**
 * What a stage recorded of one step, as far as stages are compared and steps are chosen.
 *
 * @param step counted from 0 through all repeats
 * @param kernels how many launches the tracer saw; null in other stages
 */
public record MarkedStep(
    long step,
    int rank,
    int repeat,
    int stepInRepeat,
    boolean warmup,
    boolean traced,
    Shape shape,
    long wallNs,
    @Nullable Long kernels) {

  /** Of all ranks, by step and then rank. */
  public static List<MarkedStep> readAll(Path file) {
    return JsonFiles.read(file).valueStream().map(MarkedStep::of).toList();
  }

  /** Moves the records of the other ranks, which write {@code FILE.rankN}, into rank 0's file. */
  public static void joinRanks(Path file) {
    List<JsonNode> records = new ArrayList<>();
    List<Path> others = new ArrayList<>();
    for (int rank = 1; Files.exists(Path.of(file + ".rank" + rank)); rank++) {
      others.add(Path.of(file + ".rank" + rank));
    }
    if (!others.isEmpty()) {
      JsonFiles.read(file).forEach(records::add);
      others.forEach(other -> JsonFiles.read(other).forEach(records::add));
      records.sort(Comparator.comparingLong(record -> record.path("step").asLong()));
      JsonFiles.write(file, records);
      others.forEach(other -> FileUtils.deleteQuietly(other.toFile()));
    }
  }

  private static MarkedStep of(JsonNode record) {
    Long first = count(record, "first_kernel_id");
    Long end = count(record, "end_kernel_id");
    return new MarkedStep(
        record.path("step").asLong(),
        record.path("rank").asInt(),
        record.path("repeat").asInt(),
        record.path("step_in_repeat").asInt(),
        record.path("warmup").asBoolean(),
        record.path("traced").asBoolean(),
        Shape.newBuilder()
            .setPrefillTokens(count(record, "prefill_tokens"))
            .setDecodeTokens(count(record, "decode_tokens"))
            .setRequests(count(record, "num_reqs"))
            .setKvTokens(count(record, "kv_tokens"))
            .build(),
        record.path("monotonic_end_ns").asLong() - record.path("monotonic_start_ns").asLong(),
        first == null || end == null ? null : end - first);
  }

  private static @Nullable Long count(JsonNode record, String name) {
    return record.path(name).isNumber() ? record.path(name).asLong() : null;
  }

  public String kind() {
    return Shapes.kind(shape);
  }

  /** The mean length of its requests, this step's tokens included; null when not known. */
  public @Nullable Long contextTokens() {
    Long kvTokens = shape.getKvTokens();
    Long requests = shape.getRequests();
    return kvTokens == null || requests == null || requests == 0 ? null : kvTokens / requests;
  }

  /** Such as {@code step 3 of repeat 1}. */
  public String place() {
    return "step " + stepInRepeat + " of repeat " + repeat + (rank == 0 ? "" : " on rank " + rank);
  }
}
