package dev.stepline.workflow;

import dev.stepline.connectors.Cleanup;
import dev.stepline.connectors.folder.StoredRuns;
import dev.stepline.connectors.storage.S3Options;
import dev.stepline.connectors.storage.Storage;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.Threads;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.ScheduledExecutorService;
import java.util.function.Consumer;

/** A file that says that a place is a service's, before the service has stored anything there. */
final class ServiceMark {
  private static final String NAME = ".stepline-service";
  private static final Duration RETRY_AFTER = Duration.ofSeconds(5);

  private ServiceMark() {}

  /** In the background, as a store that is away must not keep the service from starting. */
  static void leave(Storage root, Path scratch, Cleanup cleanup, Consumer<String> messages) {
    ScheduledExecutorService thread = Threads.scheduler("stepline-mark");
    cleanup.onClose(thread::shutdownNow);
    Threads.repeat(
        thread,
        RETRY_AFTER,
        () -> {
          try {
            if (!root.exists(NAME)) {
              root.put(
                  List.of(
                      Files.writeString(
                          scratch.resolve(NAME), "stepline serve stores runs here.\n")));
            }
            thread.shutdown();
          } catch (IOException | BadInputException e) {
            // It is tried again, and the sink reports what is wrong with the store.
          }
        },
        messages);
  }

  /** Whether it is a service's place, or the folder that a service would give to a run. */
  static boolean covers(Storage storage, S3Options s3) {
    if (storage.exists(NAME)) {
      return true;
    }
    String place =
        Storage.isS3(storage.location())
            ? storage.location()
            : Path.of(storage.location()).toAbsolutePath().normalize().toString();
    int slash = place.lastIndexOf('/');
    if (!StoredRuns.isRunId(place.substring(slash + 1))) {
      return false;
    }
    try (Storage parent = Storage.at(place.substring(0, slash + 1), s3)) {
      return parent.exists(NAME);
    }
  }
}
