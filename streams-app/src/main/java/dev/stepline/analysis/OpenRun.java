package dev.stepline.analysis;

import dev.stepline.analysis.avro.RunProgress;
import dev.stepline.analysis.reconcile.CollectiveWaits;
import dev.stepline.analysis.reconcile.StepCorrector;
import dev.stepline.analysis.rules.Findings;
import dev.stepline.analysis.state.Counters;
import dev.stepline.analysis.state.RunMemory;
import dev.stepline.analysis.state.StoredValue;
import dev.stepline.schemas.Counter;
import dev.stepline.schemas.GpuOp;
import dev.stepline.schemas.WorkColumnsCodec;
import dev.stepline.schemas.avro.Finding;
import dev.stepline.schemas.avro.RunRecord;
import dev.stepline.schemas.avro.Seal;
import dev.stepline.schemas.avro.WorkChunk;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.OptionalLong;
import java.util.TreeMap;
import org.apache.avro.specific.SpecificRecord;
import org.jspecify.annotations.Nullable;

/** A run whose record has arrived: releases its steps in (step, rank) order, and then seals it. */
final class OpenRun {
  private final RunRecord run;
  private final StoredValue<RunProgress> progress;
  private final Counters counters;
  private final RunStreams streams;
  private final Findings findings;
  private final TimelineParts parts;

  OpenRun(RunMemory memory, RunRecord run, StoredValue<RunProgress> progress, Results results) {
    this.run = run;
    this.progress = progress;
    this.counters = (counter, amount) -> counter.add(progress.edit().getCounters(), amount);
    this.streams = new RunStreams(memory, run, counters);
    this.findings = new Findings(memory, run, results::finding);
    this.parts = new TimelineParts(memory, run.getRunId(), progress, results);
  }

  void accept(SpecificRecord batch) {
    streams.accept(batch);
  }

  /** Publishes all that is settled, and says whether that was the whole run. */
  boolean publishSettled() {
    while (streams.lanes().stream().noneMatch(RankLane::mustWait)) {
      OptionalLong next =
          streams.lanes().stream().flatMapToLong(lane -> lane.nextStep().stream()).min();
      if (next.isEmpty()) {
        return sealIfEnded();
      }
      publishStep(
          streams.lanes().stream()
              .filter(lane -> lane.nextStep().equals(next))
              .map(RankLane::release)
              .toList());
    }
    return false;
  }

  private void publishStep(List<RankLane.Released> ranks) {
    List<@Nullable Map<Long, Long>> waits =
        CollectiveWaits.of(ranks.stream().map(RankLane.Released::own).toList());
    List<StepCorrector.Corrected> corrected = new ArrayList<>();
    for (int i = 0; i < ranks.size(); i++) {
      RankLane.Released rank = ranks.get(i);
      corrected.add(StepCorrector.apply(rank.closed(), rank.own(), rank.estimate(), waits.get(i)));
    }
    findings.observe(corrected.stream().map(StepCorrector.Corrected::step).toList());
    for (int i = 0; i < ranks.size(); i++) {
      parts.add(corrected.get(i).step());
      corrected.get(i).chunks().forEach(this::publishWork);
      ranks.get(i).unattributed().forEach(this::publishWork);
    }
  }

  private void publishWork(WorkChunk chunk) {
    List<GpuOp> ops = WorkColumnsCodec.decode(chunk.getWork());
    long outsideSteps = 0;
    for (GpuOp op : ops) {
      Counter fault = op.fault();
      if (fault != null) {
        counters.add(fault, 1);
      }
      outsideSteps +=
          chunk.getStep() == null && op.launched() && op.kind() != GpuOp.Kind.MISSING ? 1 : 0;
    }
    counters.add(Counter.WORK_OUTSIDE_STEPS, outsideSteps);
    findings.observeWork(chunk.getRank(), chunk.getStep(), ops);
    parts.add(chunk);
  }

  private boolean sealIfEnded() {
    if (!streams.allEnded()) {
      return false;
    }
    streams.lanes().forEach(lane -> lane.closer().drainRest(this::publishWork));
    streams.drainSamples(parts::add);
    Map<String, Long> all = new TreeMap<>(run.getCounters());
    progress.get().getCounters().forEach((name, count) -> all.merge(name, count, Long::sum));
    List<Finding> last = findings.finish(all);
    parts.seal(
        new Seal(
            run,
            true,
            progress.get().getSteps(),
            all,
            findings.topKernels(),
            last,
            findings.notChecked()));
    return true;
  }
}
