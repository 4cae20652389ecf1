package dev.stepline.analysis.intake;

import dev.stepline.analysis.state.RunMemory;
import dev.stepline.schemas.Counter;
import dev.stepline.schemas.EventCodec;
import dev.stepline.schemas.VllmMetrics;
import dev.stepline.schemas.avro.MetricBatch;
import dev.stepline.schemas.avro.MetricSample;
import java.util.List;
import org.apache.avro.specific.SpecificRecord;

/** Scrapes of the engine's own metrics. */
public final class MetricInbox extends Inbox {
  private static final int MOST_BATCH_BYTES = 600 * 1024;

  public MetricInbox(RunMemory memory, String key, boolean live) {
    super(memory, key, live, Counter.DROPPED_SAMPLES);
  }

  @Override
  void take(SpecificRecord batch, Arrival arrival) {
    List<MetricSample> rows = ((MetricBatch) batch).getSamples();
    require(
        EventCodec.of(MetricBatch.class).encode(batch).length <= MOST_BATCH_BYTES,
        "the batch is too large");
    require(
        rows.stream().allMatch(row -> Double.isFinite(row.getValue())), "a value is not finite");
    account(arrival, rows.size());
    arrival.placeAt(rows.isEmpty() ? null : Long.valueOf(rows.get(0).getTimeNs()));
    arrival.note().setMetrics(rows);
    rows.stream()
        .filter(row -> VllmMetrics.WATCHED.contains(row.getName()))
        .forEach(row -> signal(row.getTimeNs(), row));
  }
}
