package dev.stepline.analysis.causes;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import dev.stepline.analysis.avro.CaptureMarks;
import dev.stepline.analysis.avro.Expectation;
import dev.stepline.analysis.avro.Verdict;
import dev.stepline.analysis.avro.WorkProfile;
import dev.stepline.analysis.reference.Points;
import dev.stepline.analysis.reference.Reference;
import dev.stepline.analysis.reference.Stretch;
import dev.stepline.analysis.reference.Yardstick;
import dev.stepline.analysis.state.RunMemory;
import dev.stepline.analysis.state.StoredQueue;
import dev.stepline.analysis.state.StoredValue;
import dev.stepline.schemas.avro.ReferencePoint;
import java.util.Comparator;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** The profiles of the latest capture, and of healthy steps to hold them against. */
public final class Captures {
  /** A capture is judged by this many unprofiled steps on each side of it. */
  public static final int BORDER_STEPS = 48;

  private static final int MOST_LATEST = 32;
  private static final int MOST_HEALTHY = 96;
  private static final double MOST_TOKEN_RATIO = 4;
  private static final double GPU_BOUND_SHARE = 0.85;
  private static final int FEWEST_ALIKE = 4;

  private final Yardstick yardstick;
  private final StoredQueue<WorkProfile> latest;
  private final StoredQueue<WorkProfile> healthy;
  private final StoredValue<CaptureMarks> marks;

  public Captures(RunMemory memory, Yardstick yardstick) {
    this.yardstick = yardstick;
    this.latest = memory.queue("profiles/latest", WorkProfile.class);
    this.healthy = memory.queue("profiles/healthy", WorkProfile.class);
    this.marks = memory.value("profiles", CaptureMarks.newBuilder().build());
  }

  /** A step ran under a profiler, whether or not its work is on record. */
  public void noteProfiled() {
    if (marks.get().getStepsSince() != 0) {
      marks.edit().setStepsSince(0L);
      while (!latest.isEmpty()) {
        latest.remove();
      }
    }
  }

  /** Whether another step of this capture would be kept, and so is worth profiling. */
  public boolean hasRoom() {
    return latest.size() < MOST_LATEST;
  }

  public void add(WorkProfile profile) {
    if (hasRoom()) {
      latest.add(profile);
    }
  }

  /** Says whether the latest capture's border is complete with this unprofiled step. */
  public boolean noteUnprofiled(long step) {
    if (marks.get().getStepsSince() < 0) {
      return false;
    }
    CaptureMarks edited = marks.edit();
    edited.setFirstCaptureEndStep(requireNonNullElse(edited.getFirstCaptureEndStep(), step));
    boolean complete = edited.getStepsSince() + 1 == BORDER_STEPS;
    edited.setStepsSince(complete ? -1 : edited.getStepsSince() + 1);
    return complete;
  }

  /** The first step after the run's first capture. */
  public @Nullable Long firstCaptureEndStep() {
    return marks.get().getFirstCaptureEndStep();
  }

  /** Keeps those of the latest capture's steps that are of a new kind. */
  public void keepAsHealthy() {
    Set<List<Long>> kinds =
        healthy.readAll().stream()
            .map(Captures::kindOf)
            .collect(Collectors.toCollection(HashSet::new));
    for (WorkProfile profile : latest.readAll()) {
      if (healthy.size() < MOST_HEALTHY && kinds.add(kindOf(profile))) {
        healthy.add(profile);
      }
    }
  }

  private static List<Long> kindOf(WorkProfile profile) {
    ReferencePoint point = profile.getPoint();
    return List.of(
        (long) Points.sizeClass(point),
        Points.bucket(point.getTokens()) / 4L,
        Points.doubling(Points.kvLength(point)) / 2L);
  }

  /**
   * What the latest capture shows of a regression; null when it has no step of the slow kinds.
   *
   * @param slowShare a kind of step is slow from this share on
   */
  public @Nullable Verdict explain(long firstSlowStep, double slowShare) {
    List<WorkProfile> before =
        healthy.readAll().stream()
            .filter(
                profile ->
                    profile.getStep() < firstSlowStep
                        && yardstick.reference().expect(profile.getPoint()) != null)
            .toList();
    List<SlowStep> steps =
        latest.readAll().stream()
            .filter(profile -> profile.getStep() >= firstSlowStep)
            .flatMap(
                profile ->
                    Stream.ofNullable(
                        beside(profile, nearest(before, profile.getPoint()), firstSlowStep)))
            .filter(step -> step.excessNs() >= slowShare * step.expectedNs())
            .toList();
    List<SlowStep> covered = steps.stream().filter(SlowStep::covered).toList();
    return steps.isEmpty()
        ? null
        : new CaptureDiagnosis(covered.isEmpty() ? steps : covered).verdict();
  }

  private @Nullable SlowStep beside(
      WorkProfile profile, @Nullable WorkProfile like, long firstSlowStep) {
    Reference reference = yardstick.reference();
    ReferencePoint point = profile.getPoint();
    long likeNs =
        like == null ? 0 : requireNonNull(reference.expect(like.getPoint())).getPeriodNs();
    Expectation expected = reference.expect(point);
    Stretch alike =
        yardstick.stretch(
            step ->
                step.getStep() >= firstSlowStep
                    && Points.sizeClass(step.getPoint()) == Points.sizeClass(point),
            2 * BORDER_STEPS,
            FEWEST_ALIKE);
    if (expected != null && alike != null) {
      return new SlowStep(
          profile,
          true,
          expected.getPeriodNs(),
          expected.getPeriodNs() * alike.slowdown(),
          like,
          likeNs);
    }
    // A slow engine's batches grow into shapes that it never had. A ceiling that is too high takes
    // the same off the extra time as off the GPU's growth, so the two can still be compared.
    Long ceilingNs = profile.getCorrected() ? reference.ceilingNs(point) : null;
    return ceilingNs == null
        ? null
        : new SlowStep(
            profile, false, ceilingNs, (double) (point.getPeriodNs() - ceilingNs), like, likeNs);
  }

  private @Nullable WorkProfile nearest(List<WorkProfile> profiles, ReferencePoint point) {
    return profiles.stream()
        .filter(other -> other.getPoint().getPrefill() == point.getPrefill())
        .filter(
            other ->
                Math.max(
                            Points.tokenRatio(point, other.getPoint()),
                            Points.tokenRatio(other.getPoint(), point))
                        <= MOST_TOKEN_RATIO
                    || isGpuBound(other))
        .min(Comparator.comparingDouble(other -> Points.distance(point, other.getPoint())))
        .orElse(null);
  }

  /** Then a period's growth with the shape is the work's, however far apart the shapes are. */
  private boolean isGpuBound(WorkProfile healthyStep) {
    return healthyStep.getWorkNs()
        >= GPU_BOUND_SHARE
            * requireNonNull(yardstick.reference().expect(healthyStep.getPoint())).getPeriodNs();
  }
}
