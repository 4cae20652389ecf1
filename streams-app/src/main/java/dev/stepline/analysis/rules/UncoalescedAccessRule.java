package dev.stepline.analysis.rules;

import static java.util.Objects.requireNonNull;

import dev.stepline.analysis.causes.Verdicts;
import dev.stepline.analysis.settings.RuleSettings;
import dev.stepline.analysis.settings.Threshold;
import dev.stepline.schemas.InstructionSums;
import dev.stepline.schemas.RuleId;
import dev.stepline.schemas.avro.Evidence;
import dev.stepline.schemas.avro.InstructionCounts;
import java.util.List;

/** Global requests touch several times the sectors that their bytes need. */
final class UncoalescedAccessRule extends InstructionRule {
  private final double leastFactor;

  UncoalescedAccessRule(RuleSettings settings) {
    super(RuleId.UNCOALESCED_ACCESS);
    leastFactor = settings.get(Threshold.UNCOALESCED_FACTOR);
  }

  @Override
  boolean needsAllInstructions() {
    return false;
  }

  @Override
  boolean isFaulty(InstructionSums kernel) {
    InstructionCounts counts = kernel.counts();
    return counts.getSectors() > 0 && counts.getSectors() >= leastFactor * counts.getLeastSectors();
  }

  @Override
  String describe(InstructionSums kernel, List<Evidence> evidence) {
    double sectors = requireNonNull(kernel.sectorsPerRequest());
    double least = requireNonNull(kernel.leastSectorsPerRequest());
    evidence.add(Verdicts.share("sectors_per_request", sectors));
    evidence.add(Verdicts.share("least_sectors_per_request", least));
    evidence.add(Verdicts.whole("global_requests", kernel.counts().getGlobal().getRequests()));
    String worst = kernel.worstAccess();
    return "touches "
        + tenths(sectors)
        + " sectors a global request where "
        + tenths(least)
        + " would do"
        + (worst == null ? "" : ", above all in " + worst);
  }

  @Override
  String suggestion() {
    return "Have neighbouring lanes access neighbouring addresses: make the tensor contiguous, swap the kernel's index order, or stage it through shared memory. The L1 cache may hide part of the cost.";
  }
}
