package dev.stepline.analysis.diagnosis;

import static dev.stepline.analysis.TestRun.MS;
import static dev.stepline.analysis.diagnosis.CheckAssertions.fires;
import static dev.stepline.analysis.diagnosis.CheckAssertions.quiet;
import static dev.stepline.analysis.diagnosis.CheckAssertions.unchecked;
import static dev.stepline.analysis.diagnosis.MadeUpLoad.healthy;
import static dev.stepline.schemas.avro.Severity.CRITICAL;
import static dev.stepline.schemas.avro.Severity.INFO;
import static dev.stepline.schemas.avro.Severity.WARNING;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.tuple;

import dev.stepline.analysis.Outcome;
import dev.stepline.analysis.diagnosis.MadeUpLoad.Reply;
import dev.stepline.analysis.load.LoadCaveats;
import dev.stepline.analysis.settings.RuleSettings;
import dev.stepline.analysis.settings.Threshold;
import dev.stepline.schemas.avro.EngineTimes;
import dev.stepline.schemas.avro.FailureCause;
import dev.stepline.schemas.avro.Finding;
import dev.stepline.schemas.avro.LoadPrices;
import dev.stepline.schemas.avro.PhaseSummary;
import dev.stepline.schemas.avro.SlaCriterion;
import dev.stepline.schemas.avro.SlaMeasure;
import dev.stepline.schemas.avro.UncheckedRule;
import java.util.List;
import java.util.Map;
import java.util.function.IntFunction;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/**
 * Each check of what a client saw, where it fires, where it stays quiet, and where it lacks its
 * inputs.
 */
class LoadChecksTest {
  private static MadeUpLoad of(int concurrency, int count, IntFunction<Reply> replies) {
    return new MadeUpLoad().phase(concurrency, count, replies);
  }

  private static MadeUpLoad all(long firstMs, long gapMs) {
    return of(4, 40, number -> new Reply(firstMs, gapMs, 200, 51));
  }

  @Test
  void aHealthyTestHasNoWarningAndMissesNoRuleAboutSteps() {
    Outcome outcome = healthy().analyse();
    assertThat(outcome.seal().getFindings())
        .extracting(Finding::getRule, Finding::getSeverity)
        .containsExactly(tuple("phase-split", INFO));
    assertThat(outcome.published).hasSize(1);
    assertThat(outcome.notChecked())
        .contains("energy", "roofline", "kv-cache", "slow-requests")
        .doesNotContain("step-regression");
  }

  @Test
  void withNoSuccessOnlyTheFailuresAreJudged() {
    MadeUpLoad load = failing(40);
    assertThat(load.analyse().seal().getFindings())
        .extracting(Finding::getRule)
        .containsExactly("failed-requests");
    unchecked(load, "first-token", "no request succeeded");
    assertThat(new MadeUpLoad().analyse().seal().getFindings()).isEmpty();
  }

  private static MadeUpLoad firstTokenWithin(double ms) {
    return healthy()
        .with(
            load ->
                load.test.getSla().add(new SlaCriterion(SlaMeasure.FIRST_TOKEN, ms, 95.0, null)));
  }

  @Test
  void sla() {
    fires(firstTokenWithin(99), "sla", CRITICAL, "first token p95 at most 99 ms", "was 100.0 ms");
    fires(firstTokenWithin(100), "sla", INFO, "is met");
    unchecked(healthy(), "sla", "no SLA");
    unchecked(
        firstTokenWithin(100).with(load -> load.test.setInterrupted(true)), "sla", "stopped early");
  }

  private static MadeUpLoad failing(int count) {
    return healthy()
        .with(
            load ->
                load.requests
                    .subList(0, count)
                    .forEach(request -> request.setFailure(FailureCause.RATE_LIMITED)));
  }

  @Test
  void failures() {
    fires(failing(4), "failed-requests", WARNING, "4 of 40", "rate-limited", "Lower the load");
    fires(failing(5), "failed-requests", CRITICAL, "5 of 40");
    quiet(failing(1).with(load -> load.requests.get(0).setWarmUp(true)), "failed-requests");
  }

  @Test
  void firstToken() {
    fires(all(501, 20), "first-token", WARNING, "501.00 ms");
    fires(all(2001, 50), "first-token", CRITICAL, "2,001.00 ms");
    fires(
        of(4, 40, number -> new Reply(number < 4 ? 600 : 100, 10, 200, 51)),
        "first-token",
        WARNING,
        "600.00 ms at p95");
    quiet(all(500, 20), "first-token");
    quiet(of(4, 40, number -> new Reply(number < 4 ? 20 : 1, 10, 200, 51)), "first-token");
  }

  @Test
  void thresholdsCanBeSet() {
    assertThat(
            healthy()
                .analyse(new RuleSettings(Map.of(Threshold.FIRST_TOKEN_WARNING, 50e6), List.of()))
                .findings("first-token"))
        .hasSize(1);
  }

  @Test
  void latencySpread() {
    fires(
        of(4, 100, number -> new Reply(100, number < 3 ? 90 : 10, 200, 51)),
        "latency-spread",
        WARNING,
        "4,600.00 ms at p99",
        "600.00 ms");
    quiet(of(4, 100, number -> new Reply(100, number < 3 ? 50 : 10, 200, 51)), "latency-spread");
    unchecked(of(4, 19, number -> Reply.USUAL), "latency-spread", "20 requests");
  }

  @Test
  void decoding() {
    fires(all(100, 125), "slow-decode", WARNING, "125.00 ms", "8 a second");
    fires(
        of(4, 40, number -> new Reply(100, number < 2 ? 80 : 10, 200, 51)),
        "slow-decode",
        WARNING,
        "stutter",
        "80.00 ms at p99");
    quiet(all(100, 100), "slow-decode");
    unchecked(of(4, 40, number -> new Reply(100, 10, 200, 1)), "slow-decode", "all at once");
  }

  /** Four at a time to a server that takes one: each waits for the three before it. */
  private static MadeUpLoad serial() {
    return of(4, 40, number -> new Reply(100 + 600 * Math.min(number, 3), 10, 200, 51));
  }

  @Test
  void batching() {
    fires(of(1, 10, number -> Reply.USUAL), "batching", WARNING, "1.67 a second");
    fires(serial(), "batching", WARNING, "3.85 requests in flight only 0.833");
    quiet(of(1, 10, number -> new Reply(50, 5, 200, 51)), "batching");
    quiet(healthy(), "batching");
    quiet(all(2000, 10), "batching");
  }

  @Test
  void throughput() {
    fires(all(500, 500), "low-throughput", WARNING, "only 8 output tokens");
    quiet(healthy(), "low-throughput");
    unchecked(
        of(3, 9, number -> new Reply(500, 500, 200, 51)), "low-throughput", "4 requests in flight");
  }

  @Test
  void phaseSplitTellsPrefillFromQueueing() {
    fires(all(1500, 10), "phase-split", WARNING, "75.0%", "would take 37.5% off");
    fires(all(25, 10), "phase-split", INFO, "more than 4.8%");
    unchecked(serial(), "phase-split", "queued");
    unchecked(all(1500, 0), "phase-split", "all at once");
    fires(
        serial()
            .onServer(
                phase -> phase.setEngineTimes(new EngineTimes(1800 * MS, 100 * MS, 400 * MS))),
        "phase-split",
        INFO,
        "20.0%",
        "engine's clock");
  }

  private static MadeUpLoad longerPrompts(int concurrency, long firstMs) {
    return healthy().phase(concurrency, 8, number -> new Reply(firstMs, 10, 800, 51));
  }

  @Test
  void contextScaling() {
    fires(
        longerPrompts(4, 800),
        "context-scaling",
        WARNING,
        "4 times 200",
        "8 times as long",
        "would take 400.00 ms");
    fires(longerPrompts(4, 400), "context-scaling", INFO, "4 times as long");
    unchecked(longerPrompts(8, 800), "context-scaling", "two sizes");
    unchecked(healthy(), "context-scaling", "two sizes");
    unchecked(
        longerPrompts(4, 100).with(load -> load.test.getPhases().get(1).setTurns(5)),
        "context-scaling",
        "uncached");
  }

  /** It makes 340 tokens a second. */
  private static MadeUpLoad costing(double usdPerHour) {
    return healthy().with(load -> load.test.setPrices(new LoadPrices(null, null, usdPerHour)));
  }

  @Test
  void cost() {
    fires(costing(24.48), "token-cost", INFO, "$20.00,");
    quiet(costing(12), "token-cost");
    unchecked(healthy(), "token-cost", "no price");
  }

  /** 85, 340, 680 and 680 tokens a second. */
  private static MadeUpLoad sweep() {
    return of(1, 5, number -> Reply.USUAL)
        .phase(4, 8, number -> Reply.USUAL)
        .phase(16, 16, number -> new Reply(200, 20, 200, 51))
        .phase(32, 32, number -> new Reply(400, 40, 200, 51));
  }

  @Test
  void scalingAndTheFront() {
    fires(
        sweep(),
        "load-scaling",
        INFO,
        "1 to 32",
        "8 times the throughput at 4 times the latency",
        "Concurrency 16 already gives 100.0%");
    fires(
        sweep(),
        "pareto-front",
        INFO,
        "2 of 4 loads: concurrency 4 (600.00 ms, 340 tokens/s); concurrency 16 (1,200.00 ms, 680 tokens/s)");
    fires(healthy().phase(8, 8, number -> Reply.USUAL), "load-scaling", INFO, "try a higher");
    fires(
        healthy().phase(12, 12, number -> new Reply(200, 20, 200, 51)),
        "load-scaling",
        INFO,
        "beyond 4 added 50.0% to throughput and 100.0% to latency");
    MadeUpLoad unlike =
        healthy()
            .phase(8, 8, number -> Reply.USUAL)
            .with(load -> load.test.getPhases().get(1).setMaxTokens(9));
    unchecked(unlike, "load-scaling", "one workload");
    unchecked(unlike, "pareto-front", "one workload");
  }

  private static AcrossTests across(MadeUpLoad first, MadeUpLoad second) {
    second.test.setLabel("b");
    return AcrossTests.of(
        first.record(),
        Stream.of(first, second)
            .flatMap(load -> LoadSummaries.of(load.figures()).getPhases().stream())
            .toList());
  }

  @Test
  void backEndsAreComparedUnderLoadsThatBothRan() {
    MadeUpLoad steady =
        of(4, 8, number -> new Reply(200, 10, 200, 51))
            .phase(16, 16, number -> new Reply(200, 10, 200, 51));
    assertThat(across(sweep(), steady).findings().get(0))
        .satisfies(
            finding -> {
              assertThat(finding.getRule() + " " + finding.getSeverity())
                  .isEqualTo("backends WARNING");
              assertThat(finding.getSummary())
                  .contains(
                      "600.00 ms, is that of a at concurrency 4",
                      "1,166 tokens/s, is that of b at concurrency 16");
            });
    assertThat(across(healthy(), all(200, 20)).findings().get(0).getSeverity()).isEqualTo(INFO);
    assertThat(across(healthy(), of(8, 8, number -> Reply.USUAL)).notChecked())
        .extracting(UncheckedRule::getRule)
        .contains("backends");
  }

  @Test
  void aRunThatShedsItsRequestsIsOnNoFront() {
    assertThat(across(all(200, 20), failing(5)).summary().getPhases())
        .extracting(PhaseSummary::getOnParetoFront)
        .containsOnlyNulls();
    assertThat(across(all(200, 20), healthy()).summary().getPhases())
        .extracting(PhaseSummary::getOnParetoFront)
        .containsExactly(false, true);
  }

  @Test
  void ofASearchOnlyTheHighestLoadThatPassedIsJudged() {
    MadeUpLoad search =
        firstTokenWithin(200)
            .phase(8, 40, number -> new Reply(3000, 10, 200, 51))
            .with(load -> load.test.setSearch(true));
    quiet(search, "first-token");
    fires(search, "sla", INFO, "is met");
  }

  @Test
  void aConcurrencyAboveTheRequestsCountsAsTheirNumber() {
    MadeUpLoad few = healthy().phase(64, 8, number -> Reply.USUAL);
    fires(few, "load-scaling", INFO, "4 to 8,");
    assertThat(LoadCaveats.of(few.figures()))
        .anyMatch(note -> note.contains("of 64 was never reached"));
    unchecked(
        of(8, 2, number -> new Reply(500, 500, 200, 51)), "low-throughput", "4 requests in flight");
  }
}
