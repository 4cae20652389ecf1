package dev.stepline.producers.profile;

import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.Text;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;
import java.util.function.BiConsumer;
import java.util.function.Function;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** The steps of one repeat that are traced, in order, each with its reason. */
public record TracePlan(int repeat, List<Pick> picks, List<String> notes) {
  private static final int MOST_LISTED = 8;

  /**
   * One step to trace.
   *
   * @param kernels how many its timed twin has; null when it has none
   * @param represents the steps of the repeat that it stands for, itself included
   */
  public record Pick(
      MarkedStep step, @Nullable Integer kernels, List<Integer> represents, String reason) {}

  /**
   * Chooses among the steps that a timed stage ran.
   *
   * @param sequences by global step, for those that were captured
   */
  public static TracePlan of(
      TraceChoice choice, int repeat, StageRecords timed, Map<Long, LaunchSequence> sequences) {
    List<MarkedStep> steps = timed.ofRepeat(repeat);
    List<String> notes = new ArrayList<>();
    List<Pick> picks = new ArrayList<>();
    BiConsumer<MarkedStep, String> pick =
        (step, reason) -> {
          LaunchSequence twin = sequences.get(step.step());
          Integer kernels = twin == null ? null : twin.kernels();
          picks.add(new Pick(step, kernels, List.of(step.stepInRepeat()), reason));
        };
    switch (choice.rule()) {
      case NAMES, SIZES -> {
        Function<LaunchSequence, String> key =
            choice.rule() == TraceChoice.Rule.NAMES ? LaunchSequence::names : LaunchSequence::sizes;
        picks.addAll(bySequence(steps, sequences, key, notes));
      }
      case CONTEXTS -> byContext(steps, choice.numbers(), pick, notes);
      case LISTED -> choice.numbers().forEach(n -> pick.accept(at(steps, n, repeat), "asked for"));
      case ALL -> steps.forEach(step -> pick.accept(step, "all were asked for"));
    }
    if (picks.isEmpty()) {
      throw new BadInputException(
          "--trace-steps " + choice.text() + " finds no step to trace in repeat " + repeat);
    }
    picks.sort(Comparator.comparingLong(one -> one.step().step()));
    return new TracePlan(repeat, List.copyOf(picks), List.copyOf(notes));
  }

  public List<Integer> steps() {
    return picks.stream().map(pick -> pick.step().stepInRepeat()).toList();
  }

  private static MarkedStep at(List<MarkedStep> steps, int number, int repeat) {
    if (number >= steps.size()) {
      throw new BadInputException(
          "there is no step "
              + number
              + " to trace: repeat "
              + repeat
              + " has "
              + Text.count(steps.size(), "step")
              + ", counted from 0");
    }
    return steps.get(number);
  }

  private static void byContext(
      List<MarkedStep> steps,
      List<Integer> lengths,
      BiConsumer<MarkedStep, String> pick,
      List<String> notes) {
    Set<Long> left = new TreeSet<>(lengths.stream().map(Integer::longValue).toList());
    for (MarkedStep step : steps) {
      Long tokens = step.contextTokens();
      if (List.of("prefill", "mixed").contains(step.kind())) {
        pick.accept(step, "it prefills");
      } else if (tokens != null && left.remove(tokens)) {
        pick.accept(step, "it decodes at a context of " + tokens + " tokens");
      }
    }
    if (!left.isEmpty()) {
      notes.add("No step decodes at these context lengths, so none is traced: " + left + ".");
    }
  }

  /** A step has one sequence, so one step for each is the fewest there can be. */
  private static List<Pick> bySequence(
      List<MarkedStep> steps,
      Map<Long, LaunchSequence> sequences,
      Function<LaunchSequence, String> key,
      List<String> notes) {
    Map<String, List<Timed>> groups = new LinkedHashMap<>();
    for (MarkedStep step : steps) {
      LaunchSequence sequence = sequences.get(step.step());
      if (sequence != null && sequence.kernels() > 0) {
        groups
            .computeIfAbsent(key.apply(sequence), unused -> new ArrayList<>())
            .add(new Timed(step, sequence));
      }
    }
    long elsewhere =
        sequences.values().stream()
            .filter(sequence -> sequence.kernels() > 0)
            .map(key)
            .distinct()
            .filter(Predicate.not(groups::containsKey))
            .count();
    if (elsewhere > 0) {
      notes.add(
          "Other repeats have "
              + Text.count(elsewhere, "kernel sequence")
              + " that the traced repeat lacks; --trace-repeat chooses another.");
    }
    return groups.values().stream().map(TracePlan::representative).toList();
  }

  private record Timed(MarkedStep step, LaunchSequence sequence) {}

  /** The middle one of those with the commonest launch sizes, or of all where none recur. */
  private static Pick representative(List<Timed> group) {
    Map<String, List<Timed>> bySize =
        group.stream()
            .collect(
                Collectors.groupingBy(
                    one -> one.sequence().sizes(), LinkedHashMap::new, Collectors.toList()));
    List<Timed> commonest = Collections.max(bySize.values(), Comparator.comparingInt(List::size));
    List<Timed> among = commonest.size() == 1 ? group : commonest;
    Timed chosen = among.get((among.size() - 1) / 2);
    List<Integer> members = group.stream().map(one -> one.step().stepInRepeat()).toList();
    String reason = "no other step has its kernels";
    if (group.size() > 1) {
      reason = "steps " + ranges(members) + " share its kernels";
      if (bySize.size() > 1) {
        reason += ", in " + bySize.size() + " sets of launch sizes";
      }
      reason +=
          among.size() == group.size()
              ? "; it is the middle one"
              : "; it has the commonest, as do " + (among.size() - 1) + " more";
    }
    return new Pick(chosen.step(), chosen.sequence().kernels(), members, reason);
  }

  /** Such as {@code 1-5, 9}. */
  private static String ranges(List<Integer> sorted) {
    List<String> parts = new ArrayList<>();
    int start = 0;
    for (int i = 1; i <= sorted.size(); i++) {
      if (i == sorted.size() || sorted.get(i) > sorted.get(i - 1) + 1) {
        parts.add(sorted.get(start) + (start == i - 1 ? "" : "-" + sorted.get(i - 1)));
        start = i;
      }
    }
    return String.join(", ", parts.subList(0, Math.min(parts.size(), MOST_LISTED)))
        + (parts.size() > MOST_LISTED ? " and more" : "");
  }
}
