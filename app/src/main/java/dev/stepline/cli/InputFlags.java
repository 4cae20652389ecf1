package dev.stepline.cli;

import dev.stepline.producers.input.ImportOptions;
import dev.stepline.schemas.BadInputException;
import dev.stepline.workflow.Inputs;
import dev.stepline.workflow.Judging;
import java.time.ZoneId;
import java.time.ZoneOffset;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.Pattern;
import java.util.regex.PatternSyntaxException;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

/** The files to read, and how. */
final class InputFlags {
  @Parameters(
      arity = "0..*",
      paramLabel = "FILE",
      description =
          "torch.profiler traces, Nsight Systems exports, step tables, nvidia-smi logs, NVBit tracers' output, files of the plugin or the agent, or folders of them.")
  private List<String> locations = new ArrayList<>();

  @Option(
      names = "--baseline",
      paramLabel = "FILE",
      description =
          "An unprofiled repeat of the same workload: a step table, a trace, a folder or a run. Give it once for each repeat.")
  private List<String> baselines = new ArrayList<>();

  @Option(
      names = "--step-range",
      paramLabel = "REGEX",
      description = "Take as steps the host ranges whose name contains a match.")
  private @Nullable String stepRange;

  @Option(
      names = "--smi-columns",
      paramLabel = "COLUMN",
      split = ",",
      description = "The --query-gpu list of an nvidia-smi log that has no header.")
  private List<String> smiColumns = new ArrayList<>();

  @Option(
      names = "--smi-timezone",
      paramLabel = "ZONE",
      description = "The zone of nvidia-smi's timestamps. Default: UTC.")
  private ZoneId smiZone = ZoneOffset.UTC;

  @Option(names = "--name", paramLabel = "NAME", description = "The run's name. Default: its id.")
  private @Nullable String name;

  @Option(
      names = "--run",
      paramLabel = "ID",
      description = "Which run, where a file or the service's folder holds several.")
  private @Nullable String run;

  @Option(
      names = "--stage",
      paramLabel = "STAGE",
      description = "Show only this stage of a vLLM-Omni run.")
  private @Nullable String stage;

  @Option(
      names = "--last",
      paramLabel = "N",
      description = "Read only the latest N segments of a stored live run.")
  private int lastSegments = Inputs.ALL_SEGMENTS;

  @Option(
      names = "--reference",
      paramLabel = "RUN",
      description =
          "Judge steps against this earlier run or step table, rather than against their own first healthy ones.")
  private @Nullable String reference;

  @Mixin private RuleFlags rules = new RuleFlags();

  @Nullable String stage() {
    return stage;
  }

  boolean hasFiles() {
    return !locations.isEmpty();
  }

  @Nullable String run() {
    return run;
  }

  Inputs inputs() {
    if (!hasFiles()) {
      throw new BadInputException("no FILE was given: name a trace, a step table or a run");
    }
    try {
      Pattern steps = stepRange == null ? null : Pattern.compile(stepRange);
      return new Inputs(
          locations,
          baselines,
          ImportOptions.defaults()
              .withStepRange(steps)
              .withSmi(smiColumns, smiZone)
              .withRun(run)
              .withStage(stage),
          name,
          lastSegments,
          new Judging(rules.settings(), reference));
    } catch (PatternSyntaxException e) {
      throw new BadInputException(
          "--step-range '" + stepRange + "' is not a regular expression: " + e.getDescription(), e);
    }
  }
}
