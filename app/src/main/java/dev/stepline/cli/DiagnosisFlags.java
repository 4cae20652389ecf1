package dev.stepline.cli;

import static java.util.Objects.requireNonNullElse;

import dev.stepline.analysis.efficiency.Hardware;
import dev.stepline.schemas.BadInputException;
import dev.stepline.workflow.ModelFolders;
import dev.stepline.workflow.WatchOptions;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

/** The flags for what a load test learns of its server. */
final class DiagnosisFlags {
  private static final Duration USUAL_WAIT = Duration.ofSeconds(90);

  @Option(
      names = "--deep",
      description = "Diagnose, and add the server's GPUs, energy and the roofline.")
  private boolean deep;

  @Option(
      names = "--gpus",
      paramLabel = "N",
      split = ",",
      description =
          "With --deep: the server's GPUs on this host, by index or UUID, or all. Default: those of its processes.")
  private List<String> gpus = new ArrayList<>();

  @Option(
      names = "--electricity-price",
      paramLabel = "USD",
      description = "With --deep: of a kWh. Default: 0.10.")
  private @Nullable Double usdPerKwh;

  @Mixin private ModelFlags model = new ModelFlags();

  @Option(
      names = "--run",
      paramLabel = "ID",
      description =
          "Diagnose, and explain the slowest requests by the steps of the server's run, from --bootstrap or --store. Or a run's folder or file.")
  private @Nullable String run;

  @Option(
      names = "--store",
      paramLabel = "OUT",
      description = "With --run: where the service stores runs.")
  private @Nullable String store;

  @Option(
      names = "--join-wait",
      paramLabel = "TIME",
      description = "With --run: how long to wait for the test's steps. Default: 90s.")
  private @Nullable Duration patience;

  WatchOptions options(String modelName, Map<String, String> variables) {
    Hardware hardware = model.hardwareForAnyConfig();
    Path config = model.config();
    if (!deep
        && (!gpus.isEmpty()
            || usdPerKwh != null
            || config != null
            || !hardware.equals(Hardware.AS_RECORDED))) {
      throw new BadInputException(
          "--gpus, --electricity-price, --config and the roofline's flags go with --deep");
    } else if (run == null && (store != null || patience != null)) {
      throw new BadInputException("--store and --join-wait go with --run");
    }
    return new WatchOptions(
        deep,
        gpus,
        deep && config == null ? ModelFolders.configOf(modelName, variables) : config,
        hardware,
        requireNonNullElse(usdPerKwh, WatchOptions.USUAL_USD_PER_KWH),
        run == null
            ? null
            : new WatchOptions.JoinOptions(run, store, requireNonNullElse(patience, USUAL_WAIT)));
  }
}
