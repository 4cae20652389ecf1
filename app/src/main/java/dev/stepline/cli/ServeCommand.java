package dev.stepline.cli;

import dev.stepline.connectors.folder.FileSet;
import dev.stepline.schemas.BadInputException;
import dev.stepline.workflow.ServeOptions;
import java.net.InetSocketAddress;
import java.nio.file.Path;
import java.time.Duration;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

@Command(
    name = "serve",
    description =
        "Run the topology and the sink as a service, for agents and for publish. With no --bootstrap, a broker runs in this process.")
final class ServeCommand extends ConfigurableCommand {
  @Option(
      names = "--out",
      paramLabel = "OUT",
      description = "A folder or s3://bucket/prefix. Each run goes to OUT/<run id>.")
  private @Nullable String out;

  @Option(
      names = "--record",
      paramLabel = "OUT",
      description = "Also save the input topics there, for replay. Give it to one instance.")
  private @Nullable String recording;

  @Option(
      names = "--files",
      paramLabel = "SET",
      converter = Choices.FileSets.class,
      description =
          "all, or essential: only the timeline, the findings and run.json, which commands and the page read. Default: all.")
  private FileSet files = FileSet.ALL;

  @Mixin private KafkaFlags kafka = new KafkaFlags();

  @Option(
      names = "--broker",
      paramLabel = "HOST:PORT",
      description =
          "Where its own broker listens, with no TLS or login. Default: 127.0.0.1:9092, or a free port that it then keeps.")
  private @Nullable InetSocketAddress broker;

  @Option(
      names = "--role",
      paramLabel = "ROLE",
      converter = Choices.Roles.class,
      description =
          "all, analysis (the topology) or sink (storing), to run and scale them apart on a cluster. Default: all.")
  private ServeOptions.Role role = ServeOptions.Role.ALL;

  @Mixin private WebFlags web = new WebFlags();

  @Mixin private AlertFlags alerts = new AlertFlags();

  @Option(
      names = "--data-dir",
      paramLabel = "FOLDER",
      description =
          "For its state and its broker's data. Default: OUT/.stepline, or under ~/.local/state/stepline for S3.")
  private @Nullable Path dataFolder;

  @Option(
      names = "--give-up-after",
      paramLabel = "TIME",
      description =
          "How long a stream may be silent before its run goes on without it. Default: 3m.")
  private Duration giveUpAfter = ServeOptions.DEFAULT_GIVE_UP_AFTER;

  @Option(
      names = "--forget-after",
      paramLabel = "TIME",
      description =
          "How long a whole live run may be silent before it is ended, and its state removed. Default: 24h.")
  private Duration forgetAfter = ServeOptions.DEFAULT_FORGET_AFTER;

  @Mixin private RuleFlags rules = new RuleFlags();

  @Mixin private S3Flags s3 = new S3Flags();

  @Override
  void run(Main main) {
    if (out == null) {
      throw new BadInputException("serve needs --out: a folder or s3://bucket/prefix");
    }
    main.stepline(kafka.access(), s3)
        .serve(
            new ServeOptions(
                out,
                files,
                dataFolder,
                web.options(),
                broker,
                giveUpAfter,
                forgetAfter,
                alerts.options(),
                rules.settings(),
                role,
                recording),
            main::log);
  }
}
