package dev.stepline.instructions;

import static dev.stepline.instructions.TracerFiles.EXIT;
import static dev.stepline.instructions.TracerFiles.GLOBAL;
import static dev.stepline.instructions.TracerFiles.LOCAL;
import static dev.stepline.instructions.TracerFiles.SHARED;
import static dev.stepline.instructions.TracerFiles.access;
import static dev.stepline.instructions.TracerFiles.read;
import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import dev.stepline.testing.Cli;
import dev.stepline.testing.Needs;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Every expected figure here is worked out by hand, in the comment beside it. */
class InstructionFiguresTest {
  @TempDir Path folder;

  private JsonNode kernelOf(String... lines) throws IOException {
    TracerFiles tracer = new TracerFiles(Files.createTempDirectory(folder, "traces"));
    tracer.kernel("k", lines);
    return read(tracer.folder).at("/kernels/0");
  }

  @ParameterizedTest
  @ValueSource(strings = {"matrixmul-v4", "vecadd-v3", "vecadd-v4"})
  void realTracesHaveTheExpectedCounts(String name) throws IOException {
    JsonNode expected =
        Cli.JSON.readTree(Needs.sharedData("expected.json").toFile()).findValue("nvbit/" + name);
    JsonNode result = read(Needs.sharedData("nvbit/" + name));
    assertThat(result.get("instructions")).isEqualTo(expected);
    assertThat(result.at("/kernels/0/opcodes").valueStream().mapToLong(JsonNode::asLong).sum())
        .isEqualTo(expected.asLong());
    assertThat(result.get("notices")).isEmpty();
  }

  @ParameterizedTest
  @CsvSource({
    "LDG.E, 4, 0, 4, 4, 4, 128", // 128 bytes in a row
    "LDG.E, 4, 4, 4, 5, 4, 128", // the same, one word past a sector's start
    "LDG.E, 4, 0, 8, 8, 4, 128", // every other word of 256 bytes
    "LDG.E, 4, 0, 128, 32, 4, 128", // a sector for each lane
    "LDG.E, 4, 0, 0, 1, 1, 128", // one word for all
    "LDG.E, 4, 124, -4, 4, 4, 128", // backwards
    "LDG.E.128, 16, 0, 16, 16, 16, 512",
    "LDG.E.S8, 4, 0, 1, 1, 1, 32", // the tracer's width is wrong for signed bytes
  })
  void globalRequestsTouchSectors(
      String opcode, int width, int offset, int stride, double sectors, double least, int bytes)
      throws IOException {
    JsonNode kernel = kernelOf(access(opcode, width, GLOBAL + offset, stride), EXIT);
    assertThat(kernel.get("sectors_per_request").asDouble()).isEqualTo(sectors);
    assertThat(kernel.get("least_sectors_per_request").asDouble()).isEqualTo(least);
    assertThat(kernel.at("/global/read_bytes").asInt()).isEqualTo(bytes);
  }

  @ParameterizedTest
  @CsvSource({
    "LDS, 4, 4, 0", // a bank for each lane
    "LDS, 4, 0, 0", // a broadcast
    "LDS, 4, 8, 1", // lanes n and n + 16 meet: two passes
    "STS, 4, 128, 31", // a column of a 32 by 32 tile: 32 passes
    "STS, 4, 132, 0", // the same with a word of padding
    "LDS.U8, 1, 1, 0", // four lanes share each word
    "LDS.64, 8, 8, 0", // each half warp fills the banks once
    "LDS.64, 8, 16, 2", // each half warp takes two passes
    "LDS.128, 16, 16, 0",
    "LDS.128, 16, 128, 28", // each quarter takes eight passes
    "LDSM.16.M88.4, 2, 128, 28", // four matrices, each with eight rows in the same banks
    "LDSM.16.M88, 2, 128, 7", // one matrix: only the first eight lanes give a row
  })
  void sharedRequestsConflict(String opcode, int width, int stride, int conflicts)
      throws IOException {
    assertThat(kernelOf(access(opcode, width, SHARED, stride), EXIT).get("bank_conflicts").asInt())
        .isEqualTo(conflicts);
  }

  @Test
  void bytesGoToTheirSpace() throws IOException {
    JsonNode kernel =
        kernelOf(
            access("STG.E.64", 8, GLOBAL, 8),
            access("LD.E", 4, SHARED, 4),
            access("ST.E", 4, LOCAL, 0),
            access("LD.E", 4, GLOBAL, 4),
            access("LDL", 4, 0xfffc00, 0),
            access("ATOMG.E.ADD", 4, GLOBAL, 4),
            // One copy, which the tracer lists for each of its addresses.
            access("LDGSTS.E.128", 16, SHARED, 16),
            access("LDGSTS.E.128", 16, GLOBAL, 16),
            EXIT);
    assertThat(kernel.get("instructions").asInt()).isEqualTo(8);
    assertThat(kernel.get("global"))
        .hasToString("{\"requests\":4,\"read_bytes\":768,\"written_bytes\":384}");
    assertThat(kernel.get("shared"))
        .hasToString("{\"requests\":1,\"read_bytes\":128,\"written_bytes\":512}");
    assertThat(kernel.get("local"))
        .hasToString("{\"requests\":2,\"read_bytes\":128,\"written_bytes\":128}");
    assertThat(kernel.get("spill_share").asDouble()).isEqualTo(0.25);
  }

  @Test
  void lanesAndTensorShareAreOverWarpInstructions() throws IOException {
    JsonNode kernel =
        kernelOf(
            "0010 000000ff 1 R1 FFMA 1 R1 0",
            "0020 00000000 1 R1 FFMA 1 R1 0",
            "0030 ffffffff 1 R4 HMMA.16816.F32 1 R4 0",
            EXIT);
    // (8 + 32 + 32) / 3: an instruction that is predicated off for all has no lanes to count.
    assertThat(kernel.get("active_lanes_per_warp").asDouble()).isEqualTo(24);
    assertThat(kernel.get("tensor_share").asDouble()).isEqualTo(0.25);
    assertThat(kernel.get("opcodes")).hasToString("{\"FFMA\":2,\"EXIT\":1,\"HMMA\":1}");
    assertThat(kernel.get("duration_ns").isNull()).isTrue();
    assertThat(kernel.get("bytes_per_second").isNull()).isTrue();
  }

  @Test
  void eachRuleFiresOnItsFaultAlone() throws IOException {
    TracerFiles tracer = new TracerFiles(folder);
    String multiply = "0010 ffffffff 1 R1 FFMA 1 R1 0";
    tracer.kernel("strided", access("LDG.E", 4, GLOBAL, 128), EXIT);
    tracer.kernel("misaligned", access("LDG.E", 4, GLOBAL + 4, 4), EXIT);
    tracer.kernel("branchy", "0010 00000001 0 NOP 0 0", "0010 00000003 0 NOP 0 0", EXIT);
    tracer.kernelOf("tiny", "1/1", "0010 00000001 0 NOP 0 0", "0ff0 00000001 0 EXIT 0 0");
    tracer.kernel("spilling", access("STL", 4, LOCAL, 0), EXIT);
    tracer.kernel("ampere_sgemm_128x64_nn", multiply, EXIT);
    tracer.kernel(
        "sm90_xmma_gemm_bf16", multiply, "0030 ffffffff 1 R4 HGMMA.64x64x16.F32 0 1 0", EXIT);
    tracer.kernel("gemv2T_kernel_val", multiply, EXIT);

    assertThat(Cli.run("findings", "--json", folder).json())
        .extracting(each -> each.get("rule").asText() + " " + each.get("kernel").asText())
        .containsExactlyInAnyOrder(
            "uncoalesced-access strided",
            "warp-divergence branchy",
            "local-memory-spills spilling",
            "gemm-without-tensor-cores ampere_sgemm_128x64_nn");
    assertThat(Cli.run("instructions", folder).succeeded().out())
        .contains("32.0 sectors a global request where 4.0 would do, above all in LDG.E at 0x0120");
  }
}
