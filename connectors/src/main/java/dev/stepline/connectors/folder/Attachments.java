package dev.stepline.connectors.folder;

import com.fasterxml.jackson.databind.ObjectMapper;
import dev.stepline.connectors.storage.Storage;
import dev.stepline.schemas.Attachment;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.JsonOut;
import dev.stepline.schemas.Progress;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.file.Path;
import java.util.HashSet;
import java.util.List;
import java.util.Set;

/**
 * Stores the files that go with a run as they are, before the run's own. Their list goes first of
 * all: with no manifest beside it, it marks an upload that the same run may finish.
 */
public final class Attachments {
  static final String LIST = "attachments.json";

  private final String runId;
  private final List<Attachment> files;

  public Attachments(String runId, List<Attachment> files) {
    this.runId = runId;
    this.files = List.copyOf(files);
  }

  /** Whether some run's upload began there and did not end. */
  public static boolean areUnfinishedAt(Storage storage) {
    return storage.exists(LIST) && !storage.exists(RunFolder.MANIFEST);
  }

  boolean has(String key) {
    return files.stream().anyMatch(file -> file.key().equals(key));
  }

  boolean isEmpty() {
    return files.isEmpty();
  }

  /** Fails if storing the run would replace anything but what an earlier try of it left. */
  public void requireRoom(Storage storage, boolean force) {
    boolean mayReplace = force || (areUnfinishedAt(storage) && runId.equals(runIdAt(storage)));
    RunFolder.requireVacant(storage, mayReplace);
    if (mayReplace || files.isEmpty()) {
      return;
    }
    Set<String> present = new HashSet<>(storage.files());
    present.addAll(storage.folders());
    for (Attachment file : files) {
      if (present.contains(file.key().split("/", 2)[0])
          && storage.exists(file.key())
          && !storage.holds(file)) {
        throw new BadInputException(
            storage.location()
                + ": another "
                + file.key()
                + " is already there; add --force to replace it");
      }
    }
  }

  private static String runIdAt(Storage storage) {
    try (InputStream list = storage.open(LIST)) {
      return new ObjectMapper().readTree(list).path("run_id").asText();
    } catch (IOException e) {
      throw BadInputException.of(storage.locationOf(LIST), e);
    }
  }

  void writeList(OutputStream out) {
    try (JsonOut json = JsonOut.indented(out)) {
      json.object(
          () ->
              json.field("format_version", RunFolder.FORMAT_VERSION)
                  .field("run_id", runId)
                  .name("files")
                  .objects(
                      files,
                      file ->
                          json.field("path", file.key())
                              .field("size_bytes", file.file().toFile().length())));
    }
  }

  /** Files that are there already are not sent again. */
  void store(Storage storage, Path list, Progress progress) {
    storage.remove(RunFolder.MANIFEST);
    storage.put(List.of(list));
    long doneBytes = 0;
    try (Progress.Task task =
        progress.start(
            "Storing the stages",
            files.stream().mapToLong(file -> file.file().toFile().length()).sum())) {
      for (Attachment file : files) {
        storage.attach(file);
        doneBytes += file.file().toFile().length();
        task.reach(doneBytes);
      }
    }
  }
}
