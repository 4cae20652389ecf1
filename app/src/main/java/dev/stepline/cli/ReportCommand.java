package dev.stepline.cli;

import dev.stepline.workflow.Simulations;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Parameters;

@Command(
    name = "report",
    description =
        "Write a stored run's report.html again, with the sim_durations.json that a simulator has added.")
final class ReportCommand extends Subcommand {
  @Parameters(paramLabel = "RUN", description = "A run folder or s3://bucket/prefix.")
  private String run = "";

  @Mixin private S3Flags s3 = new S3Flags();

  @Override
  void run(Main main) {
    main.out()
        .println(
            "Report: "
                + new Simulations(s3.options(), new ProgressBars(main.err())).writeReport(run));
  }
}
