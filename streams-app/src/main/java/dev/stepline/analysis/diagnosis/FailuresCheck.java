package dev.stepline.analysis.diagnosis;

import dev.stepline.analysis.load.PhaseFigures;
import dev.stepline.analysis.settings.RuleSettings;
import dev.stepline.analysis.settings.Threshold;
import dev.stepline.schemas.Keys;
import dev.stepline.schemas.RuleId;
import dev.stepline.schemas.Text;
import dev.stepline.schemas.VllmMetrics;
import dev.stepline.schemas.avro.FailureCause;
import dev.stepline.schemas.avro.Severity;
import dev.stepline.schemas.avro.StreamKind;
import java.util.Collections;
import java.util.Comparator;
import java.util.Locale;

/**
 * Over 1% of a phase's requests failed; critical over 10%. A live run counts those that vLLM ended
 * with an error, and needs three of them. Aborts are its clients' doing.
 */
final class FailuresCheck implements LiveCheck {
  private static final int FEWEST_ERRORS = 3;

  @Override
  public RuleId id() {
    return RuleId.FAILED_REQUESTS;
  }

  @Override
  public StreamKind needs() {
    return StreamKind.METRICS;
  }

  @Override
  public CheckResult ofTest(Tested test) {
    if (test.figures().all().requests() == 0) {
      return CheckResult.notChecked("no request ended");
    }
    return CheckResult.worstOf(
        test.figures().phases().stream()
            .filter(
                phase ->
                    Tested.isJudged(test.figures(), phase)
                        && phase.failed() > test.limit(Threshold.FAILED_WARNING) * phase.requests())
            .map(phase -> finding(test, phase)));
  }

  private static Draft finding(Tested test, PhaseFigures phase) {
    PhaseFigures.Failures usual =
        Collections.max(phase.failures(), Comparator.comparingLong(PhaseFigures.Failures::count));
    double share = (double) phase.failed() / phase.requests();
    String example = usual.example();
    Draft draft =
        new Draft(
                severity(share, test.settings()),
                Text.number(phase.failed())
                    + " of "
                    + Text.count(phase.requests(), "request")
                    + " failed"
                    + Tested.labelOf(test.figures(), phase)
                    + "; the commonest cause is "
                    + Keys.of(usual.cause())
                    + (example == null ? "" : ": " + Text.shorten(example, 200)))
            .during(phase.startNs(), phase.endNs())
            .sized(share)
            .real("failed_share", share)
            .advise(adviceOn(usual.cause()));
    phase
        .failures()
        .forEach(
            each ->
                draft.whole(
                    each.cause().name().toLowerCase(Locale.ROOT) + "_requests", each.count()));
    return draft;
  }

  private static Severity severity(double share, RuleSettings settings) {
    return share > settings.get(Threshold.FAILED_CRITICAL) ? Severity.CRITICAL : Severity.WARNING;
  }

  private static String adviceOn(FailureCause cause) {
    return switch (cause) {
      case RATE_LIMITED -> "Lower the load, or have the key's limit raised.";
      case TIMEOUT -> "Lower the load, or allow more time with --timeout.";
      case CONNECTION ->
          "Check the address, and any limit on connections in the server or its proxy.";
      case BAD_REPLY ->
          "Check that the address is an OpenAI-compatible API, and that the server and any proxy honour \"stream\".";
      case REFUSED ->
          "Check the model's name, the key, and that prompt and reply fit the model's context.";
      case CUT -> "Look for a crash in the server's log, and for a proxy that ends long streams.";
      default -> "Read the server's log at that time; running out of memory is a common cause.";
    };
  }

  @Override
  public CheckResult ofWindow(Window window) {
    double ended = window.rise(VllmMetrics.FINISHED);
    double failed = window.rise(Watch.FAILED);
    if (ended == 0) {
      return CheckResult.notChecked("vLLM's metrics count no request that ended lately");
    } else if (!window.sums().getRises().containsKey(Watch.FAILED)) {
      return CheckResult.notChecked("this version of vLLM does not count errors");
    } else if (failed < FEWEST_ERRORS || failed <= window.limit(Threshold.FAILED_WARNING) * ended) {
      return CheckResult.QUIET;
    }
    return CheckResult.of(
        window
            .finding(
                severity(failed / ended, window.settings()),
                "vLLM ended "
                    + Draft.figure(failed)
                    + " of its latest "
                    + Draft.figure(ended)
                    + " requests with an error")
            .real("failed_share", failed / ended)
            .advise(adviceOn(FailureCause.SERVER_ERROR)));
  }
}
