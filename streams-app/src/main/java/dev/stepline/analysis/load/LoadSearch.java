package dev.stepline.analysis.load;

import dev.stepline.schemas.avro.LoadPhase;
import dev.stepline.schemas.avro.SlaCriterion;
import dev.stepline.schemas.avro.SlaMeasure;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Chooses the trials of a search for the highest load that meets an SLA. It doubles or halves the
 * load until it has a pass and a failure, and then bisects them. It takes for granted that more
 * load is never quicker.
 */
public final class LoadSearch {

  /** It ends when the failing load is this close above the passing one. */
  private static final double CLOSE_ENOUGH = 1.1;

  /** A rate has no least value, so the search gives up at this share of its first. */
  private static final double LEAST_RATE_SHARE = 1.0 / 8;

  private final boolean wholeNumbers;
  private final double least;
  private final double most;
  private double passing;
  private double failing = Double.POSITIVE_INFINITY;

  /** Along the phase's rate if it has one, else along its concurrency. */
  public LoadSearch(LoadPhase first, double most) {
    wholeNumbers = first.getRatePerSecond() == null;
    least = wholeNumbers ? 1 : LoadFigures.levelOf(first) * LEAST_RATE_SHARE;
    this.most = wholeNumbers ? Math.floor(most) : most;
  }

  /** A floor on throughput is missed by too little load, so it does not steer. */
  public static boolean canTakeMore(List<SlaCriterion> sla, PhaseFigures trial) {
    return Sla.isMet(
        sla.stream().filter(each -> each.getMeasure() != SlaMeasure.THROUGHPUT).toList(), trial);
  }

  /** The next load to try; null when the search is over. */
  public @Nullable Double after(double level, boolean passed) {
    passing = passed ? level : passing;
    failing = passed ? failing : level;
    if (Double.isInfinite(failing)) {
      return passing >= most ? null : Math.min(most, 2 * passing);
    }
    double middle = (passing + failing) / 2;
    double next = wholeNumbers ? Math.floor(middle) : middle;
    return next < least || next <= passing || failing <= passing * CLOSE_ENOUGH ? null : next;
  }
}
