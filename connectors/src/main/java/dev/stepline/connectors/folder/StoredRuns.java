package dev.stepline.connectors.folder;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import dev.stepline.connectors.result.Reading;
import dev.stepline.connectors.result.ResultCollector;
import dev.stepline.connectors.result.RunResult;
import dev.stepline.connectors.storage.Storage;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.Text;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Finds the run that a location means: a run folder, a live run's series, or the service's folder.
 */
public final class StoredRuns {
  private static final int MOST_NAMED = 8;

  /** The ids that Stepline's own producers give. */
  private static final Pattern RUN_ID = Pattern.compile("(live|run|simulated)-[0-9a-f]{16}");

  private StoredRuns() {}

  /** Whether it is a run, or a folder in which the service has stored runs. */
  public static boolean areAt(Storage storage) {
    return isRun(storage) || idsAt(storage).map(storage::child).anyMatch(StoredRuns::isRun);
  }

  /** Among several runs and with no id, it reads the live one with the latest segment. */
  public static RunResult read(Storage storage, @Nullable String id, int mostSegments) {
    return read(storage, id, mostSegments, Reading.WHOLE);
  }

  public static RunResult read(
      Storage storage, @Nullable String id, int mostSegments, Reading reading) {
    List<String> ids = isRun(storage) ? List.of() : idsAt(storage).toList();
    if (ids.isEmpty()) {
      return readOne(storage, id, mostSegments, reading);
    }
    if (id != null && !ids.contains(id)) {
      throw new BadInputException(
          storage.location() + ": it has no run " + id + ", or none of its segments is stored yet");
    } else if (id != null || ids.size() == 1) {
      return readOne(storage.child(requireNonNullElse(id, ids.get(0))), id, mostSegments, reading);
    }
    Map<String, String> lastSegments = new HashMap<>();
    ids.forEach(
        each ->
            lastSegments.put(
                each,
                RunSeries.segmentsAt(storage.child(each)).stream()
                    .reduce("", (earlier, later) -> later)));
    List<String> newestFirst =
        ids.stream()
            .sorted(
                Comparator.comparing((String each) -> requireNonNull(lastSegments.get(each)))
                    .reversed())
            .toList();
    String choice =
        "holds "
            + Text.count(ids.size(), "run")
            + "; choose with --run among "
            + String.join(", ", newestFirst.subList(0, Math.min(ids.size(), MOST_NAMED)))
            + (ids.size() > MOST_NAMED ? " and others" : "");
    if (requireNonNull(lastSegments.get(newestFirst.get(0))).isEmpty()) {
      throw new BadInputException(storage.location() + ": it " + choice);
    }
    return readOne(storage.child(newestFirst.get(0)), null, mostSegments, reading)
        .withNotice(
            "This is the latest live run. "
                + storage.location()
                + " "
                + choice
                + ", newest first.");
  }

  private static RunResult readOne(
      Storage run, @Nullable String id, int mostSegments, Reading reading) {
    RunResult result =
        RunFolder.isAt(run) || RunSeries.segmentsAt(run).isEmpty()
            ? readFolder(run, reading)
            : RunSeries.read(run, mostSegments, reading);
    if (id != null && !id.equals(result.run().getRunId())) {
      throw new BadInputException(
          run.location() + ": it is the run " + result.run().getRunId() + ", not " + id);
    }
    return result;
  }

  private static RunResult readFolder(Storage run, Reading reading) {
    ResultCollector collector = reading.newCollector();
    RunFolder.readInto(run, collector);
    return collector.result();
  }

  /** The runs that the service has stored in this folder. */
  public static Stream<String> idsAt(Storage storage) {
    return storage.folders().stream().filter(RUN_ID.asMatchPredicate());
  }

  /** Whether one of Stepline's own producers could have given this id. */
  public static boolean isRunId(String name) {
    return RUN_ID.matcher(name).matches();
  }

  private static boolean isRun(Storage storage) {
    return RunFolder.isAt(storage) || !RunSeries.segmentsAt(storage).isEmpty();
  }
}
