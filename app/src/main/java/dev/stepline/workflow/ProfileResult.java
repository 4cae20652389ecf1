package dev.stepline.workflow;

import dev.stepline.producers.profile.TracePlan;
import java.nio.file.Path;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * What a profile did.
 *
 * @param folder where the stages' files are
 * @param sameOutputs whether the stages gave the same tokens; null when that is not known
 * @param plan null when nothing was traced, or no timed stage ran
 * @param coverage null unless a run was made of the profiled and traced stages
 * @param run null when only the stages' files were asked for
 */
public record ProfileResult(
    String name,
    Path folder,
    List<Stage> stages,
    @Nullable Boolean sameOutputs,
    @Nullable TracePlan plan,
    @Nullable Coverage coverage,
    List<String> notes,
    Stepline.@Nullable StoredRun run) {

  /**
   * One piece of the work.
   *
   * @param steps how many each rank ran; null for what runs no workload
   * @param reused whether it had finished before this call
   */
  public record Stage(String name, double wallS, @Nullable Long steps, boolean reused) {}

  /** The kernels of the traced steps: those that the tracer saw, those timed, and the pairs. */
  public record Coverage(long traced, long timed, long aligned) {
    /** Below this, too much is missing for the instructions to stand for their steps. */
    public static final double LEAST_SHARE = 0.9;

    /** Of whichever side has more. */
    public double share() {
      return aligned == 0 ? 0 : (double) aligned / Math.max(traced, timed);
    }

    public boolean isPoor() {
      return share() < LEAST_SHARE;
    }
  }
}
