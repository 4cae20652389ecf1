package dev.stepline.yardstick;

import static dev.stepline.yardstick.MadeUpModel.GPU;
import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import dev.stepline.connectors.storage.S3Options;
import dev.stepline.connectors.yardstick.YardstickStore;
import dev.stepline.schemas.Calibration;
import dev.stepline.schemas.Spread;
import dev.stepline.testing.Cli;
import dev.stepline.testing.Needs;
import dev.stepline.testing.TraceFile;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class ExtractTest {
  private static final String GEMM = "gemm-torch-bf16-m4096-n4096-k4096";
  private static final String MOE =
      "moe_gemm-triton-bf16-m64-n4096-k4096-block_m%d-block_n64-block_k64-group_m8-warps4-stages3";

  @TempDir Path folder;

  private static JsonNode extract(Object... arguments) {
    return Cli.run(
            Stream.concat(Stream.of("operators", "extract", "--json"), Arrays.stream(arguments))
                .toArray())
        .json();
  }

  private static List<String> values(JsonNode row, String... fields) {
    return Arrays.stream(fields).map(field -> row.required(field).asText()).toList();
  }

  private MadeUpSweep sweep() throws IOException {
    return new MadeUpSweep(folder.resolve("sweep"), GPU);
  }

  /** 2 x 4096^3 FLOPs and 3 x 4096^2 x 2 bytes in 200 us, under 989 TFLOP/s. */
  @Test
  void aCaseHasItsSpreadRatesAndShare() throws IOException {
    Path sweep =
        sweep()
            .add(GEMM, "=kernel", 210, 200, 190)
            .skip("gemm-vllm-bf16-m1-n2-k3", "too large")
            .folder();

    JsonNode table = extract(sweep, "--out", folder.resolve("out"));

    assertThat(
            values(
                table.at("/results/0"),
                "median_ns",
                "least_ns",
                "most_ns",
                "tflops",
                "gbps",
                "roofline_share",
                "bound"))
        .containsExactly("200000", "190000", "210000", "687.195", "503.316", "0.694838", "compute");
    assertThat(table.at("/devices/0/roofs/flops_basis").asText()).isEqualTo("data_sheet");
    assertThat(values(table.at("/skipped/0"), "status", "reason"))
        .containsExactly("out_of_memory", "too large");
    assertThat(Cli.JSON.readTree(folder.resolve("out/operators.json").toFile())).isEqualTo(table);
    assertThat(folder.resolve("out/operators.csv"))
        .content()
        .contains("'=kernel", ",4096,4096,4096");
    assertThat(extract(sweep.resolve("traces/" + GEMM + ".trace.json")).get("results"))
        .isEqualTo(table.get("results"));
  }

  @Test
  void anIterationIsItsBusiestGpusWorkAndOneThatLostAKernelIsLeftOut() throws IOException {
    TraceFile trace =
        new TraceFile()
            .range("stepline_iteration", 100, 900)
            .kernel("first", 110, 200, 100)
            .kernel("overlapping", 120, 250, 100)
            .launch("cudaLaunchKernel", 130)
            .event(
                "kernel", "elsewhere", 400, 120, "\"device\": 1, \"stream\": 7, \"correlation\": 3")
            .range("stepline_iteration", 2000, 900)
            .kernel("first", 2010, 2100, 100)
            .launch("cudaLaunchKernel", 2020);

    JsonNode table =
        extract(sweep().add("sharded_gemm-torch-bf16-m4096-n4096-k4096-gpus2", trace).folder());

    assertThat(values(table.at("/results/0"), "median_ns", "samples", "kernels", "roofline_share"))
        .containsExactly("150000", "1", "3", "0.463225");
    assertThat(table.get("notices").toString())
        .contains("1 iteration whose kernels the profiler lost");
  }

  @Test
  void aKernelWhoseLaunchIsNotOnRecordCountsWhereItRan() throws IOException {
    TraceFile trace =
        new TraceFile()
            .event("kernel", "before", 20, 50, "\"device\": 0, \"stream\": 7, \"correlation\": 70")
            .range("stepline_iteration", 100, 900)
            .kernel("fill", 110, 120, 5)
            .event("kernel", "mm", 200, 300, "\"device\": 0, \"stream\": 7, \"correlation\": 71");

    JsonNode table = extract(sweep().add(GEMM, trace).folder());

    assertThat(values(table.at("/results/0"), "median_ns", "kernel"))
        .containsExactly("305000", "mm");
  }

  @Test
  void theBestBackEndAndMoeSettingAreNamed() throws IOException {
    Path sweep =
        sweep()
            .add(MOE.formatted(16), "moe", 60, 60)
            .add(MOE.formatted(32), "moe", 30, 31)
            .add(MOE.formatted(64), "moe", 45, 45)
            .add("moe_gemm-torch-bf16-m64-n4096-k4096", "mm", 20, 32, 21)
            .folder();

    JsonNode best = extract(sweep).get("best");

    assertThat(best).hasSize(1);
    assertThat(
            values(
                best.get(0),
                "backend",
                "runner_up",
                "beyond_spread",
                "best_tuning_ns",
                "median_tuning_ns"))
        .containsExactly("torch", "triton", "false", "30500", "45000");
    assertThat(Cli.run("operators", "extract", sweep, "--best").succeeded().out())
        .contains("within the spread", "block_m=32 block_n=64");
  }

  @Test
  void whatCannotStandForALiveKernelIsNeitherRankedWithItNorStored() throws IOException {
    Path gpu =
        sweep()
            .add(GEMM, "mm", 200)
            .add("gemm-torch-bf16-m1-n4096-k4096", "impossible", 1)
            .folder();
    Path warm = new MadeUpSweep(folder.resolve("warm"), GPU).warm().add(GEMM, "mm", 180).folder();
    Path cpu =
        new MadeUpSweep(folder.resolve("cpu"), GPU)
            .add(GEMM, new TraceFile().range("stepline_iteration", 10, 50))
            .folder();
    Path result = cpu.resolve("cases/" + GEMM + ".json");
    Files.writeString(result, Files.readString(result).replace("\"cuda\"", "\"cpu\""));

    JsonNode table = extract(gpu, warm, cpu, "--store", folder.resolve("store"));

    assertThat(table.get("results").valueStream().map(row -> row.get("times_best").asDouble()))
        .hasSize(4)
        .containsOnly(1.0);
    assertThat(values(table.at("/results/3"), "device", "median_ns", "roofline_share"))
        .containsExactly("CPU (" + GPU + ")", "50000", "null");
    assertThat(table.get("notices").toString())
        .contains(
            "Stored 1 result",
            "1 result that ran on a CPU",
            "1 result that ran with a warm",
            "1 result that beat");
  }

  @Test
  void aCalibrationGoesBeforeTheDataSheet() throws IOException {
    Path store = folder.resolve("store");
    try (YardstickStore yardstick = new YardstickStore(store.toString(), S3Options.DEFAULTS)) {
      yardstick.store(
          new Calibration(
              GPU,
              "",
              Map.of(),
              Map.of(Calibration.Figure.GEMM_BF16_FLOPS_PER_SECOND, Spread.of(650e12)),
              Map.of()));
    }

    JsonNode table = extract(sweep().add(GEMM, "mm", 200).folder(), "--store", store);

    assertThat(table.at("/results/0/roofline_share").asText()).isEqualTo("1.05722");
    assertThat(table.at("/devices/0/roofs/text").asText())
        .isEqualTo(
            "650 TFLOP/s calibrated, 1,979 in FP8 from the data sheet, 3,350 GB/s from the data sheet");
  }

  @Test
  void realNsightComputeFilesOfBothLayoutsAreRead() {
    JsonNode results = extract(Needs.sharedData("ncu")).get("results");

    assertThat(
            values(
                results.get(0),
                "device",
                "kernel",
                "median_ns",
                "samples",
                "dram_bytes_per_second",
                "l2_hit_pct"))
        .containsExactly("NVIDIA GeForce GTX 1080", "vecAdd", "2720", "3", "1294120000", "29.63");
    assertThat(
            values(
                results.get(1),
                "median_ns",
                "dram_bytes_per_second",
                "dram_pct",
                "compute_pct",
                "occupancy_pct"))
        .containsExactly("21058944", "196456000000", "61.84", "1.3", "96.26");
  }

  @Test
  void nsightComputeGetsItsShapeFromARangeOrAFlag() throws IOException {
    String header =
        "ID,Kernel Name,thread Domain:Push/Pop_Range:PL_Type,gpu__time_duration.sum\n,,,us\n";
    Path ranged =
        Files.writeString(
            folder.resolve("ranged.csv"),
            header + "0,fill,,9\n1,mm,7 <default domain>:stepline_case=" + GEMM + ":none,200\n");
    Path plain = Files.writeString(folder.resolve("plain.csv"), header + "0,mm,,200\n");

    assertThat(values(extract(ranged).at("/results/0"), "kernel", "tflops", "roofline_share"))
        .containsExactly("mm", "687.195", "null");
    assertThat(
            extract(plain, "--case", GEMM, "--gpu", GPU).at("/results/0/roofline_share").asText())
        .isEqualTo("0.694838");
    JsonNode unsure = extract(ranged, "--case", GEMM);
    assertThat(unsure.findValuesAsText("tflops")).containsExactly("null", "null");
    assertThat(unsure.get("notices").toString()).contains("several kernels for one case");
    Cli.run("operators", "extract", plain, "--case", "gemm-m1").refused("is not a case such as");
  }

  @Test
  void anotherToolsTraceHasTheShapesThatItRecords() throws IOException {
    TraceFile trace =
        new TraceFile()
            .event(
                "cpu_op",
                "aten::mm",
                5,
                50,
                "\"External id\": 9, \"Input Dims\": [[4096, 4096], [4096, 4096]]")
            .kernel("nvjet_tst_128x256", 10, 100, 200)
            .kernel("fill", 1000, 1100, 3);

    JsonNode results = extract(trace.writeTo(folder.resolve("any.json"))).get("results");

    assertThat(values(results.get(0), "source", "dtype", "tflops"))
        .containsExactly("trace", "bf16", "687.195");
    assertThat(values(results.get(1), "kernel", "shape")).containsExactly("fill", "null");
  }

  @Test
  void badInputIsNamedAndNothingIsWritten() throws IOException {
    Path sweep = sweep().add(GEMM, "mm", 200).folder();
    Path trace =
        Files.writeString(
            sweep.resolve("traces/" + GEMM + ".trace.json"), "{\"traceEvents\": [{\"ph\"");
    Path notes =
        Files.writeString(
            Files.createDirectory(folder.resolve("other")).resolve("notes.txt"), "words");

    Cli.run("operators", "extract", sweep, "--out", folder.resolve("out"))
        .refused(trace.toString());
    Cli.run("operators", "extract", notes).refused("notes.txt", "not a Chrome trace");
    Cli.run("operators", "extract", notes.getParent()).refused("holds no sweep");
    assertThat(folder.resolve("out")).doesNotExist();
  }
}
