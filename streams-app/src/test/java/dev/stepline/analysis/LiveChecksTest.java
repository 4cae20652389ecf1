package dev.stepline.analysis;

import static dev.stepline.analysis.TestRun.MS;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.tuple;

import dev.stepline.analysis.state.RunMemory;
import dev.stepline.schemas.AvroTrust;
import dev.stepline.schemas.DeviceFacts;
import dev.stepline.schemas.VllmMetrics;
import dev.stepline.schemas.avro.BatchHeader;
import dev.stepline.schemas.avro.CorrectionMode;
import dev.stepline.schemas.avro.Device;
import dev.stepline.schemas.avro.EngineDetail;
import dev.stepline.schemas.avro.Finding;
import dev.stepline.schemas.avro.GpuSample;
import dev.stepline.schemas.avro.MetricBatch;
import dev.stepline.schemas.avro.MetricSample;
import dev.stepline.schemas.avro.NvmlBatch;
import dev.stepline.schemas.avro.RankStatus;
import dev.stepline.schemas.avro.RunRecord;
import dev.stepline.schemas.avro.RunSettings;
import dev.stepline.schemas.avro.StepBatch;
import dev.stepline.schemas.avro.StepMark;
import dev.stepline.schemas.avro.StreamId;
import dev.stepline.schemas.avro.StreamKind;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.apache.avro.specific.SpecificRecord;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** The checks that a live run gets from its samples and metrics. Each segment is one window. */
class LiveChecksTest {
  private static final long SECOND = 1000 * MS;
  private static final int SEGMENT_SECONDS = 40;

  private final List<SpecificRecord> events = new ArrayList<>();
  private final Map<String, Double> counters = new TreeMap<>();
  private long second;
  private long steps;

  /** What each second brings, until a test changes it. */
  private final long[] utilizationPct = {90, 90};

  private long clockReasons = 0x4;
  private long celsius = 60;
  private long stepMs = 100;
  private boolean busy = true;
  private double kvShare = 0.5;
  private double errors;
  private double firstTokenSeconds = 0.2;
  private double gapSeconds = 0.05;

  LiveChecksTest() {
    AvroTrust.ensure();
    events.add(
        RunRecord.newBuilder()
            .setRunId(TestRun.ID)
            .setName("live")
            .setSettings(new RunSettings(CorrectionMode.MATCHED, 2000, SEGMENT_SECONDS * SECOND))
            .setStreams(
                List.of(
                    new StreamId(StreamKind.STEPS, 0),
                    new StreamId(StreamKind.NVML, 0),
                    new StreamId(StreamKind.METRICS, 0)))
            .build());
  }

  private BatchHeader header(StreamKind kind) {
    return BatchHeader.newBuilder()
        .setRunId(TestRun.ID)
        .setStream(new StreamId(kind, 0))
        .setNumber(second)
        .setWatermarkNs((second + 1) * SECOND)
        .build();
  }

  private MetricSample counter(String name, String reason, double rise) {
    return new MetricSample(
        second * SECOND,
        name,
        Map.of("finished_reason", reason),
        counters.merge(name + reason, rise, Double::sum));
  }

  private void run(int segments) {
    for (long until = second + (long) segments * SEGMENT_SECONDS; second < until; second++) {
      long nowNs = second * SECOND;
      List<StepMark> marks =
          LongStream.range(0, busy ? 1000 / stepMs : 1)
              .mapToObj(
                  each ->
                      StepMark.newBuilder()
                          .setStep(steps++)
                          .setShape(TestRun.decode(4))
                          .setBeginNs(nowNs + each * stepMs * MS)
                          .setHostEndNs(nowNs + (each + 1) * stepMs * MS)
                          .setEngine(EngineDetail.newBuilder().setBusyBefore(busy).build())
                          .build())
              .toList();
      RankStatus status =
          RankStatus.newBuilder()
              .setRank(0)
              .setHost("h")
              .setPid(1)
              .setCollector("ready")
              .setDevices(
                  List.of(
                      new Device(0, 0, null, "GPU-a0", Map.of(DeviceFacts.SLOWDOWN_CELSIUS, 87L))))
              .build();
      events.add(
          new StepBatch(
              header(StreamKind.STEPS), marks, List.of(), second == 0 ? status : null, List.of()));
      events.add(
          new NvmlBatch(
              header(StreamKind.NVML),
              IntStream.range(0, 2)
                  .mapToObj(
                      gpu ->
                          GpuSample.newBuilder()
                              .setTimeNs(nowNs)
                              .setUuid("GPU-a" + gpu)
                              .setIndex((long) gpu)
                              .setGpuUtilizationPct(utilizationPct[gpu])
                              .setThrottleReasons(clockReasons)
                              .setTemperatureCelsius(celsius)
                              .build())
                  .toList(),
              null));
      events.add(
          new MetricBatch(
              header(StreamKind.METRICS),
              List.of(
                  new MetricSample(nowNs, VllmMetrics.KV_USAGE, Map.of(), kvShare),
                  counter(VllmMetrics.FINISHED, "stop", 9),
                  counter(VllmMetrics.FINISHED, "abort", 1),
                  counter(VllmMetrics.FINISHED, "error", errors),
                  counter(VllmMetrics.FIRST_TOKENS, "", 10),
                  counter(VllmMetrics.FIRST_TOKEN_SECONDS, "", 10 * firstTokenSeconds),
                  counter(VllmMetrics.TOKEN_GAPS, "", 100),
                  counter(VllmMetrics.TOKEN_GAP_SECONDS, "", 100 * gapSeconds))));
    }
  }

  /** A segment is sealed once the steps after it have come, so one more is run. */
  private Outcome after(int segments) {
    run(segments + 1);
    return Outcome.of(events);
  }

  private List<String> told(int segments) {
    return after(segments).published.stream()
        .map(finding -> finding.getState() + " " + finding.getSeverity() + " " + finding.getRule())
        .toList();
  }

  @Test
  void aHealthyEngineAtItsPowerCapIsCheckedAndQuiet() {
    Outcome outcome = after(3);
    assertThat(outcome.published).isEmpty();
    assertThat(outcome.notChecked())
        .doesNotContain(
            "gpu-utilization",
            "gpu-thermal",
            "multi-gpu",
            "kv-cache",
            "kv-growth",
            "failed-requests",
            "first-token",
            "slow-decode",
            "sla");
  }

  @Test
  void anIdleEngineIsNotJudgedByItsGpus() {
    busy = false;
    utilizationPct[0] = 30;
    utilizationPct[1] = 0;
    Outcome outcome = after(3);
    assertThat(outcome.published).isEmpty();
    assertThat(outcome.notChecked()).contains("gpu-utilization", "multi-gpu");
  }

  @Test
  void aBusyEngineWithIdleGpusWarns() {
    Arrays.fill(utilizationPct, 30);
    assertThat(told(2)).containsExactly("OPEN WARNING gpu-utilization");
  }

  @ParameterizedTest
  @CsvSource({"false, gpu-utilization", "true, gpu-idle"})
  void anIdleGpuIsOneFindingAndCapturesTellIt(boolean captures, String rule) {
    LiveEvents live = new LiveEvents(1);
    for (long step = 0; step < 6500; step += 100) {
      live.send(0, step, step + 100, each -> captures && each % 500 >= 200 && each % 500 < 210);
      live.last(NvmlBatch.class).getSamples().get(0).setGpuUtilizationPct(30L);
    }
    assertThat(live.analyse().published)
        .extracting(Finding::getRule)
        .filteredOn(name -> name.startsWith("gpu-"))
        .containsOnly(rule);
  }

  @Test
  void unevenGpusWarn() {
    utilizationPct[1] = 20;
    assertThat(told(2)).containsExactly("OPEN WARNING multi-gpu");
  }

  @Test
  void heatIsToldFromTheDevicesOwnLimit() {
    celsius = 84;
    assertThat(after(2).published)
        .extracting(Finding::getSummary, Finding::getRanks)
        .containsExactly(tuple("GPU 0 reached 84 C, and slows down at 87 C", List.of(0)));
  }

  @Test
  void aFindingNeedsTwoWindowsAndOutlastsOneLull() {
    for (long reasons : new long[] {0x20, 0, 0x20, 0}) {
      clockReasons = reasons;
      run(1);
    }
    assertThat(told(0)).isEmpty();
    for (long reasons : new long[] {0x20, 0x20, 0, 0x20, 0x20, 0, 0}) {
      clockReasons = reasons;
      run(1);
    }
    assertThat(told(0)).containsExactly("OPEN WARNING gpu-thermal", "CLOSED WARNING gpu-thermal");
  }

  @Test
  void heatThatSlowsStepsIsLeftToTheRegression() {
    stepMs = 20;
    run(2);
    stepMs = 25;
    clockReasons = 0x20;
    assertThat(told(3)).containsExactly("OPEN WARNING step-regression");
  }

  @Test
  void theKvCacheInformsAsItFillsAndWarnsWhenFull() {
    kvShare = 0.85;
    run(2);
    kvShare = 0.99;
    assertThat(told(2))
        .containsExactly("OPEN INFO kv-growth", "OPEN WARNING kv-cache", "CLOSED INFO kv-growth");
  }

  @Test
  void errorsAlertAndSlowRepliesOnlyInform() {
    errors = 2;
    firstTokenSeconds = 3;
    gapSeconds = 0.2;
    assertThat(told(2))
        .containsExactly(
            "OPEN CRITICAL failed-requests", "OPEN INFO first-token", "OPEN INFO slow-decode");
  }

  @Test
  void aRestartAfterEveryEventChangesNothing() {
    errors = 2;
    celsius = 84;
    utilizationPct[1] = 20;
    stepMs = 500;
    Outcome whole = after(2);
    Outcome restarted = new Outcome();
    MapStore store = new MapStore();
    events.forEach(event -> new RunAnalysis(RunMemory.backedBy(store), restarted).accept(event));
    assertThat(restarted.published).hasSize(3).isEqualTo(whole.published);
  }
}
