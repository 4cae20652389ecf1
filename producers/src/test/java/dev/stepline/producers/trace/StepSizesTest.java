package dev.stepline.producers.trace;

import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.stepline.producers.input.FileContents;
import dev.stepline.producers.input.ImportOptions;
import dev.stepline.producers.spool.Spool;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.GpuOp;
import dev.stepline.schemas.avro.Device;
import org.junit.jupiter.api.Test;

class StepSizesTest {
  @Test
  void aStepMayHaveAsManyKernelsAsTheLimitAndNoMore() {
    try (Spool spool = new Spool()) {
      ProcessTrace trace = new ProcessTrace(new FileContents(ImportOptions.defaults(), spool));
      for (int step = 1; step <= 2; step++) {
        trace.addRange("vllm_step_" + step, 10 * step, 10 * step + 5, true);
        trace.addCall("cudaGraphLaunch", step, ProcessTrace.NO_ID, 10 * step, 1, 1);
        var kernel = new RecordedWork(GpuOp.Kind.KERNEL, "k", step, 50, 1, 0, 7, null, 0);
        for (int i = 0; i < GpuOp.MOST_IN_STEP + step - 1; i++) {
          trace.addWork(kernel);
        }
      }

      assertThatThrownBy(() -> trace.finish(0, 0, ordinal -> new Device()))
          .isInstanceOf(BadInputException.class)
          .hasMessageStartingWith("step 2 has over 2,000,000 kernels");
    }
  }
}
