package dev.stepline.producers.link;

import static org.assertj.core.api.Assertions.assertThat;

import dev.stepline.schemas.GpuOp;
import dev.stepline.schemas.avro.BatchHeader;
import dev.stepline.schemas.avro.KernelBatch;
import java.util.ArrayList;
import java.util.List;
import org.apache.avro.specific.SpecificRecord;
import org.junit.jupiter.api.Test;

class WorkFeedTest {
  private static Frame progress(long work, long workBeforeNs) {
    return Frame.ofJson(
        Frame.PROGRESS,
        1,
        new WorkerProgress(0, 0, 0, work, workBeforeNs, 0, "ready", null, true, 1, null, 0, false));
  }

  @Test
  void aCaptureThatBeginsBeforeTheFirstProgressIsKeptWhole() {
    List<SpecificRecord> events = new ArrayList<>();
    Hello hello = new Hello("engine", null, 0, 1, 1, null, null, null, true, null);
    RankFeed feed = new RankFeed(hello, 1, 0, events::add, new RankFeed.Listener() {});
    GpuOp kernel =
        new GpuOp(
            GpuOp.Kind.KERNEL,
            "gemm",
            true,
            true,
            100,
            1,
            true,
            110,
            10,
            0,
            7,
            null,
            0,
            null,
            null);

    feed.accept(new Frame(Frame.WORK, 1, WorkRecords.encode(List.of(kernel), 0)));
    feed.accept(progress(0, 0));
    feed.accept(progress(1, 200));

    // The batch that leaves the kernel out, as it is in no captured step, is the one that counts
    // it.
    assertThat(events)
        .filteredOn(KernelBatch.class::isInstance)
        .map(event -> ((KernelBatch) event).getHeader())
        .filteredOn(header -> header.getRowsLeftOut() > 0)
        .map(BatchHeader::getGapReachNs)
        .containsExactly(200L);
  }
}
