package dev.stepline.analysis.diagnosis;

import static dev.stepline.analysis.TestRun.MS;
import static dev.stepline.analysis.diagnosis.MadeUpLoad.healthy;
import static dev.stepline.schemas.avro.Severity.CRITICAL;
import static dev.stepline.schemas.avro.Severity.INFO;
import static dev.stepline.schemas.avro.Severity.WARNING;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.tuple;

import dev.stepline.analysis.Outcome;
import dev.stepline.analysis.diagnosis.MadeUpLoad.Reply;
import dev.stepline.analysis.settings.RuleSettings;
import dev.stepline.analysis.settings.Threshold;
import dev.stepline.schemas.avro.EngineTimes;
import dev.stepline.schemas.avro.FailureCause;
import dev.stepline.schemas.avro.Finding;
import dev.stepline.schemas.avro.JoinFigures;
import dev.stepline.schemas.avro.KvFigures;
import dev.stepline.schemas.avro.LoadPrices;
import dev.stepline.schemas.avro.PhaseSummary;
import dev.stepline.schemas.avro.RooflineFigures;
import dev.stepline.schemas.avro.Severity;
import dev.stepline.schemas.avro.SlaCriterion;
import dev.stepline.schemas.avro.SlaMeasure;
import dev.stepline.schemas.avro.SlowRequest;
import dev.stepline.schemas.avro.TimeParts;
import dev.stepline.schemas.avro.UncheckedRule;
import java.util.List;
import java.util.Map;
import java.util.function.IntFunction;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/**
 * Each check of a load test where it fires, where it stays quiet, and where it lacks its inputs.
 */
class LoadChecksTest {
  private static MadeUpLoad of(int concurrency, int count, IntFunction<Reply> replies) {
    return new MadeUpLoad().phase(concurrency, count, replies);
  }

  private static MadeUpLoad all(long firstMs, long gapMs) {
    return of(4, 40, number -> new Reply(firstMs, gapMs, 200, 51));
  }

  /** The words may be in its summary or its advice. */
  private static void fires(MadeUpLoad load, String rule, Severity severity, String... words) {
    assertThat(load.analyse().findings(rule))
        .singleElement()
        .satisfies(
            finding -> {
              assertThat(finding.getSeverity()).isEqualTo(severity);
              assertThat(finding.getSummary() + " " + finding.getSuggestion()).contains(words);
            });
  }

  private static void quiet(MadeUpLoad load, String rule) {
    Outcome outcome = load.analyse();
    assertThat(outcome.findings(rule)).isEmpty();
    assertThat(outcome.notChecked()).doesNotContain(rule);
  }

  private static void unchecked(MadeUpLoad load, String rule, String why) {
    Outcome outcome = load.analyse();
    assertThat(outcome.findings(rule)).isEmpty();
    assertThat(outcome.seal().getNotChecked())
        .filteredOn(each -> each.getRule().equals(rule))
        .singleElement()
        .extracting(UncheckedRule::getReason)
        .asString()
        .contains(why);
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
    unchecked(of(4, 40, number -> new Reply(100, 10, 200, 1)), "slow-decode", "one chunk");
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

  private static MadeUpLoad utilized(double percent) {
    return healthy().onServer(phase -> phase.setMeanUtilizationPct(percent));
  }

  @Test
  void utilization() {
    fires(utilized(39), "gpu-utilization", CRITICAL, "39.0%");
    fires(utilized(69), "gpu-utilization", WARNING, "69.0%");
    fires(utilized(96), "gpu-utilization", INFO, "no share of the peak");
    fires(
        of(1, 5, number -> Reply.USUAL)
            .onServer(phase -> phase.setMeanUtilizationPct(5.0))
            .with(load -> load.test.getPhases().get(0).setRatePerSecond(1.0)),
        "gpu-utilization",
        INFO,
        "raise --rate");
    quiet(utilized(85), "gpu-utilization");
    unchecked(healthy(), "gpu-utilization", "--deep");
  }

  private static MadeUpLoad heated(long celsius, double throttled) {
    return healthy()
        .gpu(
            gpu ->
                gpu.setMostCelsius(celsius)
                    .setSlowdownCelsius(90L)
                    .setThrottledShare(throttled)
                    .setPowerCappedShare(1.0));
  }

  @Test
  void heat() {
    fires(heated(70, 0.31), "gpu-thermal", WARNING, "GPU 0", "31.0%");
    fires(heated(70, 0.11), "gpu-thermal", INFO, "11.0%");
    fires(heated(86, 0), "gpu-thermal", INFO, "86 C", "90 C");
    quiet(heated(84, 0.1), "gpu-thermal");
    unchecked(healthy().gpu(gpu -> gpu.setMostCelsius(99L)), "gpu-thermal", "slowdown temperature");
  }

  private static MadeUpLoad twoGpus(double secondPct) {
    return healthy()
        .gpu(gpu -> gpu.setMeanUtilizationPct(90.0))
        .gpu(gpu -> gpu.setMeanUtilizationPct(secondPct))
        .with(load -> load.server.setInterconnectDetail("NVLink"));
  }

  @Test
  void severalGpus() {
    assertThat(twoGpus(65).analyse().findings("multi-gpu").get(0).getSummary())
        .contains("GPU 0 runs kernels for 90.0%", "GPU 1 for 65.0%");
    fires(twoGpus(75), "multi-gpu", INFO, "2 GPUs are linked by NVLink");
    unchecked(heated(50, 0), "multi-gpu", "one GPU");
  }

  private static MadeUpLoad drawing(double watts) {
    return healthy()
        .gpu(gpu -> gpu.setLimitWatts(700.0))
        .onServer(
            phase -> {
              phase.setMeanWatts(watts);
              phase.setTokensPerJoule(340 / watts);
            });
  }

  @Test
  void energy() {
    fires(
        drawing(350),
        "energy",
        INFO,
        "0.971 output tokens per joule",
        "50.0% under their power limit");
    assertThat(drawing(600).analyse().findings("energy").get(0).getSuggestion()).isEmpty();
    unchecked(healthy(), "energy", "--deep");
  }

  private static MadeUpLoad reaching(Double compute, Double bandwidth) {
    return healthy()
        .onServer(
            phase ->
                phase.setDecode(
                    new RooflineFigures(4.0, 10 * MS, 1e12, 1e12, compute, bandwidth, "counted")));
  }

  @Test
  void roofline() {
    fires(
        reaching(0.02, 0.7), "roofline", INFO, "memory-bound", "would take 7.00 ms, not 10.00 ms");
    fires(reaching(0.6, 0.4), "roofline", INFO, "compute-bound");
    fires(reaching(0.02, 0.2), "roofline", WARNING, "far from both peaks");
    unchecked(
        reaching(null, null)
            .with(load -> load.server.setWhyNoRoofline("the peaks of 'X' are not known")),
        "roofline",
        "'X'");
  }

  private static MadeUpLoad filling(double most, long preemptions) {
    return healthy()
        .onServer(
            phase -> phase.setKvCache(new KvFigures(9L, most / 2, most, 0.1, preemptions, 0L)));
  }

  @Test
  void theKvCache() {
    fires(filling(0.9, 7), "kv-cache", CRITICAL, "7 preemptions");
    fires(filling(0.96, 0), "kv-cache", WARNING, "96.0%");
    fires(filling(0.25, 0), "kv-cache", INFO, "about 4 times");
    quiet(filling(0.7, 0), "kv-cache");
    unchecked(healthy(), "kv-cache", "--diagnose");
  }

  @Test
  void kvGrowth() {
    fires(filling(0.92, 0), "kv-growth", WARNING, "10 points a second", "8.7% more tokens");
    fires(filling(0.85, 0), "kv-growth", INFO, "85.0%");
    quiet(filling(0.8, 0), "kv-growth");
    quiet(filling(0.99, 0), "kv-growth");
  }

  private static MadeUpLoad waiting(long ms) {
    return healthy()
        .with(
            load -> {
              TimeParts parts =
                  TimeParts.newBuilder()
                      .setWaitingNs(ms * MS)
                      .setOwnDecodeNs((1000 - ms) * MS)
                      .build();
              load.server.setJoin(
                  new JoinFigures(
                      "live",
                      1L,
                      1L,
                      0L,
                      parts,
                      List.of(
                          SlowRequest.newBuilder()
                              .setRequestId("r")
                              .setPhase("p0")
                              .setLatencyNs(1000 * MS)
                              .setParts(parts)
                              .build())));
            });
  }

  @Test
  void slowRequests() {
    fires(
        waiting(600),
        "slow-requests",
        WARNING,
        "60.0% of their time waiting",
        "would take 400.00 ms");
    quiet(waiting(150), "slow-requests");
    unchecked(healthy(), "slow-requests", "--run");
  }
}
