package dev.stepline.analysis.rules;

import static java.util.Objects.requireNonNull;

import dev.stepline.analysis.causes.Verdicts;
import dev.stepline.analysis.settings.RuleSettings;
import dev.stepline.analysis.settings.Threshold;
import dev.stepline.schemas.InstructionSums;
import dev.stepline.schemas.RuleId;
import dev.stepline.schemas.avro.Evidence;
import java.util.List;

/** Few of the lanes that a kernel's blocks have are active, by branches or by predicates. */
final class DivergenceRule extends InstructionRule {
  private final double leastUse;

  DivergenceRule(RuleSettings settings) {
    super(RuleId.WARP_DIVERGENCE);
    leastUse = settings.get(Threshold.LANE_USE);
  }

  @Override
  boolean isFaulty(InstructionSums kernel) {
    Double use = kernel.laneUse();
    return use != null && use < leastUse;
  }

  @Override
  String describe(InstructionSums kernel, List<Evidence> evidence) {
    double lanes = requireNonNull(kernel.activeLanesPerWarp());
    evidence.add(Verdicts.share("active_lanes_per_warp", lanes));
    evidence.add(Verdicts.share("lane_use_share", requireNonNull(kernel.laneUse())));
    return "runs with " + tenths(lanes) + " lanes of a warp active";
  }

  @Override
  String suggestion() {
    return "Look for a branch or a loop length that differs between neighbouring lanes, or for work too small for the kernel's blocks.";
  }
}
