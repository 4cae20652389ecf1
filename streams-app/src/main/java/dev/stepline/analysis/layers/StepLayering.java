package dev.stepline.analysis.layers;

import dev.stepline.analysis.reconcile.OpenChunk;
import dev.stepline.schemas.GpuOp;
import dev.stepline.schemas.StepFlag;
import dev.stepline.schemas.WorkRows;
import dev.stepline.schemas.avro.LayerTime;
import dev.stepline.schemas.avro.StepLayers;
import dev.stepline.schemas.avro.StepTimeline;
import dev.stepline.schemas.avro.StepWork;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/**
 * Gives a captured step its layers. Where a step runs several models, they are the {@link
 * MainModel}'s. A doubtful count gives none.
 */
public final class StepLayering {
  /** They keep a step's record small, and its search short. */
  private static final int MOST_LAYERS = 2048;

  private static final int MOST_KERNELS = 100_000;

  /** The runs of a fleet share their sequences, and what is remembered changes no result. */
  private static final ThreadLocal<LayerFinder> FINDER =
      ThreadLocal.withInitial(
          () -> new LayerFinder(new KernelCategories(), LayerFinder.Overrides.NONE));

  private StepLayering() {}

  public static @Nullable StepLayers of(StepTimeline step, List<OpenChunk> chunks) {
    StepWork work = step.getWork();
    if (work == null
        || work.getKernels() > MOST_KERNELS
        || StepFlag.LOST_DATA.isOn(step)
        || StepFlag.MISSING_WORK.isOn(step)
        || StepFlag.UNTIMED_WORK.isOn(step)) {
      return null;
    }
    List<WorkRows> rows = chunks.stream().map(OpenChunk::rows).toList();
    KernelSequence sequence = new KernelSequence();
    rows.forEach(sequence::add);
    Map<Integer, StepLayers> byCount = new TreeMap<>();
    List<MainModel.Weighed> weighed = new ArrayList<>();
    Timer timer = new Timer(rows);
    for (Layout.Pass pass : FINDER.get().find(sequence).passes()) {
      StepLayers model =
          byCount.computeIfAbsent(
              pass.layers().size(),
              count -> new StepLayers(count, new ArrayList<>(), new ArrayList<>(), null));
      long passNs = 0;
      for (Layout.Layer layer : pass.layers()) {
        if (!model.getKinds().contains(layer.kind())) {
          model.getKinds().add(layer.kind());
        }
        LayerTime time = timer.time(sequence.row(layer.from()), sequence.row(layer.to()));
        time.setIndex(model.getLayers().size() % model.getCount());
        time.setKind(model.getKinds().indexOf(layer.kind()));
        model.getLayers().add(time);
        passNs += time.getKernelNs();
      }
      weighed.add(
          new MainModel.Weighed(model.getCount(), passNs, pass.samples(), pass.doubt() != null));
    }
    Integer count = MainModel.countOf(weighed);
    StepLayers main = count == null ? null : byCount.get(count);
    return main != null
            && main.getLayers().size() <= MOST_LAYERS
            && weighed.stream()
                .noneMatch(pass -> pass.doubted() && pass.layers() == main.getCount())
            && weighed.stream().mapToLong(MainModel.Weighed::kernelNs).sum()
                >= MainModel.LEAST_SHARE * work.getKernelNs()
        ? main
        : null;
  }

  /** Walks a step's rows once, from chunk to chunk. */
  private static final class Timer {
    private final List<WorkRows> chunks;
    private int chunk;
    private int chunkFirstRow;

    Timer(List<WorkRows> chunks) {
      this.chunks = chunks;
    }

    LayerTime time(int fromRow, int toRow) {
      long startNs = Long.MAX_VALUE;
      long endNs = Long.MIN_VALUE;
      long kernelNs = 0;
      for (int at = fromRow; at < toRow; at++) {
        while (at - chunkFirstRow >= chunks.get(chunk).size()) {
          chunkFirstRow += chunks.get(chunk++).size();
        }
        WorkRows rows = chunks.get(chunk);
        int row = at - chunkFirstRow;
        if (rows.kind(row) == GpuOp.Kind.KERNEL) {
          startNs = Math.min(startNs, rows.startNs(row));
          endNs = Math.max(endNs, rows.endNs(row));
          kernelNs += rows.durationNs(row);
        }
      }
      return new LayerTime(
          0, 0, fromRow, toRow - fromRow, endNs > startNs ? endNs - startNs : 0, kernelNs);
    }
  }
}
