package dev.stepline.analysis.causes;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import dev.stepline.analysis.avro.WorkProfile;
import dev.stepline.analysis.reconcile.CollectiveWaits;
import dev.stepline.analysis.reconcile.Robust;
import dev.stepline.analysis.reference.Points;
import dev.stepline.schemas.GpuOp;
import dev.stepline.schemas.KernelTotal;
import dev.stepline.schemas.StepFlag;
import dev.stepline.schemas.Text;
import dev.stepline.schemas.WorkRows;
import dev.stepline.schemas.avro.CorrectionMode;
import dev.stepline.schemas.avro.ReferencePoint;
import dev.stepline.schemas.avro.StepTimeline;
import dev.stepline.schemas.avro.StepWork;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.ToLongFunction;
import org.jspecify.annotations.Nullable;

/** Sums one captured step's work, on its busiest rank, into a profile. */
public final class WorkProfiler {
  /** The longest kernels are kept, with their names cut, so that a profile stays small. */
  private static final int MOST_KERNELS = 64;

  private static final int MOST_NAME_CHARS = 2000;

  private final List<StepTimeline> ranks;
  private final ReferencePoint point;
  private final StepTimeline busiest;
  private final Map<String, Long> kernelNs = new HashMap<>();
  private long copyNs;
  private long copyBytes;

  /** Held only for a step with layers, which is of a limited size. */
  private final List<WorkRows> chunks = new ArrayList<>();

  private WorkProfiler(List<StepTimeline> ranks, ReferencePoint point) {
    this.ranks = ranks;
    this.point = point;
    this.busiest = Collections.max(ranks, Comparator.comparingLong(WorkProfiler::workNs));
  }

  /** Null unless every rank's work is on record, whole. */
  public static @Nullable WorkProfiler of(List<StepTimeline> ranks) {
    StepTimeline first = ranks.get(0);
    ReferencePoint point =
        first.getWork() == null
            ? null
            : Points.of(first.getMark().getShape(), first.getCorrection().getCorrectedWallNs());
    return point != null && ranks.stream().allMatch(WorkProfiler::isWhole)
        ? new WorkProfiler(ranks, point)
        : null;
  }

  private static boolean isWhole(StepTimeline step) {
    StepWork work = step.getWork();
    return work != null
        && work.getBusyNs() != null
        && work.getLaunches() > 0
        && !StepFlag.UNTIMED_WORK.isOn(step)
        && !StepFlag.MISSING_WORK.isOn(step);
  }

  public void add(int rank, WorkRows rows) {
    if (rank != busiest.getRank()) {
      return;
    } else if (busiest.getLayers() != null) {
      chunks.add(rows);
    }
    for (int row = 0; row < rows.size(); row++) {
      if (rows.kind(row) == GpuOp.Kind.COPY) {
        copyNs += rows.durationNs(row);
        copyBytes += rows.sizeBytes(row);
      }
    }
    rows.kernelTotals()
        .forEach(kernel -> kernelNs.merge(kernel.name(), kernel.totalNs(), Long::sum));
  }

  public WorkProfile profile() {

    StepTimeline latest = Collections.min(ranks, Comparator.comparingLong(WorkProfiler::waitNs));

    StepWork work = requireNonNull(busiest.getWork());
    return new WorkProfile(
        busiest.getMark().getStep(),
        point,
        ranks.get(0).getCorrection().getMode() != CorrectionMode.NONE,
        busiest.getRank(),
        workNs(busiest),
        typicalPeer(busiest, WorkProfiler::workNs),
        work.getLaunches(),
        work.getKernels(),
        copyNs,
        copyBytes,
        withoutWaits(kernelNs, waitNs(busiest)),
        latest.getRank(),
        typicalPeer(latest, WorkProfiler::waitNs) - waitNs(latest),
        LayerDiagnosis.profile(busiest.getLayers(), chunks, waitNs(busiest)));
  }

  /** A collective that waits for a late rank has not become slower. */
  private static Map<String, Long> withoutWaits(Map<String, Long> kernelNs, long waitNs) {
    long collectiveNs =
        kernelNs.entrySet().stream()
            .filter(kernel -> waitNs != 0 && CollectiveWaits.isCollective(kernel.getKey()))
            .mapToLong(Map.Entry::getValue)
            .sum();
    double transferShare = Math.max(0, 1 - (double) waitNs / Math.max(1, collectiveNs));
    Map<String, Long> kept = new TreeMap<>();
    kernelNs.entrySet().stream()
        .map(
            kernel ->
                new KernelTotal(
                    kernel.getKey(),
                    0,
                    Math.round(
                        kernel.getValue()
                            * (waitNs != 0 && CollectiveWaits.isCollective(kernel.getKey())
                                ? transferShare
                                : 1))))
        .sorted(KernelTotal.LONGEST_FIRST)
        .limit(MOST_KERNELS)
        .forEach(
            kernel ->
                kept.merge(
                    kernel.name().length() > MOST_NAME_CHARS
                        ? Text.prefix(kernel.name(), MOST_NAME_CHARS)
                        : kernel.name(),
                    kernel.totalNs(),
                    Long::sum));
    return kept;
  }

  private long typicalPeer(StepTimeline of, ToLongFunction<StepTimeline> figure) {
    double[] figures =
        ranks.stream()
            .filter(other -> ranks.size() == 1 || other.getRank() != of.getRank())
            .mapToDouble(other -> (double) figure.applyAsLong(other))
            .toArray();
    return Math.round(Robust.median(figures));
  }

  private static long workNs(StepTimeline step) {
    return requireNonNull(requireNonNull(step.getWork()).getBusyNs()) - waitNs(step);
  }

  private static long waitNs(StepTimeline step) {
    return requireNonNullElse(requireNonNull(step.getWork()).getCollectiveWaitNs(), 0L);
  }
}
