package dev.stepline.analysis.causes;

import static java.util.Objects.requireNonNull;

import dev.stepline.analysis.avro.WorkProfile;
import dev.stepline.analysis.layers.KernelGroup;
import dev.stepline.analysis.places.LayerGrid;
import dev.stepline.analysis.reference.Points;
import java.util.Map;
import java.util.TreeMap;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * A step that was captured during a regression, beside the most alike healthy one.
 *
 * @param covered the reference covers its shape
 * @param expectedNs the reference's period for its shape, or else a ceiling on that
 * @param excessNs what unprofiled steps like it take beyond that
 * @param healthyExpectedNs the reference's period for the healthy one's shape
 */
record SlowStep(
    WorkProfile profile,
    boolean covered,
    long expectedNs,
    double excessNs,
    @Nullable WorkProfile healthy,
    long healthyExpectedNs) {
  private static final Pattern ATTENTION =
      Pattern.compile(
          "attn|attention|fmha|flash|paged|mla|BatchDecode|BatchPrefill", Pattern.CASE_INSENSITIVE);

  WorkProfile like() {
    return requireNonNull(healthy);
  }

  /** How much more GPU work it has than a healthy step of its own shape would. */
  double workGrowthNs() {
    return profile.getWorkNs() - like().getWorkNs() - shapeGrowthNs();
  }

  /** How much longer its peers waited for the late rank than they did when healthy. */
  double lateGrowthNs() {
    return profile.getLateNs()
        - (healthy != null && healthy.getLateRank() == profile.getLateRank()
            ? healthy.getLateNs()
            : 0);
  }

  /** Libraries pick kernels by size, so only steps of nearly one size must run the same ones. */
  boolean isOfSameSize() {
    long tokens = profile.getPoint().getTokens();
    long otherTokens = like().getPoint().getTokens();
    return Points.doubling(tokens) == Points.doubling(otherTokens);
  }

  /**
   * What each of the healthy step's kernels would take at this step's shape. Attention follows the
   * KV length; what else the shapes differ by is spread over the other kernels.
   */
  Map<String, Double> healthyKernelNs() {
    Scales scales = scales();
    Map<String, Double> kernelNs = new TreeMap<>();
    like()
        .getKernelNs()
        .forEach(
            (name, ns) ->
                kernelNs.put(
                    name,
                    Math.max(
                        0,
                        ns
                            * (ATTENTION.matcher(name).find()
                                ? scales.attention()
                                : scales.other()))));
    return kernelNs;
  }

  /** The same for the healthy step's layers. */
  LayerGrid atThisShape(LayerGrid healthyGrid) {
    Scales scales = scales();
    return healthyGrid.scaled(
        group -> group == KernelGroup.ATTENTION ? scales.attention() : scales.other());
  }

  private record Scales(double attention, double other) {}

  private Scales scales() {
    double attentionNs = totalNs(true);
    double byKvNs = attentionNs * (Points.kvRatio(profile.getPoint(), like().getPoint()) - 1);
    double shapeNs = shapeGrowthNs();
    double attentionGrowthNs =
        Math.max(Math.min(0, shapeNs), Math.min(Math.max(0, shapeNs), byKvNs));
    double attentionScale = 1 + attentionGrowthNs / Math.max(1, attentionNs);
    double otherScale = 1 + (shapeNs - attentionGrowthNs) / Math.max(1, totalNs(false));
    return new Scales(attentionScale, otherScale);
  }

  private double totalNs(boolean attention) {
    return like().getKernelNs().entrySet().stream()
        .filter(kernel -> ATTENTION.matcher(kernel.getKey()).find() == attention)
        .mapToLong(Map.Entry::getValue)
        .sum();
  }

  /** How much more work its shape takes than the healthy step's. */
  double shapeGrowthNs() {
    return (double) (expectedNs - healthyExpectedNs)
        * Math.min(1, (double) like().getWorkNs() / healthyExpectedNs);
  }
}
