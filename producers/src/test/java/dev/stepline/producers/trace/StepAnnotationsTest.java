package dev.stepline.producers.trace;

import static org.assertj.core.api.Assertions.assertThat;

import dev.stepline.schemas.Shapes;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class StepAnnotationsTest {
  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
      execute_new_2_cached_3 | requests 5, new 2
      execute_context_2(6144)_generation_3(3) | prefill 6144, decode 3, requests 5
      execute_context_0(0)_generation_0(0) | prefill 0, decode 0, requests 0
      execute_context_1(888_788544)_generation_0(0) | prefill 888, decode 0, requests 1
      execute_9_context_1(sq7sk20sqsq49sqsk140)_generation_2(sq2sk5000000000sqsq2sqsk9) | prefill 7, decode 2, requests 3, kv 5000000020
      step[EXTEND bs=2 toks=300] | prefill 300, decode 0, requests 2
      step[DECODE bs=16] | prefill 0, decode 16, requests 16
      step[VERIFY bs=4] | requests 4
      step[DECODE g_sk=900 bs=3 g_sqsq=3 g_sq=3] | prefill 0, decode 3, requests 3, kv 900
      step[MIXED bs=4 c=1 g=3 c_sq=50 c_sk=60 g_sq=3 g_sk=900] | prefill 50, decode 3, requests 4, kv 960
      vllm_step_12 | ''
      """)
  void readsTheShape(String name, String shape) {
    assertThat(StepAnnotations.isEngineStep(name)).isTrue();
    assertThat(Shapes.describe(StepAnnotations.shapeOf(name))).isEqualTo(shape);
  }

  @ParameterizedTest
  @ValueSource(strings = {"execute_model", "step", "Optimizer.step#SGD.step", "vllm_step_x"})
  void otherNamesAreNotSteps(String name) {
    assertThat(StepAnnotations.isEngineStep(name)).isFalse();
  }
}
