package dev.stepline.analysis.efficiency;

import static java.util.Objects.requireNonNullElse;

import dev.stepline.schemas.StepFlag;
import dev.stepline.schemas.avro.CorrectionMode;
import dev.stepline.schemas.avro.StepTimeline;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Where one step of one GPU stands under the roofline.
 *
 * @param byBusyTime the time is that of its GPU work, because its wall is uncertain
 * @param position null for an unknown GPU, and where the counts would exceed its peaks
 */
public record Roofline(
    StepCost cost, long timeNs, boolean byBusyTime, @Nullable Position position) {
  /** Shares of the GPU's peaks. With no compute peak, only that of bandwidth is known. */
  public record Position(@Nullable Double computeShare, double bandwidthShare) {
    /** Which peak it would meet first: compute or memory. */
    public @Nullable String bound() {
      if (computeShare == null) {
        return null;
      }
      return computeShare > bandwidthShare ? "compute" : "memory";
    }

    /** 1 is on the roof. */
    public @Nullable Double share() {
      return computeShare == null ? null : Math.max(computeShare, bandwidthShare);
    }

    boolean isOverPeak() {
      return bandwidthShare > 1 || (computeShare != null && computeShare > 1);
    }
  }

  /** Null where the step has no time that can be trusted. */
  static @Nullable Roofline of(
      StepTimeline step, StepCost cost, @Nullable GpuPeaks peaks, boolean knowsComputePeak) {
    boolean uncertain =
        step.getCorrection().getMode() == CorrectionMode.NONE
            && Stream.of(StepFlag.FIRST_OF_CAPTURE, StepFlag.TRANSITION, StepFlag.HOST_TIME_ONLY)
                .anyMatch(flag -> flag.isOn(step));
    Long busyNs =
        step.getWork() == null || StepFlag.isIncomplete(step) ? null : step.getWork().getBusyNs();
    long timeNs =
        uncertain ? requireNonNullElse(busyNs, 0L) : step.getCorrection().getCorrectedWallNs();
    return timeNs <= 0 ? null : over(timeNs, uncertain, cost, peaks, knowsComputePeak);
  }

  static Roofline over(
      long timeNs,
      boolean byBusyTime,
      StepCost cost,
      @Nullable GpuPeaks peaks,
      boolean knowsComputePeak) {
    double seconds = timeNs / 1e9;
    Position position =
        peaks == null
            ? null
            : new Position(
                knowsComputePeak ? cost.computeSeconds(peaks) / seconds : null,
                cost.bytes() / peaks.bytesPerSecond() / seconds);
    return new Roofline(
        cost, timeNs, byBusyTime, position == null || position.isOverPeak() ? null : position);
  }

  public double flopsPerSecond() {
    return cost.flops() * 1e9 / timeNs;
  }

  public double bytesPerSecond() {
    return cost.bytes() * 1e9 / timeNs;
  }
}
