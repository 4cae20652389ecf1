package dev.stepline.analysis.diagnosis;

import dev.stepline.analysis.load.LoadFigures;
import dev.stepline.analysis.settings.Threshold;
import dev.stepline.schemas.RuleId;
import dev.stepline.schemas.Text;
import dev.stepline.schemas.avro.Severity;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.stream.Stream;

/**
 * How the time to the first token grows with the prompt; a warning when it grows 1.5 times faster.
 * It compares the most unlike two sizes that have five requests each, where the longer prompts are
 * at least twice the shorter and ran under no higher load.
 */
final class ContextCheck implements Check {
  private static final int FEWEST_REQUESTS = 5;
  private static final double LEAST_RATIO = 2;

  private record Pair(Tested.PromptSize shorter, Tested.PromptSize longer) {
    double ratio() {
      return longer.meanTokens() / shorter.meanTokens();
    }

    boolean isFair() {
      return ratio() >= LEAST_RATIO
          && shorter.firstTokenNs() > 0
          && (longer.load().getRatePerSecond() == null)
              == (shorter.load().getRatePerSecond() == null)
          && LoadFigures.levelOf(longer.load()) <= LoadFigures.levelOf(shorter.load());
    }

    boolean hasOneLoad() {
      return LoadFigures.levelOf(longer.load()) == LoadFigures.levelOf(shorter.load());
    }
  }

  @Override
  public RuleId id() {
    return RuleId.CONTEXT_SCALING;
  }

  @Override
  public CheckResult ofTest(Tested test) {
    List<Tested.PromptSize> sizes =
        test.promptSizes().stream().filter(size -> size.requests() >= FEWEST_REQUESTS).toList();
    List<Pair> pairs =
        sizes.stream()
            .flatMap(shorter -> sizes.stream().map(longer -> new Pair(shorter, longer)))
            .filter(Pair::isFair)
            .toList();
    if (pairs.isEmpty()) {
      return CheckResult.notChecked(
          "it needs uncached prompts of two sizes, one twice the other, as in the rag scenario");
    }
    return CheckResult.worstOf(
        Stream.of(
                Comparator.comparingDouble(Pair::ratio),
                Comparator.comparing(Pair::hasOneLoad).thenComparingDouble(Pair::ratio))
            .map(order -> judge(test, Collections.max(pairs, order))));
  }

  private static Draft judge(Tested test, Pair pair) {
    double growth = (double) pair.longer().firstTokenNs() / pair.shorter().firstTokenNs();
    boolean steep = growth > test.limit(Threshold.CONTEXT_FACTOR) * pair.ratio();
    return test.finding(
            steep ? Severity.WARNING : Severity.INFO,
            "Prompts of "
                + Draft.figure(pair.longer().meanTokens())
                + " tokens, "
                + Draft.figure(pair.ratio())
                + " times "
                + Draft.figure(pair.shorter().meanTokens())
                + ", take "
                + Draft.figure(growth)
                + " times as long to the first token"
                + (pair.hasOneLoad() ? "" : ", under a lighter load"))
        .sized(pair.ratio())
        .real("prompt_ratio", pair.ratio())
        .real("first_token_ratio", growth)
        .whole("shorter_p50_ns", pair.shorter().firstTokenNs())
        .whole("longer_p50_ns", pair.longer().firstTokenNs())
        .advise(
            steep
                ? "Attention or a full KV cache makes long prompts dearer by the token: send less context, or share it with prefix caching on. At the short prompts' pace they would take "
                    + Text.duration(Math.round(pair.shorter().firstTokenNs() * pair.ratio()))
                    + "."
                : "");
  }
}
