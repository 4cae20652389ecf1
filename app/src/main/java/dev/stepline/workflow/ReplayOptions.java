package dev.stepline.workflow;

import dev.stepline.schemas.BadInputException;
import org.jspecify.annotations.Nullable;

/**
 * What to replay, and how.
 *
 * @param recording a folder, {@code s3://bucket/prefix} or the agent's file; null to read Kafka
 * @param speed how many times as fast as it was published
 * @param judging thresholds that win over the recording's, silences to add to its, and a reference
 * @param recordedRules false to start from the defaults, not from the recording's settings
 */
public record ReplayOptions(
    @Nullable String recording,
    EventChoice choice,
    double speed,
    Judging judging,
    boolean recordedRules) {
  public static final double FULL_SPEED = Double.POSITIVE_INFINITY;

  private static final double SLOWEST = 0.01;

  public ReplayOptions {
    if (!(speed >= SLOWEST)) {
      throw new BadInputException("the speed must be at least " + SLOWEST);
    }
  }

  /** All of it, at full speed, with its own settings. */
  public static ReplayOptions of(String recording) {
    return new ReplayOptions(recording, EventChoice.ALL, FULL_SPEED, Judging.DEFAULTS, true);
  }
}
