package dev.stepline.analysis.compare;

import static java.util.Objects.requireNonNull;

import dev.stepline.analysis.reconcile.Robust;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.UnaryOperator;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Sets one pool of each side against the other, shape by shape. */
final class StepMatching {
  private static final double STALL_RATIO = 1.5;
  private static final int FEWEST_CELLS_TO_SPOT_STALLS = 3;
  private static final int FEWEST_SHAPES_FOR_SCATTER = 8;

  /** Shapes that differ by more than this have changed differently; that is no noise. */
  private static final double MOST_SCATTER = 0.02;

  /** Prompts are matched by total tokens when less of their time than this matches by shape. */
  private static final double LEAST_EXACT_COVERAGE = 0.5;

  /** How many times wider a kind with too few steps may make the overall interval. */
  private static final double MOST_WIDENING = 3;

  private record Matched(List<Cell> cells, KindCoverage coverage) {}

  private record Overall(Measure.Scope scope, List<Cell> cells) {}

  private StepMatching() {}

  /** Null when they share nothing. */
  static @Nullable Measure of(
      Measure.Basis basis, SamplePool a, SamplePool b, Set<ShapeKey.Part> parts) {
    return of(basis, a, b, parts, cells -> {});
  }

  /** Also hands over the cells that the overall change rests on, if there are any. */
  static @Nullable Measure of(
      Measure.Basis basis,
      SamplePool a,
      SamplePool b,
      Set<ShapeKey.Part> parts,
      Consumer<List<Cell>> shared) {
    boolean byWall = basis == Measure.Basis.WALL || basis == Measure.Basis.PROFILED_WALL;
    UnaryOperator<Sample> view = byWall ? Sample::byWall : UnaryOperator.identity();
    Map<ShapeKey, Series> ofA = a.byShape(parts);
    Map<ShapeKey, Series> ofB = b.byShape(parts);
    List<Matched> matches =
        Stream.concat(ofA.keySet().stream(), ofB.keySet().stream())
            .map(ShapeKey::kind)
            .distinct()
            .map(kind -> match(kind, ofKind(ofA, kind), ofKind(ofB, kind), parts, view))
            .toList();
    List<Cell> cells = matches.stream().flatMap(matched -> matched.cells().stream()).toList();
    List<KindCoverage> coverage = matches.stream().map(Matched::coverage).toList();
    if (cells.isEmpty()) {
      return null;
    }
    Map<String, List<Cell>> byKind = grouped(cells, cell -> cell.shape().kind());
    byKind.replaceAll((kind, ofKind) -> withoutLoneStalls(ofKind));
    List<Cell> steady = byKind.values().stream().flatMap(List::stream).toList();
    Estimate all = new Estimate(steady);

    List<Measure.Scope> kinds = new ArrayList<>();
    if (byKind.size() > 1) {
      byKind.forEach(
          (kind, ofKind) -> {
            Estimate estimate = new Estimate(ofKind);
            kinds.add(
                new Measure.Scope(
                    kind + " steps",
                    null,
                    estimate.weightedANs() / all.weightedANs(),
                    estimate.change(byKind.size(), 0),
                    KernelChange.of(ofKind)));
          });
    }
    Overall overall = overall(byKind, steady);
    shared.accept(overall.cells());
    return new Measure(
        basis,
        overall.scope(),
        matchedShare(coverage, KindCoverage::a),
        matchedShare(coverage, KindCoverage::b),
        coverage,
        new Measure.Scope(
            "all, stalls included",
            null,
            1,
            new Estimate(cells.stream().map(Cell::untrimmed).toList()).change(1, 0),
            List.of()),
        List.copyOf(kinds),
        shapes(grouped(cells, Cell::shape), new Estimate(cells).weightedANs()));
  }

  private static Map<ShapeKey, Series> ofKind(Map<ShapeKey, Series> byShape, String kind) {
    Map<ShapeKey, Series> some = new LinkedHashMap<>(byShape);
    some.keySet().removeIf(shape -> !shape.kind().equals(kind));
    return some;
  }

  private static Matched match(
      String kind,
      Map<ShapeKey, Series> a,
      Map<ShapeKey, Series> b,
      Set<ShapeKey.Part> parts,
      UnaryOperator<Sample> view) {
    Function<List<Cell>, Matched> withCoverage =
        cells ->
            new Matched(
                cells,
                new KindCoverage(
                    kind,
                    KindCoverage.OfSide.of(a.values(), cells, Cell::a, view),
                    KindCoverage.OfSide.of(b.values(), cells, Cell::b, view)));
    boolean byKv = parts.contains(ShapeKey.Part.KV);
    List<Cell> cells = new ArrayList<>();
    a.forEach(
        (shape, series) -> {
          Series other = b.get(shape);
          if (other != null) {
            cells.addAll(
                Cell.match(shape, series, other, byKv ? Cell.KV_WIDTH : Cell.ANY_KV, view));
          }
        });
    Matched exact = withCoverage.apply(cells);
    boolean hasCountedPrompts =
        (kind.equals("prefill") || kind.equals("mixed"))
            && parts.containsAll(Set.of(ShapeKey.Part.PREFILL, ShapeKey.Part.DECODE));
    if (!hasCountedPrompts || exact.coverage().share() >= LEAST_EXACT_COVERAGE) {
      return exact;
    }
    Matched wide = withCoverage.apply(PromptMatching.match(a, b, byKv, view));
    return wide.coverage().share() > exact.coverage().share() ? wide : exact;
  }

  private static double matchedShare(
      List<KindCoverage> kinds, Function<KindCoverage, KindCoverage.OfSide> sideOf) {
    return kinds.stream().map(sideOf).mapToDouble(KindCoverage.OfSide::matchedNs).sum()
        / kinds.stream().map(sideOf).mapToDouble(KindCoverage.OfSide::allNs).sum();
  }

  /** A kind with a few wild steps is left out, and named, where it would drown the others. */
  private static Overall overall(Map<String, List<Cell>> byKind, List<Cell> steady) {
    Overall all = whole("all shared steps", steady);
    List<String> unsure =
        byKind.entrySet().stream()
            .filter(
                kind -> new Estimate(kind.getValue()).change(byKind.size(), 0).interval() == null)
            .map(Map.Entry::getKey)
            .toList();
    if (unsure.isEmpty() || unsure.size() == byKind.size()) {
      return all;
    }
    Overall rest =
        whole(
            "all but " + String.join(" and ", unsure) + " steps",
            steady.stream().filter(cell -> !unsure.contains(cell.shape().kind())).toList());
    return width(all.scope().change()) > MOST_WIDENING * width(rest.scope().change()) ? rest : all;
  }

  private static Overall whole(String name, List<Cell> cells) {
    return new Overall(
        new Measure.Scope(name, null, 1, new Estimate(cells).change(1, 0), KernelChange.of(cells)),
        cells);
  }

  private static double width(Change change) {
    Change.Interval interval = change.interval();
    return interval == null
        ? Double.POSITIVE_INFINITY
        : Math.log1p(interval.high()) - Math.log1p(interval.low());
  }

  private static <K> Map<K, List<Cell>> grouped(List<Cell> cells, Function<Cell, K> key) {
    return cells.stream()
        .collect(Collectors.groupingBy(key, LinkedHashMap::new, Collectors.toList()));
  }

  /**
   * One or two steps cannot outvote a stall, so such a cell is held against the others of its kind.
   */
  private static List<Cell> withoutLoneStalls(List<Cell> cells) {
    if (cells.size() < FEWEST_CELLS_TO_SPOT_STALLS) {
      return cells;
    }
    double usual =
        Robust.weightedMedian(
            cells.stream().mapToDouble(Cell::ratio).toArray(),
            cells.stream().mapToDouble(Cell::weight).toArray());
    return cells.stream()
        .filter(
            cell ->
                (cell.b().resistsStalls() || cell.ratio() < usual * STALL_RATIO)
                    && (cell.a().resistsStalls() || cell.ratio() > usual / STALL_RATIO))
        .toList();
  }

  private static List<Measure.Scope> shapes(Map<ShapeKey, List<Cell>> byShape, double allNs) {
    Map<ShapeKey, Estimate> estimates = new LinkedHashMap<>();
    byShape.forEach((shape, cells) -> estimates.put(shape, new Estimate(cells)));
    double[] changes =
        estimates.values().stream()
            .filter(Estimate::hasSpread)
            .mapToDouble(estimate -> Math.log(estimate.ratio()))
            .toArray();
    // A shape may come in one burst, whose steps share an error; the scatter of all shapes shows
    // it.
    double scatter =
        changes.length < FEWEST_SHAPES_FOR_SCATTER
            ? 0
            : Math.min(MOST_SCATTER, Robust.spread(changes));
    List<Measure.Scope> shapes = new ArrayList<>();
    estimates.forEach(
        (shape, estimate) ->
            shapes.add(
                new Measure.Scope(
                    shape.describe(),
                    shape,
                    estimate.weightedANs() / allNs,
                    estimate.change(changes.length, scatter),
                    KernelChange.of(requireNonNull(byShape.get(shape))))));
    shapes.sort(
        Comparator.comparingDouble(
                (Measure.Scope scope) -> -scope.timeShare() * scope.change().share())
            .thenComparingDouble(scope -> -scope.timeShare()));
    return List.copyOf(shapes);
  }
}
