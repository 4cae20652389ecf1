package dev.stepline.producers.simulator;

/**
 * A simulated deployment.
 *
 * @param captureEvery a capture starts every this many steps, the first after half as many
 * @param launchOverheadNs what the profiler adds to the gap before each kernel, on average
 * @param slowHostFromStep from this step on, the host takes far longer to prepare a step
 */
public record Scenario(
    long seed,
    int steps,
    int ranks,
    int layers,
    int captureEvery,
    int captureSteps,
    long launchOverheadNs,
    int slowHostFromStep) {

  /** Two ranks under steady traffic, whose host turns slow for the last third. */
  public static Scenario demo(long seed) {
    return new Scenario(seed, 3000, 2, 16, 250, 8, 9_000, 2000);
  }

  boolean isCaptured(int step) {
    return Math.floorMod(step - captureEvery / 2, captureEvery) < captureSteps;
  }
}
