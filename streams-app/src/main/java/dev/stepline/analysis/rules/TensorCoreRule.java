package dev.stepline.analysis.rules;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import dev.stepline.analysis.causes.Verdicts;
import dev.stepline.analysis.layers.KernelCategories;
import dev.stepline.analysis.layers.KernelGroup;
import dev.stepline.schemas.InstructionSums;
import dev.stepline.schemas.RuleId;
import dev.stepline.schemas.Text;
import dev.stepline.schemas.avro.Evidence;
import java.util.List;
import java.util.Objects;
import java.util.regex.Pattern;

/**
 * A kernel that is named as a GEMM does its multiply-adds on the ordinary cores, though it was
 * built for a GPU with tensor cores. A matrix-vector product is bound by memory, and has no use for
 * them.
 */
final class TensorCoreRule extends InstructionRule {
  private static final int VOLTA = 70;

  /** Less than this, and it only reorders or sums up for a GEMM. */
  private static final double LEAST_MULTIPLY_ADDS = 0.1;

  private static final Pattern BY_VECTOR = Pattern.compile("(?i)gemv|mat_?vec|wvSplitK");
  private static final Pattern GROUPED_GEMM = Pattern.compile("(?i)gemm|matmul|fused_moe_kernel");

  private final KernelCategories categories = new KernelCategories();

  TensorCoreRule() {
    super(RuleId.GEMM_WITHOUT_TENSOR_CORES);
  }

  @Override
  boolean isFaulty(InstructionSums kernel) {
    return requireNonNullElse(kernel.first().getLaunch().getBinaryVersion(), 0) >= VOLTA
        && Objects.equals(kernel.tensorInstructions(), 0L)
        && requireNonNullElse(kernel.multiplyAddShare(), 0.0) >= LEAST_MULTIPLY_ADDS
        && isGemm(kernel.name());
  }

  private boolean isGemm(String name) {
    KernelGroup group = categories.of(name).group();
    return !BY_VECTOR.matcher(name).find()
        && (group == KernelGroup.GEMM
            || (group == KernelGroup.MOE && GROUPED_GEMM.matcher(name).find()));
  }

  @Override
  String describe(InstructionSums kernel, List<Evidence> evidence) {
    double share = requireNonNull(kernel.multiplyAddShare());
    evidence.add(
        Verdicts.whole(
            "tensor_instructions", requireNonNull(kernel.tensorInstructions()).longValue()));
    evidence.add(Verdicts.share("multiply_add_share", share));
    return "is a GEMM with no tensor-core instruction; "
        + Text.percent(share)
        + " are plain multiply-adds";
  }

  @Override
  String suggestion() {
    return "Use BF16 or FP16, or allow TF32 for FP32, and keep the matrices' sizes multiples of 8.";
  }
}
