package dev.stepline.analysis.diagnosis;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import dev.stepline.analysis.load.Distribution;
import dev.stepline.analysis.load.LoadFigures;
import dev.stepline.analysis.load.PhaseFigures;
import dev.stepline.analysis.load.Requests;
import dev.stepline.analysis.settings.RuleSettings;
import dev.stepline.analysis.settings.Threshold;
import dev.stepline.schemas.Text;
import dev.stepline.schemas.avro.LoadPhase;
import dev.stepline.schemas.avro.LoadSummary;
import dev.stepline.schemas.avro.LoadTest;
import dev.stepline.schemas.avro.RequestRecord;
import dev.stepline.schemas.avro.ServerFigures;
import dev.stepline.schemas.avro.ServerPhase;
import dev.stepline.schemas.avro.Severity;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.LongSummaryStatistics;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.Function;
import java.util.function.Predicate;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * A finished load test, as the checks see it.
 *
 * @param phases those in which some request succeeded. Of a search, only the trial that was judged:
 *     the others are meant to be too light or too heavy
 * @param promptSizes first-token times by phase and by doubling of the prompt's length
 */
record Tested(
    LoadFigures figures,
    ServerFigures server,
    List<Phase> phases,
    List<PromptSize> promptSizes,
    LoadSummary summary,
    RuleSettings settings) {
  static final String NO_SUCCESS = "no request succeeded";

  /** One phase from both sides. The label is empty in a test of one phase. */
  record Phase(PhaseFigures client, LoadPhase load, ServerPhase server, String label) {
    Draft finding(Severity severity, String summary) {
      return new Draft(severity, summary + label).during(client.startNs(), client.endNs());
    }

    /** The mean number of requests between their sending and their end. */
    double inFlight() {
      return requireNonNullElse(client.outputTokensPerSecond(), 0.0)
          / requireNonNullElse(client.split().requestTokensPerSecond(), Double.NaN);
    }
  }

  /** The time is the median from sending to the first token. */
  record PromptSize(LoadPhase load, double meanTokens, long firstTokenNs, long requests) {}

  double limit(Threshold threshold) {
    return settings.get(threshold);
  }

  LoadTest test() {
    return figures.test();
  }

  /** The worst finding among the phases that have what a check needs. */
  CheckResult worstPhase(
      Predicate<Phase> hasInputs, String whyNone, Function<Phase, @Nullable Draft> judge) {
    List<Phase> fit = phases.stream().filter(hasInputs).toList();
    return fit.isEmpty()
        ? notChecked(whyNone)
        : CheckResult.worstOf(fit.stream().flatMap(phase -> Stream.ofNullable(judge.apply(phase))));
  }

  /** The finding of the phase in which a figure is highest. */
  CheckResult highestPhase(
      Function<Phase, @Nullable Double> figure,
      String whyNone,
      Function<Phase, @Nullable Draft> judge) {
    return phases.stream()
        .filter(phase -> figure.apply(phase) != null)
        .max(Comparator.comparingDouble(phase -> requireNonNull(figure.apply(phase))))
        .map(phase -> CheckResult.worstOf(Stream.ofNullable(judge.apply(phase))))
        .orElseGet(() -> notChecked(whyNone));
  }

  private CheckResult notChecked(String why) {
    return CheckResult.notChecked(phases.isEmpty() ? NO_SUCCESS : why);
  }

  String whyNoGpus() {
    return requireNonNullElse(server.getWhyNoGpus(), "there are too few GPU samples that give it");
  }

  String whyNoMetrics() {
    return requireNonNullElse(
        server.getWhyNoMetrics(), "no phase was long enough for the server's metrics to show it");
  }

  Draft finding(Severity severity, String summary) {
    return new Draft(severity, summary).during(figures.all().startNs(), figures.all().endNs());
  }

  /** Takes requests one at a time, and does not keep them. */
  static final class Builder {
    private final LoadTest test;
    private final ServerFigures server;
    private final RuleSettings settings;
    private final LoadFigures.Builder figures;
    private final Map<Long, Sizes> sizes = new TreeMap<>();

    private static final class Sizes {
      final LongSummaryStatistics tokens = new LongSummaryStatistics();
      final Distribution.Builder times = new Distribution.Builder();
    }

    Builder(LoadTest test, @Nullable ServerFigures server, RuleSettings settings) {
      this.test = test;
      this.server = server != null ? server : ServerSide.unwatched().build();
      this.settings = settings;
      figures = new LoadFigures.Builder(test);
    }

    void add(RequestRecord request) {
      figures.add(request);
      Long firstNs = request.getFirstTokenNs();
      long tokens =
          requireNonNullElse(request.getPromptTokens(), 0L)
              - requireNonNullElse(request.getCachedTokens(), 0L);
      if (Requests.isMeasured(request)
          && request.getFailure() == null
          && firstNs != null
          && tokens > 0
          && !mayHaveHitTheCache(request)) {
        // Prompts are often made to a power of two, which must not lie on a boundary.
        int doubling = Long.SIZE - Long.numberOfLeadingZeros(Math.round(tokens * Math.sqrt(2)));
        Sizes size =
            sizes.computeIfAbsent(
                (long) request.getPhase() * Long.SIZE + doubling, unused -> new Sizes());
        size.tokens.accept(tokens);
        size.times.add(firstNs - request.getSentNs());
      }
    }

    /** Few servers report hits, and a later turn of a conversation is mostly one. */
    private boolean mayHaveHitTheCache(RequestRecord request) {
      return request.getCachedTokens() == null
          && (test.getRepeatedPrompts() || test.getPhases().get(request.getPhase()).getTurns() > 1);
    }

    Tested build() {
      LoadFigures all = figures.build();
      List<Phase> phases = new ArrayList<>();
      for (int i = 0; i < all.phases().size(); i++) {
        PhaseFigures client = all.phases().get(i);
        if (client.succeeded() > 0 && isJudged(all, client)) {
          phases.add(
              new Phase(
                  client,
                  test.getPhases().get(i),
                  i < server.getPhases().size()
                      ? server.getPhases().get(i)
                      : ServerPhase.newBuilder().setName(client.name()).build(),
                  labelOf(all, client)));
        }
      }
      List<PromptSize> promptSizes = new ArrayList<>();
      sizes.forEach(
          (key, size) ->
              promptSizes.add(
                  new PromptSize(
                      test.getPhases().get((int) (key / Long.SIZE)),
                      size.tokens.getAverage(),
                      requireNonNull(size.times.build()).percentileNs(50),
                      size.tokens.getCount())));
      return new Tested(all, server, phases, promptSizes, LoadSummaries.of(all), settings);
    }
  }

  static boolean isJudged(LoadFigures all, PhaseFigures phase) {
    return !all.test().getSearch()
        || all.verdicts().stream().anyMatch(verdict -> phase.name().equals(verdict.phase()));
  }

  static String labelOf(LoadFigures all, PhaseFigures phase) {
    return all.phases().size() == 1 ? "" : " (phase " + Text.shorten(phase.name(), 60) + ")";
  }
}
