package dev.stepline.connectors.simulation;

import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.GpuOp;
import dev.stepline.schemas.Text;
import dev.stepline.schemas.WorkRows;
import dev.stepline.schemas.Workloads;
import dev.stepline.schemas.avro.RunRecord;
import dev.stepline.schemas.avro.StepTimeline;
import dev.stepline.schemas.avro.TimelineEntry;
import dev.stepline.schemas.avro.TimelinePart;
import dev.stepline.schemas.avro.TimelineRecord;
import dev.stepline.schemas.avro.WorkChunk;
import java.util.Collections;
import java.util.HashMap;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * A simulator's durations beside a run's measured ones. It is given the run's timeline, and then
 * {@link #finish}. The contract has no ranks, so the durations are of the timeline's first rank.
 */
public final class Simulation implements Consumer<TimelineRecord> {
  private static final int MOST_LABELS = 16;

  private final SimDurations durations;
  private final Map<Long, Coverage> byStep = new HashMap<>();
  private final Map<String, Long> kernelsByLabel = new TreeMap<>();
  private int rank = -1;
  private @Nullable String otherKernel;

  /**
   * Of one step or of many. Simulated time is comparable with the covered kernels' measured time.
   */
  public static final class Coverage {
    private long kernels;
    private long kernelNs;
    private long coveredKernels;
    private long coveredNs;
    private double simulatedNs;

    public long kernels() {
      return kernels;
    }

    public long kernelNs() {
      return kernelNs;
    }

    public long coveredKernels() {
      return coveredKernels;
    }

    /** Null when no kernel is covered. */
    public @Nullable Long coveredNs() {
      return coveredKernels == 0 ? null : coveredNs;
    }

    /** Null when no kernel is covered. */
    public @Nullable Long simulatedNs() {
      return coveredKernels == 0 ? null : Math.round(simulatedNs);
    }

    public void add(Coverage other) {
      kernels += other.kernels;
      kernelNs += other.kernelNs;
      coveredKernels += other.coveredKernels;
      coveredNs += other.coveredNs;
      simulatedNs += other.simulatedNs;
    }
  }

  public Simulation(SimDurations durations) {
    this.durations = durations;
  }

  /** For looking up single kernels. */
  public SimDurations durations() {
    return durations;
  }

  /** Null for another rank's step, or one with no GPU work on record. */
  public @Nullable Coverage of(StepTimeline step) {
    return step.getRank() == rank ? byStep.get(step.getMark().getStep()) : null;
  }

  /** How many kernels have each kind of label, such as {@code exact} or {@code interp}. */
  public Map<String, Long> kernelsByLabel() {
    return kernelsByLabel;
  }

  @Override
  public void accept(TimelineRecord record) {
    if (record.getBody() instanceof TimelinePart part) {
      for (TimelineEntry entry : part.getEntries()) {
        if (entry.getValue() instanceof StepTimeline step && rank < 0) {
          rank = step.getRank();
        } else if (entry.getValue() instanceof WorkChunk chunk
            && chunk.getStep() != null
            && chunk.getRank() == rank) {
          add(chunk.getStep(), new WorkRows(chunk.getWork()));
        }
      }
    }
  }

  private void add(long step, WorkRows rows) {
    Coverage coverage = byStep.computeIfAbsent(step, unused -> new Coverage());
    for (int row = 0; row < rows.size(); row++) {
      if (rows.kind(row) != GpuOp.Kind.KERNEL) {
        continue;
      }
      long seq = coverage.kernels++;
      coverage.kernelNs += rows.durationNs(row);
      SimulatedKernel kernel = durations.of(step, seq);
      // A kernel with no measured time has nothing to be compared with.
      if (kernel != null && rows.timed(row)) {
        coverage.coveredKernels++;
        coverage.coveredNs += rows.durationNs(row);
        coverage.simulatedNs += kernel.durationNs();
        countLabel(kernel.label());
        if (otherKernel == null && differ(kernel.name(), rows.name(row))) {
          otherKernel =
              "step "
                  + step
                  + ", seq "
                  + seq
                  + " is another kernel in the run: "
                  + Text.shorten(rows.name(row), 80);
        }
      }
    }
  }

  /** Only two mangled names can be compared. */
  private static boolean differ(@Nullable String simulated, String measured) {
    return simulated != null
        && simulated.startsWith("_Z")
        && measured.startsWith("_Z")
        && !simulated.startsWith(measured);
  }

  private void countLabel(@Nullable String label) {
    String kind = label == null ? "unlabelled" : label.split(":", 2)[0];
    boolean fits = kernelsByLabel.size() < MOST_LABELS || kernelsByLabel.containsKey(kind);
    kernelsByLabel.merge(fits ? kind : "other", 1L, Long::sum);
  }

  /** Fails if a record names a kernel that the run does not have. */
  public void finish(RunRecord run) {
    durations
        .steps()
        .forEach(
            (step, records) -> {
              Coverage coverage = byStep.get(step);
              long seq = Collections.max(records.kernels().keySet());
              if (coverage == null
                  || seq >= coverage.kernels
                  || Workloads.placeOf(run, step).repeat() != records.repeat()) {
                throw refusal(
                    "the run has no kernel at repeat "
                        + records.repeat()
                        + ", step "
                        + step
                        + ", seq "
                        + seq);
              }
            });
    long most = byStep.values().stream().mapToLong(Coverage::kernels).max().orElse(0);
    for (long seq : durations.seqsOfEveryStep()) {
      if (seq >= most) {
        throw refusal("no step of the run has a kernel with seq " + seq);
      }
    }
    if (otherKernel != null) {
      throw refusal(otherKernel);
    }
  }

  private BadInputException refusal(String why) {
    return new BadInputException(
        durations.location() + ": " + why + "; is it the simulation of another run?");
  }
}
