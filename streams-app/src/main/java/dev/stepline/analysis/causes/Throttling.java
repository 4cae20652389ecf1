package dev.stepline.analysis.causes;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import dev.stepline.analysis.avro.GpuClock;
import dev.stepline.analysis.avro.GpuClocks;
import dev.stepline.analysis.avro.Verdict;
import dev.stepline.analysis.state.RunMemory;
import dev.stepline.analysis.state.StoredValue;
import dev.stepline.schemas.Batches;
import dev.stepline.schemas.Cause;
import dev.stepline.schemas.GpuUuids;
import dev.stepline.schemas.Text;
import dev.stepline.schemas.avro.Certainty;
import dev.stepline.schemas.avro.Device;
import dev.stepline.schemas.avro.Evidence;
import dev.stepline.schemas.avro.GpuSample;
import dev.stepline.schemas.avro.RunRecord;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Objects;
import java.util.TreeMap;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Follows each GPU's clock. A busy GPU often reports its power cap while healthy, so a reason alone
 * blames nothing: the clock must also have fallen by half as much as the steps have slowed.
 */
public final class Throttling {
  private static final long IDLE = 0x1;
  private static final long POWER = 0x4 | 0x80;
  private static final long THERMAL = 0x20 | 0x40;
  private static final long POWER_CAP = 0x4;

  /** The hardware's own slowdown, and its power brake. */
  private static final long PROTECTION = 0x8 | 0x80;

  private static final long LEAST_BUSY_PCT = 10;
  private static final int RECENT_SAMPLES = 4;
  private static final int HEALTHY_SAMPLES = 64;
  private static final int MOST_GPUS = Batches.MOST_RANKS;

  private final StoredValue<GpuClocks> clocks;
  private final RunRecord run;

  public Throttling(RunMemory memory, RunRecord run) {
    this.clocks = memory.value("clocks", new GpuClocks(new HashMap<>()));
    this.run = run;
  }

  /**
   * Takes a sample from this stream.
   *
   * @param healthy whether steps are as quick as their reference
   */
  public void add(int stream, GpuSample sample, boolean healthy) {
    Long mhz = sample.getSmClockMhz();
    long reasons = requireNonNullElse(sample.getThrottleReasons(), 0L);
    String key =
        requireNonNullElse(GpuUuids.bare(sample.getUuid()), stream + "/" + sample.getIndex());

    if (mhz == null
        || mhz == 0
        || isIdle(sample)
        || isOthers(run, sample)
        || (clocks.get().getGpus().size() >= MOST_GPUS
            && !clocks.get().getGpus().containsKey(key))) {
      return;
    }
    GpuClock gpu =
        clocks
            .edit()
            .getGpus()
            .computeIfAbsent(
                key, unused -> GpuClock.newBuilder().setRank(rankOf(run, stream, sample)).build());
    gpu.setSamples(gpu.getSamples() + 1);
    long recent = Math.min(RECENT_SAMPLES, gpu.getSamples());
    gpu.setRecentMhz(toward(gpu.getRecentMhz(), (double) mhz, recent));
    gpu.setThermalShare(toward(gpu.getThermalShare(), (reasons & THERMAL) == 0 ? 0 : 1, recent));
    gpu.setPowerShare(toward(gpu.getPowerShare(), (reasons & POWER) == 0 ? 0 : 1, recent));
    gpu.setTemperatureCelsius(sample.getTemperatureCelsius());
    gpu.setPowerMilliwatts(sample.getPowerMilliwatts());
    if (healthy) {

      gpu.setHealthyMhz(
          toward(
              gpu.getHealthyMhz(),
              (double) mhz,
              gpu.getHealthyMhz() == 0 ? 1 : Math.min(HEALTHY_SAMPLES, gpu.getSamples())));
    }
  }

  /** Whether these clock event reasons tell of heat, or of the hardware protecting itself. */
  public static boolean isThrottled(long reasons) {
    return (reasons & (THERMAL | PROTECTION)) != 0;
  }

  public static boolean isPowerCapped(long reasons) {
    return (reasons & POWER_CAP) != 0;
  }

  /** An idle GPU lowers its clock by itself. */
  public static boolean isIdle(GpuSample sample) {
    return (requireNonNullElse(sample.getThrottleReasons(), 0L) & IDLE) != 0
        || requireNonNullElse(sample.getGpuUtilizationPct(), LEAST_BUSY_PCT) < LEAST_BUSY_PCT;
  }

  private static double toward(double mean, double value, long samples) {
    return mean + (value - mean) / samples;
  }

  /** A log of a whole host also has GPUs that the run does not use. */
  public static boolean isOthers(RunRecord run, GpuSample sample) {
    return GpuUuids.bare(sample.getUuid()) != null
        && !run.getDevices().isEmpty()
        && run.getDevices().stream()
            .allMatch(device -> GpuUuids.bare(device.getUuid()) != null && !isOf(device, sample));
  }

  private static boolean isOf(Device device, GpuSample sample) {
    return GpuUuids.bare(device.getUuid()) != null
        && Objects.equals(GpuUuids.bare(device.getUuid()), GpuUuids.bare(sample.getUuid()));
  }

  /** Null when nothing ties the sample to a rank. */
  public static @Nullable Integer rankOf(RunRecord run, int stream, GpuSample sample) {
    if (run.getSettings().getSegmentNs() > 0) {
      return stream;
    }
    return run.getDevices().stream()
        .filter(device -> isOf(device, sample))
        .map(Device::getRank)
        .findFirst()
        .orElse(null);
  }

  /** Null unless clocks explain this slowdown and the capture, if any, does not say otherwise. */
  public @Nullable Verdict explain(double slowdown, @Nullable Verdict captured) {
    List<GpuClock> slow =
        new TreeMap<>(clocks.get().getGpus())
            .values().stream()
                .filter(gpu -> fall(gpu) >= CaptureDiagnosis.BLAME_SHARE * slowdown)
                .sorted(Comparator.comparingDouble(Throttling::fall).reversed())
                .toList();
    List<Integer> ranks =
        slow.stream().flatMap(gpu -> Stream.ofNullable(gpu.getRank())).distinct().sorted().toList();
    boolean agrees =
        captured != null
            && (Verdicts.blames(captured, Cause.STRAGGLER)
                ? ranks.containsAll(captured.getRanks())
                : Verdicts.findsAllKernelsSlow(captured));
    if (slow.isEmpty() || (Verdicts.isSettled(captured) && !agrees)) {
      return null;
    }
    GpuClock worst = slow.get(0);
    List<Evidence> evidence =
        new ArrayList<>(
            List.of(
                Verdicts.whole("sm_clock_mhz", worst.getRecentMhz()),
                Verdicts.whole("healthy_sm_clock_mhz", worst.getHealthyMhz())));
    Stream.ofNullable(worst.getTemperatureCelsius())
        .forEach(celsius -> evidence.add(new Evidence("temperature_celsius", celsius)));
    Stream.ofNullable(worst.getPowerMilliwatts())
        .forEach(power -> evidence.add(new Evidence("power_milliwatts", power)));
    if (agrees) {
      evidence.addAll(requireNonNull(captured).getEvidence());
    }
    String why =
        worst.getThermalShare() >= 0.5
            ? "heat"
            : worst.getPowerShare() >= 0.5
                ? "its power limit"
                : "a reason that NVML does not give as heat or power";
    return new Verdict(
        Cause.THROTTLING.key(),
        agrees ? Certainty.CONFIRMED : Certainty.LIKELY,
        "the GPU is clocked down from "
            + Text.number(Math.round(worst.getHealthyMhz()))
            + " to "
            + Text.number(Math.round(worst.getRecentMhz()))
            + " MHz by "
            + why
            + (ranks.isEmpty() ? ", though no UUID shows that it is this run's" : ""),
        ranks,
        null,
        evidence,
        null);
  }

  private static double fall(GpuClock gpu) {
    return gpu.getHealthyMhz() / gpu.getRecentMhz() - 1;
  }
}
