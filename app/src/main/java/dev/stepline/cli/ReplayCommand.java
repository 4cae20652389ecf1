package dev.stepline.cli;

import dev.stepline.schemas.Text;
import dev.stepline.workflow.Judging;
import dev.stepline.workflow.Output;
import dev.stepline.workflow.ReplayOptions;
import dev.stepline.workflow.ReplayResult;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

@Command(
    name = "replay",
    description =
        "Send a recording, or events still in Kafka, through the topology on a broker of its own. No subscriber or agent hears of it.")
final class ReplayCommand extends Subcommand {
  @Parameters(
      arity = "0..1",
      paramLabel = "RECORDING",
      description = "A folder, s3://bucket/prefix, or the file of agent --out.")
  private @Nullable String recording;

  @Option(
      names = "--out",
      required = true,
      paramLabel = "OUT",
      description =
          "A folder or s3://bucket/prefix. One run goes to OUT, and several to OUT/<run id>.")
  private String out = "";

  @Mixin private KafkaFlags kafka = new KafkaFlags();

  @Mixin private EventFlags events = new EventFlags();

  @Option(
      names = "--speed",
      paramLabel = "N",
      converter = Speed.class,
      description = "N times as fast as it was published. Default: as fast as it can.")
  private double speed = ReplayOptions.FULL_SPEED;

  @Mixin private RuleFlags rules = new RuleFlags();

  @Option(
      names = "--default-rules",
      description = "Leave out the thresholds and silences that the recording keeps.")
  private boolean defaultRules;

  @Option(
      names = "--reference",
      paramLabel = "RUN",
      description = "Judge steps against this earlier run or step table.")
  private @Nullable String reference;

  @Option(names = "--force", description = "Replace an earlier replay at OUT.")
  private boolean force;

  @Option(names = "--json", description = "Print what was stored and found as JSON.")
  private boolean json;

  @Mixin private S3Flags s3 = new S3Flags();

  @Override
  void run(Main main) {
    ReplayOptions options =
        new ReplayOptions(
            recording,
            events.choice(),
            speed,
            new Judging(rules.settings(), reference),
            !defaultRules);
    ReplayResult result =
        main.stepline(kafka.access(), s3).replay(options, new Output(out, force), main::log);
    if (json) {
      ReplayPrinter.json(result, main.out());
    } else {
      ReplayPrinter.text(result, main.out());
    }
    main.out().flush();
    ReplayPrinter.notices(result).forEach(main::note);
  }

  static final class Speed implements CommandLine.ITypeConverter<Double> {
    @Override
    public Double convert(String text) {
      if (!text.matches("(?i)(\\d{1,15}|\\d{0,15}\\.\\d{1,9})x?")) {
        throw new CommandLine.TypeConversionException(
            "'" + Text.shorten(text, 60) + "' is not a speed such as 10 or 0.5");
      }
      return Double.valueOf(text.replaceFirst("[xX]", ""));
    }
  }
}
