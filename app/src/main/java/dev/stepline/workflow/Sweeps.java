package dev.stepline.workflow;

import static java.util.Objects.requireNonNull;

import dev.stepline.analysis.efficiency.ModelShapes;
import dev.stepline.analysis.sweep.CaseResult;
import dev.stepline.analysis.sweep.CaseResult.Machine;
import dev.stepline.analysis.sweep.CaseResult.Status;
import dev.stepline.analysis.sweep.SweepCase;
import dev.stepline.analysis.sweep.SweepPlan;
import dev.stepline.connectors.Cleanup;
import dev.stepline.connectors.storage.S3Options;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.Progress;
import dev.stepline.schemas.Text;
import java.nio.file.Files;
import java.nio.file.LinkOption;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.commons.io.FileUtils;
import org.jspecify.annotations.Nullable;

/** The Java API of {@code stepline operators shapes}, {@code run} and {@code launch}. */
public final class Sweeps {
  private final InputLoader loader;
  private final Progress progress;

  /** What is to be timed, and what the reader should know of its shapes. */
  public record Planned(List<SweepCase> cases, @Nullable Path config, List<String> notices) {}

  /**
   * A finished sweep.
   *
   * @param results one for each planned case, in their order
   * @param kept how many of them an earlier sweep had measured
   */
  public record Result(Machine machine, List<CaseResult> results, int kept) {}

  public Sweeps() {
    this(S3Options.DEFAULTS, Progress.NONE);
  }

  public Sweeps(S3Options s3, Progress progress) {
    this.loader = new InputLoader(s3, progress);
    this.progress = progress;
  }

  /** The operators that one GPU runs for a {@code config.json}, given the file or its folder. */
  public static ModelShapes shapes(Path config, int tensorParallel) {
    return ModelConfigFile.read(config, json -> new ModelShapes(json, tensorParallel));
  }

  /** It needs no Python. */
  public Planned plan(SweepSources sources, SweepPlan plan) {
    List<String> notices = new ArrayList<>();
    List<SweepCase> cases = plan.cases(new SweepSizeReader(sources, notices::add).read(loader));
    return new Planned(cases, sources.config(), notices);
  }

  /**
   * Times each case that the folder does not yet have with this timing. A case that cannot run is
   * recorded with its reason, and tried again by the next sweep.
   */
  public Result run(Planned planned, Path out, SweepOptions options) {
    boolean isNew = Files.notExists(out, LinkOption.NOFOLLOW_LINKS);
    SweepFolder folder = new SweepFolder(out);
    try (Cleanup cleanup = new Cleanup()) {
      cleanup.open(folder::claim);
      Map<SweepCase, CaseResult> results = new HashMap<>();
      folder.results().forEach(result -> results.put(result.sweepCase(), result));
      Harness harness = new Harness(options, planned.config(), folder.log(), cleanup);
      Machine machine;
      try {
        machine = harness.machine();
      } catch (BadInputException e) {
        if (isNew) {
          FileUtils.deleteQuietly(out.toFile());
        }
        throw e;
      }
      results.values().forEach(earlier -> requireSame(machine, earlier, out));
      // Cases that were never tried go first, so that one which hangs holds up no resumed sweep.
      List<SweepCase> due =
          planned.cases().stream()
              .filter(each -> options.force() || !isDone(results.get(each), folder, options))
              .sorted(Comparator.comparing(results::containsKey))
              .toList();
      try (Progress.Task task =
          progress.start("Sweeping " + Text.count(due.size(), "case"), due.size())) {
        for (int done = 0; done < due.size(); done++) {
          results.put(due.get(done), measure(due.get(done), harness, folder));
          task.reach(done + 1L);
        }
      }
      return new Result(
          machine,
          planned.cases().stream().map(each -> requireNonNull(results.get(each))).toList(),
          planned.cases().size() - due.size());
    }
  }

  /** Runs one case with no profiler and leaves no files, for Nsight Compute to watch. */
  public static CaseResult launch(SweepCase sweepCase, SweepOptions options) {
    try (Cleanup cleanup = new Cleanup()) {
      Path log = cleanup.temporaryFolder("stepline-launch-").resolve("harness.log");
      return new Harness(options, null, log, cleanup).run(sweepCase, null);
    }
  }

  private static CaseResult measure(SweepCase sweepCase, Harness harness, SweepFolder folder) {
    folder.forget(sweepCase);
    CaseResult result = harness.run(sweepCase, folder.trace(sweepCase));
    if (result.status() != Status.MEASURED) {
      folder.forget(sweepCase);
    }
    folder.write(result);
    return result;
  }

  private static boolean isDone(
      @Nullable CaseResult earlier, SweepFolder folder, SweepOptions options) {
    return earlier != null
        && earlier.status() == Status.MEASURED
        && earlier.timing().equals(options.timing())
        && Files.exists(folder.trace(earlier.sweepCase()));
  }

  private static void requireSame(Machine machine, CaseResult earlier, Path out) {
    Machine other = earlier.machine();
    if (earlier.status() == Status.MEASURED
        && other != null
        && !other.label().equals(machine.label())) {
      throw new BadInputException(
          out
              + ": it has results from "
              + other.label()
              + ", and this is "
              + machine.label()
              + "; use another folder");
    }
  }
}
