package dev.stepline.analysis.diagnosis;

import static java.util.Objects.requireNonNull;

import dev.stepline.analysis.settings.RuleSettings;
import dev.stepline.analysis.settings.Threshold;
import dev.stepline.schemas.RuleId;
import dev.stepline.schemas.Text;
import dev.stepline.schemas.avro.Finding;
import dev.stepline.schemas.avro.GpuFigures;
import dev.stepline.schemas.avro.ServerFigures;
import dev.stepline.schemas.avro.Severity;
import dev.stepline.schemas.avro.StreamKind;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.BiFunction;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The mean utilisations of a server's GPUs lie over 20 points apart. A load test also tells how
 * they are linked. Another run is judged only while its engine is busy and its steps are not slow.
 */
final class MultiGpuCheck implements LiveCheck {
  private static final String ADVICE =
      "Look for uneven pipeline stages, uneven routing to replicas or experts, and other processes on the busiest GPU.";

  @Override
  public RuleId id() {
    return RuleId.MULTI_GPU;
  }

  @Override
  public StreamKind needs() {
    return StreamKind.NVML;
  }

  @Override
  public CheckResult ofTest(Tested test) {
    ServerFigures server = test.server();
    if (server.getGpus().size() < 2) {
      return CheckResult.notChecked(
          server.getGpus().isEmpty() ? test.whyNoGpus() : "the server has one GPU");
    }
    Map<String, Finding.Builder> findings = new LinkedHashMap<>();
    Stream.ofNullable(imbalance(server.getGpus(), test.settings(), test::finding))
        .forEach(draft -> findings.put("balance", draft.builder()));
    findings.put(
        "links",
        test.finding(
                Severity.INFO,
                "The server's "
                    + server.getGpus().size()
                    + " GPUs are linked by "
                    + server.getInterconnectDetail())
            .advise(
                Links.PCIE.equals(server.getInterconnect())
                        || Links.MIXED.equals(server.getInterconnect())
                    ? "Tensor parallelism exchanges data in every layer. Keep it within GPUs that share NVLink, and use replicas or pipeline stages across PCIe."
                    : "")
            .builder());
    return new CheckResult(findings, null);
  }

  @Override
  public CheckResult ofWindow(Window window) {
    if (window.ownGpus().size() < 2 || !window.isBusy()) {
      return CheckResult.notChecked(
          "it needs samples of two of the run's own GPUs while unprofiled steps keep the engine busy");
    }
    List<GpuFigures> gpus =
        window.ownGpus().stream()
            .map(
                gpu ->
                    GpuTally.thermalOf(gpu)
                        .setMeanUtilizationPct(GpuTally.meanUtilizationPct(gpu))
                        .build())
            .toList();
    return window.sums().getExplained()
        ? CheckResult.QUIET
        : CheckResult.worstOf(
            Stream.ofNullable(imbalance(gpus, window.settings(), window::finding)));
  }

  private static @Nullable Draft imbalance(
      List<GpuFigures> gpus, RuleSettings settings, BiFunction<Severity, String, Draft> finding) {
    List<GpuFigures> known =
        gpus.stream()
            .filter(gpu -> gpu.getMeanUtilizationPct() != null)
            .sorted(Comparator.comparingDouble(MultiGpuCheck::shareOf))
            .toList();
    if (known.size() < 2) {
      return null;
    }
    GpuFigures least = known.get(0);
    GpuFigures most = known.get(known.size() - 1);
    return shareOf(most) - shareOf(least) <= settings.get(Threshold.GPU_IMBALANCE)
        ? null
        : finding
            .apply(
                Severity.WARNING,
                "The GPUs are unevenly used: GPU "
                    + most.getIndex()
                    + " runs kernels for "
                    + Text.percent(shareOf(most))
                    + " of the time, and GPU "
                    + least.getIndex()
                    + " for "
                    + Text.percent(shareOf(least)))
            .real("most_utilization_share", shareOf(most))
            .real("least_utilization_share", shareOf(least))
            .advise(ADVICE);
  }

  private static double shareOf(GpuFigures gpu) {
    return requireNonNull(gpu.getMeanUtilizationPct()) / 100;
  }
}
