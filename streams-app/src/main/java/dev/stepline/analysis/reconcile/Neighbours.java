package dev.stepline.analysis.reconcile;

import static java.util.Objects.requireNonNullElse;

import dev.stepline.analysis.avro.WallSample;
import dev.stepline.schemas.Shapes;
import dev.stepline.schemas.avro.Shape;
import java.util.Comparator;
import java.util.List;
import java.util.NavigableSet;
import java.util.TreeSet;

/**
 * Finds the unprofiled steps most like a given one, on both sides and within the horizon. Distance
 * is counted in steps; a difference in KV length or in tokens adds to it.
 */
final class Neighbours {
  private static final int MOST = 16;

  /** A KV length 1% off counts as 20 steps away, and a token count 1% off as 100. */
  private static final double KV_STEPS = 2_000;

  private static final double TOKEN_STEPS = 10_000;

  private static final double NEAR_TOKEN_SHARE = 0.1;

  /** Beyond both of these, the KV length makes it another shape. */
  private static final double MOST_KV_SHARE = 0.5;

  private static final long MOST_KV_TOKENS = 4096;

  record Neighbour(WallSample sample, long position, double distance, double tokenShareOff) {}

  private static final Comparator<Neighbour> NEAREST_FIRST =
      Comparator.comparingDouble(Neighbour::distance).thenComparingLong(Neighbour::position);

  private Neighbours() {}

  /**
   * Up to 16, nearest first.
   *
   * @param exact equal token and request counts; otherwise within 10% in total tokens
   */
  static List<Neighbour> of(StepWindow window, long position, int horizonSteps, boolean exact) {
    Shape shape = window.get(position).getShape();
    if (window.isAllProfiled() || (!exact && tokens(shape) == 0)) {
      return List.of();
    }
    long step = window.get(position).getStep();
    NavigableSet<Neighbour> nearest = new TreeSet<>(NEAREST_FIRST);
    for (int away = 1; away <= horizonSteps; away++) {
      if (nearest.size() == MOST && nearest.last().distance() < away) {
        break;
      }
      for (long other = position - away; other <= position + away; other += 2L * away) {
        WallSample sample = window.isBaseline(other) ? window.get(other) : null;
        // A table may skip steps, so the numbers must be near too.
        if (sample != null
            && Math.abs(sample.getStep() - step) <= horizonSteps
            && resembles(shape, sample.getShape(), exact)) {
          double tokensOff = shareOff(tokens(shape), tokens(sample.getShape()));
          double kvOff = shareOff(kvTokens(shape), kvTokens(sample.getShape()));
          nearest.add(
              new Neighbour(
                  sample, other, away + KV_STEPS * kvOff + TOKEN_STEPS * tokensOff, tokensOff));
          if (nearest.size() > MOST) {
            nearest.pollLast();
          }
        }
      }
    }
    return List.copyOf(nearest);
  }

  /** 0 when unknown, which then plays no part. */
  static long kvTokens(Shape shape) {
    return requireNonNullElse(shape.getKvTokens(), 0L);
  }

  private static boolean resembles(Shape a, Shape b, boolean exact) {
    boolean tokensFit =
        exact
            ? Shapes.sameTokens(a, b)
            : shareOff(tokens(a), tokens(b)) <= NEAR_TOKEN_SHARE
                && (prefillTokens(a) > 0) == (prefillTokens(b) > 0);
    return tokensFit
        && (Math.abs(kvTokens(a) - kvTokens(b)) <= MOST_KV_TOKENS
            || shareOff(kvTokens(a), kvTokens(b)) <= MOST_KV_SHARE);
  }

  private static long prefillTokens(Shape shape) {
    return requireNonNullElse(shape.getPrefillTokens(), 0L);
  }

  private static long tokens(Shape shape) {
    return prefillTokens(shape) + requireNonNullElse(shape.getDecodeTokens(), 0L);
  }

  private static double shareOff(long a, long b) {
    return (double) Math.abs(a - b) / Math.max(1, Math.max(a, b));
  }
}
