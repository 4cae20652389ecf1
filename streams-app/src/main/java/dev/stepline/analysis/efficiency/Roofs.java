package dev.stepline.analysis.efficiency;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import dev.stepline.schemas.Calibration;
import dev.stepline.schemas.Calibration.Figure;
import dev.stepline.schemas.Text;
import java.util.Arrays;
import java.util.Comparator;
import java.util.Locale;
import java.util.Objects;
import java.util.StringJoiner;
import java.util.function.BiConsumer;
import org.jspecify.annotations.Nullable;

/**
 * The peaks that shares are of, and where each came from.
 *
 * @param ceiling what no real work exceeds. A measured rate is no such bound.
 */
public record Roofs(GpuPeaks peaks, GpuPeaks ceiling, Basis compute, Basis fp8, Basis bandwidth) {
  /** For a GPU with no data sheet: real products reach about three quarters of one. */
  private static final double UNLISTED_HEADROOM = 1.4;

  public enum Basis {
    GIVEN,
    CALIBRATED,
    DATA_SHEET;

    String words() {
      return this == DATA_SHEET ? "from the data sheet" : name().toLowerCase(Locale.ROOT);
    }
  }

  private record Roof(double peak, double ceiling, Basis basis) {
    static @Nullable Roof of(
        @Nullable Double given, @Nullable Double measured, @Nullable Double listed) {
      if (given != null) {
        return new Roof(given, given, Basis.GIVEN);
      } else if (measured != null) {
        double ceiling = listed == null ? UNLISTED_HEADROOM * measured : Math.max(listed, measured);
        return new Roof(measured, ceiling, Basis.CALIBRATED);
      }
      return listed == null ? null : new Roof(listed, listed, Basis.DATA_SHEET);
    }
  }

  /** Each is as given, else as measured, else as listed. Null unless both kinds are known. */
  public static @Nullable Roofs of(
      @Nullable String gpu,
      @Nullable Calibration measured,
      @Nullable Double givenFlopsPerSecond,
      @Nullable Double givenBytesPerSecond) {
    GpuPeaks listed = gpu == null ? null : GpuPeaks.of(gpu);
    Roof compute =
        Roof.of(
            givenFlopsPerSecond,
            best(measured, Figure.GEMM_BF16_FLOPS_PER_SECOND, Figure.GEMM_FP16_FLOPS_PER_SECOND),
            listed == null ? null : listed.flopsPerSecond());
    Roof bandwidth =
        Roof.of(
            givenBytesPerSecond,
            best(
                measured, Figure.MEMORY_READ_BYTES_PER_SECOND, Figure.MEMORY_COPY_BYTES_PER_SECOND),
            listed == null ? null : listed.bytesPerSecond());
    if (compute == null || bandwidth == null) {
      return null;
    }
    boolean listsFp8 = listed != null && listed.fp8FlopsPerSecond() > listed.flopsPerSecond();
    Roof fp8 =
        requireNonNullElse(
            Roof.of(
                givenFlopsPerSecond,
                best(measured, Figure.GEMM_FP8_FLOPS_PER_SECOND),
                listsFp8 ? requireNonNull(listed).fp8FlopsPerSecond() : null),
            compute);
    return new Roofs(
        new GpuPeaks(compute.peak, fp8.peak, bandwidth.peak),
        new GpuPeaks(compute.ceiling, fp8.ceiling, bandwidth.ceiling),
        compute.basis,
        fp8.basis,
        bandwidth.basis);
  }

  private static @Nullable Double best(@Nullable Calibration measured, Figure... figures) {
    return measured == null
        ? null
        : Arrays.stream(figures)
            .map(measured::median)
            .filter(Objects::nonNull)
            .max(Comparator.naturalOrder())
            .orElse(null);
  }

  /** Such as {@code 71 TFLOP/s, 936 GB/s, from the data sheet}. Unlike bases follow each figure. */
  public String text() {
    boolean alike = compute == fp8 && compute == bandwidth;
    StringJoiner text = new StringJoiner(", ");
    BiConsumer<String, Basis> add =
        (figure, basis) -> text.add(alike ? figure : figure + " " + basis.words());
    add.accept(Text.number(Math.round(peaks.flopsPerSecond() / 1e12)) + " TFLOP/s", compute);
    if (peaks.fp8FlopsPerSecond() > peaks.flopsPerSecond()) {
      add.accept(Text.number(Math.round(peaks.fp8FlopsPerSecond() / 1e12)) + " in FP8", fp8);
    }
    add.accept(Text.number(Math.round(peaks.bytesPerSecond() / 1e9)) + " GB/s", bandwidth);
    return alike ? text + ", " + compute.words() : text.toString();
  }
}
