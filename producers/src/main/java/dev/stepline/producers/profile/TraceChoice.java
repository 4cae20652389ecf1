package dev.stepline.producers.profile;

import dev.stepline.schemas.BadInputException;
import java.util.List;
import java.util.regex.Pattern;
import java.util.stream.Collectors;

/**
 * Which steps of a repeat are traced.
 *
 * @param numbers steps for {@link Rule#LISTED}, and tokens for {@link Rule#CONTEXTS}
 */
public record TraceChoice(Rule rule, List<Integer> numbers) {
  public static final TraceChoice PLAN = new TraceChoice(Rule.NAMES, List.of());

  private static final Pattern NUMBERS = Pattern.compile("\\d{1,9}");
  private static final String CONTEXT = "context:";

  /** How they are chosen. */
  public enum Rule {
    /** One for each distinct sequence of kernel names. */
    NAMES,
    /** The same, but a launch of another size makes another sequence. */
    SIZES,
    /** Those that prefill, and the first to decode at each of these context lengths. */
    CONTEXTS,
    LISTED,
    ALL
  }

  public TraceChoice {
    numbers = numbers.stream().distinct().sorted().toList();
    if (numbers.isEmpty() == (rule == Rule.LISTED || rule == Rule.CONTEXTS)) {
      throw new BadInputException("numbers go with listed steps and with contexts, and only there");
    }
  }

  /** {@code plan}, {@code plan:sizes}, {@code all}, {@code 0,2,10} or {@code context:8,16}. */
  public static TraceChoice parse(String text) {
    return switch (text) {
      case "plan" -> PLAN;
      case "plan:sizes" -> new TraceChoice(Rule.SIZES, List.of());
      case "all" -> new TraceChoice(Rule.ALL, List.of());
      default -> {
        boolean contexts = text.startsWith(CONTEXT);
        List<String> items =
            List.of(text.substring(contexts ? CONTEXT.length() : 0).strip().split(" *, *", -1));
        if (!items.stream().allMatch(NUMBERS.asMatchPredicate())) {
          throw new BadInputException(
              "--trace-steps '"
                  + text
                  + "': give plan, plan:sizes, all, steps such as 0,2,10, or context:8,16");
        }
        yield new TraceChoice(
            contexts ? Rule.CONTEXTS : Rule.LISTED, items.stream().map(Integer::valueOf).toList());
      }
    };
  }

  public boolean needsKernels() {
    return rule == Rule.NAMES || rule == Rule.SIZES;
  }

  /** As {@link #parse} reads it. */
  public String text() {
    String listed = numbers.stream().map(String::valueOf).collect(Collectors.joining(","));
    return switch (rule) {
      case NAMES -> "plan";
      case SIZES -> "plan:sizes";
      case ALL -> "all";
      case CONTEXTS -> CONTEXT + listed;
      case LISTED -> listed;
    };
  }
}
