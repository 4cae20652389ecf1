package dev.stepline.analysis.reconcile;

import java.util.Arrays;
import java.util.List;
import org.apache.commons.math3.stat.StatUtils;
import org.jspecify.annotations.Nullable;

/**
 * What a step would take unprofiled, judged by its {@link Neighbours}: their walls are moved to the
 * step's own KV length along a robust line, and the nearest weigh most in the median of those.
 *
 * @param marginNs half the width of a 90% interval for one step's wall
 * @param exact false when it rests on steps whose token counts are only close
 */
record NearbyBaseline(double wallNs, double marginNs, int samples, boolean exact) {
  private static final int FEWEST_SAMPLES = 3;
  private static final int FEWEST_FOR_SLOPE = 6;

  /** Steps nearer than this weigh much the same. */
  private static final double EVEN_WEIGHT_STEPS = 10;

  static @Nullable NearbyBaseline of(StepWindow window, long position, int horizonSteps) {
    List<Neighbours.Neighbour> near = Neighbours.of(window, position, horizonSteps, true);
    boolean exact = near.size() >= FEWEST_SAMPLES;
    if (!exact) {
      near = Neighbours.of(window, position, horizonSteps, false);
    }
    if (near.size() < FEWEST_SAMPLES) {
      return null;
    }
    double[] wallsNs = atKvLength(near, Neighbours.kvTokens(window.get(position).getShape()));
    double[] weights =
        near.stream().mapToDouble(n -> 1 / (n.distance() + EVEN_WEIGHT_STEPS)).toArray();
    // No single step, however near, may outweigh the rest.
    weights[0] = weights[1];
    double wallNs = Robust.weightedMedian(wallsNs, weights);
    double tokensOff =
        Robust.median(near.stream().mapToDouble(Neighbours.Neighbour::tokenShareOff).toArray());
    double marginNs = Robust.margin90(wallsNs, wallNs) + tokensOff * wallNs;
    return new NearbyBaseline(wallNs, marginNs, near.size(), exact);
  }

  private static double[] atKvLength(List<Neighbours.Neighbour> near, long kvTokens) {
    double[] wallsNs = near.stream().mapToDouble(n -> (double) n.sample().getWallNs()).toArray();
    double[] kv =
        near.stream()
            .mapToDouble(n -> (double) Neighbours.kvTokens(n.sample().getShape()))
            .toArray();
    if (near.size() >= FEWEST_FOR_SLOPE) {
      // More KV never costs less, and the line is not followed far beyond the steps that gave it.
      double nsPerToken = Math.max(0, Robust.slope(kv, wallsNs));
      double least = StatUtils.min(kv);
      double most = StatUtils.max(kv);
      double reach = (most - least) / 2;
      double target = Math.max(least - reach, Math.min(most + reach, (double) kvTokens));
      Arrays.setAll(wallsNs, i -> wallsNs[i] + nsPerToken * (target - kv[i]));
    }
    return wallsNs;
  }
}
