package dev.stepline.cli;

import dev.stepline.schemas.BadInputException;
import java.nio.file.Path;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

@Command(
    name = "serve",
    description = "Run the topology and the sink as a service, for runs sent with publish.")
final class ServeCommand extends Subcommand {
  @Option(
      names = "--out",
      required = true,
      paramLabel = "OUT",
      description = "A folder or s3://bucket/prefix. Each run goes to OUT/<run id>.")
  private String out = "";

  @Option(names = "--bootstrap", paramLabel = "HOST:PORT", description = RunFlags.BOOTSTRAP_HELP)
  private @Nullable String bootstrap;

  @Option(
      names = "--state-dir",
      paramLabel = "FOLDER",
      description = "Keep local state here, for quicker restarts. Needs --bootstrap.")
  private @Nullable Path stateFolder;

  @Mixin private S3Flags s3 = new S3Flags();

  @Override
  void run(Main main) {
    if (stateFolder != null && bootstrap == null) {
      throw new BadInputException(
          "--state-dir needs --bootstrap: the broker in this process keeps nothing");
    }
    main.stepline(bootstrap, s3).serve(out, stateFolder, main.err()::println);
  }
}
