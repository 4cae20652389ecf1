package dev.stepline.producers.trace;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import com.code_intelligence.jazzer.junit.FuzzTest;
import dev.stepline.schemas.Shapes;
import dev.stepline.schemas.avro.Shape;
import java.util.Arrays;

class StepAnnotationsFuzzTest {
  @FuzzTest
  void anyNameGivesAShapeWithNoNegativeCount(byte[] data) {
    String name = new String(data, UTF_8);

    Shape shape = StepAnnotations.shapeOf(name);

    assertThat(
            Arrays.asList(
                shape.getPrefillTokens(),
                shape.getDecodeTokens(),
                shape.getRequests(),
                shape.getKvTokens()))
        .allMatch(count -> count == null || count >= 0);
    if (Shapes.isKnown(shape) || StepAnnotations.numberOf(name) >= 0) {
      assertThat(StepAnnotations.isEngineStep(name) || StepAnnotations.isProfilerStep(name))
          .isTrue();
    }
  }
}
