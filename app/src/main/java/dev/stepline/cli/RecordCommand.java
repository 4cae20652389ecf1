package dev.stepline.cli;

import dev.stepline.schemas.JsonOut;
import dev.stepline.schemas.Text;
import dev.stepline.workflow.Recorder;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

@Command(
    name = "record",
    description = "Save the input topics as Avro files, for replay. It only reads Kafka.")
final class RecordCommand extends ConfigurableCommand {
  @Option(
      names = "--out",
      required = true,
      paramLabel = "OUT",
      description = "A folder or s3://bucket/prefix.")
  private String out = "";

  @Mixin private KafkaFlags kafka = new KafkaFlags();

  @Mixin private EventFlags events = new EventFlags();

  @Option(
      names = {"-f", "--follow"},
      description =
          "Keep recording until stopped, or until the range ends. Started again, it goes on where it stopped.")
  private boolean follow;

  @Option(names = "--json", description = "Print the result as JSON.")
  private boolean json;

  @Mixin private S3Flags s3 = new S3Flags();

  @Override
  boolean isSettable(String flag) {
    return KAFKA_FLAGS.contains(flag);
  }

  @Override
  void run(Main main) {
    Recorder recorder = main.stepline(kafka.access(), s3).recorder(main::log);
    long records =
        follow ? recorder.follow(events.choice(), out) : recorder.record(events.choice(), out);
    if (json) {
      try (JsonOut result = JsonOut.indented(main.out())) {
        result.object(() -> result.field("location", out).field("records", records));
      }
    } else {
      main.out()
          .println(Text.shorten("Recorded " + Text.count(records, "record") + " to " + out, 2000));
    }
  }
}
