package dev.stepline.cli;

import dev.stepline.connectors.result.RunResult;
import dev.stepline.connectors.result.StepsJson;
import dev.stepline.connectors.simulation.Simulation;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.avro.OperatorGrouping;
import dev.stepline.workflow.Efficiencies;
import dev.stepline.workflow.OperatorTables;
import java.util.Arrays;
import java.util.Map;
import java.util.Optional;
import java.util.Stack;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Model.ArgSpec;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;

@Command(
    name = "steps",
    description = "List the steps of files or of a run (a folder or s3://...), with no broker.")
final class StepsCommand extends Subcommand {
  @Mixin private InputFlags input = new InputFlags();

  @Option(names = "--json", description = "Print JSON, with every step.")
  private boolean json;

  @Option(
      names = "--all",
      description = "List every step of a long run, or every operator, in the table too.")
  private boolean all;

  @Option(
      names = "--operators",
      arity = "0..1",
      fallbackValue = "summary",
      converter = Grouping.class,
      preprocessor = FileIsNoGrouping.class,
      paramLabel = "BY",
      description =
          "Print each rank's operator table in place of the steps: summary (the default), shape or stack.")
  private @Nullable OperatorGrouping operators;

  @Option(names = "--csv", description = "Print the operator tables as CSV.")
  private boolean csv;

  @Mixin private ModelFlags model = new ModelFlags();
  @Mixin private S3Flags s3 = new S3Flags();

  @Override
  void run(Main main) {
    if (csv && (json || operators == null)) {
      throw new BadInputException("--csv goes with --operators, and not with --json");
    }
    RunResult result = operators == null ? printSteps(main) : printOperators(main, operators);
    main.out().flush();
    new ResultPrinter(result, main.err()).notices();
  }

  private RunResult printOperators(Main main, OperatorGrouping grouping) {
    OperatorTables.Result result =
        new OperatorTables(s3.options(), new ProgressBars(main.err()))
            .read(input.inputs(), grouping);
    if (json) {
      OperatorExport.json(result, main.out());
    } else if (csv) {
      OperatorExport.csv(result, main.out());
    } else {
      new ResultPrinter(result.run(), main.out()).heading();
      StagePrinter.print(result.run(), main.out());
      OperatorPrinter.print(result, all, main.out());
    }
    return result.run();
  }

  private RunResult printSteps(Main main) {
    Efficiencies.Result read =
        new Efficiencies(s3.options(), new ProgressBars(main.err()))
            .read(input.inputs(), model.config(), model.hardware());
    RunResult result = read.run();
    Simulation simulation = read.simulation();
    if (json) {
      StepsJson.write(
          result,
          SimulationPrinter.after(new EfficiencyJson(read.efficiency()), result, simulation),
          main.out());
    } else {
      ResultPrinter printer = new ResultPrinter(result, main.out());
      printer.heading();
      StagePrinter.print(result, main.out());
      StepTablePrinter.print(result, read.efficiency(), simulation, all, main.out());
      if (simulation != null) {
        SimulationPrinter.summary(simulation, main.out());
      }
      EfficiencyPrinter.summary(read.efficiency(), main.out());
      printer.totals();
    }
    return result;
  }

  private static Optional<OperatorGrouping> groupingNamed(String name) {
    return Arrays.stream(OperatorGrouping.values())
        .filter(by -> by.name().equalsIgnoreCase(name))
        .findFirst();
  }

  static final class Grouping implements CommandLine.ITypeConverter<OperatorGrouping> {
    @Override
    public OperatorGrouping convert(String name) {
      return groupingNamed(name)
          .orElseThrow(
              () -> new CommandLine.TypeConversionException("expected summary, shape or stack"));
    }
  }

  /** Leaves the FILE of {@code --operators FILE} to be a file. */
  static final class FileIsNoGrouping implements CommandLine.IParameterPreprocessor {
    @Override
    @SuppressWarnings("JdkObsolete") // The stack is picocli's.
    public boolean preprocess(
        Stack<String> arguments, CommandSpec command, ArgSpec option, Map<String, Object> info) {
      boolean attached = !" ".equals(info.get("separator"));
      if (!attached && !arguments.isEmpty() && groupingNamed(arguments.peek()).isEmpty()) {
        arguments.push("summary");
      }
      return false;
    }
  }
}
