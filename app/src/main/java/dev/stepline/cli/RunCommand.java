package dev.stepline.cli;

import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

@Command(
    name = "run",
    description =
        "Send files through Kafka to one run: corrected timelines, findings and a report.")
final class RunCommand extends Subcommand {
  @Option(
      names = "--out",
      required = true,
      paramLabel = "OUT",
      description = "A folder or s3://bucket/prefix.")
  private String out = "";

  @Mixin private InputFlags input = new InputFlags();
  @Mixin private LayerKindsFlag model = new LayerKindsFlag();
  @Mixin private YardstickFlags yardstick = new YardstickFlags();
  @Mixin private FollowFlags follow = new FollowFlags();

  @Mixin private RunFlags flags = new RunFlags();

  @Override
  void run(Main main) {
    flags.runAndPrint(
        main,
        out,
        (stepline, output) ->
            stepline
                .withYardstick(yardstick.open(flags.s3()), model.config())
                .run(follow.applyTo(input.inputs()).withModelConfig(model.config()), output));
  }
}
