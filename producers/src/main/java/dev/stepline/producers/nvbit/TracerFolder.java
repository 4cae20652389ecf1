package dev.stepline.producers.nvbit;

import static java.util.Objects.requireNonNullElse;

import dev.stepline.producers.input.Folders;
import dev.stepline.producers.input.Limits;
import dev.stepline.producers.input.WrongKindException;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.Geometry;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.Objects;
import java.util.SortedMap;
import java.util.TreeMap;
import java.util.function.UnaryOperator;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** The launches that the files of an Accel-Sim folder name, by CUDA context. It can be growing. */
final class TracerFolder {
  private static final Pattern KERNEL_FILE =
      Pattern.compile("(?i)kernel-(\\d{1,15})(?:-ctx_(\\w+))?\\.trace([gz]?)(?:\\.xz|\\.gz)?");
  private static final Pattern KERNEL_LIST = Pattern.compile("(?i)kernelslist(_ctx_\\w+)?(\\.g)?");
  private static final Pattern STATS = Pattern.compile("(?i)stats(\\.csv|_ctx_\\w+(\\.csv)?)");
  private static final int MOST_LISTED = 5_000_000;
  private static final int STATS_COLUMNS = 12;

  private final Path folder;
  private final SortedMap<String, NavigableMap<Long, ListedLaunch>> contexts = new TreeMap<>();

  /** How much of each list has been read, and where its last whole line ended. */
  private final Map<Path, Long> sizesBytes = new HashMap<>();

  private final Map<Path, Long> linesRead = new HashMap<>();
  private final Map<String, String> names = new HashMap<>();
  private @Nullable Path binaryFile;
  private long listed;

  TracerFolder(Path folder) {
    this.folder = folder;
  }

  static boolean isKernelFile(Path path) {
    return KERNEL_FILE.matcher(nameOf(path)).matches();
  }

  /** Whether it shows that a tracer wrote to its folder. A stats.csv could be anyone's. */
  static boolean isSign(Path path) {
    return isKernelFile(path)
        || KERNEL_LIST.matcher(nameOf(path)).matches()
        || nameOf(path).startsWith("stats_ctx_");
  }

  static boolean isTracers(Path path) {
    return isSign(path) || STATS.matcher(nameOf(path)).matches();
  }

  Path path() {
    return folder;
  }

  /** Takes in what is new, and says whether there was any. */
  boolean refresh() {
    boolean news = false;
    // Lists first: a launch that they name has had its file made by the time of the listing.
    for (Path path : Folders.list(folder)) {
      if (isTracers(path) && !isKernelFile(path)) {
        news |= readList(path);
      }
    }
    for (Path path : Folders.list(folder)) {
      Matcher name = KERNEL_FILE.matcher(nameOf(path));
      if (name.matches() && name.group(3).equalsIgnoreCase("z")) {
        binaryFile = path;
      } else if (name.matches()) {
        news |= addFile(path, name);
      }
    }
    return news;
  }

  /** The contexts in which a kernel's file has been begun. */
  List<String> tracedContexts() {
    return contexts.keySet().stream()
        .filter(
            context ->
                launches(context).values().stream().anyMatch(launch -> launch.file() != null))
        .toList();
  }

  NavigableMap<Long, ListedLaunch> launches(String context) {
    return contexts.computeIfAbsent(context, key -> new TreeMap<>());
  }

  /** Why it has no traced context. */
  BadInputException emptiness() {
    return binaryFile != null
        ? refusalOfBinary(binaryFile)
        : new WrongKindException(
            folder + ": the tracer left no kernel's file here. Was any kernel within its range?");
  }

  static BadInputException refusalOfBinary(Path file) {
    return new WrongKindException(
        file
            + ": Stepline does not read the binary .tracez format; keep the tracer's .trace or .trace.xz files beside it");
  }

  /** Of a raw and a grouped file the raw one is read, as grouping may have been cut short. */
  private boolean addFile(Path path, Matcher name) {
    Path known = entry(name).file();
    if (known != null && (!name.group(3).isEmpty() || !nameOf(known).contains(".traceg"))) {
      return false;
    }
    change(name, launch -> launch.withFile(path));
    return true;
  }

  private boolean readList(Path path) {
    try {
      long sizeBytes = Files.size(path);
      if (Objects.equals(sizesBytes.put(path, sizeBytes), sizeBytes)) {
        return false;
      }
      long known = linesRead.getOrDefault(path, 0L);
      boolean stats = STATS.matcher(nameOf(path)).matches();
      try (Lines lines = new Lines(Files.newInputStream(path))) {
        while (lines.next()) {
          if (lines.number() > known) {
            addRow(lines.line(), stats);
            known = lines.isTerminated() ? lines.number() : known;
          }
        }
      }
      linesRead.put(path, known);
      return true;
    } catch (IOException | BadInputException e) {
      throw BadInputException.of(path, e);
    }
  }

  private void addRow(String line, boolean stats) {
    List<String> cells =
        Arrays.stream(line.split("[,;\\t]", -1))
            .map(cell -> cell.replace("\"", "").strip())
            .toList();
    Matcher name = KERNEL_FILE.matcher(cells.get(0));
    if (!name.matches()) {
      return;
    } else if (!stats) {
      change(name, ListedLaunch::listed);
    } else if (cells.size() >= STATS_COLUMNS - 2) {
      String kernel = names.computeIfAbsent(LaunchWriter.limited(cells.get(1)), same -> same);
      Geometry geometry =
          Geometry.of(
              String.join(",", cells.subList(2, 5)) + "," + String.join(",", cells.subList(6, 9)));
      String count = cells.size() < STATS_COLUMNS ? "" : cells.get(STATS_COLUMNS - 1);
      // It is an unsigned count that was printed with a sign.
      Long reported =
          count.matches("-?\\d{1,18}")
              ? Long.valueOf(
                  count.startsWith("-")
                      ? Long.parseLong(count) & 0xFFFFFFFFL
                      : Long.parseLong(count))
              : null;
      change(
          name,
          launch -> launch.withStats(kernel, geometry == null ? null : geometry.text(), reported));
    }
  }

  private ListedLaunch entry(Matcher name) {
    return launches(requireNonNullElse(name.group(2), ""))
        .computeIfAbsent(
            Long.valueOf(name.group(1)),
            id -> {
              if (++listed > MOST_LISTED) {
                throw Limits.exceeded("the folder lists", MOST_LISTED, "launches");
              }
              return ListedLaunch.named(id, name.group());
            });
  }

  private void change(Matcher name, UnaryOperator<ListedLaunch> edit) {
    ListedLaunch launch = edit.apply(entry(name));
    launches(requireNonNullElse(name.group(2), "")).put(launch.id(), launch);
  }

  private static String nameOf(Path path) {
    return String.valueOf(path.getFileName());
  }
}
