package dev.stepline.analysis.yardstick;

import static java.util.Objects.requireNonNull;

import dev.stepline.analysis.layers.KernelCategories;
import dev.stepline.analysis.sweep.Backend;
import dev.stepline.analysis.sweep.CaseResult.Machine;
import dev.stepline.analysis.sweep.DataType;
import dev.stepline.analysis.sweep.Shape;
import dev.stepline.analysis.sweep.SweepCase;
import dev.stepline.schemas.GpuOp;
import dev.stepline.schemas.IntervalUnion;
import dev.stepline.schemas.Spread;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** Turns the work in a trace into results. */
public final class SoloTimes {
  private SoloTimes() {}

  /**
   * A case's time on a GPU: in each iteration, how long its busiest GPU ran the iteration's work.
   * One that lost any work is left out. Null when none remains.
   */
  public static @Nullable SoloResult ofCase(
      String file,
      SweepCase sweepCase,
      Machine machine,
      boolean flushed,
      List<List<GpuOp>> iterations) {
    List<List<GpuOp>> whole =
        iterations.stream()
            .filter(work -> work.stream().allMatch(GpuOp::timed) && busyNs(work) > 0)
            .toList();
    if (whole.isEmpty()) {
      return null;
    }
    List<GpuOp> kernels =
        whole.get(whole.size() - 1).stream().filter(op -> op.kind() == GpuOp.Kind.KERNEL).toList();
    return new SoloResult(
        SoloResult.Source.SWEEP,
        file,
        sweepCase,
        machine,
        flushed,
        Spread.of(whole.stream().mapToDouble(SoloTimes::busyNs).toArray()),
        kernels.stream()
            .max(Comparator.comparingLong(GpuOp::durationNs))
            .map(GpuOp::name)
            .orElse(null),
        kernels.size(),
        Map.of());
  }

  private static double busyNs(List<GpuOp> work) {
    Map<Integer, IntervalUnion> byDevice = new HashMap<>();
    work.forEach(
        op ->
            byDevice
                .computeIfAbsent(op.device(), unused -> new IntervalUnion())
                .add(op.startNs(), op.endNs()));
    return byDevice.values().stream().mapToDouble(busy -> (double) busy.totalNs()).max().orElse(0);
  }

  /**
   * For a trace with no case: each kernel at each launch size. One that does all of an operator
   * with recorded input dimensions has that shape.
   */
  public static List<SoloResult> byKernel(String file, @Nullable String gpu, List<GpuOp> work) {
    KernelCategories categories = new KernelCategories(List.of());
    Map<List<@Nullable String>, List<GpuOp>> groups = new LinkedHashMap<>();
    Map<List<@Nullable String>, Set<String>> namesByCall = new HashMap<>();
    for (GpuOp op : work) {
      if (op.kind() == GpuOp.Kind.KERNEL && op.durationNs() > 0) {
        groups
            .computeIfAbsent(
                Arrays.asList(op.name(), op.geometry(), op.operator(), op.inputDims()),
                key -> new ArrayList<>())
            .add(op);
        namesByCall.computeIfAbsent(callOf(op), key -> new HashSet<>()).add(op.name());
      }
    }
    List<SoloResult> results = new ArrayList<>();
    for (List<GpuOp> launches : groups.values()) {
      GpuOp first = launches.get(0);
      Shape shape =
          requireNonNull(namesByCall.get(callOf(first))).size() == 1
              ? RecordedShapes.of(first, categories.of(first.name()))
              : null;
      DataType type = shape == null ? null : KernelTypes.named(first.name(), shape.operation());
      results.add(
          new SoloResult(
              SoloResult.Source.TRACE,
              file,
              shape == null || type == null
                  ? null
                  : new SweepCase(
                      shape,
                      requireNonNull(first.operator()).startsWith("aten::")
                          ? Backend.TORCH
                          : Backend.VLLM,
                      type,
                      Map.of()),
              gpu == null ? null : new Machine("cuda", gpu, Map.of()),
              null,
              Spread.of(launches.stream().mapToDouble(op -> (double) op.durationNs()).toArray()),
              first.name(),
              1,
              Map.of()));
    }
    return results;
  }

  private static List<@Nullable String> callOf(GpuOp op) {
    return Arrays.asList(op.operator(), op.inputDims());
  }
}
