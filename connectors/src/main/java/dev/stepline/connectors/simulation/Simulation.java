package dev.stepline.connectors.simulation;

import dev.stepline.connectors.folder.RunFolder;
import dev.stepline.connectors.folder.TimelineBlocks;
import dev.stepline.connectors.storage.Storage;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.GpuOp;
import dev.stepline.schemas.Shapes;
import dev.stepline.schemas.Text;
import dev.stepline.schemas.WorkRows;
import dev.stepline.schemas.Workloads;
import dev.stepline.schemas.avro.RunRecord;
import dev.stepline.schemas.avro.Seal;
import dev.stepline.schemas.avro.StepTimeline;
import dev.stepline.schemas.avro.TimelineEntry;
import dev.stepline.schemas.avro.TimelinePart;
import dev.stepline.schemas.avro.TimelineRecord;
import dev.stepline.schemas.avro.WorkChunk;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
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
  private static final int MOST_NAMES = 20_000;

  private final SimDurations durations;
  private final Map<Long, Coverage> byStep = new TreeMap<>();
  private final Map<Long, String> kindsByStep = new HashMap<>();
  private final Map<String, Coverage> byKind = new LinkedHashMap<>();
  private final Map<String, Coverage> byName = new TreeMap<>();
  private final Map<String, Long> kernelsByLabel = new TreeMap<>();
  private int rank = -1;
  private final Map<Names, String> firstPlaces = new LinkedHashMap<>();
  private @Nullable RunRecord run;

  private record Names(String simulated, String measured) {}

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

    private void add(long measuredNs, @Nullable SimulatedKernel kernel) {
      kernels++;
      kernelNs += measuredNs;
      if (kernel != null) {
        coveredKernels++;
        coveredNs += measuredNs;
        simulatedNs += kernel.durationNs();
      }
    }

    void add(Coverage other) {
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

  /** That of a stored run; null when its folder has none. */
  public static @Nullable Simulation at(Storage folder) {
    SimDurations durations = SimDurations.at(folder);
    if (durations == null) {
      return null;
    }
    Simulation simulation = new Simulation(durations);
    TimelineBlocks file = TimelineBlocks.of(folder);
    file.read(0, file.sizeBytes(), (record, offset) -> simulation.accept(record));
    if (simulation.run == null) {
      throw new BadInputException(folder.locationOf(RunFolder.TIMELINE) + ": it is cut off");
    }
    simulation.finish(simulation.run);
    return simulation;
  }

  /** A sentence for the user, when the simulation says that it was made for another run. */
  public @Nullable String doubt() {
    String madeFor = durations.runName();
    return madeFor == null || run == null || madeFor.equals(run.getName())
        ? null
        : SimDurations.FILE
            + " was made for a run of another name: "
            + Text.shorten(madeFor, 200)
            + ".";
  }

  public Map<String, Coverage> byKind() {
    return byKind;
  }

  Map<Long, Coverage> byStep() {
    return byStep;
  }

  int rank() {
    return rank;
  }

  /** Kernels by name, those with the most measured time covered first. */
  List<Map.Entry<String, Coverage>> longestCovered(int most) {
    return byName.entrySet().stream()
        .filter(name -> name.getValue().coveredKernels > 0)
        .sorted(Comparator.comparingLong(name -> -name.getValue().coveredNs))
        .limit(most)
        .toList();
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
    if (record.getBody() instanceof Seal seal) {
      run = seal.getRun();
    } else if (record.getBody() instanceof TimelinePart part) {
      for (TimelineEntry entry : part.getEntries()) {
        if (entry.getValue() instanceof StepTimeline step && (rank < 0 || rank == step.getRank())) {
          rank = step.getRank();
          kindsByStep.put(step.getMark().getStep(), Shapes.kind(step.getMark().getShape()));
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
      long seq = coverage.kernels;
      // A kernel with no measured time has nothing to be compared with.
      SimulatedKernel kernel = rows.timed(row) ? durations.of(step, seq) : null;
      coverage.add(rows.durationNs(row), kernel);
      if (byName.size() < MOST_NAMES || byName.containsKey(rows.name(row))) {
        byName
            .computeIfAbsent(rows.name(row), unused -> new Coverage())
            .add(rows.durationNs(row), kernel);
      }
      if (kernel != null) {
        countLabel(kernel.label());
        if (kernel.name() != null && firstPlaces.size() < MOST_NAMES) {
          firstPlaces.computeIfAbsent(
              new Names(kernel.name(), rows.name(row)), unused -> "step " + step + ", seq " + seq);
        }
      }
    }
  }

  /** Only two mangled names can be compared. A measured one may have been cut. */
  private void requireSameKernels(RunRecord measured) {
    Map<String, String> mangled =
        measured.getWorkload() == null
            ? Map.of()
            : Workloads.unpack(measured.getWorkload()).getMangledNames();
    firstPlaces.forEach(
        (names, place) -> {
          String own = mangled.getOrDefault(names.measured(), names.measured());
          if (own.startsWith("_Z")
              && names.simulated().startsWith("_Z")
              && !names.simulated().startsWith(own)) {
            throw refusal(
                place + " is another kernel in the run: " + Text.shorten(names.measured(), 80));
          }
        });
  }

  private void countLabel(@Nullable String label) {
    String kind = label == null ? "unlabelled" : label.split(":", 2)[0];
    boolean fits = kernelsByLabel.size() < MOST_LABELS || kernelsByLabel.containsKey(kind);
    kernelsByLabel.merge(fits ? kind : "other", 1L, Long::sum);
  }

  /** Fails if a record names a kernel that the run does not have. */
  public void finish(RunRecord measured) {
    run = measured;
    byStep.forEach(
        (step, coverage) ->
            byKind
                .computeIfAbsent(
                    kindsByStep.getOrDefault(step, "unknown"), unused -> new Coverage())
                .add(coverage));
    durations
        .steps()
        .forEach(
            (step, records) -> {
              Coverage coverage = byStep.get(step);
              long seq = Collections.max(records.kernels().keySet());
              if (coverage == null
                  || seq >= coverage.kernels
                  || Workloads.placeOf(measured, step).repeat() != records.repeat()) {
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
    requireSameKernels(measured);
  }

  private BadInputException refusal(String why) {
    return new BadInputException(
        durations.location() + ": " + why + "; is it the simulation of another run?");
  }
}
