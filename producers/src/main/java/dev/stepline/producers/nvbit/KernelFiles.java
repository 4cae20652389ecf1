package dev.stepline.producers.nvbit;

import static java.util.Objects.requireNonNull;

import dev.stepline.schemas.BadInputException;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.NavigableMap;
import java.util.TreeMap;
import java.util.function.Function;

/** Accel-Sim kernel files that were named one by one. Their headers give their order. */
final class KernelFiles implements TracerOutput {
  private final NavigableMap<Long, Path> filesById = new TreeMap<>();

  void add(Path file, KernelHeader header) {
    Integer given = header.kernelId();
    long id = given != null ? given : filesById.isEmpty() ? 1 : filesById.lastKey() + 1;
    Path other = filesById.putIfAbsent(id, file);
    if (other != null) {
      throw new BadInputException(
          file
              + ": it is kernel "
              + id
              + ", and so is "
              + other
              + "; name the tracer's folder instead");
    }
  }

  @Override
  public Path path() {
    return requireNonNull(filesById.firstEntry()).getValue();
  }

  @Override
  public String format() {
    return AccelSimFolder.FORMAT;
  }

  @Override
  public List<Path> files() {
    return List.copyOf(filesById.values());
  }

  @Override
  public void read(Function<String, LaunchWriter> writers, Growth growth) {
    LaunchWriter out = writers.apply("");
    InstructionLine parser = new InstructionLine();
    filesById.forEach(
        (id, file) -> {
          ListedLaunch launch = ListedLaunch.named(id, "").withFile(file);
          try (Lines lines = new Lines(growth.open(file, () -> id < filesById.lastKey()))) {
            new KernelFileReader(parser, lines, launch.toLaunch(), out).read(() -> launch);
          } catch (IOException | BadInputException e) {
            throw BadInputException.of(file, e);
          }
        });
  }
}
