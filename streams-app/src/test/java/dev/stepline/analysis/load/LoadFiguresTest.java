package dev.stepline.analysis.load;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import dev.stepline.schemas.AvroTrust;
import dev.stepline.schemas.ChunkGaps;
import dev.stepline.schemas.avro.FailureCause;
import dev.stepline.schemas.avro.LoadPhase;
import dev.stepline.schemas.avro.LoadPrices;
import dev.stepline.schemas.avro.LoadTest;
import dev.stepline.schemas.avro.RequestRecord;
import dev.stepline.schemas.avro.SlaCriterion;
import dev.stepline.schemas.avro.SlaMeasure;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.DoubleStream;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Every figure against arithmetic done by hand. */
class LoadFiguresTest {

  private static final long MS = 1_000_000;

  static {
    AvroTrust.ensure();
  }

  private static LoadPhase.Builder phase(String name, int concurrency) {
    return LoadPhase.newBuilder()
        .setName(name)
        .setRequests(1)
        .setConcurrency(concurrency)
        .setMaxTokens(20);
  }

  private static LoadTest.Builder test(LoadPhase.Builder... phases) {
    return LoadTest.newBuilder()
        .setModel("m")
        .setPhases(Stream.of(phases).map(LoadPhase.Builder::build).toList());
  }

  /** 50 tokens in, and 20 out in five chunks 40 ms apart. */
  private static RequestRecord.Builder request(long sentMs, long firstAfterMs) {
    ChunkGaps gaps = new ChunkGaps();
    IntStream.range(0, 4).forEach(gap -> gaps.add(40 * MS));
    long firstNs = (sentMs + firstAfterMs) * MS;
    return RequestRecord.newBuilder()
        .setRequestId("r")
        .setPlannedNs(sentMs * MS)
        .setSentNs(sentMs * MS)
        .setFirstTokenNs(firstNs)
        .setLastTokenNs(firstNs + 160 * MS)
        .setEndNs(firstNs + 160 * MS)
        .setPromptTokens(50L)
        .setOutputTokens(20L)
        .setFirstChunkTokens(4)
        .setChunks(5)
        .setChunkGaps(gaps.toBytes());
  }

  private static LoadFigures figures(LoadTest.Builder test, RequestRecord.Builder... requests) {
    return LoadFigures.of(
        test.build(), Stream.of(requests).map(RequestRecord.Builder::build).toList());
  }

  private static SlaCriterion limit(SlaMeasure measure, double limit) {
    return new SlaCriterion(measure, limit, 95.0, null);
  }

  @Test
  void ratesDivideByWallTimeAndLeaveOutWarmUpFailuresAndCancelledRequests() {
    LoadFigures figures =
        figures(
            test(phase("a", 1)).setSla(List.of(limit(SlaMeasure.FIRST_TOKEN, 100))),
            request(-5000, 3000).setWarmUp(true),
            request(0, 40),
            request(200, 140),
            request(500, 1).setFailure(FailureCause.CUT),
            request(700, 140),
            request(1000, 1).setFailure(FailureCause.CANCELLED));

    PhaseFigures all = figures.all();
    assertThat(
            List.of(
                all.requests(), all.failed(), all.cancelled(), all.outputTokens(), all.wallNs()))
        .containsExactly(4L, 1L, 1L, 60L, 1000 * MS);
    assertThat(
            List.of(
                all.requestsPerSecond(),
                all.outputTokensPerSecond(),
                all.promptTokensPerSecond(),
                all.goodRequestsPerSecond(),
                all.goodTokensPerSecond()))
        .containsExactly(3.0, 60.0, 150.0, 1.0, 20.0);
    assertThat(
            Stream.of(all.latency(), all.firstToken(), all.timePerToken(), all.chunkGap())
                .map(times -> times.percentileNs(50) / MS))
        .containsExactly(300L, 140L, 10L, 40L);
    assertThat(all.split()).isEqualTo(new PhaseFigures.Split(75.0, 468.75, 100.0, 0.4));
    // 150 x $2 + 60 x $10 a million, and a second at $3.60 an hour, over 60 tokens.
    assertThat(all.usdPerMillionOutputTokens(new LoadPrices(2.0, 10.0, 3.6)))
        .isCloseTo(1900 / 60.0, within(1e-9));
    assertThat(all.costUsd(new LoadPrices())).isNull();
  }

  @Test
  void theClientsOwnQueueIsInTheLatencyAndNotInThePrefill() {
    LoadFigures figures =
        figures(
            test(phase("a", 1).setRatePerSecond(10.0)),
            request(0, 340),
            request(500, 340).setPlannedNs(100 * MS),
            request(1000, 340).setPlannedNs(200 * MS));

    assertThat(figures.all().latency().percentileNs(100)).isEqualTo(1300 * MS);
    assertThat(figures.all().sentPerSecond()).isEqualTo(2);
    assertThat(figures.all().split().prefillShare()).isEqualTo(0.68);
    assertThat(LoadCaveats.of(figures))
        .singleElement()
        .asString()
        .contains("720.00 ms", "limit of 1");
  }

  @Test
  void percentilesInterpolateAndAreShownOnlyWithEnoughValues() {
    Distribution.Builder values = new Distribution.Builder();
    LongStream.rangeClosed(1, 20).forEach(ms -> values.add(ms * MS));

    assertThat(DoubleStream.of(50, 95, 99, 100).mapToObj(values.build()::shownNs))
        .containsExactly(10_500_000L, 19_050_000L, null, 20 * MS);
  }

  @Test
  void theWorstPhaseDecidesACeilingAndTheBestAFloor() {
    LoadFigures figures =
        figures(
            test(phase("quick", 1), phase("slow", 2))
                .setSla(
                    List.of(
                        limit(SlaMeasure.FIRST_TOKEN, 100),
                        limit(SlaMeasure.THROUGHPUT, 100),
                        new SlaCriterion(SlaMeasure.LATENCY, 200.0, 50.0, "quick"))),
            request(0, 40),
            request(9000, 840).setPhase(1));

    assertThat(figures.verdicts())
        .map(each -> each.phase() + " " + each.measured() + " " + each.met())
        .containsExactly("slow 840.0 false", "quick 100.0 true", "quick 200.0 true");
    assertThat(figures.passed()).isFalse();
    assertThat(figures.all().wallNs())
        .as("the pause between phases is left out")
        .isEqualTo(1200 * MS);
  }

  @Test
  void neitherAPhaseWithNoSuccessNorAStoppedTestPasses() {
    LoadTest.Builder test = test(phase("a", 1)).setSla(List.of(limit(SlaMeasure.LATENCY, 999)));
    LoadFigures failed = figures(test, request(0, 1).setFailure(FailureCause.TIMEOUT));

    assertThat(failed.all().latency()).isNull();
    assertThat(failed.passed()).isFalse();
    assertThat(figures(test, request(0, 1)).passed()).isTrue();
    assertThat(figures(test.setInterrupted(true), request(0, 1)).passed()).isFalse();
  }

  @ParameterizedTest
  @CsvSource({"1, 0.2, false", "20, 0.2, true", "1, 0.9, true"})
  void aClientThatIsLateOrBusyIsABottleneck(long lagMs, double busyShare, boolean warned) {
    LoadFigures figures =
        figures(
            test(phase("a", 1).setClientLagNs(lagMs * MS).setClientBusyShare(busyShare)),
            request(0, 1));

    assertThat(LoadCaveats.of(figures))
        .hasSize(warned ? 1 : 0)
        .allMatch(note -> note.contains("bottleneck"));
  }

  @Test
  void cachedPromptsAndSizesThatWereNotAskedForAreSaid() {
    LoadFigures figures =
        figures(
            test(phase("a", 1).setPromptTokens(100).setMaxTokens(256)),
            request(0, 1).setCachedTokens(48L));

    assertThat(String.join("\n", LoadCaveats.of(figures)))
        .contains("96.0%", "50 tokens on average, not 100", "20 tokens on average, not 256");
  }

  @ParameterizedTest
  @CsvSource({
    "false, 1, 100, 5, 1 2 4 8 6 5",
    "false, 8, 100, 0, 8 4 2 1",
    "false, 4, 20, 999, 4 8 16 20",
    "false, 64, 999, 100, 64 128 96 112 104",
    "true, 1, 100, 2.6, 1 2 4 3 2.5 2.75",
    "true, 8, 100, 0, 8 4 2 1"
  })
  void aSearchBracketsTheLimitAndThenBisects(
      boolean byRate, int first, double most, double limit, String trials) {
    LoadSearch search =
        new LoadSearch(
            phase("a", first).setRatePerSecond(byRate ? Double.valueOf(first) : null).build(),
            most);
    List<String> tried = new ArrayList<>();
    for (Double level = (double) first;
        level != null;
        level = search.after(level, level <= limit)) {
      tried.add(Sla.plain(level));
    }

    assertThat(String.join(" ", tried)).isEqualTo(trials);
  }

  @Test
  void chunksThatAProxyHeldBackHaveNoTimePerTokenAndMeetNoLimitOnIt() {
    LoadFigures figures =
        figures(
            test(phase("a", 1)).setSla(List.of(limit(SlaMeasure.TIME_PER_TOKEN, 5))),
            request(0, 500).setLastTokenNs(501 * MS).setEndNs(501 * MS));
    assertThat(figures.all().timePerToken()).isNull();
    assertThat(figures.all().goodRequestsPerSecond()).isZero();
    assertThat(figures.all().split().decodeTokensPerSecond()).isNull();
    assertThat(figures.passed()).isFalse();
    assertThat(LoadCaveats.of(figures)).singleElement().asString().contains("all at once");
  }
}
