package dev.stepline.cli;

import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;

@Command(
    name = "publish",
    description = "Publish files as one run for serve to analyse, and print its id.")
final class PublishCommand extends Subcommand {
  @Mixin private InputFlags input = new InputFlags();

  @Mixin private LayerKindsFlag model = new LayerKindsFlag();
  @Mixin private FollowFlags follow = new FollowFlags();

  @Mixin private KafkaFlags kafka = new KafkaFlags();

  @Mixin private S3Flags s3 = new S3Flags();

  @Override
  void run(Main main) {
    main.out()
        .println(
            main.stepline(kafka.access(), s3)
                .publish(follow.applyTo(input.inputs()).withModelConfig(model.config())));
  }
}
