package dev.stepline.analysis.yardstick;

import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.json.JsonMapper;
import dev.stepline.analysis.layers.KernelCategory;
import dev.stepline.analysis.sweep.Operation;
import dev.stepline.analysis.sweep.Shape;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.GpuOp;
import org.jspecify.annotations.Nullable;

/** A kernel's shape from the input dimensions of the operator that launched it. */
final class RecordedShapes {
  private static final JsonMapper JSON = new JsonMapper();

  private RecordedShapes() {}

  /**
   * Null unless the kernel does the main work of a known operator whose dimensions are recorded.
   */
  static @Nullable Shape of(GpuOp kernel, KernelCategory category) {
    String operator = kernel.operator();
    if (operator == null || kernel.inputDims() == null) {
      return null;
    }
    try {
      JsonNode inputs = JSON.readTree(kernel.inputDims());
      return switch (category.group()) {
        case GEMM -> category.key().equals("gemm_reduce") ? null : product(operator, inputs);
        case NORM, ACTIVATION, ATTENTION -> byToken(operator, inputs);
        default -> null;
      };
    } catch (JsonProcessingException | BadInputException | ArithmeticException notThatShape) {
      return null;
    }
  }

  private static @Nullable Shape product(String operator, JsonNode inputs) {
    int first =
        switch (operator) {
          case "aten::mm", "aten::_scaled_mm" -> 0;
          case "aten::addmm", "_C::cutlass_scaled_mm" -> 1;
          default -> -1;
        };
    JsonNode left = inputs.path(first);
    JsonNode right = inputs.path(first + 1);
    return left.size() == 2 && right.size() == 2 && width(left) == rows(right)
        ? Shape.of(Operation.GEMM, rows(left), width(right), width(left))
        : null;
  }

  private static @Nullable Shape byToken(String operator, JsonNode inputs) {
    JsonNode first = inputs.path(0);
    return switch (operator) {
      case "_C::rms_norm" -> Shape.of(Operation.RMS_NORM, rows(first), width(first));
      case "_C::fused_add_rms_norm" ->
          Shape.of(Operation.FUSED_ADD_RMS_NORM, rows(first), width(first));
      case "_C::silu_and_mul" -> Shape.of(Operation.SILU_AND_MUL, rows(first), width(first));
      case "_C::rotary_embedding" -> rotation(inputs);
      default -> null;
    };
  }

  /** Positions, queries, keys, the head's size as a scalar, and the table of angles. */
  private static @Nullable Shape rotation(JsonNode inputs) {
    long tokens = values(inputs.path(0));
    long headSize = width(inputs.path(4));
    long perHead = Math.multiplyExact(tokens, headSize);
    long queries = values(inputs.path(1));
    long keys = values(inputs.path(2));
    return queries % perHead == 0 && keys % perHead == 0
        ? Shape.of(Operation.ROPE, tokens, queries / perHead, keys / perHead, headSize)
        : null;
  }

  private static long values(JsonNode tensor) {
    return tensor.valueStream().mapToLong(JsonNode::asLong).reduce(Math::multiplyExact).orElse(0);
  }

  private static long width(JsonNode tensor) {
    return tensor.path(tensor.size() - 1).asLong();
  }

  private static long rows(JsonNode tensor) {
    return values(tensor) / width(tensor);
  }
}
