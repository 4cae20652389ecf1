package dev.stepline.cli;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.stepline.connectors.Cleanup;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.Text;
import dev.stepline.workflow.Stepline;
import java.io.BufferedOutputStream;
import java.io.PrintStream;
import java.io.PrintWriter;
import java.nio.file.InvalidPathException;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine;
import picocli.CommandLine.Command;

/** The command line. Exit 0 is success, 2 bad input or usage, and 70 a fault in Stepline. */
@Command(
    name = "stepline",
    description = "Groups GPU traces by engine step and takes the profiler's overhead out.",
    mixinStandardHelpOptions = true,
    scope = CommandLine.ScopeType.INHERIT,
    versionProvider = Main.Version.class,
    usageHelpWidth = 100,
    sortOptions = false,
    subcommands = {
      DemoCommand.class,
      RunCommand.class,
      StepsCommand.class,
      FindingsCommand.class,
      ServeCommand.class,
      PublishCommand.class,
      CommandLine.HelpCommand.class
    })
public final class Main {
  private static final int BAD_INPUT = 2;
  private static final int INTERNAL_FAULT = 70;
  private static final int MOST_MESSAGE_CHARS = 2000;

  private final PrintStream out;
  private final PrintStream err;

  private Main(PrintStream out, PrintStream err) {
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
    Main main = new Main(out, err);
    CommandLine commands =
        new CommandLine(main)
            .setOut(new PrintWriter(out, true, UTF_8))
            .setErr(new PrintWriter(err, true, UTF_8))
            .setExpandAtFiles(false)
            .setParameterExceptionHandler(
                (e, unused) ->
                    main.fail(
                        e.getMessage()
                            + "; see "
                            + e.getCommandLine().getCommandSpec().qualifiedName()
                            + " --help",
                        BAD_INPUT))
            .setExecutionExceptionHandler((e, command, parsed) -> main.fail(e));
    if (args.length == 0) {
      commands.usage(commands.getErr());
      return BAD_INPUT;
    }
    try {
      return commands.execute(args);
    } catch (OutOfMemoryError e) {
      return main.fail(
          "out of memory; give Java more, such as with STEPLINE_JAVA_OPTS=-Xmx8g", BAD_INPUT);
    } finally {
      out.flush();
    }
  }

  /** For results. */
  PrintStream out() {
    return out;
  }

  /** For progress and messages. */
  PrintStream err() {
    return err;
  }

  Stepline stepline(@Nullable String bootstrap, S3Flags s3) {
    return new Stepline(bootstrap, s3.options(), new ProgressBars(err));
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
