package dev.stepline.workflow;

import dev.stepline.analysis.efficiency.Hardware;
import dev.stepline.schemas.BadInputException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * What a load test learns of its server, beyond what the client sees.
 *
 * @param deep whether to sample its GPUs, and work out energy and the roofline
 * @param gpus its GPUs on this host, by index or UUID, or "all"; empty to find them
 * @param modelConfig the model's {@code config.json} or its folder; null for no roofline
 * @param usdPerKwh the price of electricity
 * @param join null to leave the server's own run alone
 */
public record WatchOptions(
    boolean deep,
    List<String> gpus,
    @Nullable Path modelConfig,
    Hardware hardware,
    double usdPerKwh,
    @Nullable JoinOptions join) {
  public static final double USUAL_USD_PER_KWH = 0.1;

  /** Only its metrics, and those only if the test is diagnosed. */
  public static final WatchOptions NONE =
      new WatchOptions(false, List.of(), null, Hardware.AS_RECORDED, USUAL_USD_PER_KWH, null);

  /**
   * Where the server's own run is.
   *
   * @param run its id; or with no store, a run's folder, a recording or a file of the plugin or the
   *     agent
   * @param store the service's folder or {@code s3://bucket/prefix}; null to look in Kafka for an
   *     id
   * @param patience how long to wait for the test's steps to get there
   */
  public record JoinOptions(String run, @Nullable String store, Duration patience) {}

  public WatchOptions {
    gpus = List.copyOf(gpus);
    if (!(usdPerKwh >= 0 && usdPerKwh <= 1000)) {
      throw new BadInputException("--electricity-price must be from 0 to 1,000 dollars a kWh");
    }
  }

  /** Whether it asks for something that only a diagnosis shows. */
  public boolean isWanted() {
    return deep || join != null;
  }
}
