package dev.stepline.analysis.diagnosis;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import dev.stepline.analysis.settings.Threshold;
import dev.stepline.schemas.RuleId;
import dev.stepline.schemas.Text;
import dev.stepline.schemas.avro.JoinFigures;
import dev.stepline.schemas.avro.Severity;
import dev.stepline.schemas.avro.SlowRequest;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.Locale;
import java.util.function.ToLongFunction;

/**
 * One thing other than their own work took a fifth of the slowest requests' time; a warning from
 * half. The time lost is what it took of all the joined requests, summed.
 */
final class SlowRequestsCheck implements Check {
  private static final double WARNING_SHARE = 0.5;

  @Override
  public RuleId id() {
    return RuleId.SLOW_REQUESTS;
  }

  @Override
  public CheckResult ofTest(Tested test) {
    JoinFigures join = test.server().getJoin();
    if (join == null) {
      return CheckResult.notChecked(
          requireNonNullElse(test.server().getWhyNoJoin(), ServerSide.NO_JOIN));
    }
    List<SlowRequest> slowest =
        join.getSlowest().stream().filter(request -> request.getParts() != null).toList();
    double allNs = slowest.stream().mapToLong(SlowRequest::getLatencyNs).sum();
    if (allNs <= 0) {
      return CheckResult.notChecked("the run lacks steps of each of the slowest requests");
    }
    ToLongFunction<HoldUp> lostNs =
        reason ->
            slowest.stream()
                .mapToLong(request -> reason.in(requireNonNull(request.getParts())))
                .sum();
    HoldUp worst = Collections.max(List.of(HoldUp.values()), Comparator.comparingLong(lostNs));
    double share = lostNs.applyAsLong(worst) / allNs;
    if (share < test.limit(Threshold.REQUESTS_HELD_UP)) {
      return CheckResult.QUIET;
    }
    Draft draft =
        test.finding(
                share >= WARNING_SHARE ? Severity.WARNING : Severity.INFO,
                "The "
                    + Text.count(slowest.size(), "slowest request")
                    + " spent "
                    + Text.percent(share)
                    + " of their time "
                    + worst.words())
            .losing(worst.in(join.getAll()))
            .advise(
                worst.advice()
                    + " Without that delay they would take "
                    + Text.duration(Math.round(allNs * (1 - share) / slowest.size()))
                    + " on average, not "
                    + Text.duration(Math.round(allNs / slowest.size()))
                    + ".");
    for (HoldUp reason : HoldUp.values()) {
      draft.real(
          reason.name().toLowerCase(Locale.ROOT) + "_share", lostNs.applyAsLong(reason) / allNs);
    }
    return CheckResult.of(draft);
  }
}
