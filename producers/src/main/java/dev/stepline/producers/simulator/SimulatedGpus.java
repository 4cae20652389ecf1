package dev.stepline.producers.simulator;

import com.fasterxml.jackson.databind.JsonNode;
import dev.stepline.producers.link.Hello;
import dev.stepline.producers.nvml.GpuSampler;
import dev.stepline.producers.nvml.GpuSampler.Gpu;
import dev.stepline.schemas.avro.GpuSample;
import java.util.List;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** Invented readings of the simulated engine's GPUs. */
public final class SimulatedGpus implements GpuSampler {
  static final String NAME = "Simulated GPU";
  private static final long CLOCK_MHZ = 1980;
  private static final long THERMAL_SLOWDOWN = 0x20;
  private static final long POWER_CAP = 0x4;
  private static final long CLOCK_STEP_MHZ = 15;
  private static final long BUSY_PCT = 93;

  private final List<Gpu> gpus;
  private volatile long busyPct;
  private volatile Conditions conditions = Conditions.HEALTHY;

  SimulatedGpus(int count) {
    gpus = IntStream.range(0, count).mapToObj(index -> new Gpu(uuid(index), index, NAME)).toList();
  }

  static String uuid(int index) {
    return "GPU-simulated-" + index;
  }

  void set(long busyPct, Conditions conditions) {
    this.busyPct = busyPct;
    this.conditions = conditions;
  }

  @Override
  public List<Gpu> gpus() {
    return gpus;
  }

  @Override
  public @Nullable GpuSample sample(String uuid, long timeNs) {
    return gpus.stream()
        .filter(gpu -> gpu.uuid().equals(uuid))
        .findFirst()
        .map(gpu -> reading((int) gpu.index(), gpus.size(), timeNs, busyPct, conditions))
        .orElse(null);
  }

  /** A busy GPU touches its power limit, and its clock dips a little, even when all is well. */
  static GpuSample reading(int index, int count, long timeNs, long busyPct, Conditions conditions) {
    boolean hot = conditions.has(Fault.Kind.THROTTLE);
    boolean capped =
        busyPct > BUSY_PCT || (index == count - 1 && conditions.has(Fault.Kind.POWER_CAP));
    long dipMhz =
        busyPct > BUSY_PCT ? CLOCK_STEP_MHZ * new SplittableRandom(timeNs + index).nextInt(3) : 0;
    return GpuSample.newBuilder()
        .setTimeNs(timeNs)
        .setUuid(uuid(index))
        .setIndex((long) index)
        .setName(NAME)
        .setGpuUtilizationPct(busyPct)
        .setPowerMilliwatts(120_000 + 4_500 * busyPct)
        .setTemperatureCelsius(hot ? 88 : 40 + busyPct / 4)
        .setSmClockMhz((long) (CLOCK_MHZ / conditions.clockScale(index, count)) - dipMhz)
        .setThrottleReasons(hot ? THERMAL_SLOWDOWN : capped ? POWER_CAP : 0)
        .build();
  }

  static Hello hello(
      String engine,
      int rank,
      int worldSize,
      long pid,
      Map<String, @Nullable String> details,
      JsonNode model) {
    return new Hello(
        engine,
        "simulated engine",
        rank,
        worldSize,
        pid,
        "simulator",
        List.of(new Hello.Gpu(rank, NAME, uuid(rank))),
        details,
        true,
        model);
  }

  @Override
  public void close() {}
}
