package dev.stepline.producers.files;

import dev.stepline.producers.input.Folders;
import dev.stepline.producers.input.HostDetail;
import dev.stepline.producers.input.ImportOptions;
import dev.stepline.producers.input.Limits;
import dev.stepline.producers.input.WrongKindException;
import dev.stepline.producers.nsys.NsysReportReader;
import dev.stepline.producers.nvbit.TracerInputs;
import dev.stepline.producers.nvbit.TracerOutput;
import dev.stepline.producers.spool.Spool;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.Progress;
import dev.stepline.schemas.Text;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.regex.Pattern;
import java.util.stream.Collectors;

/**
 * Reads the files that the user named, and those directly inside the folders. Of the folders inside
 * those, it enters only the capture folders of vLLM-Omni's profiler.
 */
final class InputFiles {
  private static final int MOST_FILES = 2048;

  /** What vLLM-Omni's profiler writes beside a trace. */
  private static final Pattern SIDE_FILE =
      Pattern.compile(
          "(?:ops|stacks_\\w+|memory_snapshot)_rank\\d+\\.(?:xlsx|txt|pickle)|profiler_out_\\d+\\.txt");

  private final boolean staged;

  private final ImportOptions options;
  private final Spool spool;
  private final Progress progress;
  private final List<ReadFile> files = new ArrayList<>();
  private final TracerInputs tracers = new TracerInputs();
  private final List<String> skipped = new ArrayList<>();

  InputFiles(List<Path> paths, ImportOptions options, Spool spool, Progress progress) {
    this.staged = paths.stream().anyMatch(path -> holdsStages(path, true));
    this.options =
        staged && options.hostDetail() == HostDetail.NONE
            ? options.withHostDetail(HostDetail.TOTALS)
            : options;
    this.spool = spool;
    this.progress = progress;
    for (Path path : tracers.takeLists(withoutExtras(paths))) {
      if (Files.isDirectory(path)) {
        readFolder(path, true);
      } else {
        read(path);
      }
    }
    if (files.stream().anyMatch(ReadFile::hasGpuWork)) {
      List<ReadFile> frontEnds =
          files.stream()
              .filter(file -> file.isTrace() && !file.hasGpuWork() && !file.isRankWithSteps())
              .filter(file -> CaptureName.of(file.path()) == null)
              .toList();
      frontEnds.forEach(
          file -> skipped.add(file.name() + ": it has no GPU activity (a front-end trace?)"));
      files.removeAll(frontEnds);
    }
  }

  List<ReadFile> files() {
    return files;
  }

  List<TracerOutput> tracerOutputs() {
    return tracers.outputs();
  }

  /** Whether some trace is named as vLLM-Omni's profiler names them. */
  boolean isStaged() {
    return staged;
  }

  /** Each file that was left out, with the reason. */
  List<String> skipped() {
    return skipped;
  }

  private void read(Path path) {
    if (files.size() == MOST_FILES) {
      throw BadInputException.of(path, Limits.exceeded("with it the run has", MOST_FILES, "files"));
    }
    if (TracerInputs.isNamedAsOne(path) && tracers.takeFile(path)) {
      return;
    }
    try {
      files.add(
          CaptureName.of(path) == null
              ? ReadFile.read(path, options, spool, progress)
              : readCapture(path));
    } catch (WrongKindException e) {
      if (!tracers.takeFile(path)) {
        throw e;
      }
    }
  }

  /** The profiler's gzip removes the trace when it is done, which can be at any time. */
  private ReadFile readCapture(Path path) {
    Path zipped = Path.of(path + ".gz");
    try {
      return ReadFile.read(path, options, spool, progress).named(CaptureName.shownName(path));
    } catch (BadInputException e) {
      if (Files.exists(path) || !Files.exists(zipped)) {
        throw e;
      }
      return readCapture(zipped);
    }
  }

  /** Leaves out the profiler's side files, and a .gz that gzip has not finished. */
  private List<Path> withoutExtras(List<Path> paths) {
    if (!staged) {
      return paths;
    }
    Set<String> unfinished =
        paths.stream()
            .filter(path -> CaptureName.of(path) != null)
            .map(path -> path + ".gz")
            .collect(Collectors.toSet());
    return paths.stream()
        .filter(path -> !unfinished.contains(path.toString()))
        .filter(path -> !SIDE_FILE.matcher(String.valueOf(path.getFileName())).matches())
        .toList();
  }

  private static boolean holdsStages(Path path, boolean named) {
    if (!Files.isDirectory(path)) {
      return CaptureName.of(path) != null;
    }
    return list(path).stream()
        .anyMatch(
            entry ->
                CaptureName.of(entry) != null
                    || (named && CaptureName.isCaptureFolder(entry) && holdsStages(entry, false)));
  }

  private static List<Path> list(Path folder) {
    return Folders.list(folder).stream()
        .filter(path -> !path.getFileName().toString().startsWith("."))
        .toList();
  }

  /** Only in a folder that the user named are capture folders entered. */
  private void readFolder(Path folder, boolean named) {
    boolean traced = tracers.takeFolder(folder);
    int tracersBefore = tracers.outputs().size();
    List<Path> entries =
        withoutExtras(list(folder)).stream()
            .filter(entry -> !traced || !TracerInputs.owns(entry))
            .toList();
    int before = files.size();
    for (Path path : entries) {
      String name = Text.shorten(path.getFileName().toString(), 120);
      if (staged && named && CaptureName.isCaptureFolder(path)) {
        readFolder(path, false);
      } else if (!Files.isRegularFile(path)
          && (Files.exists(path) || CaptureName.of(path) == null)) {
        skipped.add(name + ": only files directly in the folder are read");
      } else if (name.endsWith(".nsys-rep") && entries.contains(NsysReportReader.exportOf(path))) {
        skipped.add(name + ": its export is beside it");
      } else {
        try {
          read(path);
        } catch (WrongKindException e) {
          skipped.add(name + BadInputException.describe(e).substring(path.toString().length()));
        }
      }
    }
    if (!traced && files.size() == before && tracers.outputs().size() == tracersBefore) {
      noteEmpty(folder);
    }
  }

  private void noteEmpty(Path folder) {
    if (staged && CaptureName.isCaptureFolder(folder)) {
      skipped.add(
          Text.shorten(String.valueOf(folder.getFileName()), 120)
              + ": it holds no trace (not stopped yet, or its export failed?)");
    } else {
      throw new BadInputException(
          folder
              + ": the folder holds no trace, step table, nvidia-smi log or NVBit output, and is not a complete run");
    }
  }
}
