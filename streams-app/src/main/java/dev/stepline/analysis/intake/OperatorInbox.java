package dev.stepline.analysis.intake;

import dev.stepline.analysis.state.RunMemory;
import dev.stepline.analysis.state.StoredQueue;
import dev.stepline.schemas.Counter;
import dev.stepline.schemas.EventCodec;
import dev.stepline.schemas.avro.OperatorEntry;
import dev.stepline.schemas.avro.StepBatch;
import java.util.List;
import java.util.function.Consumer;
import org.apache.avro.specific.SpecificRecord;

/** The rows of a run's operator tables, which pass through to the end of its timeline. */
public final class OperatorInbox extends Inbox {
  private static final int MOST_ROW_BYTES = 32 * 1024;

  private final StoredQueue<OperatorEntry> entries;

  public OperatorInbox(RunMemory memory, String key) {
    super(memory, key, false, Counter.PRODUCER_DROPS);
    entries = memory.queue(key, OperatorEntry.class);
  }

  @Override
  void take(SpecificRecord batch, Arrival arrival) {
    List<OperatorEntry> rows = ((StepBatch) batch).getOperators();
    for (OperatorEntry row : rows) {
      require(
          EventCodec.of(OperatorEntry.class).encode(row).length <= MOST_ROW_BYTES,
          "an operator's row is too large");
    }
    rows.forEach(entries::add);
  }

  public void drain(Consumer<OperatorEntry> taker) {
    while (!entries.isEmpty()) {
      taker.accept(entries.remove());
    }
  }
}
