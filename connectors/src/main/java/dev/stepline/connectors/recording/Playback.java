package dev.stepline.connectors.recording;

import static java.util.Objects.requireNonNull;

import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.Batches;
import dev.stepline.schemas.Progress;
import dev.stepline.schemas.Text;
import dev.stepline.schemas.Topics;
import dev.stepline.schemas.avro.RawMessage;
import dev.stepline.schemas.avro.RecordingEntry;
import dev.stepline.schemas.avro.RunRecord;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import java.util.stream.Collectors;
import org.apache.avro.specific.SpecificRecord;
import org.jspecify.annotations.Nullable;

/**
 * The runs in a slice of a recording, ready to be sent to a topology. It reads the recording once
 * to learn what is there, and again to send it. A whole run is sent just as it was recorded.
 */
public final class Playback {
  private static final int MOST_NAMED = 5;

  /** Takes an event or a raw message, and the time at which it was first published. */
  public interface Outlet {
    void send(long publishedMs, SpecificRecord content);
  }

  /** One-off commands can have published the same run, each for itself. */
  private record Copy(String runId, @Nullable String owner) {}

  private final Recording recording;
  private final Slice slice;
  private final Recording.Condition condition;
  private final Map<Copy, RunExtent> runs = new LinkedHashMap<>();
  private final List<String> notices = new ArrayList<>();

  /** It fails when the slice holds no run. */
  public Playback(Recording recording, Slice slice, String source) {
    this.recording = recording;
    this.slice = slice;
    Map<Copy, RunExtent> all = new LinkedHashMap<>();
    condition = recording.read(entry -> survey(entry, all));
    notices.addAll(condition.notices());
    long fromMs = Math.max(slice.fromMs(), condition.label().slice().fromMs());
    Map<String, Copy> chosen = new LinkedHashMap<>();
    all.forEach(
        (copy, extent) -> {
          if (extent.batches() > 0 && extent.hasRecord()) {
            extent.settleStart(slice.hasStart() ? Long.MAX_VALUE : condition.wholeFromMs(), fromMs);
            chosen.merge(copy.runId(), copy, (earlier, later) -> better(earlier, later, all));
          }
        });
    chosen.values().forEach(copy -> runs.put(copy, requireNonNull(all.get(copy))));
    List<String> unknown =
        all.entrySet().stream()
            .filter(
                each -> each.getValue().batches() > 0 && !chosen.containsKey(each.getKey().runId()))
            .map(each -> each.getKey().runId())
            .distinct()
            .toList();
    String lacking =
        "the record that describes a run is not there for "
            + listed(unknown)
            + "; a live agent repeats it every five minutes";
    if (runs.isEmpty()) {
      List<String> others = all.keySet().stream().map(Copy::runId).distinct().toList();
      throw new BadInputException(
          source
              + ": "
              + (!unknown.isEmpty()
                  ? lacking
                  : "it holds no events of "
                      + slice
                      + (others.isEmpty() ? "" : "; its runs are " + listed(others))
                      + (condition.whole() ? "" : "; it is cut off or damaged")));
    } else if (!unknown.isEmpty()) {
      notices.add(Text.count(unknown.size(), "run") + " cannot be replayed: " + lacking + ".");
    }
  }

  private static String listed(List<String> ids) {
    return ids.stream()
            .limit(MOST_NAMED)
            .map(id -> Text.shorten(id, 200))
            .collect(Collectors.joining(", "))
        + (ids.size() > MOST_NAMED ? " and others" : "");
  }

  private void survey(RecordingEntry entry, Map<Copy, RunExtent> all) {
    SpecificRecord event = Entries.eventOf(entry.getContent());
    if (event == null) {
      return;
    }
    Copy copy = new Copy(Batches.runIdOf(event), entry.getOwner());
    if (event instanceof RunRecord declared) {
      all.computeIfAbsent(copy, unused -> new RunExtent())
          .addRecord(declared, entry.getPublishedMs());
    } else if (slice.holdsRun(copy.runId()) && slice.holdsTime(entry.getPublishedMs())) {
      all.computeIfAbsent(copy, unused -> new RunExtent()).addBatch(event, entry.getPublishedMs());
    }
  }

  /** The service's copy; or else the latest that is whole. */
  private static Copy better(Copy earlier, Copy later, Map<Copy, RunExtent> all) {
    if (earlier.owner() == null || later.owner() == null) {
      return earlier.owner() == null ? earlier : later;
    }
    RunExtent extent = requireNonNull(all.get(later));
    return extent.hasEnded() && !extent.beganEarlier() ? later : earlier;
  }

  public List<RunExtent> runs() {
    return List.copyOf(runs.values());
  }

  public Recording.Condition condition() {
    return condition;
  }

  /** What is missing from the recording, in whole sentences. */
  public List<String> notices() {
    return List.copyOf(notices);
  }

  /**
   * Sends the runs, and the unreadable records among them.
   *
   * @param describe gives the record to send for a run
   */
  public void play(Function<RunExtent, RunRecord> describe, Outlet outlet, Progress.Task progress) {
    Sender sender = new Sender(describe, outlet);
    recording.read(
        entry -> {
          // What a writer has added since the first pass is not part of this replay.
          if (sender.entries++ < condition.entries() && slice.holdsTime(entry.getPublishedMs())) {
            sender.accept(entry);
            progress.reach(sender.entries);
          }
        });
    if (sender.finished < runs.size()) {
      throw new BadInputException(recording.location() + ": it changed while it was being read");
    }
  }

  private static final class OpenRun {
    private @Nullable PartialRun partial;
    private long batches;
  }

  private final class Sender {
    private final Function<RunExtent, RunRecord> describe;
    private final Outlet outlet;
    private final Map<Copy, OpenRun> opened = new HashMap<>();
    private long entries;
    private long nowMs;
    private int finished;

    Sender(Function<RunExtent, RunRecord> describe, Outlet outlet) {
      this.describe = describe;
      this.outlet = outlet;
    }

    void accept(RecordingEntry entry) {
      nowMs = entry.getPublishedMs();
      SpecificRecord content = (SpecificRecord) entry.getContent();
      SpecificRecord event = Entries.eventOf(entry.getContent());
      if (event == null) {
        if (content instanceof RawMessage raw
            && Topics.ANALYSED.contains(raw.getTopic())
            && slice.holdsRun(Entries.keyOf(entry))) {
          send(raw);
        }
        return;
      }
      Copy copy = new Copy(Batches.runIdOf(event), entry.getOwner());
      RunExtent extent = runs.get(copy);
      if (extent == null) {
        return;
      }
      OpenRun run = opened.computeIfAbsent(copy, unused -> open(extent));
      if (!(event instanceof RunRecord)) {
        take(run, extent, event, content);
      } else if (!event.equals(extent.record())) {
        send(content);
      }
    }

    private OpenRun open(RunExtent extent) {
      send(describe.apply(extent));
      OpenRun run = new OpenRun();
      run.partial =
          extent.beganEarlier() || !extent.hasEnded() ? new PartialRun(extent, this::send) : null;
      return run;
    }

    private void take(
        OpenRun run, RunExtent extent, SpecificRecord batch, SpecificRecord asRecorded) {
      if (run.partial == null) {
        send(asRecorded);
      } else {
        run.partial.accept(batch);
      }
      if (++run.batches == extent.batches()) {
        finished++;
        if (run.partial != null) {
          run.partial.finish();
        }
      }
    }

    private void send(SpecificRecord content) {
      outlet.send(nowMs, content);
    }
  }
}
