package dev.stepline.analysis.yardstick;

import static java.util.Objects.requireNonNullElse;

import com.fasterxml.jackson.databind.JsonNode;
import dev.stepline.schemas.avro.StepMark;
import java.util.Comparator;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * What is known of how a pass was served. Null is unknown.
 *
 * @param config the model's {@code config.json}
 * @param graphSizes the token counts that have a CUDA graph; empty when unknown
 */
public record ServedPass(
    @Nullable String gpu,
    @Nullable StepMark step,
    @Nullable JsonNode config,
    @Nullable Integer tensorParallel,
    List<Long> graphSizes) {
  private static final long LARGEST_DEFAULT = 512;

  /** The size of the graph that ran so many tokens. Null where none is known that could have. */
  @Nullable Long padded(long tokens) {
    return padded(tokens, step, graphSizes);
  }

  /** The same for any step. */
  public static @Nullable Long padded(long tokens, @Nullable StepMark step, List<Long> graphSizes) {
    if (!graphSizes.isEmpty()) {
      return graphSizes.stream()
          .filter(size -> size >= tokens)
          .min(Comparator.naturalOrder())
          .orElse(null);
    }
    // vLLM's defaults. SGLang has these sizes too, and more between them.
    long multiple = tokens <= 2 ? 1 : tokens <= 4 ? 4 : tokens <= 256 ? 8 : 16;
    long size = (tokens + multiple - 1) / multiple * multiple;
    boolean sglang = step != null && requireNonNullElse(step.getRange(), "").startsWith("step[");
    return size > LARGEST_DEFAULT || (sglang && size != tokens) ? null : size;
  }
}
