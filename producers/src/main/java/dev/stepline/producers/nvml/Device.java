package dev.stepline.producers.nvml;

import dev.stepline.producers.nvml.GpuSampler.Gpu;
import dev.stepline.producers.nvml.Layouts.MemoryV1;
import dev.stepline.producers.nvml.Layouts.MemoryV2;
import dev.stepline.producers.nvml.Layouts.Temperature;
import dev.stepline.producers.nvml.Layouts.Utilization;
import dev.stepline.schemas.avro.GpuSample;
import java.nio.ByteBuffer;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/** Fills the samples of one GPU. Each reading fails alone. */
final class Device {
  /** The power limit and the ECC counts seldom change, so samples in between repeat them. */
  private static final long SLOW_PERIOD_NS = TimeUnit.SECONDS.toNanos(1);

  private static final int SENSOR_GPU = 0;
  private static final int CLOCK_SM = 1;
  private static final int CLOCK_MEMORY = 2;
  private static final int ECC_CORRECTED = 0;
  private static final int ECC_UNCORRECTED = 1;
  private static final int ECC_SINCE_DRIVER_LOAD = 0;

  private final Gpu gpu;
  private final long handle;
  private final Query utilization;
  private final Query memory;
  private final Query oldMemory;
  private final Query power;
  private final Query powerLimit;
  private final Query energy;
  private final Query temperature;
  private final Query oldTemperature;
  private final Query smClock;
  private final Query memoryClock;
  private final Query reasons;
  private final Query oldReasons;
  private final Query correctedEcc;
  private final Query uncorrectedEcc;
  private final LinkTraffic pcie;
  private final LinkTraffic nvlink;

  private record Slow(
      long readNs,
      @Nullable Long powerLimitMilliwatts,
      @Nullable Long correctedErrors,
      @Nullable Long uncorrectedErrors) {}

  private @Nullable Slow slow;

  Device(NvmlLibrary library, long handle, Gpu gpu) {
    this.gpu = gpu;
    this.handle = handle;
    utilization = query(library, "UtilizationRates", Utilization.request(), handle);
    memory = query(library, "MemoryInfo_v2", MemoryV2.request(), handle);
    oldMemory = query(library, "MemoryInfo", MemoryV1.request(), handle);
    power = number(library, "PowerUsage", handle);
    powerLimit = number(library, "EnforcedPowerLimit", handle);
    energy = number(library, "TotalEnergyConsumption", handle);
    temperature = query(library, "TemperatureV", Temperature.request(), handle);
    oldTemperature = number(library, "Temperature", handle, SENSOR_GPU);
    smClock = number(library, "ClockInfo", handle, CLOCK_SM);
    memoryClock = number(library, "ClockInfo", handle, CLOCK_MEMORY);
    reasons = number(library, "CurrentClocksEventReasons", handle);
    oldReasons = number(library, "CurrentClocksThrottleReasons", handle);
    correctedEcc = number(library, "TotalEccErrors", handle, ECC_CORRECTED, ECC_SINCE_DRIVER_LOAD);
    uncorrectedEcc =
        number(library, "TotalEccErrors", handle, ECC_UNCORRECTED, ECC_SINCE_DRIVER_LOAD);
    pcie = LinkTraffic.pcie(library, handle);
    nvlink = LinkTraffic.nvlink(library, handle);
  }

  private static Query number(NvmlLibrary library, String name, Object... inputs) {
    return query(library, name, Layouts.number(), inputs);
  }

  private static Query query(
      NvmlLibrary library, String name, ByteBuffer request, Object... inputs) {
    return new Query(library.find("nvmlDeviceGet" + name), request, inputs);
  }

  long handle() {
    return handle;
  }

  Gpu gpu() {
    return gpu;
  }

  GpuSample sample(long timeNs) {
    GpuSample sample = new GpuSample();
    sample.setTimeNs(timeNs);
    sample.setUuid(gpu.uuid());
    sample.setIndex(gpu.index());
    sample.setName(gpu.name());
    if (utilization.ask(timeNs)) {
      sample.setGpuUtilizationPct(Utilization.gpuPct(utilization.answer()));
      sample.setMemoryUtilizationPct(Utilization.memoryPct(utilization.answer()));
    }
    readMemory(sample, timeNs);
    sample.setPowerMilliwatts(power.unsignedInt(timeNs));
    sample.setEnergyMillijoules(energy.unsignedLong(timeNs));
    sample.setTemperatureCelsius(temperatureCelsius(timeNs));
    sample.setSmClockMhz(smClock.unsignedInt(timeNs));
    sample.setMemoryClockMhz(memoryClock.unsignedInt(timeNs));
    sample.setThrottleReasons(throttleReasons(timeNs));
    readLinks(sample, timeNs);
    readSlow(sample, timeNs);
    return sample;
  }

  private void readMemory(GpuSample sample, long timeNs) {
    if (memory.ask(timeNs)) {
      sample.setMemoryUsedBytes(MemoryV2.usedBytes(memory.answer()));
      sample.setMemoryTotalBytes(MemoryV2.totalBytes(memory.answer()));
    } else if (memory.isRefused() && oldMemory.ask(timeNs)) {
      sample.setMemoryUsedBytes(MemoryV1.usedBytes(oldMemory.answer()));
      sample.setMemoryTotalBytes(MemoryV1.totalBytes(oldMemory.answer()));
    }
  }

  private @Nullable Long temperatureCelsius(long timeNs) {
    if (temperature.ask(timeNs)) {
      return Temperature.celsius(temperature.answer());
    }
    return temperature.isRefused() ? oldTemperature.unsignedInt(timeNs) : null;
  }

  private @Nullable Long throttleReasons(long timeNs) {
    Long mask = reasons.unsignedLong(timeNs);
    return reasons.isRefused() ? oldReasons.unsignedLong(timeNs) : mask;
  }

  private void readLinks(GpuSample sample, long timeNs) {
    LinkTraffic.Rates overPcie = pcie.read(timeNs);
    sample.setPcieTxBytesPerSecond(overPcie.txBytesPerSecond());
    sample.setPcieRxBytesPerSecond(overPcie.rxBytesPerSecond());
    LinkTraffic.Rates overNvlink = nvlink.read(timeNs);
    sample.setNvlinkTxBytesPerSecond(overNvlink.txBytesPerSecond());
    sample.setNvlinkRxBytesPerSecond(overNvlink.rxBytesPerSecond());
  }

  private void readSlow(GpuSample sample, long timeNs) {
    if (slow == null || Math.abs(timeNs - slow.readNs()) >= SLOW_PERIOD_NS) {
      slow =
          new Slow(
              timeNs,
              powerLimit.unsignedInt(timeNs),
              correctedEcc.unsignedLong(timeNs),
              uncorrectedEcc.unsignedLong(timeNs));
    }
    sample.setPowerLimitMilliwatts(slow.powerLimitMilliwatts());
    sample.setCorrectedEccErrors(slow.correctedErrors());
    sample.setUncorrectedEccErrors(slow.uncorrectedErrors());
  }
}
