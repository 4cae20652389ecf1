package dev.stepline.analysis.diagnosis;

import static java.util.Objects.requireNonNull;

import dev.stepline.analysis.load.Distribution;
import dev.stepline.analysis.load.LoadFigures;
import dev.stepline.analysis.load.PhaseFigures;
import dev.stepline.analysis.load.Sla;
import dev.stepline.schemas.Text;
import dev.stepline.schemas.avro.LoadPhase;
import dev.stepline.schemas.avro.LoadSummary;
import dev.stepline.schemas.avro.LoadTest;
import dev.stepline.schemas.avro.Percentiles;
import dev.stepline.schemas.avro.PhaseSummary;
import dev.stepline.schemas.avro.SlaResult;
import java.util.List;
import java.util.Locale;
import org.jspecify.annotations.Nullable;

/** The figures of a load test that its timeline keeps, for the page and for comparisons. */
final class LoadSummaries {
  private LoadSummaries() {}

  static LoadSummary of(LoadFigures figures) {
    List<PhaseSummary> phases =
        figures.phases().stream()
            .filter(phase -> phase.requests() > 0)
            .map(phase -> of(figures.test(), phase))
            .toList();
    return new LoadSummary(
        ParetoCheck.marked(phases), figures.verdicts().stream().map(LoadSummaries::of).toList());
  }

  private static SlaResult of(Sla.Verdict verdict) {
    Double measured = verdict.measured();
    String unit =
        switch (verdict.criterion().getMeasure()) {
          case FAILURES -> "%";
          case THROUGHPUT -> " tokens/s";
          default -> " ms";
        };
    // With fewer digits, a near miss would read as the limit itself.
    return new SlaResult(
        Sla.describe(verdict.criterion()),
        verdict.phase(),
        measured == null ? null : String.format(Locale.ROOT, "%,.1f%s", measured, unit),
        verdict.samples(),
        verdict.met());
  }

  private static PhaseSummary of(LoadTest test, PhaseFigures phase) {
    LoadPhase load = requireNonNull(phase.load());
    boolean none = phase.succeeded() == 0;
    return PhaseSummary.newBuilder()
        .setLabel(test.getLabel().isEmpty() ? test.getModel() : test.getLabel())
        .setBackend(test.getBackend())
        .setPhase(phase.name())
        .setWorkload(workloadOf(load))
        .setStartNs(phase.startNs())
        .setEndNs(phase.endNs())
        .setConcurrency(reachedBy(load))
        .setRatePerSecond(load.getRatePerSecond())
        .setRequests(phase.requests())
        .setFailed(phase.failed())
        .setMeanPromptTokens(
            none ? null : Double.valueOf((double) phase.promptTokens() / phase.succeeded()))
        .setMeanOutputTokens(
            none ? null : Double.valueOf((double) phase.outputTokens() / phase.succeeded()))
        .setRequestsPerSecond(phase.requestsPerSecond())
        .setOutputTokensPerSecond(phase.outputTokensPerSecond())
        .setGoodRequestsPerSecond(phase.goodRequestsPerSecond())
        .setUsdPerMillionOutputTokens(phase.usdPerMillionOutputTokens(test.getPrices()))
        .setLatency(percentiles(phase.latency()))
        .setFirstToken(percentiles(phase.firstToken()))
        .setTimePerToken(percentiles(phase.timePerToken()))
        .build();
  }

  /** No more are in flight than there are requests, whatever was asked for. */
  private static @Nullable Integer reachedBy(LoadPhase load) {
    Integer asked = load.getConcurrency();
    return asked == null ? null : Integer.valueOf(Math.min(asked, load.getRequests()));
  }

  private static String workloadOf(LoadPhase load) {
    String file = load.getPromptFile();
    return (file == null
            ? load.getPrompts() + " prompts"
            : "prompts from " + Text.shorten(file.substring(file.lastIndexOf('/') + 1), 100))
        + (load.getPromptTokens() == null
            ? ""
            : " of " + Text.count(load.getPromptTokens(), "token"))
        + (load.getTurns() > 1 ? " in " + load.getTurns() + " turns" : "")
        + ", replies of up to "
        + Text.count(load.getMaxTokens(), "token");
  }

  private static @Nullable Percentiles percentiles(@Nullable Distribution times) {
    return times == null
        ? null
        : new Percentiles(
            times.count(),
            times.percentileNs(50),
            times.supports(95) ? Long.valueOf(times.percentileNs(95)) : null,
            times.supports(99) ? Long.valueOf(times.percentileNs(99)) : null);
  }
}
