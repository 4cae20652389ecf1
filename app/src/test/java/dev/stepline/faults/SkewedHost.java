package dev.stepline.faults;

import dev.stepline.schemas.Batches;
import dev.stepline.schemas.WorkColumnsCodec;
import dev.stepline.schemas.avro.BatchHeader;
import dev.stepline.schemas.avro.KernelBatch;
import dev.stepline.schemas.avro.MetricBatch;
import dev.stepline.schemas.avro.NvmlBatch;
import dev.stepline.schemas.avro.RunRecord;
import dev.stepline.schemas.avro.StepBatch;
import dev.stepline.schemas.avro.StepMark;
import java.util.function.IntPredicate;
import java.util.function.UnaryOperator;
import org.apache.avro.specific.SpecificRecord;

/** Moves every time of some ranks' batches, as their host would if its clock were off. */
record SkewedHost(IntPredicate ranks, long aheadNs) implements UnaryOperator<SpecificRecord> {
  static final SkewedHost NONE = new SkewedHost(rank -> false, 0);

  @Override
  public SpecificRecord apply(SpecificRecord event) {
    if (event instanceof RunRecord || !ranks.test(Batches.headerOf(event).getStream().getIndex())) {
      return event;
    }
    BatchHeader header = Batches.headerOf(event);
    header.setWatermarkNs(moved(header.getWatermarkNs()));
    if (event instanceof StepBatch batch) {
      batch.getSteps().forEach(this::move);
    } else if (event instanceof KernelBatch batch) {
      batch.setWork(
          WorkColumnsCodec.encode(
              WorkColumnsCodec.decode(batch.getWork()).stream()
                  .map(op -> op.shifted(aheadNs))
                  .toList()));
    } else if (event instanceof NvmlBatch batch) {
      batch.getSamples().forEach(sample -> sample.setTimeNs(moved(sample.getTimeNs())));
    } else if (event instanceof MetricBatch batch) {
      batch.getSamples().forEach(sample -> sample.setTimeNs(moved(sample.getTimeNs())));
    }
    return event;
  }

  private void move(StepMark mark) {
    mark.setBeginNs(moved(mark.getBeginNs()));
    mark.setHostEndNs(moved(mark.getHostEndNs()));
    mark.setCaptureEndNs(moved(mark.getCaptureEndNs()));
    mark.getEngine().setGpuBeginNs(moved(mark.getEngine().getGpuBeginNs()));
    mark.getEngine().setGpuEndNs(moved(mark.getEngine().getGpuEndNs()));
  }

  private Long moved(Long timeNs) {
    return timeNs == null ? null : Long.valueOf(timeNs + aheadNs);
  }
}
