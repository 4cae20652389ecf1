package dev.stepline.analysis;

import dev.stepline.analysis.avro.LifeSign;
import dev.stepline.analysis.intake.Inbox;
import dev.stepline.analysis.intake.SampleInbox;
import dev.stepline.analysis.places.RunKinds;
import dev.stepline.analysis.rules.Findings;
import dev.stepline.analysis.rules.Liveness;
import dev.stepline.schemas.avro.Finding;
import dev.stepline.schemas.avro.FindingState;
import dev.stepline.schemas.avro.RankStatus;
import dev.stepline.schemas.avro.Severity;
import dev.stepline.schemas.avro.StreamId;
import dev.stepline.schemas.avro.StreamKind;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.SortedMap;
import java.util.TreeMap;
import java.util.stream.Stream;

/**
 * Hands the rules what streams bring besides steps, at places in the run that no interleaving can
 * change. A step sees the readings from up to two seconds before it: agents send them that much
 * later than steps, and a finding should not wait for them.
 */
final class RuleInputs {
  private static final long LAG_NS = 2_000_000_000L;
  private static final Set<StreamKind> WITH_READINGS =
      Set.of(StreamKind.STEPS, StreamKind.NVML, StreamKind.METRICS);

  private final Map<StreamId, Inbox> sources = new LinkedHashMap<>();
  private final SortedMap<Integer, SampleInbox> agents = new TreeMap<>();
  private final Findings findings;
  private final Liveness liveness;
  private final RunKinds kinds;

  RuleInputs(Map<StreamId, Inbox> inboxes, Findings findings, Liveness liveness, RunKinds kinds) {
    this.kinds = kinds;
    this.findings = findings;
    this.liveness = liveness;
    inboxes.forEach(
        (id, inbox) -> {
          if (WITH_READINGS.contains(id.getKind())) {
            sources.put(id, inbox);
          }
          if (inbox instanceof SampleInbox samples) {
            agents.put(id.getIndex(), samples);
          }
        });
  }

  /** False while some of what a step at this place should see may still come. */
  boolean showBeforeStep(long placeNs) {
    long limitNs = Math.max(placeNs, Long.MIN_VALUE + LAG_NS) - LAG_NS;
    for (var source : sources.entrySet()) {
      if (source.getValue().passedNs() < onClockOf(source.getKey(), limitNs)) {
        return false;
      }
    }
    sources.forEach((id, source) -> show(id, source, onClockOf(id, limitNs)));
    return true;
  }

  /** In a live run a stream's number is its rank, and metrics come from rank 0's host. */
  private long onClockOf(StreamId id, long timeNs) {
    long aheadNs = findings.clockAheadNs(id.getIndex());
    return Math.min(timeNs, Long.MAX_VALUE - aheadNs) + aheadNs;
  }

  /** Every stream must have passed this time. */
  void showBefore(long limitNs) {
    sources.forEach((id, source) -> show(id, source, limitNs));
  }

  private void show(StreamId id, Inbox source, long limitNs) {
    source.drainSignalsBefore(
        limitNs,
        value -> {
          if (value instanceof RankStatus status) {
            kinds.observe(status);
          }
          findings.observeSignal(id.getIndex(), value);
        });
  }

  /** Shows the signs of life that every agent has passed, oldest first. */
  void showLifeSigns() {
    long passedNs =
        agents.values().stream().mapToLong(Inbox::passedNs).min().orElse(Long.MIN_VALUE);
    while (true) {
      Map.Entry<Integer, SampleInbox> first = null;
      long firstNs = passedNs;
      for (var agent : agents.entrySet()) {
        LifeSign sign = agent.getValue().oldestLifeSign();
        if (sign != null && sign.getPlaceNs() < firstNs) {
          first = agent;
          firstNs = sign.getPlaceNs();
        }
      }
      if (first == null) {
        return;
      }
      liveness.observe(first.getKey(), first.getValue().removeLifeSign());
    }
  }

  /**
   * Ends a segment for the rules, and gives every finding: warnings first, and of those the open.
   */
  List<Finding> findingsAt(long endNs, Map<String, Long> counters) {
    return Stream.concat(
            liveness.findingsBefore(endNs).stream(), findings.endSegment(counters).stream())
        .sorted(
            Comparator.comparing((Finding finding) -> finding.getSeverity() == Severity.INFO)
                .thenComparing(finding -> finding.getState() == FindingState.CLOSED)
                .thenComparing(Finding::getSeverity, Comparator.reverseOrder()))
        .toList();
  }
}
