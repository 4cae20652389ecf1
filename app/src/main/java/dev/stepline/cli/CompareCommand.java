package dev.stepline.cli;

import dev.stepline.analysis.compare.Gate;
import dev.stepline.producers.input.ImportOptions;
import dev.stepline.workflow.Comparisons;
import dev.stepline.workflow.Inputs;
import dev.stepline.workflow.RunRange;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.ZoneId;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

@Command(
    name = "compare",
    description =
        "Say what is slower in B than in A, shape by shape, and which kernels and layers account for it.",
    footer = {
      "",
      "A range follows an @. B may be a range alone, of the same run as A:",
      "  stepline compare before.json.gz after.json.gz --fail-over 5%%",
      "  stepline compare runs@13:50..14:00 @14:05..14:15",
      "  stepline compare runs@-1h..-10m @-10m..",
      "  stepline compare steps.csv@0..999 @1000.."
    })
final class CompareCommand extends Subcommand {
  /** What follows the last @ of a name that is no file. */
  private static final Pattern WITH_RANGE = Pattern.compile("(.*)@([-\\d.][^@/]*)", Pattern.DOTALL);

  @Parameters(
      index = "0",
      paramLabel = "A",
      description =
          "Before: a trace, a step table, a folder of them, or a run (a folder or s3://...).")
  private String a = "";

  @Parameters(index = "1", paramLabel = "B", description = "After.")
  private String b = "";

  @Option(
      names = "--fail-over",
      paramLabel = "PERCENT",
      converter = Quantities.Share.class,
      description =
          "Exit with 1 if B is slower by more than this, such as 5%%, or cannot be compared.")
  private @Nullable Double limit;

  @Option(names = "--json", description = "Print JSON, with every shape and kernel.")
  private boolean json;

  @Option(names = "--all", description = "List every shape and kernel in the tables too.")
  private boolean all;

  @Option(
      names = "--timezone",
      paramLabel = "ZONE",
      description =
          "The zone of clock times, such as UTC or Europe/Paris. Default: this machine's.")
  private ZoneId zone = ZoneId.systemDefault();

  @Option(
      names = "--step-range",
      paramLabel = "REGEX",
      description = "In traces, take as steps the host ranges whose name contains a match.")
  private @Nullable Pattern stepRange;

  @Option(
      names = "--run",
      paramLabel = "ID",
      description = "Which run, where a file or the service's folder holds several.")
  private @Nullable String run;

  @Option(
      names = "--stage",
      paramLabel = "STAGE",
      description = "Which stage of two vLLM-Omni runs to compare.")
  private @Nullable String stage;

  @Mixin private LayerKindsFlag model = new LayerKindsFlag();
  @Mixin private S3Flags s3 = new S3Flags();

  private record Operand(String location, @Nullable RunRange range) {}

  @Override
  void run(Main main) {
    Operand first = operand(a);
    Operand second = operand(b);
    String secondLocation =
        second.location().isEmpty() && second.range() != null
            ? first.location()
            : second.location();
    ImportOptions options =
        ImportOptions.defaults().withStepRange(stepRange).withRun(run).withStage(stage);
    Comparisons.Result result =
        new Comparisons(s3.options(), new ProgressBars(main.err()), model.config())
            .compare(
                inputs(first.location(), options),
                first.range(),
                inputs(secondLocation, options),
                second.range());
    Gate gate = limit == null ? null : Gate.of(result.comparison(), limit);
    if (json) {
      ComparisonJson.write(result, gate, main.out());
    } else {
      new ComparisonPrinter(result, all, zone, main.out())
          .print(first.location(), secondLocation, gate);
    }
    main.out().flush();
    result.notices().forEach(main::note);
    main.gate(gate == null || gate.passed());
  }

  private Operand operand(String text) {
    Matcher parts = WITH_RANGE.matcher(text);
    return parts.matches() && !Files.exists(Path.of(text))
        ? new Operand(parts.group(1), RunRange.parse(parts.group(2), zone))
        : new Operand(text, null);
  }

  private static Inputs inputs(String location, ImportOptions options) {
    return new Inputs(List.of(location), List.of(), options, null, Inputs.ALL_SEGMENTS);
  }
}
