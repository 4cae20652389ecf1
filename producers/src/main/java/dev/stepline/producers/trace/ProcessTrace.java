package dev.stepline.producers.trace;

import static java.util.Objects.requireNonNull;

import dev.stepline.producers.input.FileContents;
import dev.stepline.producers.input.Limits;
import dev.stepline.producers.input.Worker;
import dev.stepline.producers.spool.RowSorter;
import dev.stepline.producers.spool.Sequence;
import dev.stepline.schemas.GpuOp;
import dev.stepline.schemas.WorkColumnsCodec;
import dev.stepline.schemas.avro.Device;
import dev.stepline.schemas.avro.StepMark;
import dev.stepline.schemas.avro.WorkColumns;
import java.util.Arrays;
import java.util.List;
import java.util.SortedSet;
import java.util.TreeSet;
import java.util.function.IntFunction;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * Collects one process's events in any order, and turns them into its steps and its GPU work in
 * launch order. Each piece of work finds its launch by correlation id, never by time.
 */
public final class ProcessTrace {
  public static final long NO_ID = Long.MIN_VALUE;

  private static final long UNTIMED = -1;
  private static final long CLOCK_SKEW_NS = 1_000_000;

  // Columns of a work row. A joined row starts with its launch time and ends with the rest.
  private static final int CORRELATION = 0;
  private static final int START = 1;
  private static final int DURATION = 2;
  private static final int KIND = 3;
  private static final int NAME = 4;
  private static final int DEVICE = 5;
  private static final int STREAM = 6;
  private static final int GEOMETRY = 7;
  private static final int SIZE = 8;
  private static final int WORK_COLUMNS = 9;
  private static final int LAUNCH_TIME = 0;
  private static final int LAUNCH_COST = 9;
  private static final int OPERATOR = 10;
  private static final int INPUT_DIMS = 11;

  // In place of a launch cost.
  private static final long NOT_FIRST = -1;
  private static final long NO_LAUNCH = -2;

  private final FileContents contents;
  private final Names names;
  private final StepRanges ranges;
  private final Launches launches;
  private final RowSorter work;
  private final SortedSet<Integer> devices = new TreeSet<>();
  private long events;
  private long pid;
  private long firstNs = Long.MAX_VALUE;
  private long lastNs = Long.MIN_VALUE;
  private long earliestWorkNs = Long.MAX_VALUE;

  public ProcessTrace(FileContents contents) {
    this.contents = contents;
    this.names = new Names(contents);
    this.ranges = new StepRanges(contents, names);
    this.launches = new Launches(contents.spool(), names);
    this.work = new RowSorter(contents.spool(), WORK_COLUMNS, 2);
  }

  /** A host range. Annotations are offered to the user as candidates; others are not. */
  public void addRange(String name, long startNs, long endNs, boolean isAnnotation) {
    ranges.offer(name, startNs, endNs, isAnnotation);
  }

  public void addOperator(
      String name, long externalId, long startNs, long endNs, @Nullable String inputDims) {
    countEvent();
    launches.addOperator(name, externalId, startNs, endNs, inputDims);
  }

  public void addCall(
      String name, long correlation, long externalId, long startNs, long costNs, long process) {
    countEvent();
    pid = Math.max(pid, process);
    launches.addCall(name, correlation, externalId, startNs, Math.max(0, costNs), process);
  }

  public void addWork(RecordedWork op) {
    countEvent();
    if (devices.add(op.device()) && devices.size() > Limits.GPUS) {
      throw Limits.exceeded("it has", Limits.GPUS, "GPUs");
    }
    earliestWorkNs = op.isTimed() ? Math.min(earliestWorkNs, op.startNs()) : earliestWorkNs;
    work.add(
        op.correlation(),
        op.startNs(),
        op.isTimed() ? op.durationNs() : UNTIMED,
        op.kind().code(),
        names.idOf(op.name()),
        op.device(),
        op.stream(),
        names.idOf(op.geometry()),
        op.sizeBytes());
  }

  /**
   * Adds the process to the file's contents.
   *
   * @param clockBaseNs the epoch time of the trace's zero
   * @param describe gives the name and UUID of the process's device of this number
   */
  public void finish(@Nullable Integer rank, long clockBaseNs, IntFunction<Device> describe) {
    List<StepMark> marks = ranges.steps(clockBaseNs, work.rows() > 0);
    Sequence<WorkColumns> columns =
        work.rows() == 0 ? null : inLaunchOrder(clockBaseNs, new StepSizes(marks));
    Sequence<StepMark> steps = contents.spool().sequence(StepMark.class);
    for (StepMark step : marks) {
      steps.add(step);
      span(requireNonNull(step.getBeginNs()));
      span(requireNonNull(step.getHostEndNs()));
    }
    if (devices.size() > 1) {
      contents
          .notices()
          .add(
              "One process drives "
                  + devices.size()
                  + " GPUs. It is one rank, busy while any of them is.");
    }
    List<Device> used = devices.stream().map(describe::apply).toList();
    contents.workers().add(new Worker(rank, pid, steps, columns, used, true, firstNs, lastNs));
  }

  private Sequence<WorkColumns> inLaunchOrder(long clockBaseNs, StepSizes sizes) {
    Sequence<WorkColumns> columns = contents.spool().sequence(WorkColumns.class);
    var chunker = new WorkColumnsCodec.Chunker(columns::add);
    RowSorter.Cursor rows = joined().sorted();
    for (long[] row = rows.next(); row != null; row = rows.next()) {
      GpuOp op = toOp(row, clockBaseNs);
      span(op.launchNs());
      sizes.count(op);
      chunker.accept(op);
    }
    chunker.flush();
    return columns;
  }

  private RowSorter joined() {
    RowSorter joined = new RowSorter(contents.spool(), INPUT_DIMS + 1, 1);
    Supplier<Launches.@Nullable Launch> calls = launches.inOrder();
    RowSorter.Cursor rows = work.sorted();
    long[] row = rows.next();
    for (Launches.Launch launch = calls.get(); launch != null; launch = calls.get()) {
      long costNs = launch.costNs();
      for (; row != null && row[CORRELATION] <= launch.correlation(); row = rows.next()) {
        boolean own = row[CORRELATION] == launch.correlation();
        joined.add(
            own && !launch.ambiguous() ? withLaunch(row, launch, costNs) : withoutLaunch(row));
        costNs = own ? NOT_FIRST : costNs;
      }
      if (costNs != NOT_FIRST && launch.expectsWork()) {
        long[] missing = {
          0, 0, UNTIMED, GpuOp.Kind.MISSING.code(), launch.name(), 0, 0, Names.NONE, 0
        };
        joined.add(withLaunch(missing, launch, costNs));
      }
    }
    for (; row != null; row = rows.next()) {
      joined.add(withoutLaunch(row));
    }
    return joined;
  }

  private static long[] withLaunch(long[] work, Launches.Launch launch, long costNs) {
    long[] row = joinedRow(work, launch.startNs(), costNs, launch.operator(), launch.inputDims());
    if (work[START] == 0 && launch.startNs() > CLOCK_SKEW_NS) {
      // Only its start was lost, which makes its length wrong as well.
      row[DURATION] = UNTIMED;
    }
    return row;
  }

  private long[] withoutLaunch(long[] work) {
    long placeNs =
        work[DURATION] != UNTIMED
            ? work[START]
            : earliestWorkNs == Long.MAX_VALUE ? 0 : earliestWorkNs;
    return joinedRow(work, placeNs, NO_LAUNCH, Names.NONE, Names.NONE);
  }

  private static long[] joinedRow(
      long[] work, long launchNs, long costNs, long operator, long inputDims) {
    long[] row = Arrays.copyOf(work, INPUT_DIMS + 1);
    row[LAUNCH_TIME] = launchNs;
    row[LAUNCH_COST] = costNs;
    row[OPERATOR] = operator;
    row[INPUT_DIMS] = inputDims;
    return row;
  }

  private GpuOp toOp(long[] row, long clockBaseNs) {
    boolean timed = row[DURATION] != UNTIMED;
    return new GpuOp(
        GpuOp.Kind.ofCode((int) row[KIND]),
        requireNonNull(names.nameOf(row[NAME])),
        row[LAUNCH_COST] != NO_LAUNCH,
        row[LAUNCH_COST] >= 0,
        EpochTimes.of(clockBaseNs, row[LAUNCH_TIME]),
        Math.max(0, row[LAUNCH_COST]),
        timed,
        EpochTimes.of(clockBaseNs, timed ? row[START] : row[LAUNCH_TIME]),
        timed ? row[DURATION] : 0,
        (int) row[DEVICE],
        row[STREAM],
        names.nameOf(row[GEOMETRY]),
        row[SIZE],
        names.nameOf(row[OPERATOR]),
        names.nameOf(row[INPUT_DIMS]));
  }

  private void countEvent() {
    if (++events > Limits.EVENTS) {
      throw Limits.exceeded("one process has", Limits.EVENTS, "kernels, calls and operators");
    }
  }

  private void span(long timeNs) {
    firstNs = Math.min(firstNs, timeNs);
    lastNs = Math.max(lastNs, timeNs);
  }
}
