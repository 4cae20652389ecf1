package dev.stepline.analysis.layers;

import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * The forward passes in a kernel sequence, by position in it. Ranges exclude their end.
 *
 * @param passes of two layers or more
 */
public record Layout(List<Pass> passes) {
  /** A kernel that repeats as layers do, by a part of its name that no other has. */
  public record Anchor(String part, int count) {}

  /**
   * One layer.
   *
   * @param feedForward where its second half begins
   */
  public record Layer(int from, int feedForward, int to, String kind) {}

  /**
   * One pass through a model's layers.
   *
   * @param ownUntil what follows the last layer is surely this pass's up to here
   * @param samples a token is chosen after it
   * @param doubt why its count may be wrong; null when nothing speaks against it
   */
  public record Pass(List<Layer> layers, int ownUntil, boolean samples, @Nullable String doubt) {
    public int from() {
      return layers.get(0).from();
    }

    public int to() {
      return layers.get(layers.size() - 1).to();
    }
  }
}
