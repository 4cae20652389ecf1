package dev.stepline.analysis.rules;

import dev.stepline.analysis.causes.Verdicts;
import dev.stepline.schemas.InstructionSums;
import dev.stepline.schemas.RuleId;
import dev.stepline.schemas.Text;
import dev.stepline.schemas.avro.Evidence;
import dev.stepline.schemas.avro.Finding;
import dev.stepline.schemas.avro.Severity;
import dev.stepline.schemas.avro.TracedKernel;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * A fault that a kernel's instructions show. It gives a finding for each of the few kernels with
 * the fault that take the most time, and warns of those that take much.
 */
abstract class InstructionRule implements Rule {
  /** In evidence. Findings that have it are listed by it. */
  private static final String TIME_SHARE = "share_of_corrected_time";

  private static final String LAUNCHES = "traced_launches";

  private static final int MOST_FINDINGS = 5;
  private static final double WARNING_SHARE = 0.05;

  private final RuleId id;
  private final Map<String, Finding.Builder> findings = new LinkedHashMap<>();
  private boolean traced;
  private boolean checked;

  InstructionRule(RuleId id) {
    this.id = id;
  }

  /** Whether it can do with the memory instructions alone. */
  boolean needsAllInstructions() {
    return true;
  }

  abstract boolean isFaulty(InstructionSums kernel);

  /** What is wrong, to follow the kernel's name. Adds its evidence. */
  abstract String describe(InstructionSums kernel, List<Evidence> evidence);

  abstract String suggestion();

  @Override
  public final RuleId id() {
    return id;
  }

  @Override
  public final void observeTraced(List<TracedKernel> launches) {
    List<TracedKernel> counted =
        launches.stream().filter(launch -> launch.getCounts() != null).toList();
    List<TracedKernel> usable =
        counted.stream()
            .filter(launch -> !needsAllInstructions() || !launch.getLaunch().getMemoryOnly())
            .toList();
    traced = !counted.isEmpty();
    checked = !usable.isEmpty();
    // A kernel is judged at each geometry by itself, and is then one finding for all the faulty
    // ones.
    Set<Object> faulty =
        InstructionSums.by(usable, InstructionSums::shapeOf).stream()
            .filter(this::isFaulty)
            .map(kernel -> InstructionSums.shapeOf(kernel.first()))
            .collect(Collectors.toSet());
    List<TracedKernel> blamed =
        usable.stream().filter(launch -> faulty.contains(InstructionSums.shapeOf(launch))).toList();
    InstructionSums.by(blamed, InstructionRule::keyOf).stream()
        .limit(MOST_FINDINGS)
        .forEach(kernel -> findings.put(keyOf(kernel.first()), findingOf(kernel, blamed)));
  }

  private static String keyOf(TracedKernel launch) {
    return launch.getRank() + " " + launch.getLaunch().getName();
  }

  private Finding.Builder findingOf(InstructionSums kernel, List<TracedKernel> blamed) {
    List<Evidence> evidence = new ArrayList<>();
    String fault = describe(kernel, evidence);
    evidence.add(Verdicts.whole(LAUNCHES, (long) kernel.launches()));
    Double share = kernel.timeShare();
    if (share != null) {
      evidence.add(Verdicts.share(TIME_SHARE, share));
    }
    List<Long> steps =
        blamed.stream()
            .filter(launch -> keyOf(launch).equals(keyOf(kernel.first())))
            .flatMap(launch -> Stream.ofNullable(launch.getStep()))
            .toList();
    return Finding.newBuilder()
        .setSeverity(share != null && share >= WARNING_SHARE ? Severity.WARNING : Severity.INFO)
        .setRanks(Stream.ofNullable(kernel.first().getRank()).toList())
        .setFirstStep(steps.isEmpty() ? null : steps.get(0))
        .setLastStep(steps.isEmpty() ? null : steps.get(steps.size() - 1))
        .setKernel(kernel.name())
        .setSummary(
            (share == null
                    ? "A kernel with no timed twin "
                    : "A kernel that takes " + Text.percent(share) + " of the corrected time ")
                + fault
                + ": "
                + Text.shorten(kernel.name(), 80))
        .setEvidence(evidence)
        .setSuggestion(suggestion());
  }

  /** For ordering: other findings come first. */
  static double timeShareOf(Finding finding) {
    boolean own = finding.getEvidence().stream().anyMatch(each -> each.getName().equals(LAUNCHES));
    return finding.getEvidence().stream()
        .filter(each -> each.getName().equals(TIME_SHARE))
        .mapToDouble(each -> ((Number) each.getValue()).doubleValue())
        .findFirst()
        .orElse(own ? 0 : Double.MAX_VALUE);
  }

  static String tenths(double value) {
    return String.format(Locale.ROOT, "%.1f", value);
  }

  @Override
  public final Map<String, Finding.Builder> judge() {
    return findings;
  }

  @Override
  public final @Nullable String whyNotChecked() {
    if (checked) {
      return null;
    }
    return traced
        ? "only memory instructions were traced"
        : "the run has no instruction trace of a whole kernel";
  }
}
