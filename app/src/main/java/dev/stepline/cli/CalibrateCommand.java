package dev.stepline.cli;

import dev.stepline.analysis.efficiency.GpuPeaks;
import dev.stepline.producers.cuda.Calibrator;
import dev.stepline.schemas.Calibration;
import dev.stepline.schemas.Calibration.Figure;
import dev.stepline.schemas.JsonOut;
import dev.stepline.schemas.Spread;
import dev.stepline.schemas.Text;
import dev.stepline.workflow.Calibrations;
import java.io.PrintStream;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Locale;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

@Command(
    name = "calibrate",
    description =
        "Measure the bandwidth, launch latency and GEMM rate that this GPU reaches. It needs no Python.")
final class CalibrateCommand extends Subcommand {
  @Option(
      names = "--device",
      paramLabel = "N",
      description = "CUDA's number for the GPU. Default: 0.")
  private int device;

  @Option(
      names = "--cublas",
      paramLabel = "FILE",
      description =
          "libcublasLt.so.12 or .13, for the GEMM rates. Default: where the loader looks.")
  private @Nullable Path cublas;

  @Option(
      names = "--even-if-in-use",
      description = "Measure a GPU whose memory another process holds.")
  private boolean evenIfInUse;

  @Option(
      names = "--store",
      paramLabel = "YARDSTICK",
      description = "Keep the figures in this folder or s3://bucket/prefix, for the roofline.")
  private @Nullable String store;

  @Option(names = "--json", description = "Print JSON.")
  private boolean json;

  @Mixin private S3Flags s3 = new S3Flags();

  @Override
  void run(Main main) {
    Calibrations.Result result =
        new Calibrations(s3.options())
            .measure(new Calibrator.Options(device, cublas, evenIfInUse), store);
    Calibration measured = result.calibration();
    GpuPeaks listed = GpuPeaks.of(measured.gpu());
    if (json) {
      try (JsonOut out = JsonOut.indented(main.out())) {
        out.object(
            () -> {
              measured.writeFields(out);
              out.name("data_sheet")
                  .object(
                      () ->
                          Arrays.stream(Figure.values())
                              .forEach(each -> out.field(each.key(), peakOf(each, listed))));
              out.field("stored", result.stored());
            });
      }
      return;
    }
    print(measured, listed, main.out());
    if (result.stored() != null) {
      main.out().println("\nStored in " + result.stored());
    }
  }

  private static void print(Calibration measured, @Nullable GpuPeaks listed, PrintStream out) {
    out.println(Text.shorten(measured.gpu(), 100));
    TextTable table =
        new TextTable(
            "Figure", ">Median", "Unit", ">Least", ">Most", ">Of data sheet", "Not measured");
    for (Figure figure : Figure.values()) {
      Spread spread = measured.figures().get(figure);
      Double peak = peakOf(figure, listed);
      Label label = labelOf(figure);
      if (spread == null) {
        table.add(label.words(), null, "", null, null, null, measured.missing().get(figure));
      } else {
        table.add(
            label.words(),
            label.of(spread.median()),
            label.unit(),
            label.of(spread.least()),
            label.of(spread.most()),
            peak == null ? null : Text.percent(spread.median() / peak),
            "");
      }
    }
    table.print(out);
  }

  private record Label(String words, String unit, double size) {
    String of(double value) {
      return String.format(Locale.ROOT, "%,.1f", value / size);
    }
  }

  private static Label labelOf(Figure figure) {
    return switch (figure) {
      case MEMORY_READ_BYTES_PER_SECOND -> new Label("Memory, read", "GB/s", 1e9);
      case MEMORY_COPY_BYTES_PER_SECOND -> new Label("Memory, copy", "GB/s", 1e9);
      case HOST_TO_GPU_BYTES_PER_SECOND -> new Label("Host to GPU", "GB/s", 1e9);
      case GPU_TO_HOST_BYTES_PER_SECOND -> new Label("GPU to host", "GB/s", 1e9);
      case LAUNCH_AND_WAIT_NS -> new Label("Launch and wait", "us", 1e3);
      case LAUNCH_IN_A_ROW_NS -> new Label("Launch, in a row", "us", 1e3);
      case GEMM_BF16_FLOPS_PER_SECOND -> new Label("GEMM, BF16", "TFLOP/s", 1e12);
      case GEMM_FP16_FLOPS_PER_SECOND -> new Label("GEMM, FP16", "TFLOP/s", 1e12);
      case GEMM_FP8_FLOPS_PER_SECOND -> new Label("GEMM, FP8", "TFLOP/s", 1e12);
    };
  }

  private static @Nullable Double peakOf(Figure figure, @Nullable GpuPeaks listed) {
    if (listed == null) {
      return null;
    }
    return switch (figure) {
      case MEMORY_READ_BYTES_PER_SECOND, MEMORY_COPY_BYTES_PER_SECOND -> listed.bytesPerSecond();
      case GEMM_BF16_FLOPS_PER_SECOND, GEMM_FP16_FLOPS_PER_SECOND -> listed.flopsPerSecond();
      case GEMM_FP8_FLOPS_PER_SECOND ->
          listed.fp8FlopsPerSecond() > listed.flopsPerSecond()
              ? Double.valueOf(listed.fp8FlopsPerSecond())
              : null;
      default -> null;
    };
  }
}
