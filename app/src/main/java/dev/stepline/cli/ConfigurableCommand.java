package dev.stepline.cli;

import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.SettingsFile;
import dev.stepline.schemas.Text;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;

/**
 * A command that takes its flags from the environment and from a file too. A flag wins over a
 * variable, and a variable over the file.
 */
abstract class ConfigurableCommand extends Subcommand {
  private static final String FLAG = "--config";
  static final List<String> KAFKA_FLAGS = List.of("--bootstrap", "--kafka-config");

  @Option(
      names = FLAG,
      paramLabel = "FILE",
      description =
          "name=value lines, named as these flags are. STEPLINE_NAME variables, such as STEPLINE_BOOTSTRAP, win over it; flags win over both.")
  private @Nullable Path file;

  /** The flags that the variables and the file add to those on the command line. */
  static List<String> extraArguments(
      CommandLine.ParseResult command, Map<String, String> variables) {
    if (!(command.commandSpec().userObject() instanceof ConfigurableCommand flags)
        || command.isUsageHelpRequested()
        || command.commandSpec().options().stream()
            .noneMatch(option -> flags.isSettable(option.longestName()))) {
      return List.of();
    }

    String named = variables.getOrDefault(variableOf(FLAG), "");
    Path file = flags.file != null || named.isEmpty() ? flags.file : Path.of(named);
    Map<String, String> settings = file == null ? Map.of() : read(file, command.commandSpec());
    Map<String, String> extra = new TreeMap<>();
    for (CommandLine.Model.OptionSpec option : command.commandSpec().options()) {
      String flag = option.longestName();
      String variable = variables.getOrDefault(variableOf(flag), "");
      String value = variable.isEmpty() ? settings.getOrDefault(flag, "") : variable;
      if (!value.isEmpty()
          && flags.isSettable(flag)
          && !command.hasMatchedOption(option)
          && !option.usageHelp()
          && !option.versionHelp()) {
        extra.put(flag, value);
      }
    }
    if (flags.writesToKafkaOrFile()) {
      keepOneDestination(command, extra);
    }
    return extra.entrySet().stream().map(flag -> flag.getKey() + "=" + flag.getValue()).toList();
  }

  /** A flag wins; else Kafka does, since a shared "out" is the service's. */
  private static void keepOneDestination(
      CommandLine.ParseResult command, Map<String, String> extra) {
    if (command.hasMatchedOption("--out")) {
      KAFKA_FLAGS.forEach(extra::remove);
    } else if (KAFKA_FLAGS.stream()
        .anyMatch(flag -> extra.containsKey(flag) || command.hasMatchedOption(flag))) {
      extra.remove("--out");
    }
  }

  /** What --config names. */
  final @Nullable Path configFile() {
    return file;
  }

  /** Whether a variable or the file may give this flag. */
  boolean isSettable(String flag) {
    return true;
  }

  /** Whether --out is a file that takes Kafka's place. */
  boolean writesToKafkaOrFile() {
    return false;
  }

  /**
   * The commands that take a file can share one, so a name is unknown only if none of them has it.
   */
  private static Map<String, String> read(Path file, CommandSpec command) {
    Map<String, String> settings = new HashMap<>();
    SettingsFile.read(file)
        .forEach(
            (name, value) -> {
              String flag =
                  "--" + name.toLowerCase(Locale.ROOT).replaceFirst("^--", "").replace('_', '-');
              if (command.parent().subcommands().values().stream()
                  .map(CommandLine::getCommandSpec)
                  .noneMatch(
                      other ->
                          other.userObject() instanceof ConfigurableCommand each
                              && each.isSettable(flag)
                              && other.findOption(flag) != null)) {
                throw new BadInputException(
                    file
                        + ": there is no setting '"
                        + Text.shorten(name, 60)
                        + "'; see "
                        + command.qualifiedName()
                        + " --help");
              }
              settings.put(flag, value.replaceFirst("^([\"'])(.*)\\1$", "$2"));
            });
    return settings;
  }

  private static String variableOf(String flag) {
    return "STEPLINE_" + flag.substring(2).toUpperCase(Locale.ROOT).replace('-', '_');
  }
}
