package dev.stepline.producers.profile;

import com.fasterxml.jackson.databind.JsonNode;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.Shapes;
import dev.stepline.schemas.Text;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** What one finished stage wrote. */
public record StageRecords(String stage, List<MarkedStep> steps, JsonNode metrics) {
  public static final String METRICS = "metrics.json";

  public static StageRecords read(Path folder, String stepsFile) {
    return new StageRecords(
        folder.getFileName().toString(),
        MarkedStep.readAll(folder.resolve(stepsFile)),
        JsonFiles.read(folder.resolve(METRICS)));
  }

  public int ranks() {
    return steps.stream().mapToInt(MarkedStep::rank).max().orElse(0) + 1;
  }

  public List<MarkedStep> ofRepeat(int repeat) {
    return steps.stream().filter(step -> step.rank() == 0 && step.repeat() == repeat).toList();
  }

  /** Fails at the first step that the two did not run alike. */
  public void requireSameSteps(StageRecords first) {
    for (String field : List.of("gpu_name", "vllm_version")) {
      if (!metrics.path(field).equals(first.metrics.path(field))) {
        throw differs(
            first, field + " is " + metrics.path(field) + ", not " + first.metrics.path(field));
      }
    }
    for (int i = 0; i < Math.min(steps.size(), first.steps.size()); i++) {
      String ours = describe(steps.get(i));
      String theirs = describe(first.steps.get(i));
      if (!ours.equals(theirs)) {
        throw differs(first, "it ran " + ours + " in place of " + theirs);
      }
    }
    if (steps.size() != first.steps.size()) {
      throw differs(
          first, "it ran " + Text.count(steps.size(), "step") + ", not " + first.steps.size());
    }
  }

  /** Whether every repeat gave the same tokens in both; null when the program tells none. */
  public @Nullable Boolean hasSameOutputs(StageRecords first) {
    JsonNode ours = metrics.path("output_digests");
    JsonNode theirs = first.metrics.path("output_digests");
    return (ours.isEmpty() && theirs.isEmpty()) ? null : ours.equals(theirs);
  }

  /** The median over the steps after the warm-up, which must be the same in both; 0.1 is 10%. */
  public double slowdownFrom(StageRecords first) {
    double[] ratios =
        IntStream.range(0, steps.size())
            .filter(i -> !steps.get(i).warmup())
            .mapToDouble(
                i -> (double) steps.get(i).wallNs() / Math.max(1, first.steps.get(i).wallNs()))
            .sorted()
            .toArray();
    return (ratios[(ratios.length - 1) / 2] + ratios[ratios.length / 2]) / 2 - 1;
  }

  private BadInputException differs(StageRecords first, String how) {
    return new BadInputException("it is not the same run as " + first.stage + ": " + how);
  }

  private static String describe(MarkedStep step) {
    String shape = Shapes.describe(step.shape());
    return step.place() + (shape.isEmpty() ? "" : " (" + shape + ")");
  }
}
