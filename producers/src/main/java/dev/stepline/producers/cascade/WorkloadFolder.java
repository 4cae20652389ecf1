package dev.stepline.producers.cascade;

import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.stepline.producers.input.InputFile;
import dev.stepline.schemas.Attachment;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.Progress;
import dev.stepline.schemas.Text;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.FileVisitOption;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Predicate;
import java.util.stream.Stream;
import java.util.stream.StreamSupport;

/** The layout of a folder that cascade-profiler or {@code stepline profile} wrote. */
public final class WorkloadFolder {
  public static final String MANIFEST = "run.json";
  public static final String PROFILE = "profile.json";
  public static final String WORKLOAD = "workload.json";
  public static final String TIMELINE = "corrected_timeline.json";
  public static final String TRACED = "traced";
  public static final String SIMULATION = "sim_durations.json";
  static final String RECONCILE = "reconcile.json";
  static final String BASELINE = "baseline";
  static final String PROFILED = "profiled";
  static final String STEPS = "steps.json";
  static final String METRICS = "metrics.json";
  static final String CLOCKS = "clocks.csv";
  static final String EXPORT = PROFILED + "/profile.sqlite";
  static final String TRACED_STEPS = TRACED + "/trace_steps.json";
  static final String LINK = PROFILED + "/capture.link";

  /** The folders that are stored with a run. */
  public static final List<String> STAGES = List.of(BASELINE, PROFILED, TRACED);

  /** The folders that are read whole, and so fetched from S3 even when nothing is stored. */
  public static final List<String> READ_STAGES = List.of(TRACED);

  /** The files beside the stages that are stored with a run. */
  public static final List<String> KEPT_FILES =
      List.of(
          WORKLOAD, PROFILE, "baseline_iterations.jsonl", "profiled_iterations.jsonl", SIMULATION);

  /** The single files that are read. */
  public static final List<String> READ_FILES =
      Stream.concat(
              Stream.of(MANIFEST, PROFILE, WORKLOAD, TIMELINE, RECONCILE, EXPORT, LINK),
              Stream.of(BASELINE, PROFILED)
                  .flatMap(
                      stage -> Stream.of(STEPS, METRICS, CLOCKS).map(name -> stage + "/" + name)))
          .toList();

  private WorkloadFolder() {}

  /** Whether a folder with these files is one, finished or not. A stored run may be one as well. */
  public static boolean isAt(Predicate<String> exists) {
    return exists.test(TIMELINE)
        || (exists.test(WORKLOAD) && Stream.of(MANIFEST, PROFILE).anyMatch(exists))
        || (exists.test(BASELINE + "/" + STEPS) && exists.test(PROFILED + "/" + STEPS));
  }

  /** Whether it has a stage's own records. A run of ordinary traces can have a tracer's too. */
  public static boolean hasStages(Predicate<String> exists) {
    return exists.test(BASELINE + "/" + STEPS)
        || exists.test(PROFILED + "/" + STEPS)
        || (exists.test(TRACED_STEPS) && exists.test(WORKLOAD));
  }

  /** Whether a file is a corrected timeline, by its name or by how it starts. */
  public static boolean isTimeline(Path path) {
    if (path.endsWith(TIMELINE) || !Files.isRegularFile(path)) {
      return path.endsWith(TIMELINE);
    }
    try (InputFile file = new InputFile(path, Progress.NONE)) {
      String head = file.head();
      return head.stripLeading().startsWith("{")
          && Stream.of("meta", "steps", "repeat", "warmup")
              .allMatch(key -> head.contains('"' + key + '"'))
          && !head.contains("\"traceEvents\"");
    } catch (IOException | BadInputException unreadable) {
      // Whichever reader takes it will say why.
      return false;
    }
  }

  /** The fields of its manifest. It fails unless the profile has finished. */
  public static ObjectNode manifest(Path folder) {
    Path file = folder.resolve(Files.exists(folder.resolve(PROFILE)) ? PROFILE : MANIFEST);
    ObjectNode manifest = JsonFile.object(file);
    String status = manifest.path("status").asText("completed");
    if (!status.equals("completed")) {
      throw new BadInputException(
          file
              + ": "
              + switch (status) {
                case "running" -> "the profile is still running, or was killed";
                case "failed" -> "the profile failed";
                default -> "its status is '" + Text.shorten(status, 40) + "', not completed";
              }
              + "; a finished stage's profile.sqlite or capture.link can be read alone");
    }
    return manifest;
  }

  /** A profiler's own report holds the environment, tokens included, so it stays where it is. */
  public static boolean isKept(String name) {
    return !name.startsWith(".") && !name.endsWith(".nsys-rep") && !name.endsWith(".qdstrm");
  }

  /** The files to store with a run that is made from it. */
  public static List<Attachment> attachments(Path folder) {
    List<Attachment> all = new ArrayList<>();
    for (String name : Stream.concat(STAGES.stream(), KEPT_FILES.stream()).toList()) {
      if (Files.exists(folder.resolve(name))) {
        try (Stream<Path> files = Files.walk(folder.resolve(name), FileVisitOption.FOLLOW_LINKS)) {
          files
              .filter(Files::isRegularFile)
              .map(folder::relativize)
              .filter(
                  key ->
                      StreamSupport.stream(key.spliterator(), false)
                          .allMatch(part -> isKept(part.toString())))
              .sorted()
              .forEach(key -> all.add(new Attachment(key.toString(), folder.resolve(key))));
        } catch (IOException | UncheckedIOException e) {
          throw BadInputException.of(folder.resolve(name), e);
        }
      }
    }
    return all;
  }
}
