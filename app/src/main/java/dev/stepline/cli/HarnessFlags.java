package dev.stepline.cli;

import dev.stepline.analysis.sweep.CaseResult;
import dev.stepline.workflow.SweepOptions;
import java.time.Duration;
import picocli.CommandLine.Option;

/** Where cases run. */
final class HarnessFlags {
  @Option(
      names = "--device",
      paramLabel = "DEVICE",
      description = "cuda, cuda:N or cpu. Default: cuda.")
  private String device = SweepOptions.DEFAULTS.device();

  @Option(
      names = "--python",
      paramLabel = "FILE",
      description =
          "A Python with PyTorch and the back ends. Default: STEPLINE_PYTHON, or python3.")
  private String python =
      System.getenv().getOrDefault("STEPLINE_PYTHON", SweepOptions.DEFAULTS.python());

  @Option(
      names = "--warm-up",
      paramLabel = "N",
      description = "Iterations before those that count. Default: 3.")
  private int warmUp = SweepOptions.DEFAULTS.timing().warmUp();

  @Option(names = "--no-flush", description = "Leave the L2 cache warm between iterations.")
  private boolean noFlush;

  @Option(
      names = "--timeout",
      paramLabel = "TIME",
      description = "For one case, compiling included. Default: 15m.")
  private Duration timeout = SweepOptions.DEFAULTS.timeout();

  SweepOptions options(int iterations, boolean force) {
    return new SweepOptions(
        python, device, new CaseResult.Timing(iterations, warmUp, !noFlush), timeout, force);
  }
}
