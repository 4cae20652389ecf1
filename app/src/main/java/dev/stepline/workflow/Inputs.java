package dev.stepline.workflow;

import dev.stepline.producers.input.HostDetail;
import dev.stepline.producers.input.ImportOptions;
import dev.stepline.schemas.BadInputException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * What to analyse.
 *
 * @param locations files, folders of them, or one run (a folder or {@code s3://bucket/prefix})
 * @param baselines unprofiled repeats of the same workload, each a file, a folder or a run
 * @param name the run's name; null for its id
 * @param lastSegments how many of a stored live run's segments to read, the latest ones
 * @param judging how findings are made from files
 */
public record Inputs(
    List<String> locations,
    List<String> baselines,
    ImportOptions options,
    @Nullable String name,
    int lastSegments,
    Judging judging) {
  public static final int ALL_SEGMENTS = Integer.MAX_VALUE;
  private static final int MOST_NAME_CHARS = 200;

  public Inputs {
    locations = List.copyOf(locations);
    baselines = List.copyOf(baselines);
    if (locations.isEmpty()
        || Stream.concat(locations.stream(), baselines.stream()).anyMatch(String::isEmpty)) {
      throw new BadInputException("an input has no name");
    } else if (lastSegments < 1) {
      throw new BadInputException("at least one segment must be read");
    } else if (name != null && name.length() > MOST_NAME_CHARS) {
      throw new BadInputException("a run's name may have up to " + MOST_NAME_CHARS + " characters");
    }
  }

  public Inputs(
      List<String> locations,
      List<String> baselines,
      ImportOptions options,
      @Nullable String name,
      int lastSegments) {
    this(locations, baselines, options, name, lastSegments, Judging.DEFAULTS);
  }

  public static Inputs of(String... locations) {
    return new Inputs(List.of(locations), List.of(), ImportOptions.defaults(), null, ALL_SEGMENTS);
  }

  public Inputs withBaselines(String... repeats) {
    return new Inputs(locations, List.of(repeats), options, name, lastSegments, judging);
  }

  /**
   * The last location is a tracer that is still writing. It has finished after this much silence.
   */
  public Inputs following(Duration quiet) {
    return new Inputs(
        locations, baselines, options.withFollowQuiet(quiet), name, lastSegments, judging);
  }

  public Inputs withJudging(Judging other) {
    return new Inputs(locations, baselines, options, name, lastSegments, other);
  }

  /** Traces are then summed by operator too, which takes longer. */
  public Inputs withOperatorTables() {
    return new Inputs(
        locations,
        baselines,
        options.withHostDetail(HostDetail.TABLES),
        name,
        lastSegments,
        judging);
  }

  /** The model's {@code config.json}, or its folder; null for none. */
  public Inputs withModelConfig(@Nullable Path config) {
    return withJudging(new Judging(judging.rules(), judging.reference(), config));
  }
}
