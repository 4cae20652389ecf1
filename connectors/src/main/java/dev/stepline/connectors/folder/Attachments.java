package dev.stepline.connectors.folder;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import dev.stepline.connectors.simulation.SimDurations;
import dev.stepline.connectors.storage.Storage;
import dev.stepline.schemas.Attachment;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.JsonOut;
import dev.stepline.schemas.Progress;
import dev.stepline.schemas.Text;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.stream.Collectors;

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

  void copy(String key, OutputStream out) throws IOException {
    for (Attachment file : files) {
      if (file.key().equals(key)) {
        Files.copy(file.file(), out);
      }
    }
  }

  boolean isEmpty() {
    return files.isEmpty();
  }

  /** Fails if storing the run would replace anything but what an earlier try of it left. */
  public void requireRoom(Storage storage, boolean force) {
    boolean mayReplace =
        force || (areUnfinishedAt(storage) && runId.equals(runIdIn(storage, LIST)));
    RunFolder.requireVacant(storage, mayReplace);
    // It would be shown beside this run's kernels, and it is not ours to delete.
    if (storage.exists(SimDurations.FILE) && !has(SimDurations.FILE) && !isStoredAt(storage)) {
      throw new BadInputException(
          storage.locationOf(SimDurations.FILE)
              + ": it would not fit the new run's steps and kernels; move it away, or store the run elsewhere");
    }
    requireNoLeftovers(storage);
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

  /** They would pass for the new run's, and may be the only copy of hours on a GPU. */
  private void requireNoLeftovers(Storage storage) {
    if (storage.exists(LIST)) {
      Set<String> keys = files.stream().map(Attachment::key).collect(Collectors.toSet());
      for (String key : read(storage, LIST).path("files").findValuesAsText("path")) {
        if (!keys.contains(key) && !key.equals(SimDurations.FILE) && storage.exists(key)) {
          throw new BadInputException(
              storage.location()
                  + ": it has "
                  + Text.shorten(key, 200)
                  + " of an earlier run, which the new one would not replace; remove that run, or store this one elsewhere");
        }
      }
    }
  }

  private boolean isStoredAt(Storage storage) {
    return storage.exists(RunFolder.MANIFEST) && runId.equals(runIdIn(storage, RunFolder.MANIFEST));
  }

  private static String runIdIn(Storage storage, String name) {
    return read(storage, name).path("run_id").asText();
  }

  private static JsonNode read(Storage storage, String name) {
    try (InputStream file = storage.open(name)) {
      return new ObjectMapper().readTree(file);
    } catch (IOException e) {
      throw BadInputException.of(storage.locationOf(name), e);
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
