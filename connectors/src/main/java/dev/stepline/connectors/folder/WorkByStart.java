package dev.stepline.connectors.folder;

import dev.stepline.schemas.GpuOp;
import dev.stepline.schemas.WorkColumnsCodec;
import dev.stepline.schemas.avro.WorkChunk;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.Deque;
import java.util.Iterator;
import java.util.List;
import java.util.NoSuchElementException;
import java.util.PriorityQueue;
import java.util.Queue;

/**
 * The work in some chunks, by GPU start. A chunk is decoded only while its time span is being read,
 * so a step of millions of kernels needs little heap.
 */
final class WorkByStart implements Iterable<PlacedOp> {
  private static final Comparator<OpenChunk> EARLIEST =
      Comparator.<OpenChunk>comparingLong(chunk -> chunk.ops().element().op().startNs())
          .thenComparingInt(OpenChunk::index);

  private record WaitingChunk(int index, int firstRow, long firstStartNs) {}

  private record OpenChunk(int index, Deque<PlacedOp> ops) {}

  private final List<WorkChunk> chunks;
  private final List<WaitingChunk> byFirstStart = new ArrayList<>();

  WorkByStart(List<WorkChunk> chunks) {
    this.chunks = List.copyOf(chunks);
    int firstRow = 0;
    for (int i = 0; i < chunks.size(); i++) {
      // The first chunk is opened at once, which spares most steps this extra decoding.
      long firstStartNs =
          i == 0
              ? Long.MIN_VALUE
              : WorkColumnsCodec.decode(chunks.get(i).getWork()).stream()
                  .mapToLong(GpuOp::startNs)
                  .min()
                  .orElse(Long.MAX_VALUE);
      byFirstStart.add(new WaitingChunk(i, firstRow, firstStartNs));
      firstRow += chunks.get(i).getWork().getRows();
    }
    byFirstStart.sort(Comparator.comparingLong(WaitingChunk::firstStartNs));
  }

  @Override
  public Iterator<PlacedOp> iterator() {
    Deque<WaitingChunk> waiting = new ArrayDeque<>(byFirstStart);
    Queue<OpenChunk> open = new PriorityQueue<>(EARLIEST);
    return new Iterator<>() {
      @Override
      public boolean hasNext() {
        while (!waiting.isEmpty()
            && (open.isEmpty()
                || waiting.element().firstStartNs()
                    <= open.element().ops().element().op().startNs())) {
          WaitingChunk next = waiting.remove();
          List<PlacedOp> ops = PlacedOp.inStartOrder(chunks.get(next.index()), next.firstRow());
          keepIfAnyLeft(new OpenChunk(next.index(), new ArrayDeque<>(ops)));
        }
        return !open.isEmpty();
      }

      @Override
      public PlacedOp next() {
        if (!hasNext()) {
          throw new NoSuchElementException();
        }
        OpenChunk earliest = open.remove();
        PlacedOp op = earliest.ops().remove();
        keepIfAnyLeft(earliest);
        return op;
      }

      private void keepIfAnyLeft(OpenChunk chunk) {
        if (!chunk.ops().isEmpty()) {
          open.add(chunk);
        }
      }
    };
  }
}
