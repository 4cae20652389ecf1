package dev.stepline.workflow;

import dev.stepline.analysis.settings.RuleSettings;
import dev.stepline.connectors.folder.FileSet;
import dev.stepline.schemas.BadInputException;
import java.net.InetSocketAddress;
import java.nio.file.Path;
import java.time.Duration;
import org.jspecify.annotations.Nullable;

/**
 * How the service runs.
 *
 * @param out a folder or {@code s3://bucket/prefix}
 * @param dataFolder for its state and its own broker's data; null for the default
 * @param web where the page, its API, {@code /health} and {@code /metrics} answer
 * @param brokerAddress where its own broker listens, by the name that agents use; null for loopback
 * @param giveUpAfter how long a stream may be silent before its run goes on without it
 * @param forgetAfter how long a whole live run may be silent before it is ended
 * @param recording where the input topics are saved for a replay; null for nowhere
 */
public record ServeOptions(
    String out,
    FileSet files,
    @Nullable Path dataFolder,
    WebOptions web,
    @Nullable InetSocketAddress brokerAddress,
    Duration giveUpAfter,
    Duration forgetAfter,
    AlertOptions alerts,
    RuleSettings rules,
    Role role,
    @Nullable String recording) {
  /** Which part of the work an instance does. Each serves the page and can send alerts. */
  public enum Role {
    ALL,
    /** Input topics to timelines and findings. */
    ANALYSIS,
    /** Timelines to stored segments. */
    SINK
  }

  public static final Duration DEFAULT_GIVE_UP_AFTER = Duration.ofMinutes(3);
  public static final Duration DEFAULT_FORGET_AFTER = Duration.ofHours(24);

  public ServeOptions {
    if (giveUpAfter.compareTo(Duration.ofSeconds(3)) < 0) {
      throw new BadInputException(
          "streams report once a second, so give them at least 3 s before giving up");
    } else if (forgetAfter.compareTo(giveUpAfter) < 0) {
      throw new BadInputException("--forget-after must be at least as long as --give-up-after");
    }
  }
}
