package dev.stepline.analysis.diagnosis;

import static java.util.Objects.requireNonNullElse;

import dev.stepline.analysis.settings.RuleSettings;
import dev.stepline.analysis.settings.Threshold;
import dev.stepline.schemas.RuleId;
import dev.stepline.schemas.Text;
import dev.stepline.schemas.avro.GpuFigures;
import dev.stepline.schemas.avro.Severity;
import dev.stepline.schemas.avro.StreamKind;
import java.util.List;
import java.util.function.BiFunction;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The driver says that heat or the hardware's protection slowed a busy GPU in over 10% of its
 * samples, a warning over 30%; or the GPU came within 5 C of its own slowdown temperature. A low
 * clock and the power cap are no sign of either. It leaves a slowdown of steps to that finding.
 */
final class ThermalCheck implements LiveCheck {
  private static final String NO_INPUTS =
      "no GPU gives the reasons for its clock while busy, or its slowdown temperature";

  @Override
  public RuleId id() {
    return RuleId.GPU_THERMAL;
  }

  @Override
  public StreamKind needs() {
    return StreamKind.NVML;
  }

  @Override
  public CheckResult ofTest(Tested test) {
    List<GpuFigures> gpus = test.server().getGpus();
    if (gpus.stream().noneMatch(ThermalCheck::hasInputs)) {
      return CheckResult.notChecked(gpus.isEmpty() ? test.whyNoGpus() : NO_INPUTS);
    }
    return CheckResult.worstOf(
        gpus.stream()
            .flatMap(gpu -> Stream.ofNullable(judge(gpu, test.settings(), test::finding))));
  }

  @Override
  public CheckResult ofWindow(Window window) {
    if (window.gpus().stream()
        .map(gpu -> GpuTally.thermalOf(gpu).build())
        .noneMatch(ThermalCheck::hasInputs)) {
      return CheckResult.notChecked(NO_INPUTS);
    }
    return window.sums().getExplained()
        ? CheckResult.QUIET
        : CheckResult.worstOf(
            window.gpus().stream()
                .flatMap(
                    gpu ->
                        Stream.ofNullable(
                                judge(
                                    GpuTally.thermalOf(gpu).build(),
                                    window.settings(),
                                    window::finding))
                            .map(draft -> draft.onRank(gpu.getRank()))));
  }

  private static boolean hasInputs(GpuFigures gpu) {
    return gpu.getThrottledShare() != null || headroom(gpu) != null;
  }

  private static @Nullable Long headroom(GpuFigures gpu) {
    return gpu.getSlowdownCelsius() == null || gpu.getMostCelsius() == null
        ? null
        : Long.valueOf(gpu.getSlowdownCelsius() - gpu.getMostCelsius());
  }

  private static @Nullable Draft judge(
      GpuFigures gpu, RuleSettings settings, BiFunction<Severity, String, Draft> finding) {
    double share = requireNonNullElse(gpu.getThrottledShare(), 0.0);
    Long headroom = headroom(gpu);
    String name = gpu.getIndex() == null ? "A GPU" : "GPU " + gpu.getIndex();
    Draft draft;
    if (share > settings.get(Threshold.THROTTLED_INFO)) {
      draft =
          finding
              .apply(
                  share > settings.get(Threshold.THROTTLED_WARNING)
                      ? Severity.WARNING
                      : Severity.INFO,
                  name
                      + " was slowed by heat or by its hardware's protection for "
                      + Text.percent(share)
                      + " of its busy time")
              .sized(share);
    } else if (headroom != null && headroom <= settings.get(Threshold.THERMAL_HEADROOM)) {
      draft =
          finding
              .apply(
                  headroom <= 0 ? Severity.WARNING : Severity.INFO,
                  name
                      + " reached "
                      + gpu.getMostCelsius()
                      + " C, and slows down at "
                      + gpu.getSlowdownCelsius()
                      + " C")
              .sized((double) -headroom);
    } else {
      return null;
    }
    return draft
        .real("throttled_share", gpu.getThrottledShare())
        .whole("hottest_celsius", gpu.getMostCelsius())
        .whole("headroom_celsius", headroom)
        .advise(
            "Check its airflow, the inlet temperature and its power supply, or lower its power limit.");
  }
}
