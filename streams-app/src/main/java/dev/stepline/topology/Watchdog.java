package dev.stepline.topology;

import static java.util.Objects.requireNonNull;

import dev.stepline.analysis.RunPosition;
import dev.stepline.analysis.intake.StreamPosition;
import dev.stepline.schemas.Batches;
import dev.stepline.schemas.avro.StreamId;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.avro.specific.SpecificRecord;
import org.apache.kafka.streams.processor.TaskId;

/**
 * Decides when to give up on silent streams. It changes nothing itself: its markers go through the
 * streams' own topics, so the log alone still decides the output. Its clock runs only while the
 * caller has seen the service connected and caught up, so an outage abandons nothing.
 */
public final class Watchdog {
  /** Agents repeat a run's record every five minutes. */
  private static final long RECORD_WAIT_NS = Duration.ofMinutes(15).toNanos();

  private record StreamKey(String runId, StreamId stream) {}

  private record Silence(int epoch, long nextNumber, long lengthNs) {}

  private final long silenceNs;
  private final long forgetNs;
  private final Map<TaskId, List<RunPosition>> runsByTask = new ConcurrentHashMap<>();
  private Map<StreamKey, Silence> silences = new HashMap<>();
  private Map<String, Long> recordWaitsNs = new HashMap<>();

  /**
   * Makes one for a service.
   *
   * @param silence after this long, the rest of a run goes on without a stream
   * @param forget after this long with all its streams silent, a live run ends
   */
  public Watchdog(Duration silence, Duration forget) {
    this.silenceNs = silence.toNanos();
    this.forgetNs = forget.toNanos();
  }

  void report(TaskId task, List<RunPosition> runs) {
    runsByTask.compute(task, (same, before) -> runs.isEmpty() ? null : runs);
  }

  public int openRuns() {
    return runsByTask.values().stream().mapToInt(List::size).sum();
  }

  /** Moves its clock on, and gives the markers to publish. Call it from one thread. */
  public List<SpecificRecord> advance(long elapsedNs) {
    Map<StreamKey, Silence> before = silences;
    silences = new HashMap<>();
    Map<String, Long> waitedBefore = recordWaitsNs;
    recordWaitsNs = new HashMap<>();
    List<SpecificRecord> markers = new ArrayList<>();
    for (RunPosition run : runsByTask.values().stream().flatMap(List::stream).toList()) {
      if (run.streams().isEmpty()) {
        awaitRecord(
            run.runId(), waitedBefore.getOrDefault(run.runId(), -elapsedNs) + elapsedNs, markers);
        continue;
      }
      List<StreamPosition> open = run.streams().stream().filter(stream -> !stream.ended()).toList();
      long shortestNs = Long.MAX_VALUE;
      List<StreamPosition> silent = new ArrayList<>();
      for (StreamPosition stream : open) {
        StreamKey key = new StreamKey(run.runId(), stream.id());
        Silence known = before.get(key);
        boolean still =
            known != null
                && known.epoch() == stream.epoch()
                && known.nextNumber() == stream.nextNumber();
        long lengthNs = still ? requireNonNull(known).lengthNs() + elapsedNs : 0;
        silences.put(key, new Silence(stream.epoch(), stream.nextNumber(), lengthNs));
        shortestNs = Math.min(shortestNs, lengthNs);
        if (lengthNs >= silenceNs) {
          silent.add(stream);
        }
      }
      long untilNs = giveUpUntilNs(run, shortestNs);
      silent.stream()
          .filter(stream -> stream.givenUpUntilNs() < untilNs)
          .forEach(
              stream ->
                  markers.add(
                      Batches.abandon(
                          run.runId(), stream.id(), stream.epoch(), stream.nextNumber(), untilNs)));
    }
    return markers;
  }

  private void awaitRecord(String runId, long waitedNs, List<SpecificRecord> markers) {
    if (waitedNs >= Math.min(forgetNs, Math.max(silenceNs, RECORD_WAIT_NS))) {
      markers.add(Batches.abandonRecord(runId));
    } else {
      recordWaitsNs.put(runId, waitedNs);
    }
  }

  /**
   * As far as the others have come; or, when all are silent, far enough for all steps to come out.
   */
  private long giveUpUntilNs(RunPosition run, long shortestSilenceNs) {
    boolean allSilent = shortestSilenceNs >= silenceNs;
    if (run.settleNs() == 0) {
      // A file's streams take turns, so one of them can be quiet for as long as the others take.
      return allSilent ? Long.MAX_VALUE : Long.MIN_VALUE;
    } else if (shortestSilenceNs >= forgetNs) {
      return Long.MAX_VALUE;
    }
    long heardNs =
        run.streams().stream().mapToLong(StreamPosition::heardUntilNs).max().orElse(Long.MIN_VALUE);
    return Math.min(heardNs, Long.MAX_VALUE - 1 - run.settleNs())
        + (allSilent ? run.settleNs() : 0);
  }
}
