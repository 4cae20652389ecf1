package dev.stepline.producers.nvbit;

import static java.util.Objects.requireNonNullElse;

import dev.stepline.producers.input.Folders;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.avro.TraceState;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.BooleanSupplier;
import java.util.function.Function;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** The folder that Accel-Sim's tracer writes. */
final class AccelSimFolder implements TracerOutput {
  static final String FORMAT = "accel-sim";

  private final TracerFolder folder;
  private final InstructionLine parser = new InstructionLine();

  AccelSimFolder(Path path) {
    folder = new TracerFolder(path);
  }

  @Override
  public Path path() {
    return folder.path();
  }

  @Override
  public String format() {
    return FORMAT;
  }

  @Override
  public List<Path> files() {
    return Stream.concat(
            Folders.list(path()).stream().filter(TracerFolder::isTracers),
            Stream.of(TracedSteps.fileOf(path())).filter(Files::exists))
        .toList();
  }

  @Override
  public void read(Function<String, LaunchWriter> writers, Growth growth) {
    refresh(growth);
    while (folder.tracedContexts().isEmpty() && growth.await()) {
      refresh(growth);
    }
    if (folder.tracedContexts().isEmpty()) {
      throw folder.emptiness();
    }
    Set<String> done = new HashSet<>();
    // A context can begin while an earlier one is being followed.
    for (List<String> contexts = folder.tracedContexts();
        !done.containsAll(contexts);
        contexts = folder.tracedContexts()) {
      contexts.stream()
          .filter(done::add)
          .forEach(context -> readContext(context, writers.apply(context), growth));
    }
  }

  private void readContext(String context, LaunchWriter out, Growth growth) {
    NavigableMap<Long, ListedLaunch> launches = folder.launches(context);
    // Launches outside the traced steps are many, and of no use. A growing list may yet take them
    // in.
    NavigableMap<Long, Long> endsByFirstId = new TreeMap<>();
    if (growth.isOver()) {
      TracedSteps.of(path())
          .forEach(step -> endsByFirstId.put(step.getFirstKernelId(), step.getEndKernelId()));
    }
    for (ListedLaunch launch = next(launches, -1, growth);
        launch != null;
        launch = next(launches, launch.id(), growth)) {
      Map.Entry<Long, Long> step = endsByFirstId.floorEntry(launch.id());
      if (launch.isTraced()
          || endsByFirstId.isEmpty()
          || (step != null && launch.id() < step.getValue())) {
        readLaunch(launch, launches, out, growth);
      }
    }
    out.addSteps(TracedSteps.of(path()));
  }

  /** A launch with no file is settled only by the next one, as its file may be about to appear. */
  private @Nullable ListedLaunch next(
      NavigableMap<Long, ListedLaunch> launches, long afterId, Growth growth) {
    while (true) {
      Map.Entry<Long, ListedLaunch> next = launches.higherEntry(afterId);
      boolean settled =
          next != null && (next.getValue().file() != null || next.getKey() < launches.lastKey());
      if (settled || !growth.await()) {
        return next == null ? null : next.getValue();
      }
      refresh(growth);
    }
  }

  private void readLaunch(
      ListedLaunch launch,
      NavigableMap<Long, ListedLaunch> launches,
      LaunchWriter out,
      Growth growth) {
    Path file = launch.file();
    BooleanSupplier isClosed =
        () ->
            launch.id() < launches.lastKey()
                || (refresh(growth) && launch.id() < launches.lastKey());
    try {
      if (file == null) {
        out.list(
            launch.toLaunch(),
            launch.isTraced() ? TraceState.CUT : TraceState.UNTRACED,
            launch.isTraced() ? "its file is missing" : null);
        return;
      }
      try (Lines lines = new Lines(growth.open(file, isClosed))) {
        new KernelFileReader(parser, lines, launch.toLaunch(), out)
            .read(() -> launches.get(launch.id()));
      }
    } catch (IOException | BadInputException e) {
      throw BadInputException.of(requireNonNullElse(file, path()), e);
    }
  }

  private boolean refresh(Growth growth) {
    boolean news = folder.refresh();
    if (news) {
      growth.noteNews();
    }
    return news;
  }
}
