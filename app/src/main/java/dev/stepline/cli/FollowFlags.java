package dev.stepline.cli;

import static java.util.Objects.requireNonNullElse;

import dev.stepline.schemas.BadInputException;
import dev.stepline.workflow.Inputs;
import java.time.Duration;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** For reading a tracer's output while it is written. */
final class FollowFlags {
  private static final Duration USUAL_QUIET = Duration.ofMinutes(2);

  @Option(
      names = "--follow",
      description =
          "The last FILE is the folder or log of an NVBit tracer that is still running: send its instructions as they come.")
  private boolean follow;

  @Option(
      names = "--follow-quiet",
      paramLabel = "TIME",
      description =
          "The tracer has finished once it has written nothing for this long. Default: 2m.")
  private @Nullable Duration quiet;

  Inputs applyTo(Inputs inputs) {
    if (!follow && quiet != null) {
      throw new BadInputException("--follow-quiet goes with --follow");
    }
    return follow ? inputs.following(requireNonNullElse(quiet, USUAL_QUIET)) : inputs;
  }
}
