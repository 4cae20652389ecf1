package dev.stepline.producers.trace;

import dev.stepline.producers.spool.RowSorter;
import dev.stepline.producers.spool.Spool;
import java.util.HashMap;
import java.util.Map;
import java.util.function.Supplier;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** One process's CUDA or HIP calls, each with the operator that made it, by correlation id. */
final class Launches {
  private static final Pattern STARTS_WORK =
      Pattern.compile("Launch(Cooperative)?Kernel|GraphLaunch");

  // What a call does. While a stream is captured into a graph, launches start no work.
  private static final int OTHER = 0;
  private static final int LAUNCH = 1;
  private static final int BEGIN_CAPTURE = 2;
  private static final int END_CAPTURE = 3;

  private static final int KEY = 0;
  private static final int START = 1;
  private static final int LENGTH = 2;
  private static final int NAME = 3;
  private static final int PROCESS = 4;
  private static final int ROLE = 5;
  private static final int CORRELATION = 6;
  private static final int OPERATOR = 6;
  private static final int INPUT_DIMS = 7;
  private static final int OPERATOR_DIMS = 4;

  /**
   * A launch.
   *
   * @param ambiguous several processes used this id, so it says nothing of any kernel
   * @param expectsWork its work must be on record if the capture is whole
   */
  record Launch(
      long correlation,
      long startNs,
      long costNs,
      long name,
      long operator,
      long inputDims,
      boolean ambiguous,
      boolean expectsWork) {}

  private final Names names;
  private final Map<String, Integer> roleByName = new HashMap<>();

  /** Keyed by external id, up to CORRELATION. */
  private final RowSorter calls;

  /** Keyed by external id, up to OPERATOR_DIMS. */
  private final RowSorter operators;

  /** Keyed by correlation id, up to INPUT_DIMS. */
  private final RowSorter joined;

  Launches(Spool spool, Names names) {
    this.joined = new RowSorter(spool, INPUT_DIMS + 1, 2);
    this.names = names;
    this.calls = new RowSorter(spool, CORRELATION + 1, 1);
    this.operators = new RowSorter(spool, OPERATOR_DIMS + 1, 1);
  }

  void addCall(
      String name, long correlation, long externalId, long startNs, long costNs, long process) {
    int role = roleByName.computeIfAbsent(name, Launches::roleOf);
    long nameId = names.idOf(name);
    if (externalId == ProcessTrace.NO_ID) {
      joined.add(correlation, startNs, costNs, nameId, process, role, Names.NONE, Names.NONE);
    } else {
      calls.add(externalId, startNs, costNs, nameId, process, role, correlation);
    }
  }

  void addOperator(
      String name, long externalId, long startNs, long endNs, @Nullable String inputDims) {
    operators.add(
        externalId, startNs, endNs - startNs, names.idIfRoom(name), names.idIfRoom(inputDims));
  }

  /** One for each correlation id, in their order; null after the last. */
  Supplier<@Nullable Launch> inOrder() {
    joinOperators();
    RowSorter.Cursor rows = joined.sorted();
    return new Supplier<>() {
      private long @Nullable [] row = rows.next();
      private boolean capturingGraph;

      @Override
      public @Nullable Launch get() {
        long[] first = row;
        if (first == null) {
          return null;
        }
        boolean ambiguous = false;
        boolean startsWork = false;
        // A runtime call and the driver call inside it share an id; the outer one sorts first.
        for (; row != null && row[KEY] == first[KEY]; row = rows.next()) {
          ambiguous |= row[PROCESS] != first[PROCESS];
          startsWork |= row[ROLE] == LAUNCH;
          capturingGraph =
              row[ROLE] == BEGIN_CAPTURE || (capturingGraph && row[ROLE] != END_CAPTURE);
        }
        return new Launch(
            first[KEY],
            first[START],
            first[LENGTH],
            first[NAME],
            first[OPERATOR],
            first[INPUT_DIMS],
            ambiguous,
            startsWork && !capturingGraph);
      }
    };
  }

  private void joinOperators() {
    RowSorter.Cursor byExternalId = calls.sorted();
    RowSorter.Cursor candidates = operators.sorted();
    long[] operator = candidates.next();
    for (long[] call = byExternalId.next(); call != null; call = byExternalId.next()) {
      while (operator != null && operator[KEY] < call[KEY]) {
        operator = candidates.next();
      }
      long name = Names.NONE;
      long inputDims = Names.NONE;
      if (operator != null && made(operator, call)) {
        name = operator[NAME];
        inputDims = operator[OPERATOR_DIMS];
      }
      joined.add(
          call[CORRELATION],
          call[START],
          call[LENGTH],
          call[NAME],
          call[PROCESS],
          call[ROLE],
          name,
          inputDims);
    }
  }

  /** Some PyTorch versions give a call its correlation id as external id, so times must agree. */
  private static boolean made(long[] operator, long[] call) {
    return operator[KEY] == call[KEY]
        && operator[START] <= call[START]
        && call[START] <= operator[START] + operator[LENGTH];
  }

  private static int roleOf(String name) {
    if (name.contains("StreamBeginCapture")) {
      return BEGIN_CAPTURE;
    } else if (name.contains("StreamEndCapture")) {
      return END_CAPTURE;
    }
    return STARTS_WORK.matcher(name).find() ? LAUNCH : OTHER;
  }
}
