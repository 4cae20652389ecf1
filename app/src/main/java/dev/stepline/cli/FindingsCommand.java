package dev.stepline.cli;

import dev.stepline.connectors.result.RunResult;
import dev.stepline.schemas.FindingJson;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

@Command(
    name = "findings",
    description = "List the findings of files or of a run (a folder or s3://...), with no broker.")
final class FindingsCommand extends Subcommand {
  @Mixin private InputFlags input = new InputFlags();

  @Option(names = "--json", description = "Print a JSON list.")
  private boolean json;

  @Mixin private S3Flags s3 = new S3Flags();

  @Override
  void run(Main main) {
    RunResult result = main.stepline(null, s3).read(input.inputs());
    ResultPrinter messages = new ResultPrinter(result, main.err());
    if (json) {
      FindingJson.writeList(result.findings(), main.out());
      main.out().flush();
      messages.notChecked();
    } else {
      ResultPrinter printer = new ResultPrinter(result, main.out());
      printer.heading();
      printer.findings();
      main.out().flush();
    }
    messages.notices();
  }
}
