package dev.stepline.producers.profile;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.stepline.schemas.avro.Shape;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class TracePlanTest {
  private final List<MarkedStep> steps = new ArrayList<>();
  private final Map<Long, LaunchSequence> sequences = new HashMap<>();

  /** Each text is a step: a letter for its kernels' names, then one for their sizes. */
  private void repeat(int repeat, List<String> texts) {
    for (int i = 0; i < texts.size(); i++) {
      String text = texts.get(i);
      long step = steps.size();
      Shape shape = new Shape(i == 0 ? 6L : 0L, i == 0 ? 0L : 1L, 1L, 6L + i, null);
      steps.add(new MarkedStep(step, 0, repeat, i, false, false, shape, 1, null));
      sequences.put(
          step, new LaunchSequence(text.substring(0, 1), text, text.startsWith("-") ? 0 : 5, 0));
    }
  }

  private TracePlan plan(String choice) {
    StageRecords timed = new StageRecords("baseline", steps, JsonFiles.versioned());
    return TracePlan.of(TraceChoice.parse(choice), 1, timed, sequences);
  }

  @Test
  void everySequenceIsRepresentedExactlyOnce() {
    Random random = new Random(7);
    for (int trial = 0; trial < 200; trial++) {
      steps.clear();
      sequences.clear();
      List<String> texts =
          Stream.generate(() -> "" + "abcd".charAt(random.nextInt(4)) + random.nextInt(3))
              .limit(1 + random.nextInt(30))
              .toList();
      repeat(1, texts);

      assertThat(plan("plan").steps().stream().map(step -> texts.get(step).charAt(0)))
          .containsExactlyInAnyOrderElementsOf(
              texts.stream().map(text -> text.charAt(0)).distinct().toList());
      assertThat(plan("plan:sizes").steps().stream().map(texts::get))
          .containsExactlyInAnyOrderElementsOf(texts.stream().distinct().toList());
      assertThat(plan("plan").picks().stream().flatMap(pick -> pick.represents().stream()))
          .hasSameSizeAs(texts)
          .doesNotHaveDuplicates();
    }
  }

  @Test
  void itSaysWhyAndWhatItCannotCover() {
    repeat(1, List.of("p1", "d1", "d2", "d2", "d2", "-0", "d3"));
    repeat(2, List.of("p1", "x1"));

    TracePlan plan = plan("plan");

    assertThat(plan.steps()).containsExactly(0, 3);
    assertThat(plan.picks())
        .map(TracePlan.Pick::reason)
        .containsExactly(
            "no other step has its kernels",
            "steps 1-4, 6 share its kernels, in 3 sets of launch sizes; it has the commonest, as do 2 more");
    assertThat(plan.notes())
        .singleElement()
        .asString()
        .contains("1 kernel sequence that the traced repeat lacks");
  }

  @Test
  void contextsAndListedStepsThatDoNotExistAreNamed() {
    repeat(1, Collections.nCopies(32, "d1"));

    TracePlan plan = plan("context:1,8,16,32");

    assertThat(plan.steps()).containsExactly(0, 2, 10, 26);
    assertThat(plan.notes()).singleElement().asString().contains("[1]");
    assertThat(plan("5, 2,5").steps()).containsExactly(2, 5);
    assertThatThrownBy(() -> plan("32"))
        .hasMessageContaining("no step 32 to trace: repeat 1 has 32 steps");
  }
}
