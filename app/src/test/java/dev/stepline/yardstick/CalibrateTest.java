package dev.stepline.yardstick;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.withinPercentage;

import com.fasterxml.jackson.databind.JsonNode;
import dev.stepline.connectors.storage.S3Options;
import dev.stepline.connectors.yardstick.YardstickStore;
import dev.stepline.schemas.Calibration;
import dev.stepline.schemas.Spread;
import dev.stepline.testing.Child;
import dev.stepline.testing.Cli;
import dev.stepline.testing.Needs;
import java.io.IOException;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;

class CalibrateTest {
  @TempDir Path folder;

  private JsonNode steps(String gpu, Object... flags) throws IOException {
    Path trace = MadeUpModel.trace(folder, gpu, MadeUpModel.decoding(16), MadeUpModel.LAYER);
    return Cli.steps(
        Stream.concat(
                Stream.of(trace, "--config", MadeUpModel.config(folder)), Arrays.stream(flags))
            .toArray());
  }

  private static double bandwidthShare(JsonNode result) {
    return result.get("steps").findValue("bandwidth_share").doubleValue();
  }

  @Test
  @EnabledOnOs(
      value = OS.LINUX,
      architectures = "amd64",
      disabledReason = "JCuda needs Linux x86-64")
  void whatIsMeasuredBecomesTheRoof() throws Exception {
    Path driver = folder.resolve("libcuda.so.1");
    Stream<Object> headers =
        Arrays.stream(Needs.cudaHeaders().split(" +")).map(include -> "-I" + include);
    Stream<Object> compile =
        Stream.of(
            Needs.program("gcc"),
            "-shared",
            "-fPIC",
            "producers/src/test/c/fake_gpu.c",
            "-o",
            driver);
    try (Child compiler = new Child(folder, Map.of(), Stream.concat(compile, headers).toArray())) {
      compiler.succeeded();
    }
    Path store = folder.resolve("store");
    try (Child calibrate =
        Child.stepline(
            folder,
            Map.of("LD_LIBRARY_PATH", folder),
            "operators",
            "calibrate",
            "--cublas",
            driver,
            "--store",
            store)) {
      assertThat(calibrate.succeeded())
          .containsPattern("GEMM, BF16 +700.0 +TFLOP/s")
          .contains("simulated-gpu/calibration.json");
    }

    JsonNode result = steps("Simulated GPU", "--yardstick", store);

    assertThat(result.findValue("peak_bytes_per_second").doubleValue())
        .isCloseTo(3000e9, withinPercentage(0.01));
    assertThat(result.findValue("peak_flops_basis").asText()).isEqualTo("calibrated");
    assertThat(steps("NVIDIA L4", "--yardstick", store).toString())
        .contains("no calibration of NVIDIA L4", "\"data_sheet\"");
  }

  @Test
  void aMeasuredRoofCanBePassedAndAFlagGoesBeforeIt() throws IOException {
    Path store = folder.resolve("store");
    try (YardstickStore yardstick = new YardstickStore(store.toString(), S3Options.DEFAULTS)) {
      yardstick.store(
          new Calibration(
              MadeUpModel.GPU,
              "",
              Map.of(),
              Map.of(Calibration.Figure.MEMORY_READ_BYTES_PER_SECOND, Spread.of(33.5e9)),
              Map.of()));
    }
    double listed = bandwidthShare(steps(MadeUpModel.GPU));

    assertThat(bandwidthShare(steps(MadeUpModel.GPU, "--yardstick", store)))
        .isGreaterThan(1)
        .isCloseTo(100 * listed, withinPercentage(0.5));
    assertThat(
            steps(MadeUpModel.GPU, "--yardstick", store, "--peak-gbps", 1000)
                .findValue("peak_bytes_basis")
                .asText())
        .isEqualTo("given");
  }
}
