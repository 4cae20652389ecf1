package dev.stepline.producers.torch;

import static org.assertj.core.api.Assertions.assertThat;

import com.code_intelligence.jazzer.junit.FuzzTest;
import dev.stepline.producers.input.FileContents;
import dev.stepline.producers.spool.Sequence;
import dev.stepline.producers.testing.Fuzzing;
import dev.stepline.schemas.GpuOp;
import dev.stepline.schemas.WorkColumnsCodec;
import dev.stepline.schemas.avro.WorkColumns;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;

class TorchTraceFuzzTest {
  private static final String KERNEL =
      "{\"ph\": \"X\", \"cat\": \"kernel\", \"name\": \"%s\", \"ts\": 5, \"dur\": 1}";

  @FuzzTest
  void workComesInLaunchOrderAndNothingEndsBeforeItStarts(byte[] data) throws IOException {
    Fuzzing.read(
        data,
        new TorchTraceReader(),
        contents -> {
          List<GpuOp> ops = workOf(contents);
          assertThat(ops).map(GpuOp::launchNs).isSorted();
          assertThat(ops).allMatch(op -> op.endNs() >= op.startNs());
          assertThat(contents.workers().get(0).steps())
              .allMatch(step -> step.getHostEndNs() >= step.getBeginNs());
        });
  }

  /** The data is the name of a Python frame, unescaped, as PyTorch writes it. */
  @FuzzTest
  void aRepairLosesNoKernel(byte[] data) throws IOException {
    String trace =
        "[%s, {\"ph\": \"X\", \"cat\": \"python_function\", \"name\": \"%s\", \"ts\": 1}, %s, %s]"
            .formatted(
                KERNEL.formatted("before"),
                new String(data, StandardCharsets.ISO_8859_1),
                KERNEL.formatted("after"),
                KERNEL.formatted("last"));
    Fuzzing.read(
        trace.getBytes(StandardCharsets.ISO_8859_1),
        new TorchTraceReader(),
        contents ->
            assertThat(workOf(contents)).map(GpuOp::name).contains("before", "after", "last"));
  }

  private static List<GpuOp> workOf(FileContents contents) {
    List<GpuOp> ops = new ArrayList<>();
    Sequence<WorkColumns> work = contents.workers().get(0).work();
    if (work != null) {
      work.forEach(columns -> ops.addAll(WorkColumnsCodec.decode(columns)));
    }
    return ops;
  }
}
