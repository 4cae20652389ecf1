package dev.stepline.schemas;

import com.fasterxml.jackson.databind.JsonNode;
import java.util.EnumMap;
import java.util.Locale;
import java.util.Map;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/**
 * What one GPU was measured to reach.
 *
 * @param gpu its model, as CUDA names it
 * @param measuredAt in ISO 8601
 * @param versions of the CUDA driver's API and of cuBLASLt
 * @param missing why each figure that is absent was not measured
 */
public record Calibration(
    String gpu,
    String measuredAt,
    Map<String, String> versions,
    Map<Figure, Spread> figures,
    Map<Figure, String> missing) {
  /** Each name ends in its unit. */
  public enum Figure {
    MEMORY_READ_BYTES_PER_SECOND,
    /** Bytes read plus bytes written. */
    MEMORY_COPY_BYTES_PER_SECOND,
    HOST_TO_GPU_BYTES_PER_SECOND,
    GPU_TO_HOST_BYTES_PER_SECOND,
    /** From the launch of an empty kernel until the host knows that it has ended. */
    LAUNCH_AND_WAIT_NS,
    /** For each of many empty kernels that are launched with no wait. */
    LAUNCH_IN_A_ROW_NS,
    GEMM_BF16_FLOPS_PER_SECOND,
    GEMM_FP16_FLOPS_PER_SECOND,
    GEMM_FP8_FLOPS_PER_SECOND;

    public String key() {
      return name().toLowerCase(Locale.ROOT);
    }
  }

  public @Nullable Double median(Figure figure) {
    Spread spread = figures.get(figure);
    return spread == null ? null : spread.median();
  }

  public void writeFields(JsonOut json) {
    json.field("gpu", gpu).field("measured_at", measuredAt);
    json.name("versions").object(() -> versions.forEach(json::field));
    for (Figure figure : Figure.values()) {
      Spread spread = figures.get(figure);
      if (spread == null) {
        json.field(figure.key(), null);
      } else {
        json.name(figure.key()).object(() -> spread.writeFields(json));
      }
    }
    json.name("not_measured")
        .object(() -> missing.forEach((figure, why) -> json.field(figure.key(), why)));
  }

  /** Throws BadInputException for a figure that cannot be one. */
  public static Calibration of(JsonNode json) {
    Map<String, String> versions = new TreeMap<>();
    json.path("versions").forEachEntry((name, version) -> versions.put(name, version.asText()));
    Map<Figure, Spread> figures = new EnumMap<>(Figure.class);
    Map<Figure, String> missing = new EnumMap<>(Figure.class);
    for (Figure figure : Figure.values()) {
      if (json.hasNonNull(figure.key())) {
        figures.put(figure, Spread.of(figure.key(), json.path(figure.key())));
      } else {
        missing.put(figure, json.path("not_measured").path(figure.key()).asText("not measured"));
      }
    }
    return new Calibration(
        json.path("gpu").asText(), json.path("measured_at").asText(), versions, figures, missing);
  }
}
