package dev.stepline.analysis.causes;

import dev.stepline.analysis.avro.Verdict;
import dev.stepline.schemas.Cause;
import dev.stepline.schemas.Text;
import dev.stepline.schemas.avro.Certainty;
import dev.stepline.schemas.avro.Evidence;
import java.util.List;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** Makes verdicts. */
public final class Verdicts {
  /** In evidence, it names the captured step that a verdict rests on. */
  public static final String CAPTURED_STEP = "captured_step";

  private Verdicts() {}

  public static Verdict of(
      Cause cause, Certainty certainty, String explanation, Evidence... evidence) {
    return new Verdict(
        cause.key(), certainty, explanation, List.of(), null, List.of(evidence), null);
  }

  public static Verdict unsettled(String explanation, Evidence... evidence) {
    return of(Cause.UNKNOWN, Certainty.UNSETTLED, explanation, evidence);
  }

  public static boolean blames(@Nullable Verdict verdict, Cause cause) {
    return verdict != null && verdict.getCause().equals(cause.key());
  }

  public static boolean findsAllKernelsSlow(Verdict verdict) {
    return verdict.getEvidence().stream()
        .anyMatch(each -> each.getName().equals(KernelDiagnosis.ALL_KERNELS));
  }

  public static boolean isSettled(@Nullable Verdict verdict) {
    return verdict != null && verdict.getCertainty() != Certainty.UNSETTLED;
  }

  public static Evidence whole(String name, long value) {
    return new Evidence(name, value);
  }

  public static Evidence whole(String name, double value) {
    return new Evidence(name, Math.round(value));
  }

  public static Evidence share(String name, double value) {
    return new Evidence(name, Math.round(value * 10_000) / 10_000.0);
  }

  public static String ranks(List<Integer> ranks) {
    return (ranks.size() == 1 ? "rank " : "ranks ")
        + Text.shorten(ranks.stream().map(String::valueOf).collect(Collectors.joining(", ")), 60);
  }
}
