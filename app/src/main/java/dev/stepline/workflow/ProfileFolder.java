package dev.stepline.workflow;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.stepline.connectors.folder.RunFolder;
import dev.stepline.producers.profile.JsonFiles;
import dev.stepline.producers.profile.StageRecords;
import dev.stepline.schemas.BadInputException;
import java.io.File;
import java.io.IOException;
import java.nio.channels.FileChannel;
import java.nio.channels.OverlappingFileLockException;
import java.nio.file.Files;
import java.nio.file.LinkOption;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.Set;
import java.util.TreeSet;
import java.util.concurrent.TimeUnit;
import java.util.stream.Stream;
import org.apache.commons.io.FileUtils;
import org.apache.commons.io.IOUtils;
import org.jspecify.annotations.Nullable;

/**
 * The folder where stages write, and its {@code profile.json}: what has been run, and how. While
 * this is open no other profile can use the folder.
 */
final class ProfileFolder implements AutoCloseable {
  static final String MANIFEST = "profile.json";

  private static final String WORKLOAD = "workload.json";
  private static final String LOCK = ".lock";
  private static final String SET_ASIDE = ".failed";
  private static final String START_AGAIN = "; add --force to start again, or choose another --out";

  private final Path path;
  private ObjectNode manifest;
  private @Nullable FileChannel lock;

  /** How far a stage has got. */
  enum Mark {
    FINISHED,
    PASSED,
    POST_PROCESS_BEGUN,
    POST_PROCESSED;

    String key() {
      return name().toLowerCase(Locale.ROOT);
    }
  }

  /** Only reads. With force, what is there counts for nothing. */
  ProfileFolder(Path path, ObjectNode workload, boolean force) {
    this.path = path;
    manifest = JsonFiles.versioned();
    if (!Files.exists(path.resolve(MANIFEST))) {
      requireNothingInTheWay();
    } else if (!force) {
      if (!(JsonFiles.read(path.resolve(MANIFEST)) instanceof ObjectNode earlier)
          || earlier.path("format_version").asInt() != JsonFiles.FORMAT_VERSION) {
        throw new BadInputException(
            path.resolve(MANIFEST) + ": not of this Stepline" + START_AGAIN);
      }
      manifest = earlier;
    }
    if (hasFinishedAny()) {
      requireSame("the workload", manifest.path("workload"), workload);
    }
    manifest.set("workload", workload);
  }

  Path path() {
    return path;
  }

  Path of(ProfileStage stage) {
    return path.resolve(stage.key());
  }

  /** Changes are kept by {@link #save}. */
  ObjectNode manifest() {
    return manifest;
  }

  boolean hasFinishedAny() {
    return Arrays.stream(ProfileStage.values()).anyMatch(this::hasFinished);
  }

  /** Whether its process ran to the end. What it wrote is checked again all the same. */
  boolean hasFinished(ProfileStage stage) {
    return isMarked(stage, Mark.FINISHED) && Files.exists(of(stage).resolve(StageRecords.METRICS));
  }

  /** Whether what it wrote has passed those checks too. */
  boolean hasPassed(ProfileStage stage) {
    return hasFinished(stage) && isMarked(stage, Mark.PASSED);
  }

  JsonNode settings(ProfileStage stage) {
    return entry(stage).path("settings");
  }

  /** Results are not thrown away unasked. */
  void requireSameSettings(ProfileStage stage, ObjectNode settings) {
    if (hasPassed(stage)) {
      requireSame("the " + stage.key() + " stage", settings(stage), settings);
    }
  }

  /** Takes the folder. With force, the stages that are there go. */
  void take(boolean force) {
    try {
      Files.createDirectories(path);
      FileChannel channel =
          FileChannel.open(path.resolve(LOCK), StandardOpenOption.CREATE, StandardOpenOption.WRITE);
      lock = channel;
      if (channel.tryLock() == null) {
        throw new OverlappingFileLockException();
      }
    } catch (OverlappingFileLockException e) {
      IOUtils.closeQuietly(lock);
      lock = null;
      throw new BadInputException(path + ": another profile is running there", e);
    } catch (IOException e) {
      throw BadInputException.of(path, e);
    }
    save("running", null);
    JsonFiles.write(path.resolve(WORKLOAD), manifest.path("workload"));
    if (force) {
      Arrays.stream(ProfileStage.values()).forEach(this::clear);
    }
  }

  /** An empty folder for a stage that is about to run. */
  void begin(ProfileStage stage, ObjectNode settings) {
    manifest.withObjectProperty("stages").putObject(stage.key()).set("settings", settings);
    save("running", null);
    clear(stage);
    try {
      Files.createDirectory(of(stage));
    } catch (IOException e) {
      throw BadInputException.of(of(stage), e);
    }
  }

  void mark(ProfileStage stage, Mark mark) {
    manifest.withObjectProperty("stages").withObjectProperty(stage.key()).put(mark.key(), true);
    save("running", null);
  }

  boolean isMarked(ProfileStage stage, Mark mark) {
    return entry(stage).path(mark.key()).asBoolean();
  }

  /** What a failed stage left must not become part of a run that goes on without it. */
  void setAside(ProfileStage stage) {
    try {
      if (Files.exists(of(stage))) {
        Path aside = Path.of(of(stage) + SET_ASIDE);
        FileUtils.deleteDirectory(aside.toFile());
        Files.move(of(stage), aside);
      }
      manifest.withObjectProperty("stages").remove(stage.key());
      manifest.withObjectProperty("stage_wall_s").remove(stage.key());
    } catch (IOException e) {
      throw BadInputException.of(of(stage), e);
    }
  }

  /** Removes the run that was made of fewer or other stages. */
  void dropRun() {
    try {
      Files.deleteIfExists(path.resolve(RunFolder.MANIFEST));
      for (String file : RunFolder.FILES) {
        Files.deleteIfExists(path.resolve(file));
      }
    } catch (IOException e) {
      throw BadInputException.of(path, e);
    }
  }

  /** Runs the work and notes its wall time, whether or not it fails. */
  void timed(String name, Runnable work) {
    long startNs = System.nanoTime();
    try {
      work.run();
    } finally {
      long tookMs = TimeUnit.NANOSECONDS.toMillis(System.nanoTime() - startNs);
      manifest.withObjectProperty("stage_wall_s").put(name, tookMs / 1e3);
    }
  }

  double wallS(String name) {
    return manifest.path("stage_wall_s").path(name).asDouble();
  }

  synchronized void save(String status, @Nullable String error) {
    JsonFiles.write(path.resolve(MANIFEST), manifest.put("status", status).put("error", error));
  }

  /** Still running means that Ctrl-C has come. */
  @Override
  public synchronized void close() {
    if (lock != null && manifest.path("status").asText().equals("running")) {
      save("failed", "interrupted");
    }
    IOUtils.closeQuietly(lock);
    lock = null;
  }

  private JsonNode entry(ProfileStage stage) {
    return manifest.path("stages").path(stage.key());
  }

  private void clear(ProfileStage stage) {
    try {
      FileUtils.deleteDirectory(of(stage).toFile());
      FileUtils.deleteDirectory(new File(of(stage) + SET_ASIDE));
    } catch (IOException e) {
      throw BadInputException.of(of(stage), e);
    }
  }

  /** Not even force deletes what no profile wrote. */
  private void requireNothingInTheWay() {
    for (ProfileStage stage : ProfileStage.values()) {
      for (String name : List.of(stage.key(), stage.key() + SET_ASIDE)) {
        if (Files.exists(path.resolve(name), LinkOption.NOFOLLOW_LINKS)) {
          throw new BadInputException(
              path.resolve(name)
                  + " is not of a Stepline profile; move it, or choose another --out");
        }
      }
    }
  }

  private void requireSame(String what, JsonNode earlier, JsonNode now) {
    Set<String> changed = new TreeSet<>();
    Stream.of(earlier, now).forEach(json -> json.fieldNames().forEachRemaining(changed::add));
    changed.removeIf(name -> earlier.path(name).equals(now.path(name)));
    if (!changed.isEmpty()) {
      throw new BadInputException(
          path
              + ": it cannot be resumed, since "
              + what
              + " has changed ("
              + String.join(", ", changed)
              + ")"
              + START_AGAIN);
    }
  }
}
