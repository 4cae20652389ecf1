package dev.stepline.producers.cuda;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.entry;
import static org.assertj.core.api.Assertions.withinPercentage;

import dev.stepline.producers.testing.FakeLibraries;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.Calibration;
import dev.stepline.schemas.Calibration.Figure;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** The real JCuda against a driver whose clock moves at rates that the test knows. */
@EnabledOnOs(value = OS.LINUX, architectures = "amd64", disabledReason = "JCuda needs Linux x86-64")
class CalibratorTest {
  @TempDir static Path folder;

  private static Path driver() throws Exception {
    Path library = folder.resolve("libcuda.so.1");
    return Files.exists(library) ? library : FakeLibraries.compile("fake_gpu.c", "cuda.h", library);
  }

  private static Calibration measure(String fault, Calibrator.Options options) {
    return Calibrator.measure(
        options, Map.of("LD_LIBRARY_PATH", folder.toString(), "FAKE_GPU", fault));
  }

  @Test
  void everyFigureIsTheDriversOwnRate() throws Exception {
    Files.createSymbolicLink(folder.resolve("libcublasLt.so.13"), driver());

    Calibration measured = measure("busy", new Calibrator.Options(0, null, true));

    Map.of(
            Figure.MEMORY_READ_BYTES_PER_SECOND, 3000e9,
            Figure.MEMORY_COPY_BYTES_PER_SECOND, 2600e9,
            Figure.HOST_TO_GPU_BYTES_PER_SECOND, 55e9,
            Figure.GPU_TO_HOST_BYTES_PER_SECOND, 50e9,
            Figure.LAUNCH_IN_A_ROW_NS, 2500.0,
            Figure.GEMM_BF16_FLOPS_PER_SECOND, 700e12,
            Figure.GEMM_FP16_FLOPS_PER_SECOND, 680e12,
            Figure.GEMM_FP8_FLOPS_PER_SECOND, 1300e12)
        .forEach(
            (figure, rate) ->
                assertThat(measured.median(figure))
                    .as(figure.key())
                    .isCloseTo(rate, withinPercentage(0.01)));
    assertThat(measured.figures()).containsOnlyKeys(Figure.values());
    assertThat(measured.gpu()).isEqualTo("Simulated GPU");
    assertThat(measured.versions())
        .containsOnly(entry("cuda_driver", "12.8"), entry("cublaslt", "13.1.1"));
  }

  @Test
  void aTypeThatCannotRunIsMissingWithItsReason() throws Exception {
    Calibrator.Options options = new Calibrator.Options(0, driver(), false);

    assertThat(measure("turing", options).missing())
        .containsOnly(
            entry(Figure.GEMM_BF16_FLOPS_PER_SECOND, "this GPU has no BF16 tensor cores"),
            entry(Figure.GEMM_FP8_FLOPS_PER_SECOND, "this GPU has no FP8 tensor cores"));
    assertThat(measure("no-fp8-kernel", options).missing())
        .containsOnlyKeys(Figure.GEMM_FP8_FLOPS_PER_SECOND);
  }

  @Test
  void withNoCublasTheRestIsMeasured() throws Exception {
    driver();
    Path other = Files.writeString(folder.resolve("other.so"), "not a library");

    Calibration measured = measure("", new Calibrator.Options(0, other, false));

    assertThat(measured.figures()).hasSize(6);
    assertThat(measured.missing().values())
        .hasSize(3)
        .containsOnly(other + " cannot be loaded as cuBLASLt");
  }

  @ParameterizedTest
  @CsvSource({
    "busy, 0, 73728 MiB of the GPU's memory are in use",
    "wrong-sums, 0, gave wrong sums",
    "none, 1, there is no device 1; CUDA sees 1 GPU"
  })
  void whatWouldGiveAWrongFigureIsRefused(String fault, int device, String words) throws Exception {
    Calibrator.Options options = new Calibrator.Options(device, driver(), false);

    assertThatThrownBy(() -> measure(fault, options))
        .isInstanceOf(BadInputException.class)
        .hasMessageContaining(words);
  }
}
