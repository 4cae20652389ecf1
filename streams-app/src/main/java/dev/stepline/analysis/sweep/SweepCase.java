package dev.stepline.analysis.sweep;

import java.util.Collections;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * One thing to time.
 *
 * @param tuning every one of {@link Dim#TUNING} for the Triton back end; else empty
 */
public record SweepCase(Shape shape, Backend backend, DataType type, Map<Dim, Long> tuning) {
  public SweepCase {
    tuning = Collections.unmodifiableMap(new TreeMap<>(tuning));
  }

  public Operation operation() {
    return shape.operation();
  }

  public @Nullable CaseCost cost() {
    return CaseCost.of(shape, type);
  }

  /** Such as {@code block_m=64 ... stages=3}; empty with no tuning. */
  public String tuningText() {
    return tuning.entrySet().stream()
        .map(setting -> setting.getKey().key() + "=" + setting.getValue())
        .collect(Collectors.joining(" "));
  }

  /** Names its files, such as {@code gemm-vllm-bf16-m16-n4096-k4096}. */
  public String id() {
    return String.join(
            " ", operation().key(), backend.key(), type.key(), shape.text(), tuningText())
        .strip()
        .replace("=", "")
        .replaceAll("[^\\w.]", "-");
  }

  /** Equal for the cases that can share one loaded model; empty for a single operator. */
  public String engine() {
    return operation().isWholeModel() ? backend.key() + " " + type.key() + " " + shape.text() : "";
  }
}
