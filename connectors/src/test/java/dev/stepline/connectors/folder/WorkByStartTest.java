package dev.stepline.connectors.folder;

import static org.assertj.core.api.Assertions.assertThat;

import dev.stepline.schemas.GpuOp;
import dev.stepline.schemas.WorkColumnsCodec;
import dev.stepline.schemas.avro.WorkChunk;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Random;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.constraints.IntRange;

class WorkByStartTest {
  @Property(seed = "5", tries = 100)
  void mergesChunksThatOverlapInTime(@ForAll long seed, @ForAll @IntRange(max = 300) int rows) {
    Random random = new Random(seed);
    List<WorkChunk> chunks = new ArrayList<>();
    ByteBuffer none = ByteBuffer.allocate(0);
    var chunker =
        new WorkColumnsCodec.Chunker(
            columns -> chunks.add(new WorkChunk(0, 0L, columns, none, none)));
    List<GpuOp> ops = new ArrayList<>();
    for (int row = 0; row < rows; row++) {
      ops.add(
          new GpuOp(
              GpuOp.Kind.KERNEL,
              "k",
              true,
              true,
              row,
              0,
              true,
              row + random.nextInt(60),
              1,
              0,
              7,
              null,
              0,
              null,
              null));
      chunker.accept(ops.get(row));
      if (random.nextInt(20) == 0) {
        chunker.flush();
      }
    }
    chunker.flush();
    ops.sort(Comparator.comparingLong(GpuOp::startNs));
    assertThat(new WorkByStart(chunks)).extracting(PlacedOp::op).containsExactlyElementsOf(ops);
    assertThat(new WorkByStart(chunks)).allMatch(each -> each.row() == each.op().launchNs());
  }
}
