package dev.stepline.analysis.load;

import static java.util.Objects.requireNonNullElse;

import dev.stepline.schemas.avro.FailureCause;
import dev.stepline.schemas.avro.RequestRecord;
import org.jspecify.annotations.Nullable;

/** What one request's record says. Waits count from when it fell due, not from when it was sent. */
public final class Requests {

  /** No model decodes faster, so such chunks were held somewhere and let go together. */
  private static final long LEAST_TOKEN_NS = 200_000;

  /** Nor are chunks taken as held unless the wait for the first was this many times their span. */
  private static final int HELD_FACTOR = 10;

  private Requests() {}

  /** Neither a warm-up nor cut short by the end of the test. */
  public static boolean isMeasured(RequestRecord request) {
    return !request.getWarmUp() && request.getFailure() != FailureCause.CANCELLED;
  }

  public static long latencyNs(RequestRecord request) {
    return request.getEndNs() - request.getPlannedNs();
  }

  public static @Nullable Long firstTokenNs(RequestRecord request) {
    Long firstNs = request.getFirstTokenNs();
    return firstNs == null ? null : firstNs - request.getPlannedNs();
  }

  /** From the first chunk to the last; null if all the output came at once. */
  public static @Nullable Long decodeNs(RequestRecord request) {
    Long firstNs = request.getFirstTokenNs();
    Long lastNs = request.getLastTokenNs();
    if (firstNs == null || lastNs == null || request.getChunks() < 2) {
      return null;
    }
    long spanNs = lastNs - firstNs;
    boolean held =
        spanNs < LEAST_TOKEN_NS * decodeTokens(request)
            && HELD_FACTOR * spanNs < firstNs - request.getSentNs();
    return held ? null : spanNs;
  }

  /** The tokens that came after the first chunk. */
  public static long decodeTokens(RequestRecord request) {
    return Math.max(
        0, requireNonNullElse(request.getOutputTokens(), 0L) - request.getFirstChunkTokens());
  }

  public static @Nullable Long timePerTokenNs(RequestRecord request) {
    Long decodeNs = decodeNs(request);
    long tokens = decodeTokens(request);
    return decodeNs == null || tokens == 0 ? null : decodeNs / tokens;
  }
}
