package dev.stepline.analysis.load;

import static java.util.Objects.requireNonNullElse;

import dev.stepline.schemas.avro.LoadPhase;
import dev.stepline.schemas.avro.LoadTest;
import dev.stepline.schemas.avro.RequestRecord;
import dev.stepline.schemas.avro.SlaCriterion;
import dev.stepline.schemas.avro.SlaMeasure;
import java.math.BigDecimal;
import java.util.Comparator;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Judges phases against an SLA. A ceiling must hold in every phase that it applies to, and the
 * floor on throughput in one. A criterion that could not be measured is not met.
 */
public final class Sla {

  private static final double NS_PER_MS = 1e6;

  private Sla() {}

  /**
   * One criterion's verdict.
   *
   * @param phase the one that decided it; null if none of its phases ran
   * @param measured in the unit of the limit
   * @param samples how many requests that rests on
   */
  public record Verdict(
      SlaCriterion criterion,
      @Nullable String phase,
      @Nullable Double measured,
      long samples,
      boolean met) {}

  public static List<Verdict> judge(List<SlaCriterion> sla, List<PhaseFigures> phases) {
    return sla.stream().map(criterion -> judge(criterion, phases)).toList();
  }

  public static boolean isMet(List<SlaCriterion> sla, PhaseFigures phase) {
    return judge(sla, List.of(phase)).stream().allMatch(Verdict::met);
  }

  /** Such as "first token p95 at most 1500 ms". */
  public static String describe(SlaCriterion criterion) {
    String limit = plain(criterion.getLimit());
    String time = " p" + plain(criterion.getPercentile()) + " at most " + limit + " ms";
    return switch (criterion.getMeasure()) {
      case FIRST_TOKEN -> "first token" + time;
      case TIME_PER_TOKEN -> "time per token" + time;
      case LATENCY -> "latency" + time;
      case FAILURES -> "failures at most " + limit + "%";
      case THROUGHPUT -> "output at least " + limit + " tokens/s";
    };
  }

  /** To follow a figure. */
  public static String unitOf(SlaCriterion criterion) {
    return isOfTime(criterion)
        ? " ms"
        : criterion.getMeasure() == SlaMeasure.FAILURES ? "%" : " tokens/s";
  }

  public static boolean isOfTime(SlaCriterion criterion) {
    return criterion.getMeasure() != SlaMeasure.FAILURES
        && criterion.getMeasure() != SlaMeasure.THROUGHPUT;
  }

  static List<SlaCriterion> timeLimits(LoadTest test, LoadPhase phase) {
    return test.getSla().stream()
        .filter(criterion -> isOfTime(criterion) && appliesTo(criterion, phase.getName()))
        .toList();
  }

  static boolean isWithin(SlaCriterion limit, RequestRecord request) {
    Long valueNs =
        switch (limit.getMeasure()) {
          case FIRST_TOKEN ->
              requireNonNullElse(Requests.firstTokenNs(request), Requests.latencyNs(request));
          case TIME_PER_TOKEN -> mostTimePerTokenNs(request);
          default -> Long.valueOf(Requests.latencyNs(request));
        };
    return valueNs == null || valueNs / NS_PER_MS <= limit.getLimit();
  }

  /** A reply that came all at once may have spent its whole time decoding. */
  private static @Nullable Long mostTimePerTokenNs(RequestRecord request) {
    Long timeNs = Requests.timePerTokenNs(request);
    long gaps = requireNonNullElse(request.getOutputTokens(), 0L) - 1;
    return timeNs != null || gaps < 1
        ? timeNs
        : Long.valueOf((request.getEndNs() - request.getSentNs()) / gaps);
  }

  private static boolean appliesTo(SlaCriterion criterion, String phase) {
    return criterion.getPhase() == null || phase.equals(criterion.getPhase());
  }

  private static Verdict judge(SlaCriterion criterion, List<PhaseFigures> phases) {
    double unmeasured = isFloor(criterion) ? Double.NEGATIVE_INFINITY : Double.POSITIVE_INFINITY;
    return phases.stream()
        .filter(phase -> appliesTo(criterion, phase.name()) && phase.requests() > 0)
        .map(phase -> judge(criterion, phase))
        .max(Comparator.comparingDouble(one -> requireNonNullElse(one.measured(), unmeasured)))
        .orElse(new Verdict(criterion, null, null, 0, false));
  }

  private static Verdict judge(SlaCriterion criterion, PhaseFigures phase) {
    return switch (criterion.getMeasure()) {
      case FIRST_TOKEN -> ofTimes(criterion, phase, phase.firstToken());
      case TIME_PER_TOKEN -> ofTimes(criterion, phase, phase.timePerToken());
      case LATENCY -> ofTimes(criterion, phase, phase.latency());
      case FAILURES -> verdict(criterion, phase, phase.failedPercent(), phase.requests());
      case THROUGHPUT ->
          verdict(criterion, phase, phase.outputTokensPerSecond(), phase.succeeded());
    };
  }

  private static Verdict ofTimes(
      SlaCriterion criterion, PhaseFigures phase, @Nullable Distribution times) {
    return times == null
        ? verdict(criterion, phase, null, 0)
        : verdict(
            criterion,
            phase,
            times.percentileNs(criterion.getPercentile()) / NS_PER_MS,
            times.count());
  }

  private static Verdict verdict(
      SlaCriterion criterion, PhaseFigures phase, @Nullable Double measured, long samples) {
    double limit = criterion.getLimit();
    boolean met = measured != null && (isFloor(criterion) ? measured >= limit : measured <= limit);
    return new Verdict(criterion, phase.name(), measured, samples, met);
  }

  private static boolean isFloor(SlaCriterion criterion) {
    return criterion.getMeasure() == SlaMeasure.THROUGHPUT;
  }

  /** With no exponent and no zeros at its end. */
  public static String plain(double number) {
    return BigDecimal.valueOf(number).stripTrailingZeros().toPlainString();
  }
}
