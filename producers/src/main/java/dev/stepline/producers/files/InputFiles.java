package dev.stepline.producers.files;

import dev.stepline.producers.input.ImportOptions;
import dev.stepline.producers.input.Limits;
import dev.stepline.producers.input.WrongKindException;
import dev.stepline.producers.nsys.NsysReportReader;
import dev.stepline.producers.spool.Spool;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.Progress;
import dev.stepline.schemas.Text;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;

/** Reads the files that the user named, and those directly inside the folders. */
final class InputFiles {
  private static final int MOST_FILES = 2048;

  private final ImportOptions options;
  private final Spool spool;
  private final Progress progress;
  private final List<ReadFile> files = new ArrayList<>();
  private final List<String> skipped = new ArrayList<>();

  InputFiles(List<Path> paths, ImportOptions options, Spool spool, Progress progress) {
    this.options = options;
    this.spool = spool;
    this.progress = progress;
    for (Path path : paths) {
      if (Files.isDirectory(path)) {
        readFolder(path);
      } else {
        read(path);
      }
    }
    if (files.stream().anyMatch(ReadFile::hasGpuWork)) {
      List<ReadFile> frontEnds =
          files.stream()
              .filter(file -> file.isTrace() && !file.hasGpuWork() && !file.isRankWithSteps())
              .toList();
      frontEnds.forEach(
          file -> skipped.add(file.name() + ": it has no GPU activity (a front-end trace?)"));
      files.removeAll(frontEnds);
    }
  }

  List<ReadFile> files() {
    return files;
  }

  /** Each file that was left out, with the reason. */
  List<String> skipped() {
    return skipped;
  }

  private void read(Path path) {
    if (files.size() == MOST_FILES) {
      throw BadInputException.of(path, Limits.exceeded("with it the run has", MOST_FILES, "files"));
    }
    files.add(ReadFile.read(path, options, spool, progress));
  }

  private void readFolder(Path folder) {
    List<Path> entries;
    try (Stream<Path> listing = Files.list(folder)) {
      entries =
          listing.filter(path -> !path.getFileName().toString().startsWith(".")).sorted().toList();
    } catch (IOException e) {
      throw BadInputException.of(folder, e);
    }
    int before = files.size();
    for (Path path : entries) {
      String name = Text.shorten(path.getFileName().toString(), 120);
      if (!Files.isRegularFile(path)) {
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
    if (files.size() == before) {
      throw new BadInputException(
          folder
              + ": the folder holds no trace, step table or nvidia-smi log, and is not a complete run");
    }
  }
}
