package dev.stepline.producers.profile;

import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.avro.GpuSample;
import java.io.IOException;
import java.math.BigDecimal;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** A stage's {@code clocks.csv}: readings of the GPU that it uses. */
public final class ClockWriter {
  public static final String FILE = "clocks.csv";

  private static final String HEADER =
      "wall_ns,sm_mhz,mem_mhz,gr_mhz,power_w,temp_c,throttle_reasons_hex,throttle_reasons,"
          + "uuid,index,utilization_pct,energy_mj,name";

  /** NVML's names, by bit. */
  private static final List<String> REASONS =
      List.of(
          "GpuIdle",
          "ApplicationsClocksSetting",
          "SwPowerCap",
          "HwSlowdown",
          "SyncBoost",
          "SwThermalSlowdown",
          "HwThermalSlowdown",
          "HwPowerBrakeSlowdown",
          "DisplayClockSetting");

  private final List<String> lines = new ArrayList<>(List.of(HEADER));

  public void add(GpuSample sample) {
    Long milliwatts = sample.getPowerMilliwatts();
    Long mask = sample.getThrottleReasons();
    lines.add(
        String.join(
            ",",
            cell(sample.getTimeNs()),
            cell(sample.getSmClockMhz()),
            cell(sample.getMemoryClockMhz()),
            "",
            milliwatts == null ? "" : BigDecimal.valueOf(milliwatts, 3).toPlainString(),
            cell(sample.getTemperatureCelsius()),
            mask == null ? "" : "0x" + Long.toHexString(mask),
            mask == null ? "" : reasons(mask),
            cell(sample.getUuid()),
            cell(sample.getIndex()),
            cell(sample.getGpuUtilizationPct()),
            cell(sample.getEnergyMillijoules()),
            '"' + cell(sample.getName()).replace("\"", "\"\"") + '"'));
  }

  /** With no readings there is no file. */
  public void writeIn(Path folder) {
    try {
      if (lines.size() > 1) {
        Files.write(folder.resolve(FILE), lines);
      }
    } catch (IOException e) {
      throw BadInputException.of(folder.resolve(FILE), e);
    }
  }

  private static String cell(@Nullable Object value) {
    return Objects.toString(value, "");
  }

  private static String reasons(long mask) {
    return IntStream.range(0, REASONS.size())
        .filter(bit -> (mask >> bit & 1) != 0)
        .mapToObj(REASONS::get)
        .collect(Collectors.joining("|"));
  }
}
