package dev.stepline.fuzz;

import static org.assertj.core.api.Assertions.assertThat;

import com.code_intelligence.jazzer.junit.FuzzTest;
import dev.stepline.connectors.result.RankTotals;
import dev.stepline.connectors.result.RunResult;
import dev.stepline.connectors.result.StepsJson;
import dev.stepline.producers.input.ImportOptions;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.avro.StepTimeline;
import dev.stepline.schemas.avro.StepWork;
import dev.stepline.workflow.Inputs;
import dev.stepline.workflow.Stepline;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Objects;
import java.util.function.ToLongFunction;

/** Files through the analysis too, which the readers' own fuzz tests cannot reach. */
class StepsFuzzTest {
  @FuzzTest
  void attributedAndUnattributedMakeTheTotal(byte[] data) throws IOException {
    Path file = Files.write(Files.createTempFile("stepline-", ".fuzz"), data);
    ImportOptions withoutNsys = ImportOptions.defaults().withSearchPath("");
    RunResult result;
    try {
      result =
          new Stepline()
              .read(
                  new Inputs(
                      List.of(file.toString()), List.of(), withoutNsys, null, Inputs.ALL_SEGMENTS));
    } catch (BadInputException refusal) {
      assertThat(refusal).hasMessageStartingWith(file + ": ");
      return;
    } finally {
      Files.delete(file);
    }
    assertThat(
            inSteps(result, StepWork::getKernels) + result.total(RankTotals::unattributedKernels))
        .isEqualTo(result.total(RankTotals::kernels));
    assertThat(
            inSteps(result, StepWork::getKernelNs) + result.total(RankTotals::unattributedKernelNs))
        .isEqualTo(result.total(RankTotals::kernelNs))
        .isNotNegative();
    assertThat(result.steps()).allMatch(step -> step.getWallNs() >= 0);
    StepsJson.write(result, OutputStream.nullOutputStream());
  }

  private static long inSteps(RunResult result, ToLongFunction<StepWork> figure) {
    return result.steps().stream()
        .map(StepTimeline::getWork)
        .filter(Objects::nonNull)
        .mapToLong(figure)
        .sum();
  }
}
