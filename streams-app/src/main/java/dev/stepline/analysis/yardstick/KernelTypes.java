package dev.stepline.analysis.yardstick;

import dev.stepline.analysis.sweep.DataType;
import dev.stepline.analysis.sweep.Dim;
import dev.stepline.analysis.sweep.Operation;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** The type that a kernel computes in, as far as its name tells. */
final class KernelTypes {
  /** Integers, four bits, and FP8 with a scale for each block. */
  private static final Pattern UNSWEPT =
      words(
          "marlin|machete|wna16|awq|gptq|e2m1|fp4|f4gemm|mxfp|mxe4m3|int8|_i8|_s8|signed char|e5m2|deep_gemm|blockwise|block_scale|nvjet\\w*?_oo");

  /** cuBLAS's nvjet kernels spell their inputs' type first: t, h, s, or q for FP8. */
  private static final Pattern FP8 =
      words("e4m3|fp8(?!KVCacheDataType\\)0)|_F8|nvjet_(sm\\d+_)?qq");

  private static final Pattern BF16 = words("bf16|bfloat16|DF16b|_BBS_|nvjet_(sm\\d+_)?t[a-z]{2}_");
  private static final Pattern FP16 =
      words("fp16|f16|float16|half|_HHS_|_h(884|1688|16816)|nvjet_(sm\\d+_)?h[a-z]{2}_");
  private static final Pattern FP32 =
      words("sgemm|f32f32|tf32|s1688gemm|_S_B_|nvjet_(sm\\d+_)?s[a-z]{2}_");

  private KernelTypes() {}

  private static Pattern words(String choices) {
    return Pattern.compile(choices, Pattern.CASE_INSENSITIVE);
  }

  /** Whether it multiplies in a type that no sweep has. */
  static boolean isUnswept(String kernel, Operation operation) {
    return multiplies(operation) && UNSWEPT.matcher(kernel).find();
  }

  /** Null when the name does not tell, or tells a type that no sweep has. */
  static @Nullable DataType named(String kernel, Operation operation) {
    if (isUnswept(kernel, operation)) {
      return null;
    } else if (multiplies(operation) && FP8.matcher(kernel).find()) {
      return DataType.FP8;
    } else if (BF16.matcher(kernel).find()) {
      return DataType.BF16;
    } else if (FP16.matcher(kernel).find()) {
      return DataType.FP16;
    }
    return FP32.matcher(kernel).find() ? DataType.FP32 : null;
  }

  /** The others work on activations, which keep 16 bits in a quantised model. */
  static boolean multiplies(Operation operation) {
    return operation.dims().contains(Dim.K) || operation.isRouted() || operation.isAttention();
  }
}
