package dev.stepline.analysis;

import static java.util.Objects.requireNonNullElse;

import dev.stepline.analysis.avro.LatestStatus;
import dev.stepline.analysis.avro.RunProgress;
import dev.stepline.analysis.avro.StreamNote;
import dev.stepline.analysis.intake.Inbox;
import dev.stepline.analysis.rules.Findings;
import dev.stepline.analysis.state.Grid;
import dev.stepline.analysis.state.RunMemory;
import dev.stepline.analysis.state.StoredValue;
import dev.stepline.schemas.avro.Finding;
import dev.stepline.schemas.avro.RankStatus;
import dev.stepline.schemas.avro.RunRecord;
import dev.stepline.schemas.avro.Seal;
import dev.stepline.schemas.avro.StreamId;
import dev.stepline.schemas.avro.StreamKind;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.SortedMap;
import java.util.TreeMap;
import java.util.stream.Stream;

/**
 * Cuts a run into segments. A live run is cut at multiples of its segment length, once every stream
 * has passed one, so an idle engine's last steps come out too. A stretch with nothing in it gives
 * no segment. A finite run is cut only at its end.
 */
final class Segments {
  private final RunRecord run;

  /** The record as seals carry it: an imported reference would be repeated in each. */
  private final RunRecord described;

  private final long lengthNs;
  private final StoredValue<RunProgress> progress;
  private final Collection<Inbox> inboxes;
  private final Findings findings;
  private final RuleInputs ruleInputs;
  private final TimelineParts parts;
  private final SortedMap<Integer, StoredValue<LatestStatus>> statuses = new TreeMap<>();

  Segments(
      RunMemory memory,
      RunRecord run,
      StoredValue<RunProgress> progress,
      Collection<Inbox> inboxes,
      Findings findings,
      RuleInputs ruleInputs,
      TimelineParts parts) {
    this.run = run;
    this.described = RunRecord.newBuilder(run).setReference(List.of()).build();
    this.lengthNs = run.getSettings().getSegmentNs();
    this.progress = progress;
    this.inboxes = inboxes;
    this.findings = findings;
    this.ruleInputs = ruleInputs;
    this.parts = parts;
    for (StreamId id : run.getStreams()) {
      if (id.getKind() == StreamKind.STEPS) {
        statuses.computeIfAbsent(
            id.getIndex(), rank -> memory.value("status/" + rank, new LatestStatus()));
      }
    }
  }

  /** Opens the segment of the next step; false while an earlier one cannot be cut yet. */
  boolean admit(long placeNs) {
    if (lengthNs == 0) {
      return true;
    }
    Long openNs = progress.get().getFirstStepPlaceNs();
    if (openNs == null || placeNs >= Grid.ceiling(openNs, lengthNs)) {
      cutBefore(placeNs);
      if (Grid.ceiling(placeNs, lengthNs) - lengthNs > passedNs()) {
        return false;
      }
      progress.edit().setFirstStepPlaceNs(Math.max(placeNs, progress.get().getCutNs()));
    }
    return true;
  }

  /** Cuts the segments that have ended, given that no step will be placed before this time. */
  void cutBefore(long nextStepNs) {
    long limitNs = lengthNs == 0 ? Long.MIN_VALUE : Math.min(nextStepNs, passedNs());
    // The end of the run is not a time that has passed: the open segment is then its last.
    long lastNs = limitNs == Long.MAX_VALUE ? latestHeardNs() : limitNs;
    for (long endNs = openEndNs();
        endNs != Long.MAX_VALUE && endNs <= lastNs;
        endNs = openEndNs()) {
      cut(endNs);
    }
  }

  /** Once every stream has ended and every step is out. */
  void cutAllButLast() {
    cutBefore(Long.MAX_VALUE);
  }

  void cutLast() {
    cut(Long.MAX_VALUE);
  }

  /** Seals what has come out as the run's last segment, without asking any stream or rule. */
  void cutShort(List<Finding> lastFindings) {
    Long startNs = lengthNs == 0 ? null : Long.valueOf(openStartNs());
    parts.seal(
        new Seal(
            described,
            startNs,
            true,
            progress.get().getSteps(),
            counters(),
            lastFindings,
            List.of()));
  }

  private long passedNs() {
    return inboxes.stream().mapToLong(Inbox::passedNs).min().orElse(Long.MAX_VALUE);
  }

  private long latestHeardNs() {
    return inboxes.stream().mapToLong(Inbox::reachedNs).max().orElse(Long.MIN_VALUE);
  }

  private long openEndNs() {
    long earliestNs = requireNonNullElse(progress.get().getFirstStepPlaceNs(), Long.MAX_VALUE);
    for (Inbox inbox : inboxes) {
      StreamNote note = inbox.oldestNote();
      earliestNs = note == null ? earliestNs : Math.min(earliestNs, note.getPlaceNs());
    }
    return lengthNs == 0
        ? Long.MAX_VALUE
        : Grid.ceiling(Math.max(earliestNs, progress.get().getCutNs()), lengthNs);
  }

  private long openStartNs() {
    long endNs = openEndNs();
    return endNs == Long.MAX_VALUE ? Math.max(0, progress.get().getCutNs()) : endNs - lengthNs;
  }

  private void cut(long endNs) {
    boolean last = endNs == Long.MAX_VALUE;
    Long startNs = lengthNs == 0 ? null : Long.valueOf(openStartNs());
    for (Inbox inbox : inboxes) {
      for (StreamNote note = inbox.oldestNote();
          note != null && (last || note.getPlaceNs() < endNs);
          note = inbox.oldestNote()) {
        apply(inbox.removeNote());
      }
    }
    ruleInputs.showBefore(endNs);
    RunProgress edited = progress.edit();
    edited.setCutNs(endNs);
    edited.setFirstStepPlaceNs(null);
    if (last || !parts.isEmpty() || !edited.getCounters().isEmpty()) {
      statuses.values().stream()
          .flatMap(latest -> Stream.ofNullable(latest.get().getStatus()))
          .forEach(parts::add);
      Map<String, Long> counters = counters();
      parts.seal(
          new Seal(
              described,
              startNs,
              last,
              edited.getSteps(),
              counters,
              ruleInputs.findingsAt(endNs, counters),
              findings.notChecked()));
    }
  }

  private Map<String, Long> counters() {
    Map<String, Long> counters =
        new TreeMap<>(progress.get().getSegment() == 0 ? run.getCounters() : Map.of());
    progress.get().getCounters().forEach((name, count) -> counters.merge(name, count, Long::sum));
    return counters;
  }

  private void apply(StreamNote note) {
    note.getCounters()
        .forEach((name, count) -> progress.edit().getCounters().merge(name, count, Long::sum));
    note.getSamples().forEach(parts::add);
    note.getMetrics().forEach(parts::add);
    RankStatus status = note.getStatus();
    StoredValue<LatestStatus> latest = status == null ? null : statuses.get(status.getRank());
    if (status != null && latest != null) {
      latest.edit().setStatus(status);
    }
  }
}
