package dev.stepline.analysis.efficiency;

import static java.util.Objects.requireNonNullElse;

import dev.stepline.schemas.Shapes;
import dev.stepline.schemas.avro.Shape;
import dev.stepline.schemas.avro.StepMark;
import org.jspecify.annotations.Nullable;

/**
 * A step's tokens, and as much of its attention as totals can tell. Where they cannot, the least.
 *
 * @param kvTokens the context of all its requests, with this step's tokens; null when unknown
 */
public record Batch(
    double prefillTokens, double decodeTokens, double requests, @Nullable Long kvTokens) {
  /** Null when the tokens are unknown, or there are none. */
  public static @Nullable Batch of(StepMark mark) {
    Shape shape = mark.getShape();
    Long prefill = shape.getPrefillTokens();
    Long decode = shape.getDecodeTokens();
    Long requests = shape.getRequests();
    if (Shapes.kind(shape).equals("decode")) {
      prefill = 0L;
      decode = decode == null ? requests : decode;
    }
    if (prefill == null
        || decode == null
        || prefill + decode <= 0
        || (mark.getEngine() != null && mark.getEngine().getDummy())) {
      return null;
    }
    return new Batch(
        prefill,
        decode,
        Math.max(1, requireNonNullElse(requests, decode + Long.signum(prefill))),
        shape.getKvTokens());
  }

  public double tokens() {
    return prefillTokens + decodeTokens;
  }

  /** Logits are computed for each decoded token, and for the last of each prompt's. */
  public double sampledTokens() {
    return decodeTokens + (prefillTokens > 0 ? prefills() : 0);
  }

  /** With a prefill beside other requests, the totals do not say whose context is whose. */
  boolean settlesAttention() {
    return kvTokens != null && (prefillTokens == 0 || requests == 1);
  }

  double cachedTokens(double window) {
    return Math.min(context(), requests * (window - 1) + tokens());
  }

  double prefillPairs(double window) {
    if (prefillTokens == 0) {
      return 0;
    }
    double each = prefillTokens / prefills();
    double before = requests == 1 ? context() - prefillTokens : 0;
    return prefills() * (causalPairs(before + each, window) - causalPairs(before, window));
  }

  double decodePairs(double window) {
    double decodes = Math.min(decodeTokens, requests);
    return decodes == 0
        ? 0
        : decodeTokens * Math.min(window, (context() - prefillTokens) / decodes);
  }

  /** For a whole sequence, each token of which looks back at most this far. */
  private static double causalPairs(double length, double window) {
    double ramp = Math.min(length, window);
    return ramp * (ramp + 1) / 2 + (length - ramp) * ramp;
  }

  private double prefills() {
    return Math.max(1, requests - decodeTokens);
  }

  private double context() {
    return Math.max(tokens(), requireNonNullElse(kvTokens, 0L));
  }
}
