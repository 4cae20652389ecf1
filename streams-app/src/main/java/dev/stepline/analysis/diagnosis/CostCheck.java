package dev.stepline.analysis.diagnosis;

import static java.util.Objects.requireNonNull;

import dev.stepline.analysis.settings.Threshold;
import dev.stepline.schemas.RuleId;
import dev.stepline.schemas.avro.Severity;
import java.util.function.Function;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** At the prices given, a million output tokens cost over $10 in some phase. */
final class CostCheck implements Check {
  @Override
  public RuleId id() {
    return RuleId.TOKEN_COST;
  }

  @Override
  public CheckResult ofTest(Tested test) {
    Function<Tested.Phase, @Nullable Double> cost =
        phase -> phase.client().usdPerMillionOutputTokens(test.test().getPrices());
    return test.highestPhase(
        cost,
        "no price is given; see the --price flags",
        phase -> {
          double usd = requireNonNull(cost.apply(phase));
          double leastUsd =
              test.phases().stream()
                  .flatMap(each -> Stream.ofNullable(cost.apply(each)))
                  .min(Double::compare)
                  .orElse(usd);
          return usd <= test.limit(Threshold.TOKEN_COST)
              ? null
              : phase
                  .finding(
                      Severity.INFO,
                      "A million output tokens cost " + Draft.dollars(usd) + ", prompts included")
                  .real("usd_per_million_output_tokens", usd)
                  .advise(
                      (test.test().getPrices().getPerHour() == null
                              ? "Compare with a server of your own, given its price by the hour."
                              : "A server that is paid by the hour gets cheaper by the token under more load.")
                          + (leastUsd < usd
                              ? " The cheapest phase paid " + Draft.dollars(leastUsd) + "."
                              : ""));
        });
  }
}
