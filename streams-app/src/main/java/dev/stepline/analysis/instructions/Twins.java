package dev.stepline.analysis.instructions;

import static java.util.Objects.requireNonNullElse;

import dev.stepline.schemas.Geometry;
import dev.stepline.schemas.avro.TimedKernel;
import dev.stepline.schemas.avro.TracedKernel;
import dev.stepline.schemas.avro.TracedLaunch;
import dev.stepline.schemas.avro.UnmatchedKernel;
import java.util.BitSet;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.ToIntFunction;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** Pairs the traced launches of one step, or of a whole trace, with their timed kernels. */
final class Twins {
  private static final String AMBIGUOUS = "several equal kernels could be its twin";

  private final Map<String, KernelIdentity> identities = new HashMap<>();
  private final Map<List<String>, Boolean> sameByNames = new HashMap<>();

  /** Sets the twin or the mismatch of each launch, and gives the timed kernels that are left. */
  List<UnmatchedKernel> pair(int rank, List<TracedKernel> traced, List<TimedKernel> timed) {
    int[] partners = partnersOf(traced, timed);
    BitSet taken = new BitSet();
    IntStream.of(partners == null ? new int[0] : partners).filter(j -> j >= 0).forEach(taken::set);
    List<TimedKernel> left =
        IntStream.range(0, timed.size()).filter(j -> !taken.get(j)).mapToObj(timed::get).toList();
    Map<String, TimedKernel> leftByFunction = new HashMap<>();
    left.forEach(kernel -> leftByFunction.putIfAbsent(functionOf(kernel.getName()), kernel));
    Set<String> ambiguous = new HashSet<>();
    for (int i = 0; i < traced.size(); i++) {
      TracedKernel kernel = traced.get(i);
      TracedLaunch launch = kernel.getLaunch();
      if (partners == null) {
        kernel.setMismatch("the traced and the timed kernels differ too much to be lined up");
      } else if (partners[i] >= 0) {
        kernel.setTwin(timed.get(partners[i]));
      } else if (partners[i] == SequenceAlignment.AMBIGUOUS) {
        kernel.setMismatch(AMBIGUOUS);
        ambiguous.add(functionOf(launch.getName()));
      } else {
        kernel.setMismatch(whyAlone(launch, leftByFunction.get(functionOf(launch.getName()))));
      }
    }
    return left.stream()
        .map(
            kernel ->
                new UnmatchedKernel(
                    rank,
                    kernel,
                    ambiguous.contains(functionOf(kernel.getName()))
                        ? AMBIGUOUS
                        : "the tracer saw no such launch there"))
        .toList();
  }

  private String whyAlone(TracedLaunch launch, @Nullable TimedKernel namesake) {
    Geometry other =
        namesake == null || !isSame(launch.getName(), namesake.getName())
            ? null
            : Geometry.of(namesake.getGeometry());
    return other == null || other.text().equals(launch.getGeometry())
        ? "the timed run has no such kernel there"
        : "a timed kernel of that name has another grid or block: " + other.label();
  }

  private int @Nullable [] partnersOf(List<TracedKernel> traced, List<TimedKernel> timed) {
    // Numbers settle nearly every comparison. A size or a name that is unknown is 0, and fits any.
    Map<String, Integer> numbers = new HashMap<>(Map.of("", 0));
    ToIntFunction<@Nullable String> number =
        text -> numbers.computeIfAbsent(requireNonNullElse(text, ""), same -> numbers.size());
    List<TracedLaunch> launches = traced.stream().map(TracedKernel::getLaunch).toList();
    int[] tracedFunctions =
        launches.stream().mapToInt(each -> number.applyAsInt(functionOf(each.getName()))).toArray();
    int[] tracedSizes =
        launches.stream().mapToInt(each -> number.applyAsInt(each.getGeometry())).toArray();
    int[] timedFunctions =
        timed.stream().mapToInt(each -> number.applyAsInt(functionOf(each.getName()))).toArray();
    int[] timedSizes =
        timed.stream().mapToInt(each -> number.applyAsInt(each.getGeometry())).toArray();
    return SequenceAlignment.of(
        traced.size(),
        timed.size(),
        (i, j) ->
            (tracedSizes[i] == timedSizes[j] || tracedSizes[i] == 0 || timedSizes[j] == 0)
                && (tracedFunctions[i] == 0
                    || (tracedFunctions[i] == timedFunctions[j]
                        && isSame(launches.get(i).getName(), timed.get(j).getName()))));
  }

  private boolean isSame(String traced, String timed) {
    return sameByNames.computeIfAbsent(
        List.of(traced, timed), names -> identityOf(traced).isSameAs(identityOf(timed)));
  }

  private String functionOf(String name) {
    return identityOf(name).function();
  }

  private KernelIdentity identityOf(String name) {
    return identities.computeIfAbsent(name, KernelIdentity::new);
  }
}
