package dev.stepline.producers.nsys;

import dev.stepline.producers.input.InputFile;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.IntervalUnion;
import dev.stepline.schemas.Progress;
import java.io.IOException;
import java.nio.file.Path;
import java.sql.SQLException;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.TreeMap;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** How long the thread of each {@code vllm_step_N} range spent in CUDA's runtime within it. */
public final class NsysApiTimes {
  private static final Pattern STEP = Pattern.compile("vllm_step_(\\d{1,18})");

  /** Ranks share a step's number, and their ranges differ in length. */
  public record Key(long step, long lengthNs) {}

  private record Range(Key key, long startNs, long endNs, IntervalUnion calls) {}

  private final Map<Long, NavigableMap<Long, Range>> rangesByThread = new HashMap<>();

  private NsysApiTimes() {}

  /** Empty when the export has no runtime calls. */
  public static Map<Key, Long> read(Path export, Progress progress) {
    try (InputFile file = new InputFile(export, progress);
        NsysDatabase database = new NsysDatabase(file.plainPath())) {
      database.loadTables();
      return database.has(NsysEvents.RUNTIME) ? new NsysApiTimes().sum(database) : Map.of();
    } catch (SQLException e) {
      throw BadInputException.of(export, NsysDatabase.refusal(e));
    } catch (IOException | BadInputException e) {
      throw BadInputException.of(export, e);
    }
  }

  private Map<Key, Long> sum(NsysDatabase database) throws SQLException {
    database.select(
        NsysEvents.NVTX,
        List.of("globalTid", "start", "end", "text", "textId"),
        row -> {
          String text = row.getString(4);
          Matcher name = STEP.matcher(text != null ? text : database.string(row.getLong(5)));
          long startNs = row.getLong(2);
          long endNs = row.getLong(3);
          if (name.matches() && endNs > startNs) {
            Key key = new Key(Long.parseLong(name.group(1)), endNs - startNs);
            rangesByThread
                .computeIfAbsent(row.getLong(1), thread -> new TreeMap<>())
                .put(startNs, new Range(key, startNs, endNs, new IntervalUnion()));
          }
        });
    database.select(
        NsysEvents.RUNTIME,
        List.of("globalTid", "start", "end"),
        row -> addCall(row.getLong(1), row.getLong(2), row.getLong(3)));
    Map<Key, Long> timesNs = new HashMap<>();
    rangesByThread.values().stream()
        .flatMap(ranges -> ranges.values().stream())
        .forEach(
            range ->
                timesNs.put(
                    range.key(), range.calls().totalWithinNs(range.startNs(), range.endNs())));
    return timesNs;
  }

  private void addCall(long thread, long startNs, long endNs) {
    NavigableMap<Long, Range> ranges = rangesByThread.get(thread);
    if (ranges != null) {
      for (Range range : ranges.headMap(endNs, false).descendingMap().values()) {
        if (range.endNs() <= startNs) {
          return;
        }
        range.calls().add(startNs, endNs);
      }
    }
  }
}
