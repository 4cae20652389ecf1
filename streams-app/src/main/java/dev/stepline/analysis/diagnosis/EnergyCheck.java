package dev.stepline.analysis.diagnosis;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import dev.stepline.analysis.settings.Threshold;
import dev.stepline.schemas.RuleId;
import dev.stepline.schemas.Text;
import dev.stepline.schemas.avro.ServerPhase;
import dev.stepline.schemas.avro.Severity;

/**
 * Output tokens per joule and their electricity, in the most frugal phase. It says when the GPUs
 * stayed over 30% under their power limit there.
 */
final class EnergyCheck implements Check {
  @Override
  public RuleId id() {
    return RuleId.ENERGY;
  }

  @Override
  public CheckResult ofTest(Tested test) {
    return test.highestPhase(
        phase -> phase.server().getTokensPerJoule(),
        requireNonNullElse(test.server().getWhyNoEnergy(), test.whyNoGpus()),
        phase -> judge(test, phase));
  }

  private static Draft judge(Tested test, Tested.Phase phase) {
    ServerPhase server = phase.server();
    double watts = requireNonNullElse(server.getMeanWatts(), Double.NaN);
    double limitWatts =
        test.server().getGpus().stream()
            .mapToDouble(gpu -> requireNonNullElse(gpu.getLimitWatts(), Double.NaN))
            .sum();
    double headroom = 1 - watts / limitWatts;
    Double usd = server.getElectricityUsdPerMillionTokens();
    Double price = test.server().getElectricityUsdPerKwh();
    return phase
        .finding(
            Severity.INFO,
            "The GPUs give "
                + Draft.figure(requireNonNull(server.getTokensPerJoule()))
                + " output tokens per joule at "
                + Draft.figure(watts)
                + " W"
                + (usd == null || price == null
                    ? ""
                    : ": "
                        + Draft.dollars(usd)
                        + " of electricity a million, at "
                        + Draft.dollars(price)
                        + " a kWh"))
        .real("tokens_per_joule", server.getTokensPerJoule())
        .real("energy_joules", server.getEnergyJoules())
        .real("mean_watts", watts)
        .real("electricity_usd_per_million_tokens", usd)
        .real("power_headroom_share", headroom)
        .advise(
            headroom > test.limit(Threshold.POWER_HEADROOM)
                ? "They stay "
                    + Text.percent(headroom)
                    + " under their power limit, which leaves room for larger batches."
                : "");
  }
}
