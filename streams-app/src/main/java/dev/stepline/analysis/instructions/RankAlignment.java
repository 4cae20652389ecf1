package dev.stepline.analysis.instructions;

import static java.util.Objects.requireNonNull;

import dev.stepline.analysis.intake.InstructionInbox;
import dev.stepline.analysis.state.RunMemory;
import dev.stepline.analysis.state.StoredQueue;
import dev.stepline.schemas.Batches;
import dev.stepline.schemas.GpuOp;
import dev.stepline.schemas.LongColumn;
import dev.stepline.schemas.Text;
import dev.stepline.schemas.WorkRows;
import dev.stepline.schemas.avro.AlignedStep;
import dev.stepline.schemas.avro.StepTimeline;
import dev.stepline.schemas.avro.TimedKernel;
import dev.stepline.schemas.avro.TraceState;
import dev.stepline.schemas.avro.TracedKernel;
import dev.stepline.schemas.avro.TracedStep;
import dev.stepline.schemas.avro.UnmatchedKernel;
import dev.stepline.schemas.avro.WorkChunk;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.Set;
import java.util.TreeMap;
import java.util.stream.Collectors;
import org.apache.avro.specific.SpecificRecord;
import org.jspecify.annotations.Nullable;

/** One instruction stream and its rank's timed kernels, which are lined up when the run ends. */
public final class RankAlignment {
  /** With no step records, a long timed run and a short trace would list all of the former. */
  private static final int MOST_LISTED_WITHOUT_STEPS = 1000;

  private final int rank;
  private final boolean timed;
  private final InstructionInbox inbox;
  private final StoredQueue<TimedKernel> kernels;
  private final TimeShares shares;
  private final Twins twins = new Twins();
  private @Nullable Set<Long> tracedSteps;

  /** Within the step that is being published, whose chunks all come at once. */
  private int nextSeq;

  /** Timed says whether the run has steps or kernels of that rank. */
  public RankAlignment(RunMemory memory, int rank, boolean timed, InstructionInbox inbox) {
    RunMemory own = memory.within("alignment/" + rank);
    this.rank = rank;
    this.timed = timed;
    this.inbox = inbox;
    this.kernels = own.queue("kernels", TimedKernel.class);
    this.shares = new TimeShares(own);
  }

  /** Only then is it known which steps' kernels to keep. */
  public boolean isReady() {
    return inbox.hasEnded();
  }

  public void observe(StepTimeline step) {
    shares.add(step);
    nextSeq = 0;
  }

  public void observe(WorkChunk chunk, WorkRows rows) {
    if (tracedSteps == null) {
      tracedSteps = inbox.steps().stream().map(TracedStep::getStep).collect(Collectors.toSet());
    }
    Long step = chunk.getStep();
    boolean wanted = tracedSteps.isEmpty() || tracedSteps.contains(step);
    LongColumn.Reader changesNs = new LongColumn.Reader(chunk.getDurationChangeNs());
    for (int row = 0; row < rows.size(); row++) {
      long changeNs = changesNs.next();
      if (rows.kind(row) == GpuOp.Kind.KERNEL) {
        GpuOp op = rows.op(row);
        TimedKernel kernel =
            new TimedKernel(
                step,
                step == null ? 0 : nextSeq++,
                op.name(),
                op.geometry(),
                op.launchNs(),
                op.timed() ? Long.valueOf(op.durationNs()) : null);
        shares.add(kernel, op.durationNs() + changeNs);
        if (wanted && kernels.size() <= Batches.MOST_TRACED_LAUNCHES) {
          kernels.add(kernel);
        }
      }
    }
  }

  /**
   * Gives the entries for the timeline: traced kernels in order, and what is known of each step.
   */
  public List<SpecificRecord> finish() {
    List<SpecificRecord> entries = new ArrayList<>();
    List<TracedKernel> launches =
        inbox.launches().stream()
            .map(
                launch ->
                    TracedKernel.newBuilder(launch)
                        .setRank(timed ? Integer.valueOf(rank) : null)
                        .build())
            .toList();
    List<TracedStep> steps = inbox.steps();
    if (steps.isEmpty()) {
      alignWhole(launches, entries);
    } else {
      alignSteps(launches, steps, entries);
    }
    return entries;
  }

  private void alignWhole(List<TracedKernel> launches, List<SpecificRecord> entries) {
    List<TimedKernel> all = new ArrayList<>();
    int outsideSteps = 0;
    for (TimedKernel kernel :
        kernels.readAll().stream()
            .sorted(Comparator.comparing(TimedKernel::getLaunchNs))
            .toList()) {
      all.add(
          kernel.getStep() != null
              ? kernel
              : TimedKernel.newBuilder(kernel).setSeq(outsideSteps++).build());
    }
    List<UnmatchedKernel> left = align(null, launches, all, entries);
    int listed = 0;
    for (TracedKernel launch : launches) {
      if (isTraced(launch)
          || (!all.isEmpty() && launch.getTwin() == null && listed++ < MOST_LISTED_WITHOUT_STEPS)) {
        entries.add(launch);
      }
    }
    left.stream().limit(MOST_LISTED_WITHOUT_STEPS).forEach(entries::add);
  }

  private void alignSteps(
      List<TracedKernel> launches, List<TracedStep> steps, List<SpecificRecord> entries) {
    Map<Long, List<TimedKernel>> timedByStep =
        kernels.readAll().stream()
            .collect(Collectors.groupingBy(kernel -> requireNonNull(kernel.getStep())));
    NavigableMap<Long, TracedKernel> byId = new TreeMap<>();
    launches.forEach(launch -> byId.put(launch.getLaunch().getKernelId(), launch));
    for (TracedStep step : steps) {
      List<TracedKernel> own =
          List.copyOf(byId.subMap(step.getFirstKernelId(), step.getEndKernelId()).values());
      own.forEach(launch -> launch.setStep(step.getStep()));
      entries.addAll(
          align(step.getStep(), own, timedByStep.getOrDefault(step.getStep(), List.of()), entries));
    }
    for (TracedKernel launch : launches) {
      if (launch.getStep() == null) {
        launch.setMismatch("it is in none of the traced steps");
      }
      if (launch.getStep() != null || isTraced(launch)) {
        entries.add(launch);
      }
    }
  }

  private List<UnmatchedKernel> align(
      @Nullable Long step,
      List<TracedKernel> launches,
      List<TimedKernel> candidates,
      List<SpecificRecord> entries) {
    String obstacle = obstacle(candidates);
    List<UnmatchedKernel> left =
        obstacle == null ? twins.pair(rank, launches, candidates) : List.of();
    int matched = 0;
    for (TracedKernel launch : launches) {
      TimedKernel twin = launch.getTwin();
      if (twin != null) {
        matched++;
        launch.setTimeShare(shares.of(twin));
      } else if (obstacle != null) {
        launch.setMismatch(obstacle);
      }
    }
    if (timed) {
      entries.add(new AlignedStep(rank, step, launches.size(), candidates.size(), matched));
    }
    return left;
  }

  private @Nullable String obstacle(List<TimedKernel> candidates) {
    if (!timed) {
      return "no timed run goes with it";
    } else if (kernels.size() > Batches.MOST_TRACED_LAUNCHES) {
      return "over "
          + Text.number(Batches.MOST_TRACED_LAUNCHES)
          + " timed kernels would have to be lined up";
    }
    return candidates.isEmpty() ? "the timed run has no kernels there" : null;
  }

  private static boolean isTraced(TracedKernel launch) {
    return launch.getLaunch().getState() != TraceState.UNTRACED;
  }
}
