package dev.stepline.analysis.sweep;

import static java.util.Objects.requireNonNull;

import dev.stepline.schemas.BadInputException;
import java.util.List;
import java.util.Map;
import java.util.function.ToLongFunction;

/**
 * The tunings of the Triton MoE kernel to try.
 *
 * @param given values in place of the usual ones
 * @param wide whether a setting that is not given takes many values, or only its first choice
 * @param sharedMemoryKb a block's limit, which the tiles of all its stages must fit in
 */
public record MoeSearch(Map<Dim, List<Long>> given, boolean wide, long sharedMemoryKb) {
  /** That of an H100. A smaller GPU refuses what does not fit, and the case is skipped. */
  public static final long MOST_SHARED_MEMORY_KB = 227;

  public static final MoeSearch NONE = new MoeSearch(Map.of(), false, MOST_SHARED_MEMORY_KB);

  /** Each setting's first choice comes first. */
  private static final Map<Dim, List<Long>> USUAL =
      Map.of(
          Dim.BLOCK_M, List.of(64L, 16L, 32L, 128L, 256L),
          Dim.BLOCK_N, List.of(64L, 32L, 128L, 256L),
          Dim.BLOCK_K, List.of(64L, 128L, 256L),
          Dim.GROUP_M, List.of(8L, 1L),
          Dim.WARPS, List.of(4L, 8L),
          Dim.STAGES, List.of(3L, 2L, 4L));

  private static final long LEAST_BLOCK = 16;
  private static final long MOST_VALUE = 1024;

  public MoeSearch {
    given.forEach((dim, values) -> values.forEach(value -> check(dim, value)));
  }

  private static void check(Dim dim, long value) {
    boolean free = dim == Dim.GROUP_M || dim == Dim.STAGES;
    long least = free || dim == Dim.WARPS ? 1 : LEAST_BLOCK;
    if (value < least || value > MOST_VALUE || (!free && Long.bitCount(value) != 1)) {
      throw new BadInputException(
          "%s is %d, not %sfrom %d to %d"
              .formatted(dim.key(), value, free ? "" : "a power of two ", least, MOST_VALUE));
    }
  }

  boolean isAskedFor() {
    return wide || !given.isEmpty();
  }

  public List<Map<Dim, Long>> tunings(Shape shape, DataType type) {
    List<Map<Dim, Long>> all = List.of(Map.of());
    for (Dim dim : Dim.TUNING) {
      List<Long> values = values(dim, shape);
      SweepPlan.requireWithinLimit((long) all.size() * values.size());
      all =
          all.stream()
              .flatMap(
                  some -> values.stream().map(value -> SweepPlan.with(some, Map.of(dim, value))))
              .toList();
    }
    List<Map<Dim, Long>> fitting =
        all.stream().filter(tuning -> tileBytes(tuning, type) / 1024.0 <= sharedMemoryKb).toList();
    if (fitting.isEmpty()) {
      throw new BadInputException(
          "no tuning fits in " + sharedMemoryKb + " KB of shared memory; see --smem");
    }
    return fitting;
  }

  private List<Long> values(Dim dim, Shape shape) {
    List<Long> usual = requireNonNull(USUAL.get(dim));
    if (given.containsKey(dim) || !wide) {
      return given.getOrDefault(dim, usual.subList(0, 1));
    }
    // A block with more than four times an expert's rows is mostly padding.
    double rows =
        shape.operation().isRouted()
            ? Math.ceil((double) shape.get(Dim.M) * shape.get(Dim.TOP_K) / shape.routedExperts())
            : shape.get(Dim.M);
    return usual.stream()
        .filter(value -> dim != Dim.BLOCK_M || value <= Math.max(LEAST_BLOCK, 4 * rows))
        .sorted()
        .toList();
  }

  private static long tileBytes(Map<Dim, Long> tuning, DataType type) {
    ToLongFunction<Dim> value = dim -> requireNonNull(tuning.get(dim));
    return (value.applyAsLong(Dim.BLOCK_M) + value.applyAsLong(Dim.BLOCK_N))
        * value.applyAsLong(Dim.BLOCK_K)
        * value.applyAsLong(Dim.STAGES)
        * type.bytes();
  }
}
