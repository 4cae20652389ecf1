package dev.stepline.analysis;

import dev.stepline.analysis.avro.RunProgress;
import dev.stepline.analysis.intake.Inbox;
import dev.stepline.analysis.intake.OperatorInbox;
import dev.stepline.analysis.intake.RequestInbox;
import dev.stepline.analysis.layers.StepLayering;
import dev.stepline.analysis.places.RunKinds;
import dev.stepline.analysis.reconcile.CollectiveWaits;
import dev.stepline.analysis.reconcile.OpenChunk;
import dev.stepline.analysis.reconcile.StepCorrector;
import dev.stepline.analysis.rules.Findings;
import dev.stepline.analysis.rules.Liveness;
import dev.stepline.analysis.settings.RuleSettings;
import dev.stepline.analysis.state.Counters;
import dev.stepline.analysis.state.RunMemory;
import dev.stepline.analysis.state.StoredValue;
import dev.stepline.schemas.Counter;
import dev.stepline.schemas.GpuOp;
import dev.stepline.schemas.WorkRows;
import dev.stepline.schemas.avro.RequestRecord;
import dev.stepline.schemas.avro.RunRecord;
import dev.stepline.schemas.avro.RunSettings;
import dev.stepline.schemas.avro.StepTimeline;
import dev.stepline.schemas.avro.WorkChunk;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.apache.avro.specific.SpecificRecord;
import org.jspecify.annotations.Nullable;

/** A run whose record has arrived: releases its steps in (step, rank) order into its segments. */
final class OpenRun {
  private final RunRecord run;
  private final StoredValue<RunProgress> progress;
  private final Counters counters;
  private final RunStreams streams;
  private final RunKinds kinds;
  private final Findings findings;
  private final Liveness liveness;
  private final RuleInputs ruleInputs;
  private final TimelineParts parts;
  private final Segments segments;
  private final Alignments alignments;

  OpenRun(
      RunMemory memory,
      RunRecord run,
      RuleSettings settings,
      StoredValue<RunProgress> progress,
      Results results) {
    this.run = run;
    this.progress = progress;
    this.counters = (counter, amount) -> counter.add(progress.edit().getCounters(), amount);
    this.streams = new RunStreams(memory, run);
    this.findings = new Findings(memory, run, settings, results::finding, results::capture);
    this.liveness = new Liveness(memory, run, settings, results::finding);
    this.alignments = new Alignments(memory, streams);
    this.kinds = new RunKinds(memory, run);
    this.ruleInputs = new RuleInputs(streams.inboxes(), findings, liveness, kinds);
    this.parts = new TimelineParts(memory, run.getRunId(), progress, results);
    this.segments =
        new Segments(
            memory, run, progress, streams.inboxes().values(), findings, ruleInputs, parts);
  }

  void accept(SpecificRecord batch) {
    streams.accept(batch, counters);
  }

  RunPosition position() {
    RunSettings settings = run.getSettings();
    return new RunPosition(
        run.getRunId(),
        settings.getSegmentNs() == 0
            ? 0
            : settings.getSegmentNs() + 3 * RunStreams.lookaheadNs(settings),
        streams.inboxes().entrySet().stream()
            .map(inbox -> inbox.getValue().position(inbox.getKey()))
            .toList());
  }

  /** Publishes all that is settled, and says whether that was the whole run. */
  boolean publishSettled() {
    if (!alignments.areReady()) {
      return false;
    }
    ruleInputs.showLifeSigns();
    NextStep next = NextStep.of(streams.lanes());
    for (;
        next != null && segments.admit(next.placeNs()) && ruleInputs.showBeforeStep(next.placeNs());
        next = NextStep.of(streams.lanes())) {
      List<RankLane.Released> ranks = next.lanes().stream().map(RankLane::release).toList();
      Long lastStep = progress.get().getLastStep();
      if (lastStep != null && next.step() <= lastStep) {
        ranks.forEach(late -> counters.add(Counter.LATE_RECORDS, 1 + late.workRows()));
      } else {
        progress.edit().setLastStep(next.step());
        publishStep(ranks);
      }
    }
    if (next == null && streams.allEnded()) {
      segments.cutAllButLast();
      streams
          .lanes()
          .forEach(
              lane -> lane.closer().drainRest(chunk -> publishWork(new OpenChunk(chunk, null))));
      for (Inbox inbox : streams.inboxes().values()) {
        if (inbox instanceof OperatorInbox operators) {
          operators.drain(parts::add);
        } else if (inbox instanceof RequestInbox requests) {
          requests.drain(this::publishRequest);
        }
      }
      Stream.ofNullable(findings.endRequests()).forEach(parts::add);
      findings.observeTraced(alignments.finish(parts::add));
      segments.cutLast();
      return true;
    } else if (next == null) {
      segments.cutBefore(
          streams.lanes().stream()
              .mapToLong(lane -> lane.closer().removedUntilNs())
              .min()
              .orElse(Long.MAX_VALUE));
    }
    return false;
  }

  void sealAfter(String failure) {
    counters.add(Counter.FAILED_ANALYSES, 1);
    segments.cutShort(
        Stream.concat(
                findings.endAfter(failure, progress.get().getLastStep()).stream(),
                liveness.findingsBefore(Long.MAX_VALUE).stream())
            .toList());
  }

  private void publishStep(List<RankLane.Released> ranks) {
    List<@Nullable Map<Long, Long>> waits =
        CollectiveWaits.of(ranks.stream().map(RankLane.Released::own).toList());
    List<StepCorrector.Corrected> corrected = new ArrayList<>();
    for (int i = 0; i < ranks.size(); i++) {
      RankLane.Released rank = ranks.get(i);
      if (rank.closed().getRowsOverLimit() > 0) {
        counters.add(Counter.DROPPED_WORK, rank.closed().getRowsOverLimit());
      }
      StepCorrector.Corrected one =
          StepCorrector.apply(rank.closed(), rank.own(), rank.estimate(), waits.get(i));
      one.step().setLayers(StepLayering.of(one.step(), rank.own()));
      kinds.name(one.step().getLayers());
      corrected.add(one);
    }
    List<StepTimeline> steps = corrected.stream().map(StepCorrector.Corrected::step).toList();
    findings.beginStep(steps);
    for (int i = 0; i < ranks.size(); i++) {
      parts.add(corrected.get(i).step());
      alignments.observe(corrected.get(i).step());
      corrected.get(i).chunks().forEach(this::publishWork);
      ranks.get(i).unattributed().forEach(this::publishWork);
    }
    findings.endStep(steps);
  }

  private void publishRequest(RequestRecord request) {
    findings.observeRequest(request);
    parts.add(request);
  }

  private void publishWork(OpenChunk open) {
    WorkChunk chunk = open.stored();
    WorkRows rows = open.rows();
    long outsideSteps = 0;
    for (int row = 0; row < rows.size(); row++) {
      Counter fault = rows.fault(row);
      if (fault != null) {
        counters.add(fault, 1);
      }
      outsideSteps +=
          chunk.getStep() == null && rows.launched(row) && rows.kind(row) != GpuOp.Kind.MISSING
              ? 1
              : 0;
    }
    counters.add(Counter.WORK_OUTSIDE_STEPS, outsideSteps);
    findings.observeWork(chunk.getRank(), chunk.getStep(), rows);
    alignments.observe(chunk, rows);
    parts.add(chunk);
  }
}
