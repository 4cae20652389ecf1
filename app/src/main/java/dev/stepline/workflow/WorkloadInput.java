package dev.stepline.workflow;

import dev.stepline.analysis.reconcile.BaselinePairing;
import dev.stepline.connectors.folder.RunFolder;
import dev.stepline.connectors.storage.S3Options;
import dev.stepline.connectors.storage.Storage;
import dev.stepline.producers.cascade.WorkloadFolder;
import dev.stepline.producers.cascade.WorkloadImport;
import dev.stepline.producers.cascade.WorkloadSteps;
import dev.stepline.producers.events.RunEvents;
import dev.stepline.producers.input.ImportOptions;
import dev.stepline.producers.spool.Spool;
import dev.stepline.producers.spool.TemporarySpace;
import dev.stepline.schemas.Attachment;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.Progress;
import dev.stepline.schemas.Text;
import dev.stepline.schemas.avro.StepMark;
import dev.stepline.schemas.avro.StepTimeline;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collection;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.stream.Stream;
import org.apache.commons.io.FileUtils;
import org.apache.commons.io.IOUtils;

/** Reads the folder of cascade-profiler or of {@code stepline profile}, local or on S3. */
final class WorkloadInput {
  static final String RENUMBERED =
      "sim_durations.json is left out: its folder numbers steps or kernels otherwise than the run does."
          + " Store the run and simulate that.";

  /** Every step holds a wall of each, and more would not narrow its interval. */
  private static final int MOST_BASELINE_REPEATS = 100;

  private static final int MOST_DEPTH = 16;
  private static final int COPY_BYTES = 1 << 20;

  private final S3Options s3;
  private final Progress progress;

  WorkloadInput(S3Options s3, Progress progress) {
    this.s3 = s3;
    this.progress = progress;
  }

  /**
   * Whether it is one to analyse. A run that Stepline stored is one only while it has its stages.
   */
  boolean isAt(String location) {
    if (!Storage.isS3(location) && !Files.isDirectory(Path.of(location))) {
      return WorkloadFolder.isTimeline(Path.of(location));
    } else if (isLoneOnS3(location)) {
      return true;
    }
    try (Storage folder = Storage.at(location, s3)) {
      return folder.exists(RunFolder.TIMELINE)
          ? WorkloadFolder.hasStages(folder::exists)
          : WorkloadFolder.isAt(folder::exists);
    }
  }

  /** Whether that is so, and there is no finished analysis of it to read instead. */
  boolean isUnanalysedAt(String location) {
    if (!isAt(location)) {
      return false;
    } else if (isLoneOnS3(location)
        || !(Storage.isS3(location) || Files.isDirectory(Path.of(location)))) {
      return true;
    }
    try (Storage folder = Storage.at(location, s3)) {
      return !folder.exists(RunFolder.TIMELINE) || !folder.exists(RunFolder.MANIFEST);
    }
  }

  static boolean isLoneOnS3(String location) {
    return Storage.isS3(location) && location.endsWith("/" + WorkloadFolder.TIMELINE);
  }

  /** To be stored, the events have the folder's stages attached. */
  RunEvents read(String location, Inputs inputs, Spool spool, boolean toStore) {
    if (inputs.locations().size() > 1
        || !inputs.baselines().isEmpty()
        || inputs.options().stepRange() != null) {
      throw new BadInputException(
          location
              + ": a profile has its own steps and baseline, so it is read alone, with no --baseline or --step-range");
    } else if (!Storage.isS3(location)) {
      return read(Path.of(location), inputs.options(), spool, toStore);
    }
    Path copy = spool.temporaryFolder();
    String remote =
        isLoneOnS3(location) ? location.substring(0, location.lastIndexOf('/')) : location;
    try (Storage folder = Storage.at(remote, s3)) {
      if (isLoneOnS3(location)) {
        fetch(folder, List.of(WorkloadFolder.TIMELINE), copy);
      } else {
        fetchFolder(folder, copy, toStore);
      }
      return read(copy, inputs.options(), spool, toStore);
    } catch (BadInputException e) {
      throw new BadInputException(
          String.valueOf(e.getMessage()).replace(copy.toString(), remote), e);
    }
  }

  private RunEvents read(Path path, ImportOptions options, Spool spool, boolean toStore) {
    WorkloadImport.Result read = WorkloadImport.read(path, options, spool, progress);
    RunEvents events = read.events();
    pair(path, read.steps(), events, spool);
    if (toStore && Files.isDirectory(path)) {
      for (Attachment file : WorkloadFolder.attachments(path)) {
        if (file.key().equals(WorkloadFolder.SIMULATION)
            && events.details().getWorkload().getRenumbered()) {
          events.details().getNotices().add(RENUMBERED);
        } else {
          events.attach(file);
        }
      }
    }
    return events;
  }

  private static void pair(Path path, WorkloadSteps steps, RunEvents events, Spool spool) {
    List<Integer> repeats = steps.baselineRepeats();
    if (repeats.isEmpty()) {
      events
          .details()
          .getNotices()
          .add("The profile lacks its baseline or its profiled stage, so nothing is corrected.");
      return;
    } else if (repeats.size() > MOST_BASELINE_REPEATS) {
      events
          .details()
          .getNotices()
          .add(
              "The baseline is the first "
                  + MOST_BASELINE_REPEATS
                  + " of "
                  + Text.count(repeats.size(), "repeat")
                  + ".");
    }
    BaselinePairing pairing = new BaselinePairing(timelines(steps.profiledSteps(), true));
    pairing.addNumberedRepeats(
        path.toString(),
        repeats.stream()
            .limit(MOST_BASELINE_REPEATS)
            .map(repeat -> timelines(steps.twinsIn(repeat), false)));
    InputLoader.addPairing(events, pairing, spool);
  }

  /** Pairing needs only shapes and walls. */
  private static List<StepTimeline> timelines(
      List<WorkloadSteps.Timing> timings, boolean profiled) {
    List<StepTimeline> steps = new ArrayList<>();
    for (WorkloadSteps.Timing timing : timings) {
      StepMark mark = new StepMark();
      mark.setStep(timing.step());
      mark.setShape(timing.shape());
      mark.setProfiled(profiled);
      StepTimeline step = new StepTimeline();
      step.setRank(timing.rank());
      step.setMark(mark);
      step.setWallNs(timing.wallNs());
      steps.add(step);
    }
    return steps;
  }

  private void fetchFolder(Storage folder, Path copy, boolean toStore) {
    // The manifest comes first, so that nothing large is fetched of a profile that failed.
    List<String> manifests = List.of(WorkloadFolder.MANIFEST, WorkloadFolder.PROFILE);
    fetch(folder, manifests.stream().filter(folder::exists).toList(), copy);
    WorkloadFolder.manifest(copy);
    Set<String> keys = new LinkedHashSet<>();
    Stream.concat(WorkloadFolder.READ_FILES.stream(), WorkloadFolder.KEPT_FILES.stream())
        .filter(key -> !manifests.contains(key) && folder.exists(key))
        .forEach(keys::add);
    for (String stage : toStore ? WorkloadFolder.STAGES : WorkloadFolder.READ_STAGES) {
      list(folder.child(stage), stage + "/", keys, 0);
    }
    fetch(folder, keys, copy);
  }

  private static void list(Storage folder, String prefix, Set<String> keys, int depth) {
    if (depth > MOST_DEPTH) {
      throw new BadInputException(
          folder.location() + ": its folders go over " + MOST_DEPTH + " deep, which is the limit");
    }
    folder.files().stream().filter(WorkloadFolder::isKept).forEach(name -> keys.add(prefix + name));
    folder.folders().stream()
        .filter(name -> !name.isEmpty() && WorkloadFolder.isKept(name))
        .forEach(name -> list(folder.child(name), prefix + name + "/", keys, depth + 1));
  }

  private void fetch(Storage folder, Collection<String> keys, Path copy) {
    TemporarySpace space = new TemporarySpace();
    long done = 0;
    try (Progress.Task task = progress.start("Fetching files", keys.size())) {
      for (String key : keys) {
        Storage.Stamp stamp = folder.stampOf(key);
        if (stamp == null) {
          throw new BadInputException(folder.locationOf(key) + ": no such file");
        }
        try (InputStream in = folder.open(key);
            OutputStream out = FileUtils.openOutputStream(copy.resolve(key).toFile())) {
          for (long left = stamp.sizeBytes(); left > 0; left -= COPY_BYTES) {
            space.take(Math.min(left, COPY_BYTES));
            out.write(IOUtils.toByteArray(in, (int) Math.min(left, COPY_BYTES)));
          }
        } catch (IOException e) {
          throw BadInputException.of(folder.locationOf(key), e);
        }
        task.reach(++done);
      }
    }
  }
}
