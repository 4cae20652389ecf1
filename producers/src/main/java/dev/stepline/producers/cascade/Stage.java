package dev.stepline.producers.cascade;

import com.fasterxml.jackson.databind.JsonNode;
import dev.stepline.producers.input.Limits;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.Progress;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.Set;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/** The steps of one stage, by rank and by their place in a repeat. */
final class Stage {
  private final Map<Integer, NavigableMap<Long, StepRecord>> byRank = new TreeMap<>();
  private final Map<Integer, Map<Integer, List<StepRecord>>> repeatsByRank = new TreeMap<>();
  private int size;

  /** Empty when the stage did not run. */
  static Stage read(Path file, JsonNode metrics, Progress progress) {
    Stage stage = new Stage();
    if (Files.exists(file)) {
      JsonNode offset = metrics.path("clock").path("wall_minus_monotonic_ns");
      Long offsetNs = offset.isIntegralNumber() ? offset.longValue() : null;
      JsonFile.read(
          file,
          progress,
          json -> {
            JsonFile.forEachItem(
                json,
                "the file",
                item -> stage.add(StepRecord.ofStage(JsonFile.tree(item), offsetNs)));
            if (stage.size == 0) {
              throw new BadInputException("it has no steps");
            }
            stage.finish();
          });
    }
    return stage;
  }

  void add(StepRecord record) {
    if (++size > Limits.STEPS_IN_TRACE) {
      throw Limits.exceeded("it has", Limits.STEPS_IN_TRACE, "steps");
    } else if (byRank
            .computeIfAbsent(record.rank(), rank -> new TreeMap<>())
            .put(record.step(), record)
        != null) {
      throw new BadInputException("step " + record.step() + " is there twice");
    }
  }

  /** After the last step has been added. */
  void finish() {
    byRank.forEach(
        (rank, steps) -> {
          Map<Integer, List<StepRecord>> repeats = new TreeMap<>();
          int latest = 0;
          for (StepRecord record : steps.values()) {
            if (record.repeat() < latest) {
              throw new BadInputException(
                  "step " + record.step() + " is of an earlier repeat than the step before it");
            }
            latest = record.repeat();
            repeats.computeIfAbsent(latest, repeat -> new ArrayList<>()).add(record);
          }
          repeatsByRank.put(rank, repeats);
        });
  }

  int size() {
    return size;
  }

  Set<Integer> ranks() {
    return byRank.keySet();
  }

  /** Each repeat's steps in order. */
  Map<Integer, List<StepRecord>> repeats(int rank) {
    return repeatsByRank.getOrDefault(rank, Map.of());
  }

  /** Of the lowest rank, which stands for the engine. */
  Map<Integer, List<StepRecord>> repeats() {
    return repeats(ranks().stream().findFirst().orElse(0));
  }

  /** Without the warm-up. */
  List<StepRecord> measured(int rank) {
    return repeats(rank).values().stream()
        .flatMap(List::stream)
        .filter(record -> !record.warmup())
        .toList();
  }

  /** A stage that recorded one rank stands for all, since an engine's ranks step together. */
  @Nullable StepRecord at(int rank, int repeat, int place) {
    List<StepRecord> steps =
        (byRank.size() == 1 ? repeats() : repeats(rank)).getOrDefault(repeat, List.of());
    return place < steps.size() ? steps.get(place) : null;
  }
}
