package dev.stepline.analysis.layers;

import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.Text;
import java.util.Arrays;
import java.util.Locale;
import java.util.stream.Collectors;

/** The broad kinds of kernel, of which tables show shares. */
public enum KernelGroup {
  ATTENTION,
  MOE,
  GEMM,
  NORM,
  COMMUNICATION,
  MHC,
  ACTIVATION,
  QUANTIZATION,
  EMBEDDING,
  SAMPLING,
  CONVOLUTION,
  OPTIMIZER,
  ELEMENTWISE,
  REDUCTION,
  MEMORY,
  UNCATEGORISED;

  public String key() {
    return name().toLowerCase(Locale.ROOT);
  }

  /** As a sentence has it. */
  public String label() {
    return switch (this) {
      case MOE -> "MoE";
      case GEMM -> "GEMM";
      case MHC -> "mHC";
      default -> key();
    };
  }

  public static KernelGroup ofKey(String key) {
    for (KernelGroup group : values()) {
      if (group.name().equalsIgnoreCase(key)) {
        return group;
      }
    }
    throw new BadInputException(
        "'"
            + Text.shorten(key, 40)
            + "' is not a group; the groups are "
            + Arrays.stream(values()).map(KernelGroup::key).collect(Collectors.joining(", ")));
  }
}
