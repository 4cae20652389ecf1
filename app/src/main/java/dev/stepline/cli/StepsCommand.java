package dev.stepline.cli;

import dev.stepline.connectors.result.RunResult;
import dev.stepline.connectors.result.StepsJson;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

@Command(
    name = "steps",
    description = "List the steps of files or of a run (a folder or s3://...), with no broker.")
final class StepsCommand extends Subcommand {
  @Mixin private InputFlags input = new InputFlags();

  @Option(names = "--json", description = "Print JSON, with every step.")
  private boolean json;

  @Option(names = "--all", description = "List every step of a long run in the table too.")
  private boolean all;

  @Mixin private S3Flags s3 = new S3Flags();

  @Override
  void run(Main main) {
    RunResult result = main.stepline(null, s3).read(input.inputs());
    if (json) {
      StepsJson.write(result, main.out());
    } else {
      ResultPrinter printer = new ResultPrinter(result, main.out());
      printer.heading();
      StepTablePrinter.print(result, all, main.out());
      printer.totals();
    }
    main.out().flush();
    new ResultPrinter(result, main.err()).notices();
  }
}
