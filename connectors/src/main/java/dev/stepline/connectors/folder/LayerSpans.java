package dev.stepline.connectors.folder;

import dev.stepline.schemas.GpuOp;
import dev.stepline.schemas.avro.LayerTime;
import dev.stepline.schemas.avro.StepLayers;
import dev.stepline.schemas.avro.StepTimeline;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/** Where a step's layers lie in time: from the first start of a layer's kernels to the last end. */
public final class LayerSpans {
  /** One layer of one pass, on one of the two timelines. Passes count from 0. */
  public record Layer(
      int pass, int index, String kind, long startNs, long durationNs, long kernelNs) {
    long endNs() {
      return startNs + durationNs;
    }
  }

  private static final class Extent {
    private long startNs = Long.MAX_VALUE;
    private long endNs = Long.MIN_VALUE;
    private long kernelNs;

    void add(long kernelStartNs, long durationNs) {
      startNs = Math.min(startNs, kernelStartNs);
      endNs = Math.max(endNs, kernelStartNs + durationNs);
      kernelNs += durationNs;
    }
  }

  private static final StepLayers NONE = new StepLayers(0, List.of(), List.of(), null);

  private final StepLayers layers;
  private final int[] firstRows;
  private final List<Extent> measured = new ArrayList<>();
  private final List<Extent> corrected = new ArrayList<>();

  public LayerSpans(StepTimeline step) {
    layers = step.getLayers() == null ? NONE : step.getLayers();
    firstRows = new int[layers.getLayers().size()];
    for (int at = 0; at < firstRows.length; at++) {
      firstRows[at] = layers.getLayers().get(at).getFirstRow();
      measured.add(new Extent());
      corrected.add(new Extent());
    }
  }

  /** Takes the step's work in any order. */
  public void add(PlacedOp each) {
    GpuOp op = each.op();
    int found = Arrays.binarySearch(firstRows, each.row());
    int at = found >= 0 ? found : -found - 2;
    if (at >= 0
        && each.row() - firstRows[at] < layers.getLayers().get(at).getRows()
        && op.kind() == GpuOp.Kind.KERNEL
        && op.timed()) {
      measured.get(at).add(op.startNs(), op.durationNs());
      corrected.get(at).add(each.correctedStartNs(), each.correctedDurationNs());
    }
  }

  /** In launch order. */
  public List<Layer> measured() {
    return layersOver(measured);
  }

  /** The same layers, in the same order. */
  public List<Layer> corrected() {
    return layersOver(corrected);
  }

  private List<Layer> layersOver(List<Extent> extents) {
    List<Layer> placed = new ArrayList<>();
    for (int at = 0; at < extents.size(); at++) {
      Extent extent = extents.get(at);
      LayerTime layer = layers.getLayers().get(at);
      if (extent.startNs <= extent.endNs) {
        placed.add(
            new Layer(
                at / layers.getCount(),
                layer.getIndex(),
                layers.getKinds().get(layer.getKind()),
                extent.startNs,
                extent.endNs - extent.startNs,
                extent.kernelNs));
      }
    }
    return placed;
  }
}
