package dev.stepline.analysis.efficiency;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import dev.stepline.schemas.avro.Correction;
import dev.stepline.schemas.avro.CorrectionMode;
import dev.stepline.schemas.avro.Device;
import dev.stepline.schemas.avro.GpuSample;
import dev.stepline.schemas.avro.Shape;
import dev.stepline.schemas.avro.StepMark;
import dev.stepline.schemas.avro.StepTimeline;
import dev.stepline.schemas.avro.TimelineEntry;
import dev.stepline.schemas.avro.TimelinePart;
import dev.stepline.schemas.avro.TimelineRecord;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class EnergyTest {
  private static final long MS = 1_000_000;

  private static GpuSample sample(String uuid, long ms, Long millijoules, Long watts) {
    return GpuSample.newBuilder()
        .setUuid(uuid)
        .setTimeNs(ms * MS)
        .setEnergyMillijoules(millijoules)
        .setPowerMilliwatts(watts == null ? null : 1000 * watts)
        .build();
  }

  private static EnergyCurve curve(Long watts, long[] ms, long... millijoules) {
    EnergyCurve.Builder samples = new EnergyCurve.Builder();
    for (int i = 0; i < ms.length; i++) {
      samples.add(sample("a", ms[i], millijoules[i], watts));
    }
    return samples.build();
  }

  @Test
  void theCounterWinsOverPowerAndALateUpdateIsSpreadBack() {
    EnergyCurve curve = curve(999L, new long[] {0, 100, 200, 300}, 5_000, 5_000, 45_000, 55_000);
    assertThat(curve.joulesBetween(10 * MS, 20 * MS)).isCloseTo(2, within(1e-9));
    assertThat(curve.joulesBetween(150 * MS, 250 * MS)).isCloseTo(15, within(1e-9));
    assertThat(curve.usesPower()).isFalse();
  }

  @Test
  void aResetFallsBackOnPowerOrIsUnknown() {
    long[] ms = {0, 100, 200, 300};
    assertThat(curve(300L, ms, 90_000, 100_000, 500, 10_500).joulesBetween(0, 300 * MS))
        .isCloseTo(50, within(1e-9));
    EnergyCurve counterOnly = curve(null, ms, 90_000, 100_000, 500, 10_500);
    assertThat(counterOnly.joulesBetween(90 * MS, 110 * MS)).isNaN();
    assertThat(counterOnly.joulesBetween(200 * MS, 300 * MS)).isCloseTo(10, within(1e-9));
  }

  @Test
  void gapsAndTimesOutsideTheSamplesAreUnknown() {
    EnergyCurve curve =
        curve(100L, new long[] {0, 100, 200, 9_000, 9_100}, 0, 10_000, 20_000, 900_000, 910_000);
    assertThat(curve.joulesBetween(5_000 * MS, 5_010 * MS)).isNaN();
    assertThat(curve.joulesBetween(9_090 * MS, 9_110 * MS)).isNaN();
    assertThat(curve.joulesBetween(100 * MS, 200 * MS)).isCloseTo(10, within(1e-9));
  }

  @Test
  void theRunsOwnGpusAreSummedAndTokensCountOnce() {
    Efficiency efficiency = twoRanks("b");
    assertThat(efficiency.at(1).joules()).isCloseTo(4, within(1e-9));
    assertThat(efficiency.at(0).joules()).isCloseTo(2, within(1e-9));
    assertThat(efficiency.at(0).joulesPerToken()).isCloseTo(1.5, within(1e-9));
    assertThat(efficiency.kinds().get(0).tokens()).isEqualTo(4);
    assertThat(efficiency.kinds().get(0).joules()).isCloseTo(6, within(1e-9));
  }

  @Test
  void aRankWithNoSamplesLeavesTheStepUnknown() {
    Efficiency efficiency = twoRanks("unsampled");
    assertThat(efficiency.at(0).joulesPerToken()).isNull();
    assertThat(efficiency.notices()).singleElement().asString().contains("1 of the run's 2 GPUs");
  }

  private static Efficiency twoRanks(String secondUuid) {
    StepMark mark =
        StepMark.newBuilder().setStep(0).setShape(new Shape(0L, 4L, 4L, null, null)).build();
    Correction none =
        Correction.newBuilder().setMode(CorrectionMode.NONE).setCorrectedWallNs(15 * MS).build();
    List<StepTimeline> steps =
        Stream.of(0, 1)
            .map(
                rank ->
                    new StepTimeline(
                        rank, mark, 50 * MS, 15 * MS, 20 * MS, null, List.of(), none, null))
            .toList();
    List<Object> entries = new ArrayList<>(steps);
    for (long ms : new long[] {0, 100}) {
      entries.addAll(
          List.of(
              sample("GPU-A", ms, null, 100L),
              sample("GPU-B", ms, null, 200L),
              sample("GPU-C", ms, null, 700L)));
    }
    Telemetry telemetry = new Telemetry();
    telemetry.accept(
        new TimelineRecord(
            "run", 0, 0L, new TimelinePart(entries.stream().map(TimelineEntry::new).toList())));
    List<Device> devices =
        List.of(
            new Device(0, 0, null, "a", Map.of()), new Device(1, 0, null, secondUuid, Map.of()));
    return new Efficiency(steps, devices, telemetry, null, Hardware.AS_RECORDED);
  }
}
