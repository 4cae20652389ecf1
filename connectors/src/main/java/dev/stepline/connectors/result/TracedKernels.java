package dev.stepline.connectors.result;

import dev.stepline.schemas.InstructionSums;
import dev.stepline.schemas.Text;
import dev.stepline.schemas.avro.AlignedStep;
import dev.stepline.schemas.avro.InstructionCounts;
import dev.stepline.schemas.avro.TimedKernel;
import dev.stepline.schemas.avro.TraceState;
import dev.stepline.schemas.avro.TracedKernel;
import dev.stepline.schemas.avro.UnmatchedKernel;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * A run's traced launches, and how they line up with its timed kernels.
 *
 * @param unmatched the timed kernels of traced steps that have no traced twin
 */
public record TracedKernels(
    List<TracedKernel> launches, List<UnmatchedKernel> unmatched, List<AlignedStep> steps) {
  private static final int MOST_NAMED = 3;

  static TracedKernels collecting() {
    return new TracedKernels(new ArrayList<>(), new ArrayList<>(), new ArrayList<>());
  }

  /** Other kinds of timeline entry are ignored. */
  void add(Object entry) {
    if (entry instanceof TracedKernel launch) {
      launches.add(launch);
    } else if (entry instanceof UnmatchedKernel kernel) {
      unmatched.add(kernel);
    } else if (entry instanceof AlignedStep step) {
      steps.add(step);
    }
  }

  /** The rank of an entry of these kinds, if it has one. */
  static @Nullable Integer rankOf(Object entry) {
    if (entry instanceof UnmatchedKernel kernel) {
      return kernel.getRank();
    } else if (entry instanceof AlignedStep step) {
      return step.getRank();
    }
    return entry instanceof TracedKernel launch ? launch.getRank() : null;
  }

  /** Warp instructions, without those of cut kernels. */
  public long instructions() {
    return launches.stream()
        .flatMap(launch -> Stream.ofNullable(launch.getCounts()))
        .mapToLong(InstructionCounts::getInstructions)
        .sum();
  }

  /** One for each rank, name and geometry; the largest share of time first. */
  public List<InstructionSums> kernels() {
    return InstructionSums.by(launches, InstructionSums::shapeOf);
  }

  public List<TracedKernel> inState(TraceState state) {
    return launches.stream().filter(launch -> launch.getLaunch().getState() == state).toList();
  }

  /** The launches that have no twin. Empty when there is no timed run to look in. */
  public List<TracedKernel> withoutTwin() {
    return launches.stream()
        .filter(launch -> launch.getRank() != null && launch.getTwin() == null)
        .toList();
  }

  /** How many have none. Of a long run with no step records, not all of them are listed. */
  public long timedWithoutTwin() {
    return steps.stream().mapToLong(step -> step.getTimed() - step.getMatched()).sum();
  }

  /** The tracer's mangled name for each timed name that goes with exactly one. */
  public Map<String, String> mangledNames() {
    Map<String, String> names = new HashMap<>();
    for (TracedKernel launch : launches) {
      TimedKernel twin = launch.getTwin();
      if (twin != null) {
        names.merge(
            twin.getName(),
            launch.getLaunch().getName(),
            (one, other) -> one.equals(other) ? one : "");
      }
    }
    names
        .entrySet()
        .removeIf(
            name -> !name.getValue().startsWith("_Z") || name.getValue().equals(name.getKey()));
    return names;
  }

  List<String> notices() {
    List<String> notices = new ArrayList<>();
    List<TracedKernel> cut = inState(TraceState.CUT);
    List<TracedKernel> unsure = inState(TraceState.UNSURE);
    if (!cut.isEmpty()) {
      notices.add("Cut short, and so left out of the instruction figures: " + listed(cut) + ".");
    }
    if (!unsure.isEmpty()) {
      notices.add("Counted, though perhaps cut short: " + listed(unsure) + ".");
    }
    long tracedAlone =
        Math.max(
            withoutTwin().size(),
            steps.stream().mapToLong(step -> step.getTraced() - step.getMatched()).sum());
    if (tracedAlone + timedWithoutTwin() > 0) {
      notices.add(
          "The traced and the timed run differ: "
              + Text.count(tracedAlone, "traced kernel")
              + " and "
              + Text.count(timedWithoutTwin(), "timed kernel")
              + " have no twin. stepline instructions lists "
              + (tracedAlone + timedWithoutTwin() > withoutTwin().size() + unmatched.size()
                  ? "the first of them."
                  : "them."));
    }
    return notices;
  }

  private static String listed(List<TracedKernel> some) {
    return some.stream()
            .limit(MOST_NAMED)
            .map(TracedKernel::getLaunch)
            .map(
                launch ->
                    "kernel "
                        + launch.getKernelId()
                        + " "
                        + Text.shorten(launch.getName(), 60)
                        + " in "
                        + launch.getFile()
                        + " ("
                        + launch.getReason()
                        + ")")
            .collect(Collectors.joining("; "))
        + (some.size() > MOST_NAMED
            ? "; and " + Text.number(some.size() - MOST_NAMED) + " more"
            : "");
  }
}
