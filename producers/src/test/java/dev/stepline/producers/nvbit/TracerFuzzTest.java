package dev.stepline.producers.nvbit;

import static org.assertj.core.api.Assertions.assertThat;

import com.code_intelligence.jazzer.junit.FuzzTest;
import dev.stepline.producers.testing.Fuzzing;
import dev.stepline.schemas.AvroTrust;
import dev.stepline.schemas.InstructionColumnsCodec;
import dev.stepline.schemas.WarpInstruction;
import dev.stepline.schemas.avro.InstructionColumns;
import dev.stepline.schemas.avro.InstructionPart;
import dev.stepline.schemas.avro.TraceState;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;

class TracerFuzzTest {
  static {
    AvroTrust.ensure();
  }

  @FuzzTest
  void aKernelFileOrALogGivesEndedLaunches(byte[] data) throws IOException {
    Fuzzing.withFile(
        data,
        (file, spool) -> {
          TracerInputs inputs = new TracerInputs();
          if (inputs.takeFile(file)) {
            check(inputs.outputs().get(0), data);
          }
        });
  }

  /** The data is a stats file, a kernel list, step records and a kernel's file, split at ^. */
  @FuzzTest
  void aFolderGivesEndedLaunches(byte[] data) throws IOException {
    Fuzzing.withFile(
        data,
        (file, spool) -> {
          Path folder = spool.temporaryFolder();
          int from = 0;
          for (String name :
              List.of("stats.csv", "kernelslist", TracedSteps.FILE, "kernel-1.trace")) {
            int to =
                IntStream.range(from, data.length)
                    .filter(at -> data[at] == '^')
                    .findFirst()
                    .orElse(data.length);
            Files.write(folder.resolve(name), Arrays.copyOfRange(data, from, to));
            from = Math.min(data.length, to + 1);
          }
          check(new AccelSimFolder(folder), data);
        });
  }

  private static void check(TracerOutput output, byte[] data) {
    List<List<InstructionPart>> contexts = new ArrayList<>();
    List<LaunchWriter> writers = new ArrayList<>();
    output.read(
        context -> {
          List<InstructionPart> parts = new ArrayList<>();
          contexts.add(parts);
          writers.add(new LaunchWriter(batch -> parts.addAll(batch.getParts())));
          return writers.get(writers.size() - 1);
        },
        Growth.ofFinishedFiles(bytes -> {}));
    writers.forEach(LaunchWriter::flush);
    long rows = contexts.stream().mapToLong(TracerFuzzTest::rowsOf).sum();
    // Packed data has no lines to count.
    if (IntStream.range(0, data.length).noneMatch(at -> data[at] < 0)) {
      assertThat(rows)
          .isLessThanOrEqualTo(
              1 + IntStream.range(0, data.length).filter(at -> data[at] == '\n').count());
    }
  }

  /** The topology rejects a batch whose ids do not rise, or whose rows cannot be decoded. */
  private static long rowsOf(List<InstructionPart> parts) {
    assertThat(parts.get(parts.size() - 1).getLaunch().getState()).isNotEqualTo(TraceState.OPEN);
    assertThat(parts)
        .filteredOn(part -> part.getLaunch().getState() != TraceState.OPEN)
        .map(part -> part.getLaunch().getKernelId())
        .doesNotHaveDuplicates()
        .isSortedAccordingTo(Long::compare);
    long rows = 0;
    for (InstructionPart part : parts) {
      InstructionColumns columns = part.getColumns();
      if (columns != null) {
        InstructionColumnsCodec.Decoder decoder = new InstructionColumnsCodec.Decoder(columns);
        WarpInstruction row = new WarpInstruction();
        IntStream.range(0, columns.getRows()).forEach(each -> decoder.next(row));
        rows += columns.getRows();
      }
    }
    return rows;
  }
}
