package dev.stepline.producers.cascade;

import dev.stepline.schemas.Shapes;
import dev.stepline.schemas.avro.Shape;
import dev.stepline.schemas.avro.WorkloadRepeat;
import dev.stepline.schemas.avro.WorkloadStep;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** Lines up the two timed stages by repeat and place. */
public final class WorkloadSteps {
  private final Stage baseline;
  private final Stage profiled;

  /** A step's shape and wall in one stage. */
  public record Timing(int rank, long step, Shape shape, long wallNs) {}

  /** Gives a profiled step's time in CUDA's runtime, if that is known. */
  interface ApiTimes {
    @Nullable Long of(int rank, long step);
  }

  WorkloadSteps(Stage baseline, Stage profiled) {
    this.baseline = baseline;
    this.profiled = profiled;
  }

  /** The stage whose steps are the run's. */
  Stage own() {
    return profiled.size() > 0 ? profiled : baseline;
  }

  /** The repeats that can be a baseline for the run's steps: none unless both stages ran. */
  public List<Integer> baselineRepeats() {
    return baseline.repeats().entrySet().stream()
        .filter(repeat -> profiled.size() > 0 && !repeat.getValue().get(0).warmup())
        .map(Map.Entry::getKey)
        .toList();
  }

  /** The run's own steps, rank by rank. */
  public List<Timing> profiledSteps() {
    return profiled.ranks().stream()
        .flatMap(rank -> profiled.measured(rank).stream())
        .map(step -> new Timing(step.rank(), step.step(), step.shape(), step.times().getWallNs()))
        .toList();
  }

  /** For each of the run's steps, and under its number, the step at its place in this repeat. */
  public List<Timing> twinsIn(int baselineRepeat) {
    List<Timing> twins = new ArrayList<>();
    for (int rank : profiled.ranks()) {
      for (List<StepRecord> steps : profiled.repeats(rank).values()) {
        for (int place = 0; place < steps.size(); place++) {
          StepRecord twin = baseline.at(rank, baselineRepeat, place);
          if (twin != null && !steps.get(place).warmup()) {
            twins.add(
                new Timing(rank, steps.get(place).step(), twin.shape(), twin.times().getWallNs()));
          }
        }
      }
    }
    return twins;
  }

  List<WorkloadRepeat> layout() {
    return own().repeats().values().stream()
        .map(
            steps -> {
              StepRecord first = steps.get(0);
              return new WorkloadRepeat(
                  first.repeat(), first.step(), (long) steps.size(), first.warmup());
            })
        .toList();
  }

  /** Whether the stages took different numbers of steps in some repeat that both have. */
  boolean differInLength() {
    return own().repeats().entrySet().stream()
        .anyMatch(
            repeat ->
                baseline.repeats().getOrDefault(repeat.getKey(), repeat.getValue()).size()
                    != repeat.getValue().size());
  }

  List<WorkloadStep> steps(ApiTimes apiTimes) {
    List<WorkloadStep> all = new ArrayList<>();
    for (int rank : own().ranks()) {
      own().repeats(rank).values().forEach(steps -> addRepeat(steps, apiTimes, all));
    }
    all.sort(
        Comparator.comparingLong(WorkloadStep::getStep).thenComparingInt(WorkloadStep::getRank));
    return all;
  }

  private void addRepeat(List<StepRecord> steps, ApiTimes apiTimes, List<WorkloadStep> into) {
    Long context = null;
    for (int place = 0; place < steps.size(); place++) {
      StepRecord step = steps.get(place);
      String kind = Shapes.kind(step.shape());
      context = contextAfter(context, step, place);
      StepRecord twin = baseline.at(step.rank(), step.repeat(), place);
      into.add(
          new WorkloadStep(
              step.rank(),
              step.step(),
              step.repeat(),
              (long) place,
              step.warmup(),
              kind,
              step.shape().getRequests(),
              step.tokens(),
              step.contextLength() != null ? step.contextLength() : context,
              twin == null || Shapes.differ(step.shape(), twin.shape()) ? null : twin.times(),
              profiled.size() > 0 ? step.times() : null,
              apiTimes.of(step.rank(), step.step())));
    }
  }

  /**
   * The tokens that each request has, for as long as all have had one prompt step of one length.
   */
  private static @Nullable Long contextAfter(@Nullable Long before, StepRecord step, int place) {
    return switch (Shapes.kind(step.shape())) {
      case "prefill" -> place == 0 ? step.promptLength() : null;
      case "decode" -> before == null ? null : Long.valueOf(before + 1);
      case "empty" -> before;
      default -> null;
    };
  }
}
