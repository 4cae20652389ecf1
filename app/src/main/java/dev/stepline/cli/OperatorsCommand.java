package dev.stepline.cli;

import dev.stepline.schemas.BadInputException;
import picocli.CommandLine.Command;

@Command(
    name = "operators",
    description = "Time a model's operators alone, to learn how fast each kernel could be.",
    subcommands = {
      ShapesCommand.class,
      SweepCommand.class,
      LaunchCommand.class,
      ExtractCommand.class,
      CalibrateCommand.class
    })
final class OperatorsCommand extends Subcommand {
  @Override
  void run(Main main) {
    throw new BadInputException("operators needs a command; see stepline operators --help");
  }
}
