package dev.stepline.analysis.passes;

import dev.stepline.analysis.layers.KernelSequence;
import dev.stepline.analysis.layers.LayerFinder;
import dev.stepline.analysis.layers.Layout;
import dev.stepline.schemas.GpuOp;
import dev.stepline.schemas.StepFlag;
import dev.stepline.schemas.WorkRows;
import dev.stepline.schemas.avro.CorrectionMode;
import dev.stepline.schemas.avro.Shape;
import dev.stepline.schemas.avro.StepLayers;
import dev.stepline.schemas.avro.StepTimeline;
import dev.stepline.schemas.avro.WorkChunk;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.List;
import java.util.Objects;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** Shares out all the rows of a step, or of a stretch of work with no steps, among its passes. */
final class PassSplitter {
  /** A pass with where its work lies. */
  record Found(ModelPass pass, PassWork work) {}

  private final List<WorkChunk> chunks;
  private final @Nullable StepTimeline step;
  private final int segment;
  private final KernelSequence sequence = new KernelSequence();
  private final long[] startsNs;
  private final long[] endsNs;
  private final int[] nameHashes;
  private final BitSet kernels = new BitSet();
  private final BitSet timed = new BitSet();

  private record Extent(long startNs, long endNs, long kernels, long kernelNs) {
    long wallNs() {
      return endNs - startNs;
    }
  }

  PassSplitter(List<WorkChunk> chunks, @Nullable StepTimeline step, int segment) {
    this.chunks = chunks;
    this.step = step;
    this.segment = segment;
    int size = chunks.stream().mapToInt(chunk -> chunk.getWork().getRows()).sum();
    startsNs = new long[size];
    endsNs = new long[size];
    nameHashes = new int[size];
    int at = 0;
    for (WorkChunk chunk : chunks) {
      WorkRows rows = new WorkRows(chunk.getWork());
      sequence.add(rows);
      for (int row = 0; row < rows.size(); row++, at++) {
        startsNs[at] = rows.startNs(row);
        endsNs[at] = rows.endNs(row);
        nameHashes[at] = rows.name(row).hashCode();
        kernels.set(at, rows.kind(row) == GpuOp.Kind.KERNEL);
        timed.set(at, rows.timed(row));
      }
    }
  }

  KernelSequence sequence() {
    return sequence;
  }

  List<Found> split(LayerFinder finder) {
    List<Layout.Pass> passes = finder.find(sequence).passes();
    List<Found> found = new ArrayList<>();
    int fromRow = 0;
    for (int i = 0; i < passes.size(); i++) {
      int toRow =
          i + 1 < passes.size() ? between(passes.get(i), passes.get(i + 1)) : startsNs.length;
      found.add(describe(passes.get(i), fromRow, toRow, passes.size() == 1 ? step : null));
      fromRow = toRow;
    }
    return found;
  }

  /**
   * Passes part where the GPU waits longest, after one's sampling and before the other's layers.
   */
  private int between(Layout.Pass pass, Layout.Pass next) {
    int last = sequence.row(next.from());
    int best = Math.min(last, sequence.row(pass.ownUntil() - 1) + 1);
    long longestNs = Long.MIN_VALUE;
    for (int row = best; row <= last; row++) {
      if (timed.get(row) && timed.get(row - 1) && startsNs[row] - endsNs[row - 1] > longestNs) {
        longestNs = startsNs[row] - endsNs[row - 1];
        best = row;
      }
    }
    return Math.max(best, sequence.row(pass.to()));
  }

  private Found describe(
      Layout.Pass pass, int fromRow, int toRow, @Nullable StepTimeline wholeStep) {
    List<Layout.Layer> layers = new ArrayList<>();
    for (Layout.Layer layer : pass.layers()) {
      layers.add(
          new Layout.Layer(
              sequence.row(layer.from()),
              sequence.row(layer.feedForward()),
              sequence.row(layer.to()),
              kindOf(pass, layers.size())));
    }
    Extent all = extent(fromRow, toRow);
    Extent inLayers = extent(sequence.row(pass.from()), sequence.row(pass.to()));
    String doubt = pass.doubt();
    if (step != null && (StepFlag.LOST_DATA.isOn(step) || StepFlag.MISSING_WORK.isOn(step))) {
      doubt = "part of its step's work is not on record";
    }
    return new Found(
        new ModelPass(
            chunks.get(0).getRank(),
            step == null ? null : step.getMark().getStep(),
            segment,
            layers.size(),
            all.startNs(),
            all.endNs(),
            wholeStep == null ? all.wallNs() : wholeStep.getWallNs(),
            all.kernels(),
            all.kernelNs(),
            inLayers.kernelNs(),
            inLayers.wallNs(),
            extent(layers.get(0).from(), layers.get(0).to()).wallNs(),
            likeness(sequence.row(pass.from()), sequence.row(pass.to())),
            pass.samples(),
            IntStream.range(fromRow, toRow)
                .filter(row -> kernels.get(row) && !timed.get(row))
                .count(),
            doubt),
        new PassWork(
            chunks,
            wholeStep,
            step != null && step.getCorrection().getMode() != CorrectionMode.NONE,
            fromRow,
            layers,
            toRow));
  }

  /** A step's own kinds may come from a config that its run was given. */
  private String kindOf(Layout.Pass pass, int layer) {
    StepLayers stored = step == null ? null : step.getLayers();
    return stored == null
            || stored.getCount() != pass.layers().size()
            || !Objects.equals(stored.getModelCount(), stored.getCount())
        ? pass.layers().get(layer).kind()
        : stored.getKinds().get(stored.getLayers().get(layer).getKind());
  }

  /** A sum, as streams interleave differently from pass to pass. */
  private long likeness(int fromRow, int toRow) {
    long sum = 0;
    for (int row = fromRow; row < toRow; row++) {
      sum += kernels.get(row) ? nameHashes[row] : 0;
    }
    Shape shape = step == null ? null : step.getMark().getShape();
    return shape == null
        ? sum
        : 31 * sum + Objects.hash(shape.getPrefillTokens(), shape.getDecodeTokens());
  }

  private Extent extent(int fromRow, int toRow) {
    long startNs = Long.MAX_VALUE;
    long endNs = Long.MIN_VALUE;
    long count = 0;
    long kernelNs = 0;
    for (int row = fromRow; row < toRow; row++) {
      startNs = timed.get(row) ? Math.min(startNs, startsNs[row]) : startNs;
      endNs = timed.get(row) ? Math.max(endNs, endsNs[row]) : endNs;
      count += kernels.get(row) ? 1 : 0;
      kernelNs += kernels.get(row) ? endsNs[row] - startsNs[row] : 0;
    }
    long placeNs = startsNs[Math.min(fromRow, startsNs.length - 1)];
    return endNs < startNs
        ? new Extent(placeNs, placeNs, count, 0)
        : new Extent(startNs, endNs, count, kernelNs);
  }
}
