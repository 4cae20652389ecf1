package dev.stepline.analysis.yardstick;

import dev.stepline.analysis.layers.KernelCategory;
import dev.stepline.analysis.layers.KernelGroup;
import dev.stepline.analysis.passes.PassRow;
import dev.stepline.analysis.passes.PlacedWork;
import dev.stepline.analysis.sweep.Shape;
import dev.stepline.schemas.GpuOp;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** The kernels of a pass that do one operator's work, with what has been learned of its shape. */
final class LiveCall {
  final List<PlacedWork> kernels = new ArrayList<>();
  final boolean secondHalf;

  /** Its kernels' time, less any that they spent waiting for the kernel before them to end. */
  long timeNs;

  /** The layer's name for it, such as {@code qkv_proj}. */
  @Nullable String role;

  @Nullable Shape shape;
  ShapeSource source = ShapeSource.CONFIG;

  /** Why it has no shape. */
  @Nullable String whyNot;

  LiveCall(boolean secondHalf) {
    this.secondHalf = secondHalf;
  }

  /** A row's kernels, each with those that only finish its work. */
  static List<LiveCall> of(PassRow row, Map<Long, Long> streamEndsNs) {
    List<LiveCall> calls = new ArrayList<>();
    for (int place = 0; place < row.work().size(); place++) {
      PlacedWork work = row.work().get(place);
      if (!work.isKernel()) {
        continue;
      }
      if (calls.isEmpty() || !calls.get(calls.size() - 1).isFinishedBy(work.category())) {
        calls.add(new LiveCall(row.layer() != null && place >= row.feedForward()));
      }
      LiveCall call = calls.get(calls.size() - 1);
      call.kernels.add(work);
      GpuOp op = work.op();
      if (op.timed()) {
        // A dependent launch starts while the kernel before it runs. Graph branches can overlap
        // too.
        long beforeNs = streamEndsNs.getOrDefault(op.stream(), Long.MIN_VALUE);
        call.timeNs +=
            op.endNs() - (beforeNs < op.endNs() ? Math.max(op.startNs(), beforeNs) : op.startNs());
        streamEndsNs.put(op.stream(), op.endNs());
      }
    }
    return calls;
  }

  private boolean isFinishedBy(KernelCategory next) {
    return switch (next.key()) {
      case "gemm_reduce" -> isProduct();
      case "attention_combine" -> is("attention");
      default -> false;
    };
  }

  void absorb(LiveCall later) {
    kernels.addAll(later.kernels);
    timeNs += later.timeNs;
  }

  /** The kernel that names it: the experts' first product, or else its first. */
  PlacedWork main() {
    return kernels.stream()
        .filter(work -> work.category().key().equals("moe"))
        .findFirst()
        .orElse(kernels.get(0));
  }

  KernelGroup group() {
    return main().category().group();
  }

  boolean is(String category) {
    return main().category().key().equals(category);
  }

  boolean isProduct() {
    return group() == KernelGroup.GEMM;
  }

  /** Only the first kernel of a graph has a launch of its own. */
  boolean isInGraph() {
    return kernels.stream().anyMatch(work -> work.op().launched() && !work.op().firstOfLaunch());
  }
}
