package dev.stepline.producers.table;

import static org.assertj.core.api.Assertions.assertThat;

import com.code_intelligence.jazzer.junit.FuzzTest;
import dev.stepline.producers.input.FileContents;
import dev.stepline.producers.input.Worker;
import dev.stepline.producers.testing.Fuzzing;
import dev.stepline.schemas.avro.StepMark;
import java.io.IOException;

class StepTableFuzzTest {
  @FuzzTest
  void csv(byte[] data) throws IOException {
    Fuzzing.read(data, new CsvStepTableReader(), StepTableFuzzTest::checkSteps);
  }

  @FuzzTest
  void json(byte[] data) throws IOException {
    Fuzzing.read(data, new JsonStepTableReader(), StepTableFuzzTest::checkSteps);
  }

  private static void checkSteps(FileContents contents) {
    assertThat(contents.workers()).isNotEmpty();
    for (Worker worker : contents.workers()) {
      long previous = -1;
      for (StepMark step : worker.steps()) {
        assertThat(step.getStep()).isGreaterThan(previous);
        assertThat(step.getWallNs()).isNotNegative();
        previous = step.getStep();
      }
      assertThat(previous).isEqualTo(worker.last());
    }
  }
}
