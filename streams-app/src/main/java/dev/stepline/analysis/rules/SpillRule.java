package dev.stepline.analysis.rules;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import dev.stepline.analysis.causes.Verdicts;
import dev.stepline.analysis.settings.RuleSettings;
import dev.stepline.analysis.settings.Threshold;
import dev.stepline.schemas.InstructionSums;
import dev.stepline.schemas.RuleId;
import dev.stepline.schemas.Text;
import dev.stepline.schemas.avro.Evidence;
import java.util.List;

/** Loads and stores in local memory are a notable part of a kernel's instructions. */
final class SpillRule extends InstructionRule {
  private final double leastShare;

  SpillRule(RuleSettings settings) {
    super(RuleId.LOCAL_MEMORY_SPILLS);
    leastShare = settings.get(Threshold.SPILL_SHARE);
  }

  @Override
  boolean isFaulty(InstructionSums kernel) {
    return requireNonNullElse(kernel.spillShare(), 0.0) >= leastShare;
  }

  @Override
  String describe(InstructionSums kernel, List<Evidence> evidence) {
    double share = requireNonNull(kernel.spillShare());
    Integer registers = kernel.first().getLaunch().getRegisters();
    evidence.add(Verdicts.share("local_instruction_share", share));
    evidence.add(
        Verdicts.whole("local_bytes", InstructionSums.bytesOf(kernel.counts().getLocal())));
    if (registers != null) {
      evidence.add(Verdicts.whole("registers", (long) registers));
    }
    return "spends " + Text.percent(share) + " of its instructions on local memory";
  }

  @Override
  String suggestion() {
    return "Registers spill there, and so do arrays with a variable index. Try smaller tiles, fewer stages or a higher register limit.";
  }
}
