package dev.stepline.analysis.diagnosis;

import static dev.stepline.analysis.TestRun.MS;
import static dev.stepline.analysis.diagnosis.MadeUpLoad.SECOND;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import com.fasterxml.jackson.databind.ObjectMapper;
import dev.stepline.analysis.diagnosis.MadeUpLoad.Reply;
import dev.stepline.analysis.efficiency.Hardware;
import dev.stepline.analysis.efficiency.Model;
import dev.stepline.schemas.DeviceFacts;
import dev.stepline.schemas.VllmMetrics;
import dev.stepline.schemas.avro.Finding;
import dev.stepline.schemas.avro.GpuFigures;
import dev.stepline.schemas.avro.GpuSample;
import dev.stepline.schemas.avro.MetricSample;
import dev.stepline.schemas.avro.ServerFigures;
import dev.stepline.schemas.avro.ServerPhase;
import java.io.IOException;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.BiConsumer;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;

class ServerSideTest {
  private static final long START_NS = 100 * SECOND;

  /** 1,423 tokens in 10 s. */
  private final MadeUpLoad load =
      new MadeUpLoad().phase(1, 1, number -> new Reply(46, 7, 1000, 1423));

  private final ServerSide side = new ServerSide(load.figures());

  /**
   * Ten a second, from a second before the test to a second after it, with its tenths counted from
   * 0.
   */
  private static Iterable<GpuSample> samples(
      String uuid, BiConsumer<Long, GpuSample.Builder> readings) {
    return LongStream.rangeClosed(-10, 110)
        .mapToObj(
            tenth -> {
              GpuSample.Builder sample =
                  GpuSample.newBuilder()
                      .setUuid(uuid)
                      .setName("NVIDIA H100 80GB HBM3")
                      .setTimeNs(START_NS + tenth * 100 * MS);
              readings.accept(tenth, sample);
              return sample.build();
            })
        .toList();
  }

  private ServerFigures withGpus(int count, BiConsumer<Long, GpuSample.Builder> readings) {
    Map<String, Map<String, Long>> facts = new TreeMap<>();
    IntStream.range(0, count).forEach(index -> facts.put("GPU-" + index, Map.of()));
    side.addGpus(facts, facts.keySet().stream().map(uuid -> samples(uuid, readings)).toList(), 0.1);
    return side.figures().build();
  }

  @Test
  void energyAgreesWithArithmeticByHand() {
    ServerFigures figures = withGpus(1, (tenth, sample) -> sample.setPowerMilliwatts(287_000L));
    ServerPhase phase = figures.getPhases().get(0);
    assertThat(load.figures().all().outputTokensPerSecond()).isCloseTo(142.3, within(1e-9));
    assertThat(phase.getEnergyJoules()).isCloseTo(2870, within(1e-6));
    assertThat(phase.getTokensPerJoule()).isCloseTo(0.496, within(0.0005));
    assertThat(phase.getElectricityUsdPerMillionTokens()).isCloseTo(0.056, within(0.0005));
    figures
        .getSchema()
        .getFields()
        .forEach(field -> load.server.put(field.pos(), figures.get(field.pos())));
    Finding finding = load.analyse().findings("energy").get(0);
    assertThat(finding.getSummary())
        .isEqualTo(
            "The GPUs give 0.496 output tokens per joule at 287 W: $0.056 of electricity a million, at $0.10 a kWh");
  }

  @Test
  void theEnergyCounterWinsAndEveryGpuCounts() {
    ServerPhase phase =
        withGpus(
                2,
                (tenth, sample) ->
                    sample.setPowerMilliwatts(1L).setEnergyMillijoules(1_000_000 + tenth * 28_700))
            .getPhases()
            .get(0);
    assertThat(phase.getTokensPerJoule()).isCloseTo(0.248, within(0.0005));
  }

  @Test
  void aGapInTheReadingsGivesNoEnergy() {
    ServerFigures figures =
        withGpus(
            1,
            (tenth, sample) ->
                sample.setPowerMilliwatts(tenth > 20 && tenth < 60 ? null : Long.valueOf(287_000)));
    assertThat(figures.getPhases().get(0).getTokensPerJoule()).isNull();
    assertThat(figures.getWhyNoEnergy()).contains("do not cover");
  }

  @Test
  void aTableLeavesOutIdleClocksImpossibleValuesAndTheTimeAroundTheTest() {
    GpuFigures gpu =
        withGpus(
                1,
                (tenth, sample) ->
                    sample
                        .setGpuUtilizationPct(tenth == 100 ? 4_294_967_295L : tenth < 20 ? 0 : 90)
                        .setTemperatureCelsius(tenth > 100 ? 99 : 60L)
                        .setThrottleReasons(tenth < 40 ? 0x20L : 0x4L))
            .getGpus()
            .get(0);
    assertThat(gpu.getMeanUtilizationPct()).isEqualTo(72);
    assertThat(
            List.of(gpu.getLeastUtilizationPct(), gpu.getP95UtilizationPct(), gpu.getMostCelsius()))
        .containsExactly(0L, 90L, 60L);
    assertThat(gpu.getThrottledShare()).isEqualTo(20 / 81.0);
    assertThat(gpu.getMeanWatts()).isNull();
  }

  private static Model llama8b(Double weightBits) throws IOException {
    return new Model(
        new ObjectMapper()
            .readTree(
                """
        {"model_type": "llama", "hidden_size": 4096, "intermediate_size": 14336, "num_hidden_layers": 32,
         "num_attention_heads": 32, "num_key_value_heads": 8, "vocab_size": 128256}"""),
        weightBits);
  }

  @Test
  void aDecodeStepReadsTheWeightsAndItsContextOnce() throws IOException {
    withGpus(1, (tenth, sample) -> {});
    side.addModel(llama8b(null), Hardware.AS_RECORDED);
    ServerFigures figures = side.figures().build();
    double weights =
        32 * (2 * 4096.0 * 4096 + 2 * 4096 * 1024 + 3 * 4096 * 14336) + 4096.0 * 128_256;
    double cacheBytes = 1712 * 32 * 2 * 1024 * 2.0;
    assertThat(figures.getPhases().get(0).getDecode().getBandwidthShare())
        .isCloseTo((2 * weights + cacheBytes) / 0.007 / 3350e9, within(1e-4));
    assertThat(figures.getPhases().get(0).getPrefill().getAccuracy()).isEqualTo("lower_bound");
    assertThat(figures.getRooflineBasis()).contains("8.03 billion", "989 TFLOP/s");
    side.addModel(llama8b(4.0), Hardware.AS_RECORDED);
    assertThat(side.figures().build().getPhases().get(0).getDecode().getBandwidthShare())
        .isBetween(0.19, 0.21);
  }

  @Test
  void anUnknownOrTooSmallGpuIsSaid() throws IOException {
    side.addModel(llama8b(null), Hardware.AS_RECORDED);
    assertThat(side.figures().getWhyNoRoofline()).contains("give --gpu");
    withGpus(1, (tenth, sample) -> sample.setName("NVIDIA RTX A1000"));
    side.addModel(llama8b(null), Hardware.AS_RECORDED);
    assertThat(side.figures().getWhyNoRoofline()).contains("'NVIDIA RTX A1000' are not known");
    side.addModel(llama8b(null), new Hardware("L4", null, null, null, null, null, null));
    assertThat(side.figures().getWhyNoRoofline()).contains("exceed the GPU's peak");
  }

  @Test
  void scrapesGiveTheFullestEngineAndTheSumOfTheirCounters() {
    Scrapes scrapes = new Scrapes();
    for (int second = -1; second <= 11; second++) {
      for (int engine = 1; engine <= 2; engine++) {
        Map<String, String> labels = Map.of("engine", "" + engine);
        long timeNs = START_NS + second * SECOND;
        scrapes.add(
            new MetricSample(
                timeNs, VllmMetrics.KV_USAGE, labels, engine * Math.min(second, 8) / 20.0));
        scrapes.add(new MetricSample(timeNs, VllmMetrics.PREEMPTIONS, labels, 50.0 + second));
        scrapes.add(
            new MetricSample(timeNs, VllmMetrics.QUEUE_SECONDS, labels, second < 5 ? 9.0 : 0));
      }
    }
    side.addScrapes(scrapes);
    ServerPhase phase = side.figures().build().getPhases().get(0);
    assertThat(
            List.of(
                phase.getKvCache().getMostShare(), phase.getKvCache().getGrowthSharePerSecond()))
        .containsExactly(0.8, 0.1);
    assertThat(phase.getKvCache().getPreemptions()).isEqualTo(20);
    assertThat(phase.getEngineTimes()).isNull();
  }

  private static Map<String, Long> gpu(
      long index, long nvlinkPeers, long switchLinks, long nodePeers) {
    return Map.of(
        DeviceFacts.INDEX,
        index,
        DeviceFacts.NVLINK_PEERS,
        nvlinkPeers,
        DeviceFacts.NVSWITCH_LINKS,
        switchLinks,
        DeviceFacts.PCIE_SWITCH_PEERS,
        1L << (index ^ 1),
        DeviceFacts.PCIE_NODE_PEERS,
        nodePeers);
  }

  @Test
  void aSharedPcieSwitchIsNoNvlink() {
    assertThat(Links.between(List.of(gpu(0, 0, 0, 2), gpu(1, 0, 0, 1))))
        .isEqualTo(new Links("pcie", "PCIe through switches"));
    assertThat(Links.between(List.of(gpu(0, 2, 0, 2), gpu(1, 1, 0, 1))).detail())
        .isEqualTo("NVLink");
    assertThat(Links.between(List.of(gpu(0, 0, 18, 0), gpu(5, 0, 18, 0))).detail())
        .isEqualTo("NVLink through NVSwitch");
    assertThat(Links.between(List.of(gpu(0, 2, 0, 2), gpu(1, 1, 0, 1), gpu(2, 8, 0, 8))))
        .isEqualTo(
            new Links(
                "mixed", "NVLink in 1 of their 3 pairs, and otherwise by PCIe across NUMA nodes"));
    assertThat(Links.between(List.of(gpu(0, 2, 0, 2), Map.of()))).isEqualTo(Links.UNKNOWN);
  }
}
