package dev.stepline.producers.cascade;

import static org.assertj.core.api.Assertions.assertThat;

import dev.stepline.producers.profile.ClockWriter;
import dev.stepline.producers.spool.Spool;
import dev.stepline.schemas.avro.GpuSample;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class WrittenClocksTest {
  @Test
  void whatAStageWritesIsReadBackAndMissingStaysMissing(@TempDir Path folder) {
    GpuSample whole =
        GpuSample.newBuilder()
            .setTimeNs(1_798_513_072_483_203_768L)
            .setUuid("GPU-a")
            .setIndex(1L)
            .setName("H100, \"large\"")
            .setSmClockMhz(1980L)
            .setMemoryClockMhz(2619L)
            .setPowerMilliwatts(400_501L)
            .setTemperatureCelsius(55L)
            .setThrottleReasons(0x24L)
            .setGpuUtilizationPct(99L)
            .setEnergyMillijoules(7L)
            .build();
    GpuSample bare = GpuSample.newBuilder().setTimeNs(whole.getTimeNs() + 1).setIndex(1L).build();
    ClockWriter writer = new ClockWriter();
    writer.add(whole);
    writer.add(bare);
    writer.writeIn(folder);

    try (Spool spool = new Spool()) {
      ClockLog log = new ClockLog(folder.resolve(ClockWriter.FILE), spool);

      assertThat(log.samples()).containsExactly(whole, bare);
      assertThat(log.summary().get("throttle_reasons_seen").toString())
          .isEqualTo("[\"SwPowerCap\",\"SwThermalSlowdown\"]");
    }
  }
}
