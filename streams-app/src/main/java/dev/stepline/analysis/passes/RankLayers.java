package dev.stepline.analysis.passes;

import static java.util.Objects.requireNonNull;

import dev.stepline.analysis.layers.LayerFinder;
import dev.stepline.analysis.layers.MainModel;
import dev.stepline.analysis.layers.ModelLayers;
import dev.stepline.analysis.reconcile.Robust;
import dev.stepline.schemas.Text;
import dev.stepline.schemas.avro.Certainty;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** One rank's passes, and its {@link MainModel}'s count of layers. */
public final class RankLayers {
  private static final int FEWEST_ALIKE = 3;
  private static final double STEADY_SHARE = 0.1;

  /** How a pass's wall stands to the median of the passes like it. */
  public enum State {
    /** The first pass, and slow ones straight after it. */
    COLD_START,
    STEADY,
    SLOW,
    FAST,
    /** Too few others run the same kernels on as many tokens. */
    UNMATCHED
  }

  private final int rank;
  private final List<ModelPass> passes;
  private final Map<Long, List<ModelPass>> alike;
  private final Map<Long, Double> mediansNs = new HashMap<>();
  private final List<State> states = new ArrayList<>();
  private final Set<ModelPass> kept;
  private final @Nullable Integer count;
  private final List<String> doubts = new ArrayList<>();
  private final Certainty certainty;

  RankLayers(
      int rank,
      PassCollector.RankPasses found,
      @Nullable ModelLayers config,
      LayerFinder.Overrides overrides) {
    this.rank = rank;
    this.passes =
        found.passes.stream().sorted(Comparator.comparingLong(ModelPass::startNs)).toList();
    this.kept = found.kept.keySet();
    this.alike = passes.stream().collect(Collectors.groupingBy(ModelPass::likeness));
    alike.forEach(
        (likeness, group) ->
            mediansNs.put(
                likeness,
                Robust.median(
                    group.stream().mapToDouble(pass -> (double) pass.wallNs()).toArray())));
    passes.forEach(pass -> states.add(stateOf(pass)));
    this.count =
        MainModel.countOf(
            passes.stream()
                .map(
                    pass ->
                        new MainModel.Weighed(
                            pass.layers(),
                            pass.layersKernelNs(),
                            pass.samples(),
                            pass.doubt() != null))
                .toList());
    Integer given = overrides.layers();
    String anchor = overrides.anchor();
    // A count that was asked for cannot confirm itself.
    boolean confirmed = config != null && given == null;
    if (count == null) {
      doubts.add(
          anchor == null
              ? "nothing in its kernels repeats as a transformer's layers do"
              : "no kernel that repeats in a pass has '"
                  + Text.shorten(anchor, 80)
                  + "' in its name; try with no anchor or profile");
    } else if (config != null && config.count() != count) {
      doubts.add(
          "the config has "
              + Text.count(config.count(), "layer")
              + ", and the trace "
              + count
              + hint(config.count(), count));
    } else if (given != null && !given.equals(count)) {
      doubts.add("--num-layers is " + given + ", and the trace has " + count);
    } else if (!confirmed) {
      addOwnDoubts(found.kernelNs);
    }
    this.certainty =
        !doubts.isEmpty()
            ? Certainty.UNSETTLED
            : confirmed ? Certainty.CONFIRMED : Certainty.LIKELY;
  }

  private State stateOf(ModelPass pass) {
    boolean leading = states.isEmpty() || states.get(states.size() - 1) == State.COLD_START;
    double ratio = pass.wallNs() / Math.max(1, requireNonNull(mediansNs.get(pass.likeness())));
    if (alike(pass) < FEWEST_ALIKE) {
      return states.isEmpty() && passes.size() > 1 ? State.COLD_START : State.UNMATCHED;
    } else if (ratio > 1 + STEADY_SHARE) {
      return leading ? State.COLD_START : State.SLOW;
    }
    return ratio < 1 - STEADY_SHARE ? State.FAST : State.STEADY;
  }

  private int alike(ModelPass pass) {
    return requireNonNull(alike.get(pass.likeness())).size();
  }

  private static String hint(int inConfig, int found) {
    if (found % inConfig == 0) {
      return ". If each pass is really several, give --num-layers " + inConfig;
    }
    return found < inConfig
        ? ". Is it another model's, or is this rank one stage of a pipeline?"
        : ". Is it another model's?";
  }

  private void addOwnDoubts(long rankKernelNs) {
    List<ModelPass> own = main().toList();
    if (own.stream().allMatch(pass -> pass.doubt() != null)) {
      doubts.add(requireNonNull(own.get(own.size() / 2).doubt()));
    }
    long inLayersNs = passes.stream().mapToLong(ModelPass::layersKernelNs).sum();
    if (inLayersNs < MainModel.LEAST_SHARE * rankKernelNs) {
      doubts.add(
          "the layers hold only "
              + Text.percent((double) inLayersNs / rankKernelNs)
              + " of the kernel time");
    }
  }

  private Stream<ModelPass> main() {
    return passes.stream().filter(pass -> count != null && pass.layers() == count);
  }

  public int rank() {
    return rank;
  }

  /** In time order, which gives their numbers. */
  public List<ModelPass> passes() {
    return passes;
  }

  public State state(int pass) {
    return states.get(pass);
  }

  /** Null when no layers were found. */
  public @Nullable Integer count() {
    return count;
  }

  public Certainty certainty() {
    return certainty;
  }

  /** Why the count is unsettled. */
  public List<String> doubts() {
    return doubts;
  }

  /** The pass of the commonest sort that is nearest to that sort's median, and no cold start. */
  public @Nullable Integer typicalPass() {
    Comparator<Integer> worstLast =
        Comparator.<Integer, Boolean>comparing(i -> passes.get(i).doubt() != null)
            .thenComparing(i -> passes.get(i).untimedKernels() > 0)
            .thenComparing(i -> states.get(i) == State.COLD_START)
            .thenComparing(i -> -alike(passes.get(i)))
            .thenComparing(i -> states.get(i) != State.STEADY)
            .thenComparing(i -> !kept.contains(passes.get(i)))
            .thenComparing(
                i ->
                    Math.abs(
                        passes.get(i).wallNs()
                            - requireNonNull(mediansNs.get(passes.get(i).likeness()))));
    return IntStream.range(0, passes.size())
        .filter(i -> count != null && passes.get(i).layers() == count)
        .boxed()
        .min(worstLast)
        .orElse(null);
  }

  /** The walls of the steady passes that are like this one. */
  public double[] steadyWallsNs(int pass) {
    return IntStream.range(0, passes.size())
        .filter(
            i ->
                states.get(i) == State.STEADY
                    && passes.get(i).likeness() == passes.get(pass).likeness())
        .mapToDouble(i -> (double) passes.get(i).wallNs())
        .toArray();
  }
}
