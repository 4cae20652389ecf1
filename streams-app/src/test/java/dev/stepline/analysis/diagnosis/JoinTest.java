package dev.stepline.analysis.diagnosis;

import static dev.stepline.analysis.TestRun.MS;
import static org.assertj.core.api.Assertions.assertThat;

import dev.stepline.schemas.StepFlag;
import dev.stepline.schemas.avro.Correction;
import dev.stepline.schemas.avro.CorrectionMode;
import dev.stepline.schemas.avro.EngineDetail;
import dev.stepline.schemas.avro.RequestRecord;
import dev.stepline.schemas.avro.Shape;
import dev.stepline.schemas.avro.SlowRequest;
import dev.stepline.schemas.avro.StepMark;
import dev.stepline.schemas.avro.StepTimeline;
import dev.stepline.schemas.avro.TimeParts;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** An engine that decodes in 10 ms, and takes 0.1 ms more for each token of a prompt. */
class JoinTest {
  private final MadeUpLoad load = new MadeUpLoad().phase(1, 0, number -> null);
  private final List<StepTimeline> steps = new ArrayList<>();
  private long nowNs = 1000 * MS;
  private long aheadNs;

  private EngineDetail step(long prefillTokens, long decodeTokens, long ms) {
    EngineDetail engine =
        EngineDetail.newBuilder()
            .setJoinedRequests(new ArrayList<>())
            .setLeftRequests(new ArrayList<>())
            .setBusyBefore(ms > 0)
            .build();
    StepMark mark =
        StepMark.newBuilder()
            .setStep(steps.size())
            .setShape(
                new Shape(
                    prefillTokens,
                    decodeTokens,
                    decodeTokens + Long.signum(prefillTokens),
                    100L,
                    0L))
            .setBeginNs(nowNs + aheadNs)
            .setEngine(engine)
            .build();
    nowNs += ms * MS;
    steps.add(
        new StepTimeline(
            0,
            mark,
            nowNs + aheadNs,
            ms * MS,
            ms * MS,
            null,
            List.of(),
            new Correction(CorrectionMode.NONE, 0, null, ms * MS, null, null, false, null),
            null));
    return engine;
  }

  private void decode(int count) {
    IntStream.range(0, count).forEach(unused -> step(0, 1, 10));
  }

  private RequestRecord send(String id) {
    RequestRecord request = MadeUpLoad.request(id, nowNs, new MadeUpLoad.Reply(0, 0, 200, 1));
    load.requests.add(request);
    return request;
  }

  private void prefill(RequestRecord request, String suffix) {
    step(200, 1, 30).getJoinedRequests().add(request.getRequestId() + suffix);
    request.setFirstTokenNs(nowNs);
  }

  private void end(RequestRecord request, String suffix) {
    request.setLastTokenNs(nowNs);
    request.setEndNs(nowNs + MS);
    step(0, 1, 10).getLeftRequests().add(request.getRequestId() + suffix);
  }

  /** Its prompt and ten steps of decoding, with something after the fifth. */
  private RequestRecord serve(String id, String suffix, int waitingSteps, Runnable midway) {
    RequestRecord request = send(id);
    decode(waitingSteps);
    prefill(request, suffix);
    decode(5);
    midway.run();
    decode(5);
    end(request, suffix);
    return request;
  }

  private Join join() {
    return new Join(load.test, load.requests, load.record(), steps);
  }

  private static String describe(SlowRequest request) {
    TimeParts parts = request.getParts();
    return parts == null
        ? "missing"
        : request.getReason()
            + parts.getSchema().getFields().stream()
                .filter(field -> (Long) parts.get(field.pos()) != 0)
                .map(
                    field ->
                        " "
                            + field.name().replace("Ns", "=")
                            + (Long) parts.get(field.pos()) / (double) MS)
                .collect(Collectors.joining());
  }

  private List<String> slowest() {
    return join().figures().getSlowest().stream().map(JoinTest::describe).toList();
  }

  @ParameterizedTest
  @ValueSource(longs = {0, 7_000_000_000L, -7_000_000_000L})
  void eachOfTheFourReasonsIsToldWhateverTheServersClock(long clockNs) {
    aheadNs = clockNs;
    serve("plain", "", 0, () -> {});
    serve("waits", "", 10, () -> {});
    serve("behind", "", 0, () -> step(2000, 1, 210).getJoinedRequests().add("stranger"));
    serve("stalled", "", 0, () -> step(0, 1, 310));
    serve(
        "preempted",
        "",
        0,
        () -> {
          step(0, 1, 10).getLeftRequests().add("preempted");
          decode(39);
          step(205, 1, 30).getJoinedRequests().add("preempted");
        });
    assertThat(slowest())
        .containsExactly(
            "preempted preempted=430.0 ownPrefill=30.0 ownDecode=100.0 unexplained=1.0",
            "slow-steps slowSteps=300.0 ownPrefill=30.0 ownDecode=110.0 unexplained=1.0",
            "behind-prefill behindPrefill=200.0 ownPrefill=30.0 ownDecode=110.0 unexplained=1.0",
            "waiting waiting=100.0 ownPrefill=30.0 ownDecode=100.0 unexplained=1.0",
            "own-work ownPrefill=30.0 ownDecode=100.0 unexplained=1.0");
    assertThat(join().aheadNs()).isEqualTo(clockNs);
    assertThat(join().figures().getOtherRequests()).isOne();
    assertThat(join().figures().getSlowest().get(0).getPreemptions()).isOne();
    assertThat(join().typicalDecodeBetween(0, nowNs).getPeriodNs()).isEqualTo(10 * MS);
  }

  @Test
  void vllmsSuffixesAreCutButOneIdIsNeverTakenForALongerOne() {
    serve("chatcmpl-x-1", "-9f3a1c2b", 1, () -> {});
    serve("chatcmpl-x-10", "", 2, () -> {});
    serve("cmpl-x-2", "-0-77aa01bc", 3, () -> {});
    serve("cmpl-x-3", "0-77aa01bc", 4, () -> {});
    assertThat(join().figures().getSlowest())
        .extracting(
            request -> request.getParts() == null ? null : request.getParts().getWaitingNs() / MS)
        .containsExactly(null, 30L, 20L, 10L);
  }

  @Test
  void promptsThatShareStepsShareTheirTime() {
    RequestRecord request = send("r");
    step(400, 0, 40).getJoinedRequests().addAll(List.of("other", "r"));
    step(400, 0, 40);
    request.setFirstTokenNs(nowNs);
    decode(5);
    end(request, "");
    assertThat(slowest())
        .containsExactly(
            "behind-prefill behindPrefill=60.0 ownPrefill=20.0 ownDecode=50.0 unexplained=1.0");
  }

  @Test
  void aRequestWithMissingStepsIsNotExplained() {
    serve("cut", "", 2, () -> step(0, 1, 10).setRequestsCut(true));
    serve(
        "dropped",
        "",
        1,
        () -> {
          step(0, 1, 10);
          steps.get(steps.size() - 1).setFlags(List.of(StepFlag.AFTER_DROPPED_STEPS.key()));
        });
    serve("whole", "", 0, () -> {});
    RequestRecord unfinished = serve("its resumption is not stored yet", "", 0, () -> {});
    unfinished.setLastTokenNs(nowNs + 500 * MS);
    unfinished.setEndNs(nowNs + 500 * MS);
    assertThat(slowest())
        .extracting(text -> text.split(" ", -1)[0])
        .containsExactly("missing", "missing", "missing", "own-work");
    assertThat(join().figures().getJoinedRequests()).isOne();
  }

  @Test
  void timeInTheClientAndAfterTheEngineIsKeptApart() {
    RequestRecord request = serve("r", "", 0, () -> {});
    decode(30);
    request.setPlannedNs(request.getSentNs() - 50 * MS);
    request.setLastTokenNs(request.getLastTokenNs() + 200 * MS);
    request.setEndNs(request.getLastTokenNs());
    assertThat(slowest())
        .containsExactly(
            "unexplained inClient=50.0 ownPrefill=30.0 ownDecode=100.0 unexplained=200.0");
  }

  @Test
  void theRanksOfOneEngineCountOnce() {
    serve("r", "", 0, () -> {});
    List<StepTimeline> both =
        steps.stream()
            .flatMap(step -> Stream.of(step, StepTimeline.newBuilder(step).setRank(1).build()))
            .toList();
    Join join = new Join(load.test, load.requests, load.record(), both);
    assertThat(join.engines()).isOne();
    assertThat(join.figures()).isEqualTo(join().figures());
  }
}
