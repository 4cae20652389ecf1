package dev.stepline.analysis.compare;

import java.util.Comparator;
import java.util.List;

/**
 * The samples of one side of a cell. Their centre is a mean without the top and bottom tenth: lone
 * stalls do not move it, while a slowdown of every few steps does.
 */
final class Trimmed {
  private static final int TRIMMED_ONE_IN = 10;
  private static final int FEWEST_TO_TRIM = 3;
  private static final int FEWEST_TO_WINSORISE = 5;
  private static final double MOST_DEVIATION_OF_FEW = 0.25;

  private final List<Sample> sorted;
  private final List<Sample> kept;
  private final double steps;
  private final double centreNs;
  private final double winsorisedMeanNs;

  Trimmed(List<Sample> samples, double stepsPerSample) {
    this(samples, stepsPerSample, true);
  }

  private Trimmed(List<Sample> samples, double stepsPerSample, boolean trims) {
    sorted = samples.stream().sorted(Comparator.comparingLong(Sample::valueNs)).toList();
    int size = sorted.size();
    int cut = !trims || size < FEWEST_TO_TRIM ? 0 : Math.max(1, size / TRIMMED_ONE_IN);
    kept = sorted.subList(cut, size - cut);
    steps = size * stepsPerSample;
    double keptNs = kept.stream().mapToDouble(Sample::valueNs).sum();
    centreNs = keptNs / kept.size();
    winsorisedMeanNs =
        (keptNs + cut * ((double) kept.get(0).valueNs() + kept.get(kept.size() - 1).valueNs()))
            / size;
  }

  /** How far a sample pulls the centre, times their number. */
  double influenceNs(Sample sample) {
    if (kept.size() < sorted.size() && sorted.size() < FEWEST_TO_WINSORISE) {
      double mostNs = MOST_DEVIATION_OF_FEW * centreNs;
      return Math.max(-mostNs, Math.min(mostNs, sample.valueNs() - centreNs));
    }
    long winsorisedNs =
        Math.max(
            kept.get(0).valueNs(), Math.min(kept.get(kept.size() - 1).valueNs(), sample.valueNs()));
    return (winsorisedNs - winsorisedMeanNs) * sorted.size() / kept.size();
  }

  boolean resistsStalls() {
    return sorted.size() >= FEWEST_TO_TRIM;
  }

  List<Sample> samples() {
    return sorted;
  }

  List<Sample> kept() {
    return kept;
  }

  double steps() {
    return steps;
  }

  /** The time of all its steps, as it was before any scaling. */
  double measuredNs() {
    return steps
        / sorted.size()
        * sorted.stream().mapToDouble(sample -> sample.valueNs() / sample.scale()).sum();
  }

  double centreNs() {
    return centreNs;
  }

  Trimmed untrimmed() {
    return new Trimmed(sorted, steps / sorted.size(), false);
  }

  /** Other samples, each of which stands for as many steps as these do. */
  Trimmed with(List<Sample> samples) {
    return new Trimmed(samples, steps / sorted.size());
  }
}
