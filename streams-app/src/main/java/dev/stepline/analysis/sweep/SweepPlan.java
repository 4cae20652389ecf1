package dev.stepline.analysis.sweep;

import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.Text;
import java.util.Collections;
import java.util.Comparator;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * What to sweep. Its cases cross each template with each load, type, back end and tuning.
 *
 * @param operations empty for all that there are templates for, but a whole model
 * @param backends those that lack an operation are left out of it
 * @param uneven adds cases with requests of different lengths, and with skewed routing
 * @param gpus how many a sharded product is split over
 */
public record SweepPlan(
    Set<Operation> operations,
    Set<Backend> backends,
    List<DataType> types,
    boolean uneven,
    List<Long> gpus,
    MoeSearch search) {
  public static final int MOST_CASES = 100_000;

  /** Every operation of the templates, in BF16, on these back ends. */
  public static SweepPlan on(Set<Backend> backends) {
    return new SweepPlan(
        Set.of(), backends, List.of(DataType.BF16), false, List.of(), MoeSearch.NONE);
  }

  /** Cases that share their inputs or their loaded model follow each other. */
  public List<SweepCase> cases(SweepSizes given) {
    Loads loads = given.loads();
    String model = given.model();
    Set<SweepCase> cases = new LinkedHashSet<>();
    for (Operation operation : Operation.values()) {
      if (operations.isEmpty() ? isUsual(operation) : operations.contains(operation)) {
        List<Map<Dim, Long>> fixed = fixedSizes(operation, given.templates(), model);
        List<Shape> recorded =
            given.recorded().stream().filter(shape -> shape.operation() == operation).toList();
        if (operations.contains(operation) && recorded.isEmpty()) {
          requirePossible(operation, fixed, loads);
        }
        if (!Collections.disjoint(backends, operation.backends())) {
          recorded.forEach(shape -> add(operation, shape.sizes(), model, cases));
          for (Map<Dim, Long> sizes : fixed) {
            loads.of(operation).forEach(load -> add(operation, with(sizes, load), model, cases));
          }
        }
      }
    }
    if (cases.isEmpty()) {
      throw new BadInputException("none of those back ends has an operator for those shapes");
    }
    return cases.stream().sorted(Comparator.comparing(SweepCase::engine)).toList();
  }

  private boolean isUsual(Operation operation) {
    return switch (operation) {
      case MOE_W13, MOE_W2 -> search.isAskedFor() || backends.equals(Set.of(Backend.TRITON));
      case SHARDED_GEMM -> !gpus.isEmpty();
      case MOE_GEMM, BATCH_PREFILL, BATCH_DECODE -> false;
      default -> true;
    };
  }

  private void requirePossible(Operation operation, List<Map<Dim, Long>> fixed, Loads loads) {
    if (fixed.isEmpty()) {
      throw new BadInputException(
          operation.key()
              + (operation.isWholeModel()
                  ? " needs --config, for one GPU"
                  : " has no shapes: neither a config nor a dimension file gives it any"));
    } else if (loads.of(operation).isEmpty()) {
      throw new BadInputException(
          operation.key() + " has no shapes: no step of the run gives its sizes");
    } else if (Collections.disjoint(backends, operation.backends())) {
      throw new BadInputException(
          operation.key()
              + " runs only on "
              + operation.backends().stream().map(Backend::key).collect(Collectors.joining(", ")));
    }
  }

  private List<Map<Dim, Long>> fixedSizes(
      Operation operation, List<Template> templates, String model) {
    if (operation.isWholeModel()) {
      return model.isEmpty() ? List.of() : List.of(Map.of());
    }
    Operation source =
        switch (operation) {
          case SHARDED_GEMM, MOE_GEMM -> Operation.GEMM;
          case MOE_W13, MOE_W2 -> Operation.MOE;
          default -> operation;
        };
    Stream<Map<Dim, Long>> sizes =
        templates.stream()
            .filter(each -> each.operation() == source)
            .map(Template::sizes)
            .distinct();
    if (operation == Operation.SHARDED_GEMM) {
      List<Long> counts = gpus.isEmpty() ? List.of(2L) : gpus.stream().distinct().toList();
      sizes =
          sizes.flatMap(some -> counts.stream().map(count -> with(some, Map.of(Dim.GPUS, count))));
    }
    return sizes.toList();
  }

  private void add(Operation operation, Map<Dim, Long> sizes, String model, Set<SweepCase> cases) {
    Shape even = new Shape(operation, sizes, false, operation.isWholeModel() ? model : "");
    Shape other = new Shape(operation, sizes, true, even.model());
    for (Shape shape : uneven && even.canBeUneven() ? List.of(even, other) : List.of(even)) {
      for (DataType type : types) {
        operation.backends().stream()
            .filter(backends::contains)
            .forEach(backend -> add(shape, backend, type, cases));
      }
    }
  }

  private void add(Shape shape, Backend backend, DataType type, Set<SweepCase> cases) {
    List<Map<Dim, Long>> tunings =
        backend == Backend.TRITON ? search.tunings(shape, type) : List.of(Map.of());
    tunings.forEach(tuning -> cases.add(new SweepCase(shape, backend, type, tuning)));
    requireWithinLimit(cases.size());
  }

  static Map<Dim, Long> with(Map<Dim, Long> some, Map<Dim, Long> more) {
    Map<Dim, Long> both = new TreeMap<>(some);
    both.putAll(more);
    return both;
  }

  static void requireWithinLimit(long cases) {
    if (cases > MOST_CASES) {
      throw new BadInputException(
          "the sweep has over " + Text.number(MOST_CASES) + " cases; give fewer sizes");
    }
  }
}
