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
  }

  /** Adds one repeat of the workload, or throws {@link BadInputException} if it is not one. */
  public void addRepeat(String name, List<StepTimeline> repeat) {
    boolean allProfiled = repeat.stream().allMatch(step -> step.getMark().getProfiled());
    Map<Integer, NavigableMap<Long, StepTimeline>> byRank = new TreeMap<>();
    for (StepTimeline step : repeat) {
      if (allProfiled || !step.getMark().getProfiled()) {
        byRank
            .computeIfAbsent(step.getRank(), r -> new TreeMap<>())
            .put(step.getMark().getStep(), step);
      }
    }
    if (byRank.isEmpty()) {
      throw new BadInputException(name + ": the baseline has no steps");
    }
    long agreeing = 0;
    long all = 0;
    String firstDifference = null;
    for (var rank : profiledByRank.entrySet()) {
      var steps = byRank.getOrDefault(rank.getKey(), Collections.emptyNavigableMap());
      long offset = offsetOf(rank.getValue(), steps);
      if (offset != 0) {
        notice(
            "The baseline numbers its steps from "
                + steps.firstKey()
                + ", so they were paired in order.");
      }
      for (int i = 0; i < rank.getValue().size(); i++, all++) {
        StepTimeline step = rank.getValue().get(i);
        String difference =
            pair(step, steps, offset, requireNonNull(pairedByRank.get(rank.getKey())).get(i));
        if (difference == null) {
          agreeing++;
        } else if (firstDifference == null) {
          String ofRank =
              profiledByRank.size() > 1 || rank.getKey() != 0 ? " of rank " + rank.getKey() : "";
          firstDifference = "step " + step.getMark().getStep() + ofRank + ": " + difference;
        }
      }
    }
    if (agreeing * 2 < all) {
      throw new BadInputException(
          name
              + ": baseline refused: only "
              + agreeing
              + " of "
              + Text.count(all, "step")
              + " agree with it; the first that differs is "
              + firstDifference);
    }
    if (allProfiled) {
      notice(
          "The baseline was itself profiled, so the corrected times still hold a profiler's overhead.");
    }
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
  private static long offsetOf(List<StepTimeline> run, NavigableMap<Long, StepTimeline> repeat) {
    if (repeat.isEmpty()) {
      return 0;
    }
    long linedUp = repeat.firstKey() - run.get(0).getMark().getStep();
    return linedUp != 0 && agreeing(run, repeat, linedUp) > agreeing(run, repeat, 0) ? linedUp : 0;
  }

  private static long agreeing(
      List<StepTimeline> run, Map<Long, StepTimeline> repeat, long offset) {
    return run.stream()
        .filter(step -> difference(step, repeat.get(step.getMark().getStep() + offset)) == null)
        .count();
  }

  /** Adds the twin's wall to the pair, or says how the two differ. */
  private static @Nullable String pair(
      StepTimeline step,
      NavigableMap<Long, StepTimeline> repeat,
      long offset,
      BaselineStep paired) {
    long number = step.getMark().getStep() + offset;
    StepTimeline twin = repeat.get(number);
    String difference = difference(step, twin);
    if (twin != null && difference == null) {
      paired.getWallsNs().add(twin.getWallNs());
      paired.setMismatch(null);
      if (paired.getNearbySpreadNs() == null) {
        paired.setNearbySpreadNs(nearbySpreadNs(twin, repeat));
      }
    } else if (paired.getWallsNs().isEmpty()) {
      paired.setMismatch(difference);
    }
    return difference;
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
    boolean shapesSpeak = Shapes.isKnown(shape) && Shapes.isKnown(twinShape);
    if (shapesSpeak
        || work == null
        || twinWork == null
        || work.getGraphs() + twinWork.getGraphs() > 0) {
      return null;
    }
    long most = Math.max(work.getKernels(), twinWork.getKernels());
    return Math.abs(work.getKernels() - twinWork.getKernels()) <= KERNEL_COUNT_TOLERANCE * most
        ? null
        : "it has "
            + Text.count(work.getKernels(), "kernel")
            + " but the baseline's has "
            + Text.number(twinWork.getKernels());
  }
}
