package dev.stepline.cli;

import dev.stepline.schemas.BadInputException;
import dev.stepline.workflow.Simulations;
import dev.stepline.workflow.Yardsticks;
import java.nio.file.Path;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

@Command(
    name = "report",
    description =
        "Write a stored run's report.html again, with a simulator's sim_durations.json or against a yardstick.")
final class ReportCommand extends Subcommand {
  @Parameters(paramLabel = "RUN", description = "A run folder or s3://bucket/prefix.")
  private String run = "";

  @Option(
      names = {"--config", "--model-config"},
      paramLabel = "FILE",
      description =
          "With --yardstick, the model's config.json or its folder: gives kernels their shapes.")
  private @Nullable Path config;

  @Mixin private YardstickFlags yardstick = new YardstickFlags();
  @Mixin private S3Flags s3 = new S3Flags();

  @Override
  void run(Main main) {
    Yardsticks yardsticks = yardstick.open(s3.options());
    if (yardsticks == null && config != null) {
      throw new BadInputException("--config needs --yardstick");
    }
    main.out()
        .println(
            "Report: "
                + new Simulations(s3.options(), new ProgressBars(main.err()))
                    .writeReport(run, yardsticks, config));
  }
}
