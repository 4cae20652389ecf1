package dev.stepline.instructions;

import static dev.stepline.instructions.TracerFiles.ADD;
import static dev.stepline.instructions.TracerFiles.EXIT;
import static dev.stepline.instructions.TracerFiles.GLOBAL;
import static dev.stepline.instructions.TracerFiles.access;
import static dev.stepline.instructions.TracerFiles.append;
import static dev.stepline.instructions.TracerFiles.column;
import static dev.stepline.instructions.TracerFiles.header;
import static dev.stepline.instructions.TracerFiles.raw;
import static dev.stepline.instructions.TracerFiles.read;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import dev.stepline.testing.Cli;
import dev.stepline.testing.TraceFile;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.tukaani.xz.LZMA2Options;
import org.tukaani.xz.XZOutputStream;

class TracerFormatsTest {
  private static final String THREE_LANES = "0120 0000000b 1 R4 LDG.E 1 R2 4 ";

  @TempDir Path folder;

  private Path file(int version, String body) throws IOException {
    return Files.writeString(folder.resolve("some.txt"), header("k", 1, "1/32", version) + body);
  }

  @ParameterizedTest
  @CsvSource({
    "1, '0 0 0 0 ', ''",
    "3, '', ''",
    "3, '0 0 0 0 7 12 ', ''",
    "4, '31 ', ''",
    "4, '0 0 0 0 7 12 31 ', ' 0'",
    "5, '0 0 0 0 ', ' -1'",
    "5, '0 0 0 0 0 0 0 0 0 0 0 ', ' 16 0'",
    "6, '0 0 0 0 0 0 0 0 0 0 0 7 12 31 ', ' 16 0 NoVal'",
    "6, '', ' 0 Val 1 0000abcd'"
  })
  void everyLayoutAndAddressModeGivesTheSameFigures(int version, String before, String after)
      throws IOException {
    String body =
        Stream.of(
                "0000 ffffffff 1 R1 MOV 0 0",
                THREE_LANES + "0 0x7f0000000040 0x7f0000000000 0x7f0000000044",
                THREE_LANES + "2 0x7f0000000040 -64 68",
                "c130 00000007 0 STG.E 2 R2 R4 4 1 0x7f0000000000 32",
                "0140 00000000 1 R4 LDG.E 1 R2 4 2 0x0",
                EXIT)
            .map(line -> before + line + after + " \n")
            .collect(Collectors.joining());
    JsonNode kernel = read(file(version, body)).at("/kernels/0");
    assertThat(kernel.get("instructions").asInt()).isEqualTo(6);
    assertThat(kernel.get("sectors").asInt()).isEqualTo(2 + 2 + 3);
    assertThat(kernel.get("global"))
        .hasToString("{\"requests\":3,\"read_bytes\":24,\"written_bytes\":12}");
  }

  @Test
  void hopperInstructionsAndSpinMarksAreRead() throws IOException {
    String place = "0 0 0 0 0 0 0 0 0 0 0 ";
    String body =
        Stream.of(
                "5 0000 ffffffff 1 UR4 ULDC 0 0 0 0",
                "0000 ffffffff 0 REPLAY_START 0 0 0 0",
                "6 0010 00000001 0 UTMALDG.2D 0 2 0x00000400 1 0x0003 8 2 4 0x7f0000000000 3 2 2 0 0",
                "0000 ffffffff 0 REPLAY_END 0 0 0 0",
                "7 0020 00000001 0 UTMASTG.2D 0 4 0x00000000 0 8 0 3 2 0x7f0000000000 0x7f0000000004 0 0",
                "8 0030 00000000 0 UTMALDG.2D 0 0 0x0 0 0 0 4 0x0 0 0 0",
                "9 0040 ffffffff 1 R24 HGMMA.64x64x16.F32 1 R24 1 0 0 0",
                "9 " + EXIT + " 0 0")
            .map(line -> place + line + "\n")
            .collect(Collectors.joining());
    JsonNode kernel = read(file(5, body)).at("/kernels/0");
    assertThat(kernel.get("instructions").asInt()).isEqualTo(6);
    assertThat(kernel.get("tensor_instructions").asInt()).isEqualTo(1);
    assertThat(kernel.get("global"))
        .hasToString("{\"requests\":0,\"read_bytes\":6,\"written_bytes\":8}");
    assertThat(kernel.get("has_unaddressed_traffic").asBoolean()).isFalse();

    assertThat(
            read(file(5, raw("0010 00000001 0 UTMALDG.2D 0 0 0", EXIT)))
                .at("/kernels/0/has_unaddressed_traffic")
                .asBoolean())
        .isTrue();
  }

  @Test
  void groupedPackedAndResavedFilesEqualTheRawOne() throws IOException {
    String load = access("LDG.E", 4, GLOBAL, 8);
    JsonNode expected = read(file(4, raw(load, EXIT))).get("kernels");
    String grouped =
        header("k", 1, "1/32", 4)
            + "#BEGIN_TB\n\nthread block = 0,0,0\ncluster id = 0,0,0\n\nwarp = 0\ninsts = 2\n"
            + load
            + "\n"
            + EXIT
            + "\n\n#END_TB\n";
    for (byte[] bytes :
        List.of(
            grouped.getBytes(UTF_8),
            xz(grouped),
            TraceFile.gzip(grouped),
            ("\ufeff" + grouped.replace("\n", "\r\n")).getBytes(UTF_8))) {
      assertThat(read(Files.write(folder.resolve("any"), bytes)).get("kernels"))
          .isEqualTo(expected);
    }
  }

  @Test
  void aKernelWithSeveralFilesIsCountedOnce() throws IOException {
    TracerFiles tracer = new TracerFiles(folder);
    Path raw = tracer.kernel("k", ADD, EXIT);
    Files.copy(raw, folder.resolve("kernel-1.traceg"));
    Files.write(folder.resolve("kernel-1.tracez"), new byte[] {0x28, (byte) 0xb5});
    assertThat(read(folder).get("instructions").asInt()).isEqualTo(2);
    assertThat(read(folder.resolve("kernelslist")).get("instructions").asInt()).isEqualTo(2);
    assertThat(read(folder.resolve("kernelslist"), raw).get("instructions").asInt()).isEqualTo(2);
  }

  @Test
  void aTracerKilledAtAnyByteGivesTheWholeKernelsAndNamesTheCutOne() throws IOException {
    TracerFiles tracer = new TracerFiles(folder);
    tracer.kernel("first", ADD, ADD, EXIT);
    Path last = tracer.begin("second", "1/32");
    String text = Files.readString(last) + raw(ADD, access("LDG.E", 4, GLOBAL, 4), ADD);
    for (byte[] whole : List.of(text.getBytes(UTF_8), xz(text))) {
      for (int length = 0; length <= whole.length; length += 7) {
        Files.write(last, Arrays.copyOf(whole, length));
        JsonNode result = read(folder);
        assertThat(result.get("instructions").asInt()).as("at %d", length).isEqualTo(3);
        assertThat(column(result.get("cut"), "name")).containsExactly("second");
      }
    }
    assertThat(Cli.run("instructions", folder).succeeded().err())
        .contains("Cut short", "second in kernel-2.trace");
  }

  @Test
  void aFileShorterThanTheTracersCountOrMissingIsCut() throws IOException {
    TracerFiles tracer = new TracerFiles(folder);
    tracer.kernel("whole", EXIT);
    append(tracer.begin("short", "1/32"), raw(ADD));
    tracer.end(5);
    Files.delete(tracer.kernel("gone", EXIT));
    assertThat(column(read(folder).get("cut"), "reason"))
        .containsExactly(
            "its file has 1 of the 5 lines that the tracer counted", "its file is missing");
    assertThat(column(read(file(4, raw(ADD))).get("unsure"), "name")).containsExactly("k");
  }

  @Test
  void memTraceIsReadAmidTheProgramsOutput() throws IOException {
    String launch =
        "MEMTRACE: CTX 0x1 - LAUNCH - Kernel pc 0x2 - Kernel name %s - grid launch id %d - grid size 1,1,1 - block size 32,1,1 - nregs 20 - shmem 0 - cuda stream id 0\n";
    String lanes =
        IntStream.range(0, 32)
            .mapToObj(lane -> "0x%016x ".formatted(lane < 8 ? GLOBAL + 64 * lane : 0))
            .collect(Collectors.joining());
    String row =
        "MEMTRACE: CTX 0x1 - grid_launch_id %d - CTA 0,0,0 - warp 0 - LDG.E.64 - " + lanes + "\n";
    for (int first : List.of(0, 1)) {
      String log =
          "loading, step by step\n"
              + launch.formatted("copy(float*, int)", first)
              + row.formatted(0)
              + "50%"
              + row.formatted(0)
              + launch.formatted("next()", first + 1)
              + row.formatted(1);
      JsonNode result = read(Files.writeString(folder.resolve("out.log"), log + "done\n"));
      assertThat(column(result.get("kernels"), "instructions")).containsExactly("2", "1");
      JsonNode copy = result.at("/kernels/0");
      assertThat(copy.get("name").asText()).isEqualTo("copy(float*, int)");
      assertThat(copy.at("/global/read_bytes").asInt()).isEqualTo(2 * 8 * 8);
      assertThat(copy.get("sectors_per_request").asDouble()).isEqualTo(8);
      assertThat(copy.get("tensor_share").isNull()).isTrue();

      result =
          read(
              Files.writeString(
                  folder.resolve("out.log"), log + row.formatted(1).substring(0, 120)));
      assertThat(column(result.get("cut"), "name")).containsExactly("next()");
    }
  }

  @Test
  void whatCannotBeReadIsRefusedByName() throws IOException {
    Cli.run("instructions", file(4, raw(ADD, THREE_LANES + "2 0x7f0000000040 -64", EXIT)))
        .refused("some.txt", "line 14", "a step between lanes");
    Cli.run("instructions", file(4, raw(ADD, ADD + " 1 2", EXIT)))
        .refused("some.txt", "more fields");
    Cli.run("instructions", file(6, raw(ADD, EXIT))).refused("some.txt", "version 6");
    Cli.run("instructions", file(7, raw(ADD, EXIT))).refused("some.txt", "version 7");
    Cli.run("instructions", TraceFile.ofSteps(1, 0).writeTo(folder.resolve("t.json")))
        .refused("t.json", "no instruction trace");
    Path binary =
        Files.write(
            new TracerFiles(folder.resolve("z")).folder.resolve("kernel-1.tracez"),
            new byte[] {0x28, (byte) 0xb5});
    Cli.run("instructions", binary).refused("kernel-1.tracez", "binary");
    Cli.run("instructions", binary.getParent()).refused("kernel-1.tracez", "binary");
  }

  private static byte[] xz(String text) throws IOException {
    var bytes = new ByteArrayOutputStream();
    try (var out = new XZOutputStream(bytes, new LZMA2Options(0))) {
      out.write(text.getBytes(UTF_8));
    }
    return bytes.toByteArray();
  }
}
