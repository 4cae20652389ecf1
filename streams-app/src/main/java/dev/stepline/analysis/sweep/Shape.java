package dev.stepline.analysis.sweep;

import static java.util.Objects.requireNonNull;

import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.Text;
import java.util.Collections;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.LongStream;

/**
 * An operation at one size, whoever runs it.
 *
 * @param uneven for attention, requests differ in length; for MoE, some experts get more tokens
 * @param model names the model of a whole batch; else empty
 */
public record Shape(Operation operation, Map<Dim, Long> sizes, boolean uneven, String model) {
  public static final long MOST_SIZE = 100_000_000;
  private static final Map<Dim, Long> TIGHTER_LIMITS =
      Map.of(Dim.BATCH, 65_536L, Dim.EXPERTS, 65_536L, Dim.GPUS, 64L);

  /** Throws BadInputException unless the sizes are the operation's, and fit each other. */
  public Shape {
    if (!sizes.keySet().equals(Set.copyOf(operation.dims()))) {
      throw new BadInputException(
          operation.key() + " needs the sizes " + operation.dims().stream().map(Dim::key).toList());
    }
    sizes = Collections.unmodifiableMap(new EnumMap<>(sizes));
    check(sizes);
  }

  /** The sizes come in the order of {@link Operation#dims}. */
  public static Shape of(Operation operation, long... sizes) {
    Map<Dim, Long> named = new EnumMap<>(Dim.class);
    for (int i = 0; i < sizes.length; i++) {
      named.put(operation.dims().get(i), sizes[i]);
    }
    return new Shape(operation, named, false, "");
  }

  /** Checks those sizes that are there. */
  static void check(Map<Dim, Long> sizes) {
    sizes.forEach(
        (dim, size) -> {
          long least = dim == Dim.WINDOW ? 0 : 1;
          long most = TIGHTER_LIMITS.getOrDefault(dim, MOST_SIZE);
          if (size < least || size > most) {
            throw new BadInputException(
                dim.key() + " is " + size + ", not from " + least + " to " + Text.number(most));
          }
        });
    if (sizes.getOrDefault(Dim.Q_HEADS, 1L) % sizes.getOrDefault(Dim.KV_HEADS, 1L) != 0) {
      throw new BadInputException("the query heads are not a multiple of the KV heads");
    } else if (sizes.getOrDefault(Dim.TOP_K, 1L) > sizes.getOrDefault(Dim.EXPERTS, 1L)) {
      throw new BadInputException("top_k is more than the experts there are");
    }
  }

  public long get(Dim dim) {
    return requireNonNull(sizes.get(dim), dim.key());
  }

  /** Each request's tokens. Uneven ones rise evenly from near 0 to near twice the mean. */
  public List<Long> lengths() {
    long batch = get(Dim.BATCH);
    long mean = get(Dim.LENGTH);
    // Division truncates towards zero, so the offsets cancel and the mean is exact.
    return LongStream.range(0, batch)
        .mapToObj(i -> uneven ? mean + (mean - 1) * (2 * i + 1 - batch) / batch : mean)
        .toList();
  }

  /** Tokens go round-robin to this many experts: all of them, or if uneven a quarter. */
  public long routedExperts() {
    return uneven ? Math.max(get(Dim.TOP_K), get(Dim.EXPERTS) / 4) : get(Dim.EXPERTS);
  }

  /** Whether making it uneven would change its work. */
  boolean canBeUneven() {
    if (operation.isRouted()) {
      long fewer = new Shape(operation, sizes, true, model).routedExperts();
      return fewer < Math.min(get(Dim.EXPERTS), get(Dim.M) * get(Dim.TOP_K));
    }
    return operation.isAttention() && get(Dim.BATCH) > 1 && get(Dim.LENGTH) > 2;
  }

  /** Such as {@code m=16 n=4096 k=4096}. Sizes that say nothing are left out. */
  public String text() {
    return (model + " " + text(operation, sizes) + (uneven ? " uneven" : "")).strip();
  }

  static String text(Operation operation, Map<Dim, Long> sizes) {
    return operation.dims().stream()
        .filter(sizes::containsKey)
        .filter(dim -> dim != Dim.WINDOW || sizes.getOrDefault(dim, 0L) > 0)
        .filter(dim -> dim != Dim.V_DIM || !Objects.equals(sizes.get(dim), sizes.get(Dim.HEAD_DIM)))
        .map(dim -> dim.key() + "=" + sizes.get(dim))
        .collect(Collectors.joining(" "));
  }
}
