package dev.stepline.cli;

import dev.stepline.producers.simulator.Scenario;
import java.nio.file.Files;
import java.nio.file.Path;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

@Command(
    name = "demo",
    description = "Send a simulated vLLM deployment through the whole pipeline.")
final class DemoCommand extends Subcommand {
  @Option(
      names = "--out",
      paramLabel = "OUT",
      description =
          "A folder or s3://bucket/prefix. Default: runs/demo, or the next free runs/demo-N.")
  private @Nullable String out;

  @Option(
      names = "--seed",
      paramLabel = "N",
      description = "The same seed gives the same run. Default: 1.")
  private long seed = 1;

  @Mixin private RunFlags flags = new RunFlags();

  @Override
  void run(Main main) {
    flags.runAndPrint(
        main,
        out != null ? out : freeFolder(),
        (stepline, output) -> stepline.demo(Scenario.demo(seed), output));
  }

  private static String freeFolder() {
    String folder = "runs/demo";
    for (int number = 2; Files.exists(Path.of(folder)); number++) {
      folder = "runs/demo-" + number;
    }
    return folder;
  }
}
