package dev.stepline.cli;

import dev.stepline.analysis.load.Distribution;
import dev.stepline.analysis.load.LoadCaveats;
import dev.stepline.analysis.load.LoadFigures;
import dev.stepline.analysis.load.PhaseFigures;
import dev.stepline.analysis.load.Sla;
import dev.stepline.connectors.result.RecordJson;
import dev.stepline.connectors.result.RunResult;
import dev.stepline.schemas.FindingJson;
import dev.stepline.schemas.JsonOut;
import dev.stepline.schemas.avro.LoadPhase;
import dev.stepline.schemas.avro.LoadTest;
import dev.stepline.workflow.LoadResult;
import java.io.OutputStream;
import java.util.Objects;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** A load test as JSON: all its phases together at the top, and each under {@code phases}. */
final class LoadJson {

  private final JsonOut json;
  private final LoadFigures figures;

  private LoadJson(JsonOut json, LoadFigures figures) {
    this.json = json;
    this.figures = figures;
  }

  static void write(LoadResult result, OutputStream out) {
    try (JsonOut json = JsonOut.indented(out)) {
      json.object(() -> new LoadJson(json, result.figures()).writeFields(result));
    }
  }

  private void writeFields(LoadResult result) {
    LoadTest test = figures.test();
    json.field("model", test.getModel())
        .field("backend", test.getBackend())
        .field("label", test.getLabel())
        .field("url", test.getUrl())
        .field("scenario", test.getScenario())
        .field("seed", test.getSeed())
        .field("ignore_eos", test.getFixedOutput())
        .field("interrupted", test.getInterrupted())
        .field("passed", figures.passed());
    writeFigures(figures.all());
    json.name("sla").objects(figures.verdicts(), this::writeVerdict);
    objectOrNull("search", test.getSearch() ? figures : null, unused -> writeSearch());
    json.name("phases").objects(figures.phases(), this::writePhase);
    json.field("run_id", result.runId()).field("report", result.report());
    RunResult run = result.run();
    if (run == null) {
      json.field("findings", null);
    } else {
      FindingJson.writeList(json.name("findings"), run.findings());
      json.name("not_checked")
          .objects(
              run.seal().getNotChecked(),
              rule -> json.field("rule", rule.getRule()).field("reason", rule.getReason()));
    }
    RecordJson.write(json.name("server"), run == null ? null : run.run().getServer());
    json.field("notices", result.notices());
  }

  private void writeSearch() {
    PhaseFigures best = figures.highestPassing();
    LoadPhase load = best == null ? null : best.load();
    json.field("phase", load == null ? null : load.getName())
        .field("highest_load", load == null ? null : LoadFigures.levelOf(load))
        .field("found_limit", figures.foundLimit());
  }

  private void writeVerdict(Sla.Verdict verdict) {
    json.field("criterion", Sla.describe(verdict.criterion()))
        .field("measure", verdict.criterion().getMeasure())
        .field("limit", verdict.criterion().getLimit())
        .field("phase", verdict.phase())
        .field("measured", verdict.measured())
        .field("requests", verdict.samples())
        .field("met", verdict.met());
  }

  private void writePhase(PhaseFigures phase) {
    LoadPhase load = Objects.requireNonNull(phase.load());
    json.field("name", phase.name())
        .field("warm_up_requests", load.getWarmUpRequests())
        .field("max_tokens", load.getMaxTokens())
        .field("client_lag_ns", load.getClientLagNs())
        .field("client_busy_share", load.getClientBusyShare());
    writeFigures(phase);
  }

  private void writeFigures(PhaseFigures phase) {
    LoadPhase load = phase.load();
    PhaseFigures.Good good = phase.good();
    PhaseFigures.Split split = phase.split();
    json.field("requests", phase.requests())
        .field("failed", phase.failed())
        .field("cancelled", phase.cancelled())
        .field("prompt_tokens", phase.promptTokens())
        .field("output_tokens", phase.outputTokens())
        .field("cached_tokens", phase.cachedTokens())
        .field("tokens_estimated", phase.estimated() > 0)
        .field("wall_ns", phase.requests() == 0 ? null : phase.wallNs())
        .field("concurrency", load == null ? null : load.getConcurrency())
        .field("asked_per_second", load == null ? null : load.getRatePerSecond())
        .field("sent_per_second", phase.sentPerSecond())
        .field("requests_per_second", phase.requestsPerSecond())
        .field("output_tokens_per_second", phase.outputTokensPerSecond())
        .field("prompt_tokens_per_second", phase.promptTokensPerSecond())
        .field("good_requests", good == null ? null : good.requests())
        .field("good_requests_per_second", phase.goodRequestsPerSecond())
        .field("good_tokens_per_second", phase.goodTokensPerSecond())
        .field("request_tokens_per_second", split.requestTokensPerSecond())
        .field("prefill_tokens_per_second", split.prefillTokensPerSecond())
        .field("decode_tokens_per_second", split.decodeTokensPerSecond())
        .field("prefill_share", split.prefillShare())
        .field(
            "usd_per_million_output_tokens",
            phase.usdPerMillionOutputTokens(figures.test().getPrices()))
        .field(
            "client_bound",
            load == null
                ? figures.test().getPhases().stream().anyMatch(LoadCaveats::isClientBound)
                : LoadCaveats.isClientBound(load));
    objectOrNull("latency", phase.latency(), this::writeTimes);
    objectOrNull("first_token", phase.firstToken(), this::writeTimes);
    objectOrNull("time_per_token", phase.timePerToken(), this::writeTimes);
    objectOrNull("chunk_gap", phase.chunkGap(), this::writeTimes);
    objectOrNull("client_wait", phase.clientWait(), this::writeTimes);
    json.name("failures")
        .objects(
            phase.failures(),
            each ->
                json.field("cause", each.cause())
                    .field("count", each.count())
                    .field("example", each.example()));
  }

  private void writeTimes(Distribution times) {
    json.field("count", times.count())
        .field("mean_ns", times.meanNs())
        .field("p50_ns", times.shownNs(50))
        .field("p95_ns", times.shownNs(95))
        .field("p99_ns", times.shownNs(99))
        .field("max_ns", times.shownNs(100));
  }

  private <T> void objectOrNull(String name, @Nullable T value, Consumer<T> writeFields) {
    if (value == null) {
      json.field(name, null);
    } else {
      json.name(name).object(() -> writeFields.accept(value));
    }
  }
}
