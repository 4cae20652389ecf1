package dev.stepline.producers.cascade;

import static java.util.Objects.requireNonNullElse;

import com.fasterxml.jackson.databind.JsonNode;
import dev.stepline.producers.spool.Sequence;
import dev.stepline.producers.spool.Spool;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.GpuOp;
import dev.stepline.schemas.IntervalUnion;
import dev.stepline.schemas.WorkColumnsCodec;
import dev.stepline.schemas.avro.StepMark;
import dev.stepline.schemas.avro.WorkColumns;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * One rank's steps and GPU work, rebuilt from a corrected timeline. That has no launches, so each
 * kernel is put down as launched when it, or any with a later {@code seq}, began.
 */
final class TimelineRank {
  static final String UNLISTED_WORK = "Copies and memsets (times not recorded)";

  /** The offset is from its step's start. */
  record Kernel(
      long seq,
      String name,
      @Nullable String geometry,
      long stream,
      boolean timed,
      long offsetNs,
      long durationNs) {}

  private final List<StepMark> marks = new ArrayList<>();
  private final Sequence<WorkColumns> work;
  private final WorkColumnsCodec.Chunker chunker;
  private final Map<Long, Long> cudaApiNsByStep = new HashMap<>();
  private long endNs;
  private boolean numberedFromZero = true;

  TimelineRank(Spool spool) {
    work = spool.sequence(WorkColumns.class);
    chunker = new WorkColumnsCodec.Chunker(work::add);
  }

  List<StepMark> marks() {
    return marks;
  }

  /** After the last step. */
  Sequence<WorkColumns> work() {
    chunker.flush();
    return work;
  }

  @Nullable Long cudaApiNs(long step) {
    return cudaApiNsByStep.get(step);
  }

  /** Whether each kernel's {@code seq} is its place in launch order, from 0. */
  boolean isNumberedFromZero() {
    return numberedFromZero;
  }

  /** The offset is epoch less monotonic time. */
  void add(StepRecord record, JsonNode fields, long offsetNs, List<Kernel> kernels) {
    Long previous = marks.isEmpty() ? null : marks.get(marks.size() - 1).getStep();
    if (previous != null && record.step() < previous) {
      throw new BadInputException("step " + record.step() + " comes after step " + previous);
    }
    long beginNs = Math.max(endNs, offsetNs + requireNonNullElse(record.times().getStartNs(), 0L));
    long wallNs =
        requireNonNullElse(JsonFile.number(fields, "profiled_wall_ns"), record.times().getWallNs());
    Long busyNs = JsonFile.number(fields, "gpu_busy_ns");
    boolean captured = busyNs != null || !kernels.isEmpty();
    List<GpuOp> ops = opsOf(kernels, beginNs);
    addUnlisted(ops, beginNs, beginNs + wallNs, requireNonNullElse(busyNs, 0L));
    ops.forEach(chunker);
    endNs =
        Math.max(beginNs + wallNs, ops.stream().mapToLong(op -> op.launchNs() + 1).max().orElse(0));
    marks.add(
        new StepMark(
            record.step(),
            null,
            record.shape(),
            beginNs,
            beginNs + wallNs,
            null,
            true,
            captured,
            previous == null || previous + 1 != record.step(),
            captured ? endNs : null,
            null));
    Optional.ofNullable(JsonFile.number(fields, "cuda_api_ns"))
        .ifPresent(apiNs -> cudaApiNsByStep.put(record.step(), apiNs));
  }

  private List<GpuOp> opsOf(List<Kernel> kernels, long beginNs) {
    kernels.sort(Comparator.comparingLong(Kernel::seq));
    GpuOp[] ops = new GpuOp[kernels.size()];
    long launchNs = beginNs + kernels.stream().mapToLong(Kernel::offsetNs).max().orElse(0);
    for (int i = ops.length - 1; i >= 0; i--) {
      Kernel kernel = kernels.get(i);
      if (i > 0 && kernel.seq() == kernels.get(i - 1).seq()) {
        throw new BadInputException("a step has two kernels with seq " + kernel.seq());
      }
      numberedFromZero &= kernel.seq() == i;
      long startNs = kernel.timed() ? beginNs + kernel.offsetNs() : launchNs;
      launchNs = Math.min(launchNs, startNs);
      ops[i] = op(GpuOp.Kind.KERNEL, kernel, launchNs, startNs);
    }
    return new ArrayList<>(Arrays.asList(ops));
  }

  /**
   * The step's busy time includes copies and memsets, which the file does not list. They go at the
   * end of the longest gaps, so that the busy time stays as it was measured.
   */
  private static void addUnlisted(List<GpuOp> ops, long beginNs, long endNs, long busyNs) {
    IntervalUnion busy = new IntervalUnion();
    ops.forEach(op -> busy.add(op.startNs(), op.endNs()));
    List<long[]> gaps = new ArrayList<>();
    for (int piece = 0; piece <= busy.pieces(); piece++) {
      long untilNs = piece == busy.pieces() ? endNs : busy.startNs(piece);
      gaps.add(new long[] {untilNs - (piece == 0 ? beginNs : busy.endNs(piece - 1)), untilNs});
    }
    gaps.sort(Comparator.comparingLong(gap -> -gap[0]));
    long leftNs = busyNs - busy.totalNs();
    for (long[] gap : gaps) {
      long lengthNs = Math.min(leftNs, gap[0]);
      if (lengthNs > 0) {
        Kernel unlisted = new Kernel(0, UNLISTED_WORK, null, 0, true, 0, lengthNs);
        ops.add(op(GpuOp.Kind.COPY, unlisted, gap[1] - lengthNs, gap[1] - lengthNs));
        leftNs -= lengthNs;
      }
    }
    ops.sort(Comparator.comparingLong(GpuOp::launchNs));
  }

  private static GpuOp op(GpuOp.Kind kind, Kernel work, long launchNs, long startNs) {
    return new GpuOp(
        kind,
        work.name(),
        true,
        false,
        launchNs,
        0,
        work.timed(),
        startNs,
        work.durationNs(),
        0,
        work.stream(),
        work.geometry(),
        0,
        null,
        null);
  }
}
