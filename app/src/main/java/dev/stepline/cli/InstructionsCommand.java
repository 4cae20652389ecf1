package dev.stepline.cli;

import dev.stepline.connectors.result.InstructionsJson;
import dev.stepline.connectors.result.RunResult;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.JsonOut;
import dev.stepline.workflow.Inputs;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

@Command(
    name = "instructions",
    description =
        "Show what each traced kernel's instructions do, for an NVBit tracer's output or a run, with no broker.")
final class InstructionsCommand extends Subcommand {
  @Mixin private InputFlags input = new InputFlags();

  @Option(names = "--all", description = "List every kernel and mismatch in the tables too.")
  private boolean all;

  @Option(names = "--json", description = "Print JSON, which has every kernel and opcode.")
  private boolean json;

  @Mixin private S3Flags s3 = new S3Flags();

  @Override
  void run(Main main) {
    Inputs inputs = input.inputs();
    RunResult result = main.stepline(null, s3).read(inputs);
    if (result.traced().launches().isEmpty()) {
      throw new BadInputException(
          inputs.locations().get(0)
              + ": it has no instruction trace; name an NVBit tracer's folder or log, or a run made from one");
    } else if (json) {
      try (JsonOut out = JsonOut.indented(main.out())) {
        out.object(() -> InstructionsJson.writeFields(out, result));
      }
    } else {
      new InstructionPrinter(result, all, main.out()).print();
    }
    main.out().flush();
    new ResultPrinter(result, main.err()).notices();
  }
}
