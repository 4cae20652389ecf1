package dev.stepline.connectors.result;

import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.Stages;
import dev.stepline.schemas.Text;
import dev.stepline.schemas.avro.OperatorEntry;
import dev.stepline.schemas.avro.RankStage;
import dev.stepline.schemas.avro.RunRecord;
import dev.stepline.schemas.avro.Seal;
import dev.stepline.schemas.avro.StepTimeline;
import dev.stepline.schemas.avro.StreamId;
import dev.stepline.schemas.avro.StreamKind;
import dev.stepline.schemas.avro.TimelineEntry;
import dev.stepline.schemas.avro.TimelinePart;
import dev.stepline.schemas.avro.TimelineRecord;
import dev.stepline.schemas.avro.WorkChunk;
import java.util.Collections;
import java.util.List;
import java.util.Set;
import java.util.function.UnaryOperator;
import java.util.stream.Collectors;

/**
 * Leaves of a timeline what one stage did. Ranks and steps keep their numbers, and the counters
 * remain those of the whole run.
 */
public final class StageFilter implements UnaryOperator<TimelineRecord> {
  private final List<RankStage> places;
  private final Set<Integer> ranks;
  private long otherSteps;

  /** Throws {@link BadInputException} if the run has no such stage. */
  public StageFilter(RunRecord run, String stage) {
    places = Stages.of(run).getOrDefault(stage, List.of());
    if (places.isEmpty()) {
      throw new BadInputException(
          run.getStages().isEmpty()
              ? "--stage needs the traces of vLLM-Omni's profiler, or a run made from them"
              : "there is no stage '"
                  + Text.shorten(stage, 60)
                  + "'; the stages are "
                  + Stages.listed(run));
    }
    ranks = places.stream().map(RankStage::getRank).collect(Collectors.toSet());
  }

  @Override
  public TimelineRecord apply(TimelineRecord record) {
    Object body =
        record.getBody() instanceof TimelinePart part
            ? new TimelinePart(part.getEntries().stream().filter(this::keeps).toList())
            : narrowed((Seal) record.getBody());
    return new TimelineRecord(record.getRunId(), record.getSegment(), record.getIndex(), body);
  }

  private boolean keeps(TimelineEntry entry) {
    if (entry.getValue() instanceof StepTimeline step && !ranks.contains(step.getRank())) {
      otherSteps++;
      return false;
    } else if (entry.getValue() instanceof WorkChunk chunk) {
      return ranks.contains(chunk.getRank());
    }
    Integer rank =
        entry.getValue() instanceof OperatorEntry row
            ? Integer.valueOf(row.getRank())
            : TracedKernels.rankOf(entry.getValue());
    return rank == null || ranks.contains(rank);
  }

  private Seal narrowed(Seal seal) {
    RunRecord run = seal.getRun();
    long steps = seal.getSteps() - otherSteps;
    otherSteps = 0;
    return Seal.newBuilder(seal)
        .setRun(
            RunRecord.newBuilder(run)
                .setStages(places)
                .setStreams(run.getStreams().stream().filter(this::keepsStream).toList())
                .setDevices(
                    run.getDevices().stream()
                        .filter(device -> ranks.contains(device.getRank()))
                        .toList())
                .build())
        .setSteps(steps)
        .setFindings(
            seal.getFindings().stream()
                .filter(
                    finding ->
                        finding.getRanks().isEmpty()
                            || !Collections.disjoint(finding.getRanks(), ranks))
                .toList())
        .build();
  }

  private boolean keepsStream(StreamId id) {
    return (id.getKind() != StreamKind.STEPS && id.getKind() != StreamKind.KERNELS)
        || ranks.contains(id.getIndex());
  }
}
