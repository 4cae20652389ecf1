package dev.stepline.workflow;

import dev.stepline.analysis.efficiency.Efficiency;
import dev.stepline.analysis.efficiency.Hardware;
import dev.stepline.analysis.efficiency.Model;
import dev.stepline.analysis.efficiency.NotUnderstoodException;
import dev.stepline.analysis.efficiency.Telemetry;
import dev.stepline.connectors.result.Reading;
import dev.stepline.connectors.result.RunResult;
import dev.stepline.connectors.simulation.Simulation;
import dev.stepline.connectors.storage.S3Options;
import dev.stepline.schemas.Progress;
import dev.stepline.schemas.Stages;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * The Java API of {@code stepline steps --config}: steps with their roofline position and energy.
 */
public final class Efficiencies {
  private final InputLoader loader;
  private final Simulations simulations;

  /** The run's notices include those of its efficiency. The simulation is that in its folder. */
  public record Result(RunResult run, Efficiency efficiency, @Nullable Simulation simulation) {}

  public Efficiencies() {
    this(S3Options.DEFAULTS, Progress.NONE);
  }

  public Efficiencies(S3Options s3, Progress progress) {
    loader = new InputLoader(s3, progress);
    simulations = new Simulations(s3, progress);
  }

  /** The config is a model's {@code config.json} or its folder; with none there are only joules. */
  public Result read(Inputs inputs, @Nullable Path config, Hardware hardware) {
    return read(inputs, config, hardware, null);
  }

  /** The yardstick's calibration of the run's GPU goes before the data sheet. */
  public Result read(
      Inputs inputs, @Nullable Path config, Hardware hardware, @Nullable Yardsticks yardstick) {
    List<String> notices = new ArrayList<>();
    Model model = null;
    try {
      model =
          config == null
              ? null
              : ModelConfigFile.read(config, json -> new Model(json, hardware.weightBits()));
    } catch (NotUnderstoodException e) {
      notices.add("No roofline: " + config + ": " + e.getMessage() + ".");
    }
    Telemetry telemetry = new Telemetry();
    Simulations.Result read =
        simulations.read(
            inputs,
            observer -> loader.load(inputs, Reading.observedBy(observer.andThen(telemetry))));
    RunResult run = read.run();
    if (Stages.areSeveral(run.run()) && (model != null || !run.gpus().isEmpty())) {
      telemetry.forgetSamples();
      return new Result(
          run.withNotice(
              "No roofline or joules: each stage runs its own model; choose one with --stage."),
          new Efficiency(run.steps(), List.of(), telemetry, null, hardware),
          read.simulation());
    }
    Efficiency efficiency =
        new Efficiency(
            run.steps(),
            run.run().getDevices(),
            telemetry,
            model,
            hardware,
            gpu -> yardstick == null ? null : yardstick.calibration(gpu, notices::add));
    notices.addAll(efficiency.notices());
    for (String notice : notices) {
      run = run.withNotice(notice);
    }
    return new Result(run, efficiency, read.simulation());
  }
}
