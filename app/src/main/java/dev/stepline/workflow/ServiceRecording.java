package dev.stepline.workflow;

import static java.util.Objects.requireNonNull;

import dev.stepline.connectors.recording.Slice;
import dev.stepline.connectors.recording.TopicCopy;
import dev.stepline.connectors.recording.TopicFollower;
import dev.stepline.connectors.storage.S3Options;
import dev.stepline.connectors.storage.Storage;
import dev.stepline.schemas.BadInputException;
import java.nio.file.Path;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** What {@code serve --record} adds. Open it before the topology, so that it is closed after it. */
final class ServiceRecording implements AutoCloseable {
  private final @Nullable Storage storage;
  private final @Nullable TopicFollower follower;

  /** With no location, it does nothing. */
  ServiceRecording(
      ServeOptions options,
      S3Options s3,
      Cluster cluster,
      Path scratch,
      Consumer<String> messages) {
    String location = options.recording();
    // A sink's own flags say nothing of how the other instances judge.
    String rules =
        options.role() == ServeOptions.Role.SINK ? null : StoredRules.toText(options.rules());
    storage = location == null ? null : Storage.at(location, s3);
    try {
      follower = storage == null ? null : follow(storage, cluster, scratch, rules, messages);
    } catch (BadInputException e) {
      requireNonNull(storage).close();
      throw e;
    }
  }

  private static TopicFollower follow(
      Storage storage,
      Cluster cluster,
      Path scratch,
      @Nullable String rules,
      Consumer<String> messages) {

    TopicFollower follower =
        new TopicFollower(
            new TopicCopy.Order(
                cluster.access(), cluster.id(), Slice.ALL, storage, "serve", rules, scratch),
            messages);
    messages.accept("Recording to " + storage.location());
    return follower;
  }

  /** Why it is not recording; null while it is. */
  @Nullable String fault() {
    return follower == null ? null : follower.fault();
  }

  @Override
  public void close() {
    if (follower != null) {
      follower.close();
      requireNonNull(storage).close();
    }
  }
}
