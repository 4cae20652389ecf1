package dev.stepline.workflow;

import dev.stepline.analysis.sweep.CaseResult;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.Text;
import java.time.Duration;
import java.util.Locale;

/**
 * How cases are run.
 *
 * @param python one that has PyTorch: a path, or a name on the {@code PATH}
 * @param device {@code cpu}, {@code cuda} or {@code cuda:N}
 * @param timeout for one case, its compiling and its model's loading included
 * @param force whether measured cases are measured again
 */
public record SweepOptions(
    String python, String device, CaseResult.Timing timing, Duration timeout, boolean force) {
  public static final SweepOptions DEFAULTS =
      new SweepOptions(
          "python3", "cuda", new CaseResult.Timing(10, 3, true), Duration.ofMinutes(15), false);
  private static final int MOST_ITERATIONS = 10_000;

  public SweepOptions {
    device = device.strip().toLowerCase(Locale.ROOT);
    if (!device.matches("cpu|cuda(:(0|[1-9]\\d?))?")) {
      throw new BadInputException(
          "the device '" + Text.shorten(device, 40) + "' is not cpu, cuda or cuda:N");
    } else if (timing.iterations() < 1
        || timing.warmUp() < 0
        || Math.max(timing.iterations(), timing.warmUp()) > MOST_ITERATIONS) {
      throw new BadInputException(
          "iterations go from 1, and warm-up from 0, to " + Text.number(MOST_ITERATIONS));
    } else if (timeout.isZero() || timeout.isNegative()) {
      throw new BadInputException("the timeout must be more than 0");
    }
  }

  public boolean onCpu() {
    return device.equals("cpu");
  }
}
