package dev.stepline.workflow;

import dev.stepline.producers.input.ImportOptions;
import dev.stepline.schemas.BadInputException;
import java.util.List;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * What to analyse.
 *
 * @param locations files, folders of them, or one run (a folder or {@code s3://bucket/prefix})
 * @param baselines unprofiled repeats of the same workload, each a file, a folder or a run
 * @param name the run's name; null for its id
 */
public record Inputs(
    List<String> locations, List<String> baselines, ImportOptions options, @Nullable String name) {
  private static final int MOST_NAME_CHARS = 200;

  public Inputs {
    locations = List.copyOf(locations);
    baselines = List.copyOf(baselines);
    if (locations.isEmpty()
        || Stream.concat(locations.stream(), baselines.stream()).anyMatch(String::isEmpty)) {
      throw new BadInputException("an input has no name");
    } else if (name != null && name.length() > MOST_NAME_CHARS) {
      throw new BadInputException("a run's name may have up to " + MOST_NAME_CHARS + " characters");
    }
  }

  public static Inputs of(String... locations) {
    return new Inputs(List.of(locations), List.of(), ImportOptions.defaults(), null);
  }

  public Inputs withBaselines(String... repeats) {
    return new Inputs(locations, List.of(repeats), options, name);
  }
}
