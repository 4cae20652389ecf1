package dev.stepline.producers.nvbit;

import static java.util.Objects.requireNonNullElse;

import dev.stepline.producers.input.Folders;
import dev.stepline.schemas.BadInputException;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Picks the tracers' output from among a user's inputs, and makes instruction streams of it. */
public final class TracerInputs {
  /** How far into a log mem_trace's first line may be. */
  private static final int MOST_HEAD_BYTES = 4_000_000;

  private final List<TracerOutput> outputs = new ArrayList<>();

  /** By their real paths: what is named twice is counted once. */
  private final Set<Path> taken = new HashSet<>();

  private @Nullable KernelFiles kernelFiles;

  /** Takes a tracer's output in this folder, or in {@code traces} or {@code traced/traces}. */
  public boolean takeFolder(Path folder) {
    Optional<Path> place = placeIn(folder);
    place
        .filter(found -> taken.add(real(found)))
        .ifPresent(found -> outputs.add(new AccelSimFolder(found)));
    return place.isPresent();
  }

  private static Optional<Path> placeIn(Path folder) {
    return Stream.of(folder, folder.resolve("traces"), folder.resolve("traced/traces"))
        .filter(TracerInputs::isTracersFolder)
        .findFirst();
  }

  private static boolean isTracersFolder(Path place) {
    return Files.isDirectory(place) && Folders.list(place).stream().anyMatch(TracerFolder::isSign);
  }

  /** Whether this entry of a folder that was taken is part of the tracer's output. */
  public static boolean owns(Path entry) {
    return TracerFolder.isTracers(entry)
        || Set.of("traces", "traced", TracedSteps.FILE)
            .contains(String.valueOf(entry.getFileName()));
  }

  public static boolean isNamedAsOne(Path file) {
    return TracerFolder.isKernelFile(file);
  }

  /**
   * A kernel list or a stats file stands for its folder. Returns the other paths, less the files of
   * tracers' folders that are named too, as in {@code traces/*}.
   */
  public List<Path> takeLists(List<Path> paths) {
    paths.stream()
        .filter(
            path ->
                TracerFolder.isTracers(path)
                    && !TracerFolder.isKernelFile(path)
                    && Files.isRegularFile(path))
        .map(TracerInputs::folderOf)
        .filter(TracerInputs::isTracersFolder)
        .forEach(this::takeFolder);
    Set<Path> folders = new HashSet<>(taken);
    paths.forEach(path -> placeIn(path).map(TracerInputs::real).ifPresent(folders::add));
    return paths.stream()
        .filter(
            path ->
                !(Files.isRegularFile(path)
                    && owns(path)
                    && folders.contains(real(folderOf(path)))))
        .toList();
  }

  private static Path folderOf(Path file) {
    return requireNonNullElse(file.getParent(), Path.of("."));
  }

  private static Path real(Path path) {
    try {
      return path.toRealPath();
    } catch (IOException e) {
      throw BadInputException.of(path, e);
    }
  }

  /** Takes a kernel's file or a mem_trace log, told by its content. */
  public boolean takeFile(Path file) {
    if (!Files.isRegularFile(file)) {
      return false;
    } else if (file.toString().endsWith(".tracez")) {
      throw TracerFolder.refusalOfBinary(file);
    } else if (taken.contains(real(file))) {
      return true;
    }
    try (Lines lines = new Lines(Files.newInputStream(file))) {
      return takeByContent(file, lines) && taken.add(real(file));
    } catch (IOException notText) {
      return false;
    }
  }

  private boolean takeByContent(Path file, Lines lines) throws IOException {
    KernelHeader header = new KernelHeader();
    for (long bytes = 0;
        bytes < MOST_HEAD_BYTES && nextText(lines);
        bytes += 1 + lines.end() - lines.start()) {
      String line = lines.line();
      if (line.startsWith(header.hasName() ? "-" : KernelHeader.FIRST_KEY)) {
        header.add(line);
      } else if (header.hasName() && !line.isEmpty()) {
        break;
      } else if (line.contains(MemTraceLog.MARK)) {
        outputs.add(new MemTraceLog(file));
        return true;
      }
    }
    if (header.hasName()) {
      if (kernelFiles == null) {
        kernelFiles = new KernelFiles();
        outputs.add(kernelFiles);
      }
      kernelFiles.add(file, header);
    }
    return header.hasName();
  }

  private static boolean nextText(Lines lines) throws IOException {
    try {
      return lines.next();
    } catch (BadInputException tooLongForText) {
      return false;
    }
  }

  /** Takes what a tracer is writing, which may not have its first file yet. */
  void takeGrowing(Path path, Duration quiet) {
    Growth growth = new Growth(quiet, () -> {}, bytes -> {});
    while (!(Files.isDirectory(path) ? takeFolder(path) : takeFile(path))) {
      if (!growth.await()) {
        throw new BadInputException(
            path + ": no tracer has written there in " + quiet.toSeconds() + " s");
      }
    }
  }

  public List<TracerOutput> outputs() {
    return outputs;
  }
}
