package dev.stepline.analysis.load;

import static java.util.Objects.requireNonNullElse;

import dev.stepline.schemas.avro.FailureCause;
import dev.stepline.schemas.avro.LoadPhase;
import dev.stepline.schemas.avro.LoadPrices;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * The figures of one phase, or of all together. Warm-up and cancelled requests are left out, and
 * times and tokens are those of the requests that succeeded. What was not measured is null.
 *
 * @param load null for several phases together
 * @param startNs when the first request fell due; 0, like the end, if there was none
 * @param wallNs from then until the last one ended, summed over phases
 * @param sentPerSecond the rate at which requests left, to set beside the rate asked for
 * @param estimated requests whose tokens the server did not count
 * @param clientWait from falling due to being sent
 * @param good requests within each of the SLA's limits on time; null if it has none
 */
public record PhaseFigures(
    String name,
    @Nullable LoadPhase load,
    long requests,
    long cancelled,
    List<Failures> failures,
    long startNs,
    long endNs,
    long wallNs,
    @Nullable Double sentPerSecond,
    long promptTokens,
    long outputTokens,
    @Nullable Long cachedTokens,
    long estimated,
    @Nullable Distribution latency,
    @Nullable Distribution firstToken,
    @Nullable Distribution timePerToken,
    @Nullable Distribution chunkGap,
    @Nullable Distribution clientWait,
    Split split,
    @Nullable Good good) {

  /** The failures of one cause, and what the first of them said. */
  public record Failures(FailureCause cause, long count, @Nullable String example) {}

  /** Requests that met the SLA, and their output. */
  public record Good(long requests, long outputTokens) {}

  /**
   * One request's pace, as a ratio of sums over the requests. "Prefill" is from sending to the
   * first token, so it includes the network and the server's queue.
   *
   * @param requestTokensPerSecond output over the time from sending to the end
   * @param prefillShare of that time, from 0 to 1
   */
  public record Split(
      @Nullable Double requestTokensPerSecond,
      @Nullable Double prefillTokensPerSecond,
      @Nullable Double decodeTokensPerSecond,
      @Nullable Double prefillShare) {}

  public long failed() {
    return failures.stream().mapToLong(Failures::count).sum();
  }

  public long succeeded() {
    return requests - failed();
  }

  public @Nullable Double failedPercent() {
    return requests == 0 ? null : 100.0 * failed() / requests;
  }

  public @Nullable Double requestsPerSecond() {
    return perSecond(succeeded());
  }

  public @Nullable Double outputTokensPerSecond() {
    return perSecond(outputTokens);
  }

  public @Nullable Double promptTokensPerSecond() {
    return perSecond(promptTokens);
  }

  public @Nullable Double goodRequestsPerSecond() {
    return good == null ? null : perSecond(good.requests());
  }

  public @Nullable Double goodTokensPerSecond() {
    return good == null ? null : perSecond(good.outputTokens());
  }

  /** The sum of whichever prices are given; null with none. */
  public @Nullable Double costUsd(LoadPrices prices) {
    if (prices.equals(new LoadPrices())) {
      return null;
    }
    return requireNonNullElse(prices.getPerMillionPromptTokens(), 0.0) * promptTokens / 1e6
        + requireNonNullElse(prices.getPerMillionOutputTokens(), 0.0) * outputTokens / 1e6
        + requireNonNullElse(prices.getPerHour(), 0.0) * wallNs / 3.6e12;
  }

  /** The whole cost, prompts included, over the output. */
  public @Nullable Double usdPerMillionOutputTokens(LoadPrices prices) {
    Double costUsd = costUsd(prices);
    return costUsd == null || outputTokens == 0 ? null : costUsd * 1e6 / outputTokens;
  }

  private @Nullable Double perSecond(long count) {
    return wallNs <= 0 ? null : count * 1e9 / wallNs;
  }
}
