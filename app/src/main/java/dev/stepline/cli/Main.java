package dev.stepline.cli;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.stepline.connectors.Cleanup;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.KafkaAccess;
import dev.stepline.schemas.Text;
import dev.stepline.workflow.Stepline;
import java.io.BufferedOutputStream;
import java.io.PrintStream;
import java.io.PrintWriter;
import java.net.InetSocketAddress;
import java.nio.file.InvalidPathException;
import java.time.Duration;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine;
import picocli.CommandLine.Command;

/**
 * The command line. Exit 0 is success, 1 a failed gate, 2 bad input or usage, and 70 a fault in
 * Stepline.
 */
@Command(
    name = "stepline",
    description =
        "Profiles vLLM step by step, live or from traces, and takes the profiler's overhead out.",
    mixinStandardHelpOptions = true,
    scope = CommandLine.ScopeType.INHERIT,
    versionProvider = Main.Version.class,
    usageHelpWidth = 100,
    sortOptions = false)
public final class Main {
  private static final int FAILED_GATE = 1;
  private static final int BAD_INPUT = 2;
  private static final int INTERNAL_FAULT = 70;
  private static final int STOPPED = 130;
  private static final int MOST_MESSAGE_CHARS = 2000;

  private final PrintStream out;
  private final PrintStream err;
  private final Map<String, String> variables;
  private int verdict;

  private Main(PrintStream out, PrintStream err, Map<String, String> variables) {
    this.variables = variables;
    this.out = out;
    this.err = err;
  }

  public static void main(String[] args) {
    String level = System.getenv("STEPLINE_LOG");
    if (level != null) {
      System.setProperty("org.slf4j.simpleLogger.defaultLogLevel", level);
    }
    // Libraries that are starting when Ctrl-C comes fail in ways that mean nothing to the user.
    Thread.setDefaultUncaughtExceptionHandler(
        (thread, error) -> {
          if (!Cleanup.isExiting()) {
            error.printStackTrace();
          }
        });
    StandardOutput results = new StandardOutput();
    PrintStream err = new PrintStream(System.err, true, UTF_8);
    int status =
        execute(args, new PrintStream(new BufferedOutputStream(results), false, UTF_8), err);
    String fault = results.fault();
    if (fault != null) {
      err.println("stepline: standard output: " + fault);
    }
    if (!Cleanup.isExiting()) {
      System.exit(fault == null ? status : BAD_INPUT);
    }
  }

  /** Runs one command and returns its exit status. */
  public static int execute(String[] args, PrintStream out, PrintStream err) {
    return execute(args, System.getenv(), out, err);
  }

  /** The same, with these in place of the process's variables for flags and keys. */
  public static int execute(
      String[] args, Map<String, String> variables, PrintStream out, PrintStream err) {
    Main main = new Main(out, err, variables);
    CommandLine commands = main.commands(args);
    if (args.length == 0) {
      commands.usage(commands.getErr());
      return BAD_INPUT;
    }
    CommandLine.IExecutionStrategy plain = commands.getExecutionStrategy();
    commands.setExecutionStrategy(
        parsed -> {
          try {
            List<String> extra =
                parsed.hasSubcommand()
                    ? ConfigurableCommand.extraArguments(parsed.subcommand(), variables)
                    : List.of();
            return extra.isEmpty()
                ? plain.execute(parsed)
                : main.commands(args)
                    .execute(
                        Stream.concat(Arrays.stream(args), extra.stream()).toArray(String[]::new));
          } catch (BadInputException e) {
            return main.fail(e);
          }
        });
    try {
      int status = commands.execute(args);
      return status == 0 ? main.verdict : status;
    } catch (OutOfMemoryError e) {
      return main.fail(
          "out of memory; give Java more, such as with STEPLINE_JAVA_OPTS=-Xmx8g", BAD_INPUT);
    } finally {
      out.flush();
    }
  }

  private CommandLine commands(String[] args) {
    CommandLine commands = new CommandLine(this);
    Commands.neededFor(args).forEach(commands::addSubcommand);
    return commands
        .setOut(new PrintWriter(out, true, UTF_8))
        .setErr(new PrintWriter(err, true, UTF_8))
        .setExpandAtFiles(false)
        .registerConverter(Duration.class, Quantities::duration)
        .registerConverter(InetSocketAddress.class, Quantities::address)
        .setParameterExceptionHandler(
            (e, unused) ->
                fail(
                    withoutUrls(String.valueOf(e.getMessage()))
                        + "; see "
                        + e.getCommandLine().getCommandSpec().qualifiedName()
                        + " --help",
                    BAD_INPUT))
        .setExecutionExceptionHandler((e, command, parsed) -> fail(e));
  }

  /** A mistyped flag must not put a webhook's address, which is its secret, in a log. */
  private static String withoutUrls(String message) {
    return message.replaceAll("(?i)(https?://)[^\\s']+", "$1...");
  }

  /** The command ran, but exits with 1 unless this holds. */
  void gate(boolean passed) {
    verdict = Math.max(verdict, passed ? 0 : FAILED_GATE);
  }

  /** The command printed what it had at Ctrl-C, and exits as an interrupted one does. */
  void stoppedEarly() {
    verdict = STOPPED;
  }

  /** The environment. */
  Map<String, String> variables() {
    return variables;
  }

  /** A line of a long-running command's log. */
  void log(String message) {
    err.println(
        Instant.now().truncatedTo(ChronoUnit.SECONDS)
            + " "
            + Text.shorten(message, MOST_MESSAGE_CHARS));
  }

  /** What the reader should know before trusting the results. */
  void note(String notice) {
    err.println(Text.shorten("Note: " + notice, MOST_MESSAGE_CHARS));
  }

  /** For results. */
  PrintStream out() {
    return out;
  }

  /** For progress and messages. */
  PrintStream err() {
    return err;
  }

  Stepline stepline(@Nullable KafkaAccess kafka, S3Flags s3) {
    return new Stepline(kafka, s3.options(), new ProgressBars(err));
  }

  private int fail(Exception failure) {
    if (System.getenv("STEPLINE_LOG") != null) {
      failure.printStackTrace(err);
    }
    return failure instanceof BadInputException || failure instanceof InvalidPathException
        ? fail(String.valueOf(failure.getMessage()), BAD_INPUT)
        : fail(
            "internal error: " + failure + "; set STEPLINE_LOG=warn for details", INTERNAL_FAULT);
  }

  private int fail(String message, int status) {
    if (!Cleanup.isExiting()) {
      err.println("stepline: " + Text.shorten(message, MOST_MESSAGE_CHARS));
    }
    return status;
  }

  static final class Version implements CommandLine.IVersionProvider {
    @Override
    public String[] getVersion() {
      return new String[] {"stepline " + Main.class.getPackage().getImplementationVersion()};
    }
  }
}
