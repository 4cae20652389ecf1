package dev.stepline.cli;

import dev.stepline.connectors.findings.FindingFilter;
import dev.stepline.connectors.result.RunResult;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.FindingJson;
import dev.stepline.schemas.KafkaAccess;
import dev.stepline.schemas.avro.Finding;
import dev.stepline.workflow.FindingFeed;
import java.nio.file.Path;
import java.util.List;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

@Command(
    name = "findings",
    description =
        "List the findings of files or of a run (a folder or s3://...), with no broker; or, with --follow, print each as it opens, changes and closes.")
final class FindingsCommand extends ConfigurableCommand {
  @Mixin private InputFlags input = new InputFlags();

  @Option(names = "--json", description = "Print a JSON list; with --follow, one object a line.")
  private boolean json;

  @Option(
      names = "--model-config",
      paramLabel = "FILE",
      description = LayerKindsFlag.DESCRIPTION + " Without --follow, --config means this too.")
  private @Nullable Path modelConfig;

  @Mixin private FilterFlags filter = new FilterFlags();

  @Option(
      names = {"-f", "--follow"},
      description = "Subscribe through Kafka until stopped. --run then takes a run's id or name.")
  private boolean follow;

  @Option(
      names = "--group",
      paramLabel = "NAME",
      description =
          "Follow in this consumer group: go on where it stopped, and share the runs with its other members.")
  private @Nullable String group;

  @Option(
      names = "--from-beginning",
      description =
          "Follow from the oldest finding in Kafka, not from now. A group that has a place keeps it.")
  private boolean fromBeginning;

  @Mixin private KafkaFlags kafka = new KafkaFlags();
  @Mixin private S3Flags s3 = new S3Flags();

  @Override
  boolean isSettable(String flag) {
    return follow && KAFKA_FLAGS.contains(flag);
  }

  @Override
  void run(Main main) {
    if (follow) {
      follow(main);
    } else if (group != null || fromBeginning || kafka.isGiven()) {
      throw new BadInputException(
          "--group, --from-beginning, --bootstrap and --kafka-config go only with --follow");
    } else {
      list(main);
    }
  }

  private void follow(Main main) {
    if (input.hasFiles() || input.stage() != null) {
      throw new BadInputException(
          "--follow reads Kafka, so it takes no FILE or --stage; choose a run with --run");
    } else if (modelConfig != null) {
      throw new BadInputException("--follow only listens, so it takes no --model-config");
    }
    KafkaAccess access = kafka.access();
    if (access == null) {
      throw new BadInputException("--follow needs --bootstrap: the address of the service's Kafka");
    }
    try {
      new FindingFeed(access, group, fromBeginning, main::log)
          .follow(filter.ofChanges(input.run()), new FindingPrinter(main.out(), json));
    } catch (FindingPrinter.OutputClosedException e) {
      // Main reports a full disk. A reader that has had enough is no failure.
    }
  }

  private void list(Main main) {
    FindingFilter wanted = filter.ofLastStates();
    RunResult result =
        main.stepline(null, s3)
            .read(input.inputs().withModelConfig(modelConfig != null ? modelConfig : configFile()));
    List<Finding> findings = result.findings().stream().filter(wanted).toList();
    ResultPrinter messages = new ResultPrinter(result, main.err());
    if (json) {
      FindingJson.writeList(findings, main.out());
      main.out().flush();
      messages.notChecked();
    } else {
      ResultPrinter printer = new ResultPrinter(result, main.out());
      printer.heading();
      printer.findings(findings);
      main.out().flush();
    }
    messages.notices();
  }
}
