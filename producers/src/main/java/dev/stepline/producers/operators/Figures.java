package dev.stepline.producers.operators;

import static java.util.Objects.requireNonNullElse;

import dev.stepline.schemas.avro.OperatorRow;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/** The layout of an operator's sums as an array, in which each total follows its self figure. */
final class Figures {
  static final long UNKNOWN = Long.MIN_VALUE;

  static final int CALLS = 0;
  static final int SELF_CPU_NS = 1;
  static final int SELF_GPU_NS = 3;
  static final int SELF_CPU_BYTES = 5;
  static final int SELF_GPU_BYTES = 7;
  private static final int COUNT = 9;

  private Figures() {}

  /** Of one call, with nothing else known. */
  static long[] ofOneCall() {
    long[] figures = new long[COUNT];
    Arrays.fill(figures, UNKNOWN);
    figures[CALLS] = 1;
    return figures;
  }

  /** Adds to a self figure and to its total. */
  static void addOwn(long[] figures, int self, long amount) {
    figures[self] = sum(figures[self], amount);
    figures[self + 1] = sum(figures[self + 1], amount);
  }

  /** A call's time is no longer its caller's own, and the rest goes into the caller's totals. */
  static void addInner(long[] caller, long[] inner) {
    caller[SELF_CPU_NS] = Math.max(0, caller[SELF_CPU_NS] - inner[SELF_CPU_NS + 1]);
    for (int total = SELF_GPU_NS + 1; total < COUNT; total += 2) {
      caller[total] = sum(caller[total], inner[total]);
    }
  }

  static void addSelves(long[] into, long[] from) {
    for (int self = SELF_CPU_NS; self < COUNT; self += 2) {
      into[self] = sum(into[self], from[self]);
    }
  }

  static void addAll(long[] into, long[] from) {
    for (int i = 0; i < COUNT; i++) {
      into[i] = sum(into[i], from[i]);
    }
  }

  /** Total CPU and GPU time together, which no self time exceeds. */
  static long weightNs(long[] figures) {
    return sum(figures[SELF_CPU_NS + 1], figures[SELF_GPU_NS + 1]);
  }

  static long[] of(OperatorRow row) {
    return new long[] {
      row.getCalls(),
      requireNonNullElse(row.getSelfCpuNs(), UNKNOWN),
      requireNonNullElse(row.getCpuNs(), UNKNOWN),
      requireNonNullElse(row.getSelfGpuNs(), UNKNOWN),
      requireNonNullElse(row.getGpuNs(), UNKNOWN),
      requireNonNullElse(row.getSelfCpuBytes(), UNKNOWN),
      requireNonNullElse(row.getCpuBytes(), UNKNOWN),
      requireNonNullElse(row.getSelfGpuBytes(), UNKNOWN),
      requireNonNullElse(row.getGpuBytes(), UNKNOWN)
    };
  }

  static OperatorRow toRow(OperatorTable.Key key, long[] figures, boolean rest) {
    return new OperatorRow(
        key.name(),
        key.inputDims(),
        key.stack(),
        figures[CALLS],
        known(figures[SELF_CPU_NS]),
        known(figures[SELF_CPU_NS + 1]),
        known(figures[SELF_GPU_NS]),
        known(figures[SELF_GPU_NS + 1]),
        known(figures[SELF_CPU_BYTES]),
        known(figures[SELF_CPU_BYTES + 1]),
        known(figures[SELF_GPU_BYTES]),
        known(figures[SELF_GPU_BYTES + 1]),
        rest);
  }

  static @Nullable Long known(long figure) {
    return figure == UNKNOWN ? null : figure;
  }

  static long sum(long a, long b) {
    return a == UNKNOWN ? b : b == UNKNOWN ? a : a + b;
  }
}
