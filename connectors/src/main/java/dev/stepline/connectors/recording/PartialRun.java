package dev.stepline.connectors.recording;

import dev.stepline.schemas.Batches;
import dev.stepline.schemas.GpuOp;
import dev.stepline.schemas.WorkColumnsCodec;
import dev.stepline.schemas.avro.BatchHeader;
import dev.stepline.schemas.avro.KernelBatch;
import dev.stepline.schemas.avro.StepBatch;
import dev.stepline.schemas.avro.StepMark;
import dev.stepline.schemas.avro.StreamId;
import dev.stepline.schemas.avro.StreamKind;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Consumer;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import org.apache.avro.specific.SpecificRecord;

/**
 * Makes a run that the analysis can finish of the part of one that a recording holds, so that what
 * lies outside the recording does not pass for lost. At the start, streams are numbered from 0 and
 * their earlier rows are excused; at the end, open streams are finished. At both, a captured step
 * that is there without all its work is no longer captured, and work without its step is left out.
 */
final class PartialRun {
  private record Span(long fromNs, long untilNs) {
    boolean holds(long timeNs) {
      return timeNs >= fromNs && (timeNs < untilNs || untilNs == Long.MAX_VALUE);
    }
  }

  private final RunExtent extent;
  private final Consumer<SpecificRecord> outlet;
  private final Map<Integer, Span> wholeCaptures = new HashMap<>();
  private final Set<StreamId> excused = new HashSet<>();
  private final Set<Integer> stepping = new HashSet<>();
  private final Set<Integer> afterUncaptured = new HashSet<>();

  /** The run's record has been sent. Streams that never come end now, so that nothing waits. */
  PartialRun(RunExtent extent, Consumer<SpecificRecord> outlet) {
    this.extent = extent;
    this.outlet = outlet;
    Set<StreamId> declared = extent.declared().collect(Collectors.toSet());
    for (StreamId steps : declared) {
      StreamId work = new StreamId(StreamKind.KERNELS, steps.getIndex());
      if (steps.getKind() == StreamKind.STEPS && declared.contains(work)) {
        WholeCaptures rank = extent.capturesOf(steps.getIndex());
        wholeCaptures.put(
            steps.getIndex(),
            new Span(
                extent.beganEarlier() ? rank.fromNs() : Long.MIN_VALUE,
                rank.untilNs(extent.stream(steps), extent.stream(work))));
      }
    }
    end(stream -> !stream.isSeen());
  }

  /** It changes the batch. */
  void accept(SpecificRecord batch) {
    BatchHeader header = Batches.headerOf(batch);
    Span span = wholeCaptures.get(header.getStream().getIndex());
    if (span != null && batch instanceof StepBatch steps) {
      steps.getSteps().forEach(mark -> uncaptureOutside(span, header.getStream().getIndex(), mark));
    } else if (span != null && batch instanceof KernelBatch work) {
      dropOutside(span, work);
    }
    if (!extent.beganEarlier() || renumber(header)) {
      if (extent.beganEarlier()) {
        excuseEarlierRows(batch, header);
      }
      outlet.accept(batch);
    }
  }

  /** Call it after the run's last batch. */
  void finish() {
    end(stream -> stream.isSeen() && !stream.hasEnded());
  }

  private void end(Predicate<StreamExtent> chosen) {
    for (StreamId id : extent.declared().filter(id -> chosen.test(extent.stream(id))).toList()) {
      SpecificRecord ending = extent.stream(id).ending(extent.record().getRunId(), id);
      if (extent.beganEarlier()) {
        renumber(Batches.headerOf(ending));
      }
      outlet.accept(ending);
    }
  }

  private void uncaptureOutside(Span span, int rank, StepMark mark) {
    if (afterUncaptured.remove(rank) && mark.getCaptured()) {
      mark.setPredecessorUnknown(true);
    }
    Long beginNs = mark.getBeginNs();
    if (mark.getCaptured() && beginNs != null && !span.holds(beginNs)) {
      mark.setCaptured(false);
      afterUncaptured.add(rank);
    }
  }

  private static void dropOutside(Span span, KernelBatch batch) {
    List<GpuOp> ops = Entries.opsOf(batch);
    List<GpuOp> kept = ops.stream().filter(op -> span.holds(op.launchNs())).toList();
    if (kept.size() < ops.size()) {
      long rows = Entries.rowsOf(batch);
      batch.setWork(WorkColumnsCodec.encode(kept));
      batch
          .getHeader()
          .setRowsLeftOut(batch.getHeader().getRowsLeftOut() + rows - Entries.rowsOf(batch));
    }
  }

  /** False for a repeat of a batch from before the recording, or a marker that one overtook. */
  private boolean renumber(BatchHeader header) {
    BatchHeader first = extent.stream(header.getStream()).first();
    if (first == null || header.getEpoch() > first.getEpoch()) {
      return true;
    }
    header.setNumber(header.getNumber() - first.getNumber());
    return header.getEpoch() == first.getEpoch() && header.getNumber() >= 0;
  }

  private void excuseEarlierRows(SpecificRecord batch, BatchHeader header) {
    StreamId id = header.getStream();
    if (batch instanceof StepBatch steps
        && id.getKind() == StreamKind.STEPS
        && !stepping.contains(id.getIndex())) {
      // With a count of rows, a first step other than 0 would be one that follows a loss.
      header.setRowsSoFar(null);
      if (!steps.getSteps().isEmpty()) {
        steps.getSteps().get(0).setPredecessorUnknown(true);
        stepping.add(id.getIndex());
      }
    }
    Long rowsSoFar = header.getRowsSoFar();
    if (rowsSoFar != null && excused.add(id)) {
      header.setRowsLeftOut(Math.max(header.getRowsLeftOut(), rowsSoFar - Entries.rowsOf(batch)));
    }
  }
}
