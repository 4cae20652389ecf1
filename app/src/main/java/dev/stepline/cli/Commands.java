package dev.stepline.cli;

import java.util.List;
import picocli.CommandLine;
import picocli.CommandLine.Command;

/** The subcommands, in the order of the help. */
final class Commands {
  private static final List<Class<?>> ALL =
      List.of(
          DemoCommand.class,
          RunCommand.class,
          StepsCommand.class,
          LayersCommand.class,
          InstructionsCommand.class,
          OperatorsCommand.class,
          FindingsCommand.class,
          CompareCommand.class,
          ProfileCommand.class,
          BenchCommand.class,
          AnalyzeCommand.class,
          ParetoCommand.class,
          ReportCommand.class,
          ServeCommand.class,
          AgentCommand.class,
          CaptureCommand.class,
          DoctorCommand.class,
          SimulateCommand.class,
          PublishCommand.class,
          RecordCommand.class,
          ReplayCommand.class,
          CommandLine.HelpCommand.class);

  private Commands() {}

  /**
   * Only the one that is named, as picocli takes a fifth of a second to inspect them all. The help
   * needs them all, and so does a command with a settings file, which they share.
   */
  static List<Class<?>> neededFor(String... args) {
    for (Class<?> command : ALL) {
      if (args.length > 0 && command.getAnnotation(Command.class).name().equals(args[0])) {
        boolean standsAlone =
            Subcommand.class.isAssignableFrom(command)
                && !ConfigurableCommand.class.isAssignableFrom(command);
        return standsAlone ? List.of(command) : ALL;
      }
    }
    return ALL;
  }
}
