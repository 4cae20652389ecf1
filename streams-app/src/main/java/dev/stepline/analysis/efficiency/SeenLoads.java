package dev.stepline.analysis.efficiency;

import dev.stepline.analysis.sweep.Loads;
import dev.stepline.schemas.avro.StepTimeline;
import java.util.Arrays;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.BinaryOperator;
import java.util.function.ToLongBiFunction;
import java.util.stream.Stream;

/**
 * The loads of a run's steps. Of sizes within a fifth of each other, the one that took the most
 * time stands for all.
 */
public final class SeenLoads {
  public static final int MOST_OF_A_KIND = 32;
  private static final double BUCKET_RATIO = 1.2;

  private final Map<List<Long>, Long> tokensNs = new HashMap<>();
  private final Map<List<Long>, Long> requestsNs = new HashMap<>();
  private final Map<List<Long>, Long> prefillsNs = new HashMap<>();
  private final Map<List<Long>, Long> decodesNs = new HashMap<>();

  /** The function gives the rows that a step's kernels have, from the step and its tokens. */
  public SeenLoads(List<StepTimeline> steps, ToLongBiFunction<StepTimeline, Long> rows) {
    for (StepTimeline step : steps) {
      Batch batch = Batch.of(step.getMark());
      if (batch != null) {
        add(batch, rows.applyAsLong(step, Math.round(batch.tokens())), step.getWallNs());
      }
    }
  }

  private void add(Batch batch, long rows, long wallNs) {
    tokensNs.merge(List.of(rows), wallNs, Long::sum);
    requestsNs.merge(sizes(batch.sampledTokens()), wallNs, Long::sum);
    Long kvTokens = batch.kvTokens();
    if (batch.prefillTokens() > 0) {
      double prompts = batch.sampledTokens() - batch.decodeTokens();
      prefillsNs.merge(sizes(prompts, batch.prefillTokens() / prompts), wallNs, Long::sum);
    } else if (kvTokens != null) {
      decodesNs.merge(sizes(batch.requests(), kvTokens / batch.requests()), wallNs, Long::sum);
    }
  }

  private static List<Long> sizes(double... values) {
    return Arrays.stream(values).mapToObj(value -> Math.max(1, Math.round(value))).toList();
  }

  /** A kind is empty when no step tells its sizes. */
  public Loads loads() {
    return new Loads(
        chosen(tokensNs).map(size -> size.get(0)).toList(),
        chosen(requestsNs).map(size -> size.get(0)).toList(),
        chosen(prefillsNs).map(size -> new Loads.Batch(size.get(0), size.get(1))).toList(),
        chosen(decodesNs).map(size -> new Loads.Batch(size.get(0), size.get(1))).toList());
  }

  /** Whether some kind has more sizes than are taken. */
  public boolean isCut() {
    return Stream.of(tokensNs, requestsNs, prefillsNs, decodesNs)
        .anyMatch(
            kind ->
                kind.keySet().stream().map(SeenLoads::bucket).distinct().count() > MOST_OF_A_KIND);
  }

  private static Stream<List<Long>> chosen(Map<List<Long>, Long> timesNs) {
    Comparator<List<Long>> bySize =
        Comparator.<List<Long>, Long>comparing(size -> size.get(0))
            .thenComparing(size -> size.get(size.size() - 1));
    Comparator<List<Long>> byTime =
        Comparator.<List<Long>, Long>comparing(size -> timesNs.getOrDefault(size, 0L))
            .thenComparing(bySize);
    Map<List<Long>, Long> bucketsNs = new HashMap<>();
    Map<List<Long>, List<Long>> heaviest = new HashMap<>();
    timesNs.forEach(
        (size, ns) -> {
          bucketsNs.merge(bucket(size), ns, Long::sum);
          heaviest.merge(bucket(size), size, BinaryOperator.maxBy(byTime));
        });
    return heaviest.values().stream()
        .sorted(
            Comparator.<List<Long>, Long>comparing(
                    size -> -bucketsNs.getOrDefault(bucket(size), 0L))
                .thenComparing(bySize))
        .limit(MOST_OF_A_KIND)
        .sorted(bySize);
  }

  private static List<Long> bucket(List<Long> sizes) {
    return sizes.stream()
        .map(size -> (long) (Math.log((double) size) / Math.log(BUCKET_RATIO)))
        .toList();
  }
}
