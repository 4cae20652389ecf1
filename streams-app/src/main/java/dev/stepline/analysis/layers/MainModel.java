package dev.stepline.analysis.layers;

import java.util.Comparator;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.SortedMap;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/**
 * Chooses among the models whose passes some work holds, as an encoder, a draft and the main one.
 */
public final class MainModel {
  /** With less of the kernel time in layers, the main model may have been missed. */
  public static final double LEAST_SHARE = 0.2;

  /** A text encoder's pooling looks like sampling, and such an encoder is slight. */
  private static final double LEAST_SAMPLING_SHARE = 0.1;

  private MainModel() {}

  /** What the choice needs to know of a pass. */
  public record Weighed(int layers, long kernelNs, boolean samples, boolean doubted) {}

  /**
   * The count of layers with the most kernel time, among the passes that end in sampling if any do.
   * A doubted pass that is shorter than a sound one is taken to be cut off, unless only it samples.
   * Null with no passes.
   */
  public static @Nullable Integer countOf(List<Weighed> passes) {
    int longestSound =
        passes.stream().filter(pass -> !pass.doubted()).mapToInt(Weighed::layers).max().orElse(0);
    boolean soundSamples = passes.stream().anyMatch(pass -> !pass.doubted() && pass.samples());
    SortedMap<Integer, Long> nsByCount = new TreeMap<>();
    Set<Integer> sampling = new HashSet<>();
    for (Weighed pass : passes) {
      if (!pass.doubted() || pass.layers() >= longestSound || (pass.samples() && !soundSamples)) {
        nsByCount.merge(pass.layers(), pass.kernelNs(), Long::sum);
      }
      if (pass.samples()) {
        sampling.add(pass.layers());
      }
    }
    long mostNs = nsByCount.values().stream().mapToLong(Long::longValue).max().orElse(0);
    return nsByCount.entrySet().stream()
        .max(
            Comparator.<Map.Entry<Integer, Long>, Boolean>comparing(
                    count ->
                        sampling.contains(count.getKey())
                            && count.getValue() >= LEAST_SAMPLING_SHARE * mostNs)
                .thenComparing(Map.Entry.comparingByValue())
                .thenComparing(Map.Entry.comparingByKey()))
        .map(Map.Entry::getKey)
        .orElse(null);
  }
}
