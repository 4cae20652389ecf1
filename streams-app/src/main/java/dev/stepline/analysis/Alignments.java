package dev.stepline.analysis;

import dev.stepline.analysis.instructions.RankAlignment;
import dev.stepline.analysis.intake.InstructionInbox;
import dev.stepline.analysis.state.RunMemory;
import dev.stepline.schemas.WorkRows;
import dev.stepline.schemas.avro.StepTimeline;
import dev.stepline.schemas.avro.TracedKernel;
import dev.stepline.schemas.avro.WorkChunk;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import org.apache.avro.specific.SpecificRecord;

/** The alignment of each of a run's instruction streams. Most runs have none. */
final class Alignments {
  private final Map<Integer, RankAlignment> byRank = new LinkedHashMap<>();

  Alignments(RunMemory memory, RunStreams streams) {
    streams
        .inboxes()
        .forEach(
            (id, inbox) -> {
              if (inbox instanceof InstructionInbox traced) {
                byRank.put(
                    id.getIndex(),
                    new RankAlignment(
                        memory, id.getIndex(), streams.hasLane(id.getIndex()), traced));
              }
            });
  }

  /** Steps wait for this. */
  boolean areReady() {
    return byRank.isEmpty() || byRank.values().stream().allMatch(RankAlignment::isReady);
  }

  void observe(StepTimeline step) {
    RankAlignment rank = byRank.get(step.getRank());
    if (rank != null) {
      rank.observe(step);
    }
  }

  void observe(WorkChunk chunk, WorkRows rows) {
    RankAlignment rank = byRank.get(chunk.getRank());
    if (rank != null) {
      rank.observe(chunk, rows);
    }
  }

  /** Hands over the timeline's entries, and gives the traced launches among them. */
  List<TracedKernel> finish(Consumer<SpecificRecord> timeline) {
    List<SpecificRecord> entries =
        byRank.values().stream().flatMap(rank -> rank.finish().stream()).toList();
    entries.forEach(timeline);
    return entries.stream()
        .filter(TracedKernel.class::isInstance)
        .map(TracedKernel.class::cast)
        .toList();
  }
}
