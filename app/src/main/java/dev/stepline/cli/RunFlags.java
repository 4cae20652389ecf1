package dev.stepline.cli;

import dev.stepline.connectors.result.RunResult;
import dev.stepline.connectors.result.StepsJson;
import dev.stepline.connectors.storage.S3Options;
import dev.stepline.schemas.Progress;
import dev.stepline.schemas.avro.StreamKind;
import dev.stepline.workflow.Efficiencies;
import dev.stepline.workflow.Inputs;
import dev.stepline.workflow.Output;
import dev.stepline.workflow.Stepline;
import java.io.PrintStream;
import java.util.function.BiFunction;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

/** What the commands that make a run have in common. */
final class RunFlags {

  @Option(names = "--force", description = "Replace a run that is at OUT already.")
  private boolean force;

  @Option(
      names = "--record",
      paramLabel = "OUT",
      description = "Also save the run's events there, for replay.")
  private @Nullable String recording;

  @Mixin private KafkaFlags kafka = new KafkaFlags();

  @Option(names = "--json", description = "Print what steps --json prints.")
  private boolean json;

  @Mixin private S3Flags s3 = new S3Flags();

  S3Options s3() {
    return s3.options();
  }

  void runAndPrint(Main main, String out, BiFunction<Stepline, Output, Stepline.StoredRun> work) {
    Stepline.StoredRun run =
        work.apply(main.stepline(kafka.access(), s3), new Output(out, force, recording));
    if (json) {
      Efficiencies.Result read =
          new Efficiencies(s3.options(), Progress.NONE)
              .read(Inputs.of(run.location()), null, new ModelFlags().hardware());
      StepsJson.write(run.result(), new EfficiencyJson(read.efficiency()), main.out());
      new ResultPrinter(run.result(), main.err()).notices();
    } else if (hasOnlyInstructions(run.result())) {
      new InstructionPrinter(run.result(), false, main.out()).print();
      new ResultPrinter(run.result(), main.out()).notices();
    } else {
      ResultPrinter printer = new ResultPrinter(run.result(), main.out());
      printer.heading();
      StagePrinter.print(run.result(), main.out());
      printer.totals();
      printer.findings();
      printer.notices();
    }
    PrintStream to = json ? main.err() : main.out();
    to.println();
    to.println("Report: " + run.report());
  }

  private static boolean hasOnlyInstructions(RunResult result) {
    return !result.traced().launches().isEmpty()
        && result.run().getStreams().stream()
            .allMatch(stream -> stream.getKind() == StreamKind.INSTRUCTIONS);
  }
}
