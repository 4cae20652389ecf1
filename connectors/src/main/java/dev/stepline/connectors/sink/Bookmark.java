package dev.stepline.connectors.sink;

import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * What the sink commits beside a partition's offset: how far it had read, and which segments were
 * still unstored. One such segment can hold the offset back for hours, and with this the next sink
 * passes quickly over everything else. Runs go by a hash, as a collision only costs a second look.
 */
record Bookmark(long readUntil, Map<Integer, Set<Integer>> segmentsByRunHash) {
  static final Bookmark NONE = new Bookmark(0, Map.of());

  /** Kafka's default limit is 4,096. */
  private static final int MOST_CHARS = 4000;

  /** Empty when it would not fit, and the next sink then looks at everything. */
  static String text(long readUntil, Stream<PendingSegment.Id> unstored) {
    String text =
        readUntil
            + unstored
                .map(id -> " " + id.runId().hashCode() + "/" + id.number())
                .sorted()
                .collect(Collectors.joining());
    return text.length() <= MOST_CHARS ? text : "";
  }

  static Bookmark parse(String text) {
    try {
      String[] fields = text.split("[ /]", -1);
      Map<Integer, Set<Integer>> unstored = new HashMap<>();
      for (int i = 1; i + 1 < fields.length; i += 2) {
        unstored
            .computeIfAbsent(Integer.valueOf(fields[i]), run -> new HashSet<>())
            .add(Integer.valueOf(fields[i + 1]));
      }
      return new Bookmark(Long.parseLong(fields[0]), unstored);
    } catch (NumberFormatException none) {
      return NONE;
    }
  }

  boolean needs(long offset, @Nullable String runId) {
    return offset >= readUntil || segmentsByRunHash.containsKey(Objects.hashCode(runId));
  }

  boolean needs(long offset, String runId, int segment) {
    return offset >= readUntil
        || segmentsByRunHash.getOrDefault(runId.hashCode(), Set.of()).contains(segment);
  }
}
