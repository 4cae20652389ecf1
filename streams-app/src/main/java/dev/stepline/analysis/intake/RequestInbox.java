package dev.stepline.analysis.intake;

import dev.stepline.analysis.state.RunMemory;
import dev.stepline.analysis.state.StoredQueue;
import dev.stepline.schemas.Counter;
import dev.stepline.schemas.EventCodec;
import dev.stepline.schemas.avro.RequestBatch;
import dev.stepline.schemas.avro.RequestRecord;
import java.util.List;
import java.util.function.Consumer;
import org.apache.avro.specific.SpecificRecord;

/** A load test's requests, which pass through to the end of its timeline. */
public final class RequestInbox extends Inbox {
  private static final int MOST_ROW_BYTES = 128 * 1024;

  private final StoredQueue<RequestRecord> requests;

  public RequestInbox(RunMemory memory, String key) {
    super(memory, key, false, Counter.PRODUCER_DROPS);
    requests = memory.queue(key, RequestRecord.class);
  }

  @Override
  void take(SpecificRecord batch, Arrival arrival) {
    List<RequestRecord> rows = ((RequestBatch) batch).getRequests();
    for (RequestRecord row : rows) {
      require(
          EventCodec.of(RequestRecord.class).encode(row).length <= MOST_ROW_BYTES,
          "a request's record is too large");
    }
    rows.forEach(requests::add);
  }

  public void drain(Consumer<RequestRecord> taker) {
    while (!requests.isEmpty()) {
      taker.accept(requests.remove());
    }
  }
}
