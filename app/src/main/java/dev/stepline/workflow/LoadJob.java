package dev.stepline.workflow;

import static java.util.Objects.requireNonNullElse;

import dev.stepline.analysis.settings.RuleSettings;
import dev.stepline.producers.load.ClientOptions;
import dev.stepline.producers.load.LoadTarget;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.avro.LoadPrices;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * One load test, and what becomes of its results.
 *
 * @param rules what to diagnose it by; null for its figures alone, unless it is stored
 * @param output where its run goes; null for nowhere
 * @param watch what a diagnosis learns of the server
 */
public record LoadJob(
    LoadTarget target,
    LoadPlan plan,
    ClientOptions client,
    LoadPrices prices,
    @Nullable RuleSettings rules,
    @Nullable Output output,
    WatchOptions watch) {

  public LoadJob {
    if (Stream.of(
            prices.getPerHour(),
            prices.getPerMillionPromptTokens(),
            prices.getPerMillionOutputTokens())
        .anyMatch(price -> price != null && !(price >= 0 && price <= 1e9))) {
      throw new BadInputException("a price must be from 0 to a billion dollars");
    }
  }

  public static LoadJob of(LoadTarget target, LoadPlan plan) {
    return new LoadJob(
        target, plan, ClientOptions.DEFAULTS, new LoadPrices(), null, null, WatchOptions.NONE);
  }

  public LoadJob diagnosedBy(RuleSettings settings) {
    return new LoadJob(target, plan, client, prices, settings, output, watch);
  }

  public LoadJob storedAt(Output where) {
    return new LoadJob(target, plan, client, prices, rules, where, watch);
  }

  /** It is then diagnosed too. */
  public LoadJob watching(WatchOptions options) {
    return new LoadJob(
        target,
        plan,
        client,
        prices,
        requireNonNullElse(rules, RuleSettings.DEFAULTS),
        output,
        options);
  }
}
