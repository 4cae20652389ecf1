package dev.stepline.analysis.sweep;

import java.util.List;
import java.util.Map;

/**
 * The sizes that change from step to step.
 *
 * @param tokens the rows of most operators
 * @param requests the rows of the LM head and of sampling
 */
public record Loads(
    List<Long> tokens, List<Long> requests, List<Batch> prefills, List<Batch> decodes) {
  private static final List<Long> USUAL_TOKENS = List.of(1L, 16L, 128L, 1024L);
  private static final List<Long> USUAL_BATCHES = List.of(1L, 16L);
  private static final List<Long> USUAL_LENGTHS = List.of(512L, 2048L);

  /** So many requests of this mean length. */
  public record Batch(long requests, long length) {}

  /** Every batch size with every length. An empty list is the usual one; lengths follow tokens. */
  public static Loads crossing(List<Long> tokens, List<Long> batches, List<Long> lengths) {
    List<Long> sizes = or(batches, USUAL_BATCHES);
    List<Long> each = or(lengths, or(tokens, USUAL_LENGTHS));
    SweepPlan.requireWithinLimit((long) sizes.size() * each.size());
    List<Batch> pairs =
        sizes.stream()
            .flatMap(size -> each.stream().map(length -> new Batch(size, length)))
            .toList();
    return new Loads(or(tokens, USUAL_TOKENS), sizes, pairs, pairs);
  }

  private static List<Long> or(List<Long> given, List<Long> otherwise) {
    return given.isEmpty() ? otherwise : given.stream().distinct().toList();
  }

  /** One set of sizes for each load of this operation. */
  List<Map<Dim, Long>> of(Operation operation) {
    return switch (operation) {
      case LM_HEAD, SAMPLING -> rows(requests);
      case PREFILL_ATTENTION, BATCH_PREFILL -> batches(prefills);
      case DECODE_ATTENTION, MLA_DECODE, BATCH_DECODE -> batches(decodes);
      default -> rows(tokens);
    };
  }

  private static List<Map<Dim, Long>> rows(List<Long> counts) {
    return counts.stream().map(count -> Map.of(Dim.M, count)).toList();
  }

  private static List<Map<Dim, Long>> batches(List<Batch> batches) {
    return batches.stream()
        .map(each -> Map.of(Dim.BATCH, each.requests(), Dim.LENGTH, each.length()))
        .toList();
  }
}
