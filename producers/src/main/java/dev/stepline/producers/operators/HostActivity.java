package dev.stepline.producers.operators;

import dev.stepline.producers.input.HostDetail;
import dev.stepline.producers.input.HostTotals;
import dev.stepline.producers.spool.RowSorter;
import dev.stepline.producers.spool.Sequence;
import dev.stepline.producers.spool.Spool;
import dev.stepline.producers.trace.EpochTimes;
import dev.stepline.producers.trace.ProcessTrace;
import dev.stepline.producers.trace.RecordedWork;
import dev.stepline.schemas.avro.OperatorEntry;
import dev.stepline.schemas.avro.OperatorGrouping;
import java.util.Arrays;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * Collects one trace's host events in any order, and sums them by operator. The events wait in the
 * spool, so memory does not grow with the trace. Times are on the trace's own clock.
 */
public final class HostActivity {
  // Columns of an event. A launch has its correlation id in front, until its work is found.
  private static final int PROCESS = 0;
  private static final int THREAD = 1;
  private static final int START = 2;
  private static final int LESS_END = 3;
  private static final int KIND = 4;
  private static final int LABEL = 5;

  /** The input dimensions, the GPU time that it launched, or the bytes. */
  private static final int VALUE = 6;

  // Kinds of event. Of two with the same times, the lower is outside.
  private static final int FRAME = 0;
  private static final int OPERATOR = 1;
  private static final int LAUNCH = 2;
  private static final int MEMORY = 3;

  private static final OperatorTable.Key NO_LAUNCH =
      new OperatorTable.Key("(no launch record)", null, List.of());

  /** The thread that an event ran on, and when. */
  public record Place(long process, long thread, long startNs, long endNs) {}

  private final Spool spool;
  private final boolean wantsTables;
  private final Labels labels = new Labels();
  private final RowSorter events;
  private final RowSorter launches;

  /** Rows of a correlation id and a duration. */
  private final RowSorter work;

  private final long[] blank = Figures.ofOneCall();
  private final Map<OperatorGrouping, OperatorTable> tables = new EnumMap<>(OperatorGrouping.class);
  private long pid;
  private long firstNs = Long.MAX_VALUE;
  private long lastNs = Long.MIN_VALUE;
  private long hostNs = Figures.UNKNOWN;

  public HostActivity(Spool spool, HostDetail detail) {
    this.spool = spool;
    this.wantsTables = detail == HostDetail.TABLES;
    this.events = new RowSorter(spool, VALUE + 1, KIND + 1);
    this.launches = new RowSorter(spool, VALUE + 2, START + 2);
    this.work = new RowSorter(spool, 2, 1);
    needTable(OperatorGrouping.SUMMARY);
  }

  /** Frames and allocations matter only to the tables. */
  public boolean wantsTables() {
    return wantsTables;
  }

  /** An operator or an annotated range. */
  public void addOperator(Place place, String name, @Nullable String inputDims) {
    noteHostEvent(place);
    if (inputDims != null) {
      needTable(OperatorGrouping.SHAPE);
    }
    events.add(row(place, OPERATOR, labels.ofName(name), labels.ofInputDims(inputDims)));
  }

  /** A call of the CUDA or HIP API. */
  public void addCall(Place place, String name, long correlation) {
    noteHostEvent(place);
    long[] event = row(place, LAUNCH, labels.ofName(name), Figures.UNKNOWN);
    if (!wantsTables || correlation == ProcessTrace.NO_ID) {
      events.add(event);
      return;
    }
    long[] launch = new long[event.length + 1];
    launch[0] = correlation;
    System.arraycopy(event, 0, launch, 1, event.length);
    launches.add(launch);
  }

  public void addFrame(Place place, String name) {
    needTable(OperatorGrouping.STACK);
    events.add(row(place, FRAME, labels.ofFrame(name), 0));
  }

  /** An allocation, or with negative bytes a release. */
  public void addMemory(Place place, boolean onGpu, long bytes) {
    int figure = onGpu ? Figures.SELF_GPU_BYTES : Figures.SELF_CPU_BYTES;
    Figures.addOwn(blank, figure, 0);
    events.add(row(place, MEMORY, figure, bytes));
  }

  public void addWork(RecordedWork op) {
    // A start of zero was lost, and the length with it.
    boolean timed = op.isTimed() && op.startNs() != 0;
    if (timed) {
      span(op.startNs(), op.startNs() + op.durationNs());
    }
    if (wantsTables) {
      Figures.addOwn(blank, Figures.SELF_GPU_NS, 0);
      work.add(op.correlation(), timed ? op.durationNs() : 0);
    }
  }

  /** The clock base is the epoch time of the trace's zero. */
  public HostTotals finish(long clockBaseNs) {
    joinWork();
    walk();
    Sequence<OperatorEntry> entries = spool.sequence(OperatorEntry.class);
    tables.values().forEach(table -> table.drain(entries::add));
    boolean timed = firstNs <= lastNs;
    return new HostTotals(
        pid,
        timed ? EpochTimes.of(clockBaseNs, firstNs) : null,
        timed ? EpochTimes.of(clockBaseNs, lastNs) : null,
        Figures.known(hostNs),
        entries);
  }

  /** Gives each launch its work's time. Of calls that share an id, the outermost gets it. */
  private void joinWork() {
    RowSorter.Cursor calls = launches.sorted();
    RowSorter.Cursor ops = work.sorted();
    long[] op = ops.next();
    for (long[] call = calls.next(); call != null; ) {
      long correlation = call[0];
      long[] first = Arrays.copyOfRange(call, 1, call.length);
      boolean ambiguous = false;
      for (call = calls.next(); call != null && call[0] == correlation; call = calls.next()) {
        ambiguous |= call[PROCESS + 1] != first[PROCESS];
        events.add(Arrays.copyOfRange(call, 1, call.length));
      }
      for (; op != null && op[0] <= correlation; op = ops.next()) {
        if (op[0] == correlation && !ambiguous) {
          first[VALUE] = Figures.sum(first[VALUE], op[1]);
        } else {
          addWithoutLaunch(op[1]);
        }
      }
      events.add(first);
    }
    for (; op != null; op = ops.next()) {
      addWithoutLaunch(op[1]);
    }
  }

  private void addWithoutLaunch(long durationNs) {
    long[] figures = Figures.ofOneCall();
    Figures.addOwn(figures, Figures.SELF_GPU_NS, durationNs);
    count(NO_LAUNCH, figures);
  }

  private void walk() {
    CallTree tree = new CallTree(blank, this::count);
    RowSorter.Cursor rows = events.sorted();
    long[] previous = null;
    for (long[] row = rows.next(); row != null; previous = row, row = rows.next()) {
      if (previous != null && !Arrays.equals(previous, 0, START, row, 0, START)) {
        tree.endThread();
      }
      long endNs = -row[LESS_END];
      switch ((int) row[KIND]) {
        case FRAME -> tree.addFrame(labels.text(row[LABEL]), row[START], endNs);
        case LAUNCH -> tree.addLaunch(labels.text(row[LABEL]), row[START], endNs, row[VALUE]);
        case MEMORY -> tree.addMemory((int) row[LABEL], row[START], row[VALUE]);
        default ->
            tree.addOperator(
                labels.text(row[LABEL]),
                row[VALUE] == Labels.NONE ? null : labels.text(row[VALUE]),
                row[START],
                endNs);
      }
    }
    tree.endThread();
  }

  private void count(OperatorTable.Key call, long[] figures) {
    hostNs = Figures.sum(hostNs, figures[Figures.SELF_CPU_NS]);
    tables.forEach(
        (grouping, table) ->
            table.add(
                new OperatorTable.Key(
                    call.name(),
                    grouping == OperatorGrouping.SHAPE ? call.inputDims() : null,
                    grouping == OperatorGrouping.STACK ? call.stack() : List.of()),
                figures));
  }

  private void needTable(OperatorGrouping grouping) {
    if (wantsTables) {
      tables.computeIfAbsent(grouping, OperatorTable::new);
    }
  }

  private void noteHostEvent(Place place) {
    pid = Math.max(pid, place.process());
    span(place.startNs(), place.endNs());
  }

  private void span(long startNs, long endNs) {
    firstNs = Math.min(firstNs, startNs);
    lastNs = Math.max(lastNs, endNs);
  }

  private static long[] row(Place place, int kind, long label, long value) {
    long[] row = new long[VALUE + 1];
    row[PROCESS] = place.process();
    row[THREAD] = place.thread();
    row[START] = place.startNs();
    row[LESS_END] = -place.endNs();
    row[KIND] = kind;
    row[LABEL] = label;
    row[VALUE] = value;
    return row;
  }
}
