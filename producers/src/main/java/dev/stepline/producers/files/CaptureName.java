package dev.stepline.producers.files;

import static java.util.Objects.requireNonNullElse;

import dev.stepline.schemas.Text;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * What the path of a trace of vLLM-Omni's profiler says of its worker. The trace itself says
 * nothing of stages. It is {@code TIME_BASE/trace_rankL.json}, or in older versions {@code
 * BASE_rankL.json}, where L is the local rank.
 *
 * @param stage the stage's number, the kind of worker, or the user's profile_prefix
 * @param rank within the stage where the base has it, otherwise the local rank
 */
record CaptureName(String stage, Naming naming, int rank, @Nullable Integer localRank) {
  private static final int MOST_STAGE_CHARS = 60;
  private static final Pattern FOLDER = Pattern.compile("\\d{8}-\\d{6}_(.+)");
  private static final Pattern TRACE = Pattern.compile("(.+)_rank(\\d{1,9})\\.json(?:\\.gz)?");

  /** Only the epoch time tells Omni's flat files from those of other programs with stages. */
  private static final Pattern EPOCH_SECONDS = Pattern.compile("_\\d{10}(?:_|$)");

  private static final Pattern NUMBERED =
      Pattern.compile("stage_?(\\d{1,9})(?:_rank(\\d{1,9}))?(?:_.*)?");
  private static final Pattern DIFFUSION =
      Pattern.compile("(diffusion(?:_submodule)?)_rank(\\d{1,9})(?:_\\d+)?");

  /** How surely the name tells the stage, surest first. */
  enum Naming {
    NUMBER,
    /** A pipeline can have several stages of one kind. */
    KIND,
    /** All stages share it. */
    PREFIX
  }

  /** For a trace that lies among Omni's and is not named as they are. */
  static CaptureName unnamed(@Nullable Integer rank) {
    return new CaptureName("unnamed", Naming.PREFIX, requireNonNullElse(rank, 0), null);
  }

  /** Null for any other file. */
  static @Nullable CaptureName of(Path file) {
    Matcher trace = TRACE.matcher(String.valueOf(file.getFileName()));
    if (!trace.matches()) {
      return null;
    }
    int localRank = Integer.parseInt(trace.group(2));
    Matcher folder = FOLDER.matcher(folderNameOf(file));
    if (trace.group(1).equals("trace") && folder.matches()) {
      return ofBase(folder.group(1), localRank);
    }
    CaptureName flat = ofBase(trace.group(1), localRank);
    return flat.naming() != Naming.PREFIX && EPOCH_SECONDS.matcher(trace.group(1)).find()
        ? flat
        : null;
  }

  static boolean isCaptureFolder(Path path) {
    return FOLDER.matcher(nameOf(path)).matches() && Files.isDirectory(path);
  }

  /** Nested traces all have the same few names, so their folder's goes with them. */
  static String shownName(Path file) {
    String folder = folderNameOf(file);
    return (FOLDER.matcher(folder).matches() ? Text.shorten(folder, 120) + "/" : "")
        + Text.shorten(nameOf(file), 120);
  }

  private static CaptureName ofBase(String base, int localRank) {
    Matcher numbered = NUMBERED.matcher(base);
    Matcher diffusion = DIFFUSION.matcher(base);
    if (numbered.matches()) {
      int rank = numbered.group(2) == null ? localRank : Integer.parseInt(numbered.group(2));
      return new CaptureName(
          String.valueOf(Integer.parseInt(numbered.group(1))), Naming.NUMBER, rank, localRank);
    } else if (diffusion.matches()) {
      return new CaptureName(
          diffusion.group(1), Naming.KIND, Integer.parseInt(diffusion.group(2)), localRank);
    }
    // The sign is kept for telling apart stages of one name.
    return new CaptureName(
        Text.shorten(base.replace('#', '_'), MOST_STAGE_CHARS),
        Naming.PREFIX,
        localRank,
        localRank);
  }

  private static String folderNameOf(Path file) {
    Path folder = file.toAbsolutePath().normalize().getParent();
    return folder == null ? "" : nameOf(folder);
  }

  private static String nameOf(Path path) {
    return String.valueOf(path.toAbsolutePath().normalize().getFileName());
  }
}
