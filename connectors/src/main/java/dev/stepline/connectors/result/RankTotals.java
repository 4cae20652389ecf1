package dev.stepline.connectors.result;

import dev.stepline.schemas.IntervalUnion;
import dev.stepline.schemas.WorkRows;
import org.jspecify.annotations.Nullable;

/** All of one rank's GPU work, whether or not a step owns it. */
public final class RankTotals {
  private final int rank;
  private final IntervalUnion busy = new IntervalUnion();
  private long kernels;
  private long kernelNs;
  private long unattributedKernels;
  private long unattributedKernelNs;
  private long untimedKernels;
  private long copies;
  private long copyNs;
  private long memsets;
  private long graphs;

  RankTotals(int rank) {
    this.rank = rank;
  }

  void add(WorkRows rows, boolean attributed) {
    for (int row = 0; row < rows.size(); row++) {
      busy.add(rows.startNs(row), rows.endNs(row));
      switch (rows.kind(row)) {
        case KERNEL -> addKernel(rows, row, attributed);
        case COPY -> {
          copies++;
          copyNs += rows.durationNs(row);
        }
        case MEMSET -> memsets++;
        case GRAPH -> graphs++;
        case MISSING -> {}
      }
    }
  }

  private void addKernel(WorkRows rows, int row, boolean attributed) {
    kernels++;
    kernelNs += rows.durationNs(row);
    untimedKernels += rows.timed(row) ? 0 : 1;
    if (!attributed) {
      unattributedKernels++;
      unattributedKernelNs += rows.durationNs(row);
    }
  }

  public int rank() {
    return rank;
  }

  public long kernels() {
    return kernels;
  }

  public long kernelNs() {
    return kernelNs;
  }

  public long unattributedKernels() {
    return unattributedKernels;
  }

  public long unattributedKernelNs() {
    return unattributedKernelNs;
  }

  public long untimedKernels() {
    return untimedKernels;
  }

  public long copies() {
    return copies;
  }

  public long copyNs() {
    return copyNs;
  }

  public long memsets() {
    return memsets;
  }

  public long graphs() {
    return graphs;
  }

  public long busyNs() {
    return busy.totalNs();
  }

  /** When its first timed work started; null when it has none. */
  public @Nullable Long firstNs() {
    return busy.pieces() == 0 ? null : busy.startNs(0);
  }

  /** From the start of its first timed work to the end of its last. */
  public long spanNs() {
    return busy.pieces() == 0 ? 0 : busy.endNs(busy.pieces() - 1) - busy.startNs(0);
  }
}
