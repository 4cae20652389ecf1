package dev.stepline.analysis.reconcile;

import static java.util.Objects.requireNonNull;

import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.Shapes;
import dev.stepline.schemas.Text;
import dev.stepline.schemas.avro.BaselineStep;
import dev.stepline.schemas.avro.Shape;
import dev.stepline.schemas.avro.StepTimeline;
import dev.stepline.schemas.avro.StepWork;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.TreeMap;
import java.util.function.IntFunction;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Pairs a run's profiled steps with the same steps of unprofiled repeats, and refuses a repeat that
 * agrees on under half of them. That takes whole runs, so it is done before a run is published.
 */
public final class BaselinePairing {
  static final String NO_SUCH_STEP = "the baseline has no such step";
  static final int FEWEST_NEARBY_STEPS = 5;

  private static final int NEARBY_STEPS_EACH_SIDE = 8;

  /** Steps with no shape can only be told apart by their kernels. */
  private static final double KERNEL_COUNT_TOLERANCE = 0.1;

  /** Past this, the same batch went through another model. */
  private static final double SAME_SHAPE_KERNEL_TOLERANCE = 0.25;

  private static final double SUSPECT_RATIO = 1.25;

  private final long firstStep;

  private final Map<Integer, List<StepTimeline>> profiledByRank = new TreeMap<>();
  private final Map<Integer, List<BaselineStep>> pairedByRank = new TreeMap<>();
  private final List<String> notices = new ArrayList<>();

  public BaselinePairing(List<StepTimeline> run) {
    for (StepTimeline step : run) {
      if (step.getMark().getProfiled()) {
        profiledByRank.computeIfAbsent(step.getRank(), rank -> new ArrayList<>()).add(step);
        pairedByRank
            .computeIfAbsent(step.getRank(), rank -> new ArrayList<>())
            .add(new BaselineStep(step.getMark().getStep(), new ArrayList<>(), null, null));
      }
    }
    if (profiledByRank.isEmpty()) {
      throw new BadInputException("--baseline: the run has no profiled steps to correct");
    }
    firstStep = run.get(0).getMark().getStep();
  }

  /** Adds one repeat of the workload, or throws {@link BadInputException} if it is not one. */
  public void addRepeat(String name, List<StepTimeline> repeat) {
    if (repeat.isEmpty()) {
      throw new BadInputException(name + ": the baseline has no steps");
    }
    Agreement agreement = new Agreement();
    pairAll(repeat, true, agreement);
    judge(name, agreement);
  }

  private void pairAll(List<StepTimeline> repeat, boolean mayShift, Agreement agreement) {
    IntFunction<NavigableMap<Long, StepTimeline>> stepsOfRank = byRank(repeat);
    profiledByRank.forEach(
        (rank, run) -> {
          NavigableMap<Long, StepTimeline> steps = stepsOfRank.apply(rank);
          long offset =
              mayShift ? offsetOf(run, steps, repeat.get(0).getMark().getStep() - firstStep) : 0;
          for (int i = 0; i < run.size(); i++) {
            pair(
                run.get(i),
                steps,
                offset,
                requireNonNull(pairedByRank.get(rank)).get(i),
                agreement);
          }
        });
  }

  private void judge(String name, Agreement agreement) {
    if (agreement.agreeing * 2 < agreement.steps) {
      throw new BadInputException(
          name
              + ": baseline refused: only "
              + agreement.agreeing
              + " of "
              + Text.count(agreement.steps, "step")
              + " agree with it; the first that differs is "
              + agreement.firstDifference);
    }
    if (!agreement.anyEvidence) {
      notice(
          "The run and the baseline have no part of a step's shape in common, so nothing confirms that they are the same workload.");
    }
    if (agreement.baselineNs > SUSPECT_RATIO * agreement.measuredNs) {
      notice(
          "The baseline is far slower than the profiled run, which no profiler explains. Is it the same workload on the same machine?");
    }
  }

  /**
   * Adds the repeats of a workload, whose steps have been given the numbers of their twins in the
   * run. Repeats may differ from each other, so it throws only if under half the steps find a twin.
   */
  public void addNumberedRepeats(String name, Stream<List<StepTimeline>> repeats) {
    Agreement agreement = new Agreement();
    repeats
        .filter(repeat -> !repeat.isEmpty())
        .forEachOrdered(repeat -> pairAll(repeat, false, agreement));
    List<BaselineStep> all = pairedByRank.values().stream().flatMap(List::stream).toList();
    agreement.steps = all.size();
    agreement.agreeing = all.stream().filter(step -> !step.getWallsNs().isEmpty()).count();
    judge(name, agreement);
  }

  /** What some repeats have shown. */
  private static final class Agreement {
    private long steps;
    private long agreeing;
    private long measuredNs;
    private long baselineNs;
    private boolean anyEvidence;
    private @Nullable String firstDifference;
  }

  private IntFunction<NavigableMap<Long, StepTimeline>> byRank(List<StepTimeline> repeat) {
    boolean allProfiled = repeat.stream().allMatch(step -> step.getMark().getProfiled());
    if (allProfiled) {
      notice(
          "The baseline was itself profiled, so the corrected times still hold a profiler's overhead.");
    }
    Map<Integer, NavigableMap<Long, StepTimeline>> byRank = new TreeMap<>();
    for (StepTimeline step : repeat) {
      if (allProfiled || !step.getMark().getProfiled()) {
        byRank
            .computeIfAbsent(step.getRank(), rank -> new TreeMap<>())
            .put(step.getMark().getStep(), step);
      }
    }
    if (byRank.size() > 1) {
      return rank -> byRank.getOrDefault(rank, Collections.emptyNavigableMap());
    } else if (profiledByRank.size() > 1) {
      notice(
          "The baseline has one rank. It stands for every rank, since an engine's ranks step together.");
    }
    return rank -> byRank.values().iterator().next();
  }

  public Map<Integer, List<BaselineStep>> stepsByRank() {
    return pairedByRank;
  }

  public List<String> notices() {
    return notices;
  }

  private void notice(String text) {
    if (!notices.contains(text)) {
      notices.add(text);
    }
  }

  /** Steps pair by number, unless lining up the two first steps makes more of them agree. */
  private long offsetOf(List<StepTimeline> run, Map<Long, StepTimeline> repeat, long linedUp) {
    if (linedUp == 0 || agreeing(run, repeat, linedUp) <= agreeing(run, repeat, 0)) {
      return 0;
    }
    notice(
        "The run's steps start at "
            + firstStep
            + " and the baseline's at "
            + (firstStep + linedUp)
            + ", so they were paired from there on, not by number.");
    return linedUp;
  }

  private static long agreeing(
      List<StepTimeline> run, Map<Long, StepTimeline> repeat, long offset) {
    return run.stream()
        .filter(step -> difference(step, repeat.get(step.getMark().getStep() + offset)) == null)
        .count();
  }

  /** Adds the twin's wall to the pair, or notes how the two differ. */
  private void pair(
      StepTimeline step,
      NavigableMap<Long, StepTimeline> repeat,
      long offset,
      BaselineStep paired,
      Agreement agreement) {
    StepTimeline twin = repeat.get(step.getMark().getStep() + offset);
    String difference = difference(step, twin);
    agreement.steps++;
    if (twin == null || difference != null) {
      paired.setMismatch(paired.getWallsNs().isEmpty() ? difference : null);
      if (agreement.firstDifference == null) {
        String ofRank = profiledByRank.size() > 1 ? " of rank " + step.getRank() : "";
        agreement.firstDifference = "step " + step.getMark().getStep() + ofRank + ": " + difference;
      }
      return;
    }
    agreement.agreeing++;
    agreement.measuredNs += step.getWallNs();
    agreement.baselineNs += twin.getWallNs();
    agreement.anyEvidence |=
        Shapes.comparable(step.getMark().getShape(), twin.getMark().getShape())
            || (step.getWork() != null && twin.getWork() != null);
    paired.getWallsNs().add(twin.getWallNs());
    paired.setMismatch(null);
    if (paired.getNearbySpreadNs() == null) {
      paired.setNearbySpreadNs(nearbySpreadNs(twin, repeat));
    }
  }

  private static @Nullable Long nearbySpreadNs(
      StepTimeline twin, NavigableMap<Long, StepTimeline> repeat) {
    long number = twin.getMark().getStep();
    double[] wallsNs =
        repeat
            .subMap(number - NEARBY_STEPS_EACH_SIDE, true, number + NEARBY_STEPS_EACH_SIDE, true)
            .values()
            .stream()
            .filter(near -> Shapes.sameTokens(near.getMark().getShape(), twin.getMark().getShape()))
            .mapToDouble(StepTimeline::getWallNs)
            .toArray();
    return wallsNs.length < FEWEST_NEARBY_STEPS ? null : Math.round(Robust.spread(wallsNs));
  }

  private static @Nullable String difference(StepTimeline step, @Nullable StepTimeline twin) {
    if (twin == null) {
      return NO_SUCH_STEP;
    }
    Shape shape = step.getMark().getShape();
    Shape twinShape = twin.getMark().getShape();
    if (Shapes.differ(shape, twinShape)) {
      return "its shape is ("
          + Shapes.describe(shape)
          + ") but the baseline's is ("
          + Shapes.describe(twinShape)
          + ")";
    }
    StepWork work = step.getWork();
    StepWork twinWork = twin.getWork();
    if (work == null || twinWork == null || work.getGraphs() + twinWork.getGraphs() > 0) {
      return null;
    }
    double tolerance =
        Shapes.comparable(shape, twinShape) ? SAME_SHAPE_KERNEL_TOLERANCE : KERNEL_COUNT_TOLERANCE;
    long most = Math.max(work.getKernels(), twinWork.getKernels());
    return Math.abs(work.getKernels() - twinWork.getKernels()) <= tolerance * most
        ? null
        : "it has "
            + Text.count(work.getKernels(), "kernel")
            + " but the baseline's has "
            + Text.number(twinWork.getKernels());
  }
}
