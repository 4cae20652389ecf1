package dev.stepline.analysis.load;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import dev.stepline.schemas.Text;
import dev.stepline.schemas.avro.LoadPhase;
import dev.stepline.schemas.avro.SlaCriterion;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Collectors;

/** What the reader of a load test's figures should know before trusting them. */
public final class LoadCaveats {

  /** Timers are a millisecond coarse, so less than this shows nothing. */
  private static final long MOST_LAG_NS = 5_000_000;

  private static final double MOST_BUSY_SHARE = 0.8;
  private static final double WAIT_PERCENTILE = 90;

  /** A chat template's own opening is cached for every request. */
  private static final double MOST_CACHED_SHARE = 0.6;

  private static final double MOST_SIZE_ERROR = 0.1;

  private static final String ESTIMATES = "Token counts are estimates";

  private final LoadFigures figures;
  private final List<String> notes = new ArrayList<>();

  private LoadCaveats(LoadFigures figures) {
    this.figures = figures;
  }

  public static List<String> of(LoadFigures figures) {
    LoadCaveats caveats = new LoadCaveats(figures);
    caveats.noteWhole();
    caveats.noteClient();
    for (PhaseFigures phase : figures.phases()) {
      LoadPhase load = requireNonNull(phase.load());
      caveats.noteWait(phase, load);
      caveats.noteTooFew(phase, load);
      if (phase.succeeded() > 0) {
        caveats.noteTokens(phase, load);
        caveats.noteUnstreamed(phase);
      }
    }
    figures.verdicts().forEach(caveats::noteSamples);
    return List.copyOf(caveats.notes);
  }

  /** Whether the threads that time the tokens fell behind, or nearly so. */
  public static boolean isClientBound(LoadPhase load) {
    return requireNonNullElse(load.getClientLagNs(), 0L) > MOST_LAG_NS
        || requireNonNullElse(load.getClientBusyShare(), 0.0) > MOST_BUSY_SHARE;
  }

  /** Whether a stored test's notices say that its server did not count the tokens. */
  public static boolean tellOfEstimates(List<String> notices) {
    return notices.stream().anyMatch(notice -> notice.startsWith(ESTIMATES));
  }

  private void noteWhole() {
    PhaseFigures all = figures.all();
    if (figures.test().getInterrupted()) {
      notes.add(
          "The test was stopped early. The figures leave out "
              + Text.count(all.cancelled(), "request")
              + " in flight, so latency and throughput may both read low.");
    }
    if (all.estimated() > 0) {
      notes.add(
          ESTIMATES
              + " for "
              + Text.count(all.estimated(), "request")
              + ": the server sent no usage figures, so the text was counted with cl100k_base.");
    }
    if (figures.test().getRepeatedPrompts()) {
      notes.add("Prompts were allowed to repeat, so they may have hit a prefix cache.");
    }
  }

  private void noteClient() {
    List<LoadPhase> bound =
        figures.test().getPhases().stream().filter(LoadCaveats::isClientBound).toList();
    if (!bound.isEmpty()) {
      long lagNs =
          bound.stream()
              .mapToLong(load -> requireNonNullElse(load.getClientLagNs(), 0L))
              .max()
              .orElseThrow();
      double busy =
          bound.stream()
              .mapToDouble(load -> requireNonNullElse(load.getClientBusyShare(), 0.0))
              .max()
              .orElseThrow();
      notes.add(
          "The client is a bottleneck"
              + (figures.phases().size() == 1
                  ? ""
                  : bound.stream()
                      .map(LoadPhase::getName)
                      .collect(Collectors.joining(", ", " in ", "")))
              + ": its threads came up to "
              + Text.duration(lagNs)
              + " late (p90) and were "
              + Text.percent(busy)
              + " busy, and its delays are in the figures. Give it cores of its own.");
    }
  }

  private void noteWait(PhaseFigures phase, LoadPhase load) {
    Distribution wait = phase.clientWait();
    if (load.getRatePerSecond() != null
        && wait != null
        && wait.percentileNs(WAIT_PERCENTILE) > MOST_LAG_NS) {
      note(
          phase,
          "Requests left "
              + Text.duration(wait.percentileNs(WAIT_PERCENTILE))
              + " after they fell due (p90), waiting in the client "
              + (load.getConcurrency() == null
                  ? "for a connection or a core"
                  : "under its concurrency limit of " + load.getConcurrency())
              + ". Latency and first token include that wait.");
    }
  }

  private void noteTooFew(PhaseFigures phase, LoadPhase load) {
    Integer concurrency = load.getConcurrency();
    if (load.getRatePerSecond() == null
        && concurrency != null
        && concurrency > load.getRequests()) {
      note(
          phase,
          "With "
              + Text.count(load.getRequests(), "request")
              + " in all, a concurrency of "
              + Text.number(concurrency)
              + " was never reached.");
    }
  }

  private void noteTokens(PhaseFigures phase, LoadPhase load) {
    long cached = requireNonNullElse(phase.cachedTokens(), 0L);
    if (load.getTurns() == 1 && cached > MOST_CACHED_SHARE * phase.promptTokens()) {
      note(
          phase,
          "The server took "
              + Text.percent((double) cached / phase.promptTokens())
              + " of the prompts' tokens from its cache.");
    }
    Integer asked = load.getPromptTokens();
    long meanPrompt = phase.promptTokens() / phase.succeeded();
    if (asked != null && load.getTurns() == 1 && isOff(meanPrompt, asked)) {
      note(
          phase,
          "Prompts had "
              + Text.count(meanPrompt, "token")
              + " on average, not "
              + Text.number(asked)
              + ".");
    }
    long meanOutput = phase.outputTokens() / phase.succeeded();
    if (load.getPromptFile() == null
        && phase.estimated() == 0
        && isOff(meanOutput, load.getMaxTokens())) {
      note(
          phase,
          "Replies had "
              + Text.count(meanOutput, "token")
              + " on average, not "
              + Text.number(load.getMaxTokens())
              + "; compare only with tests whose replies were as long.");
    }
  }

  private void noteUnstreamed(PhaseFigures phase) {
    Distribution streamed = phase.timePerToken();
    long atOnce = phase.succeeded() - (streamed == null ? 0 : streamed.count());
    if (2 * atOnce > phase.succeeded() && phase.outputTokens() >= 2 * phase.succeeded()) {
      note(
          phase,
          "The output of "
              + Text.count(atOnce, "request")
              + " came all at once, as through a proxy that buffers. They have no time per token, and their first token and prefill include the decoding.");
    }
  }

  private void noteSamples(Sla.Verdict verdict) {
    SlaCriterion criterion = verdict.criterion();
    if (Sla.isOfTime(criterion)
        && verdict.samples() > 0
        && !Distribution.supports(verdict.samples(), criterion.getPercentile())) {
      notes.add(
          "The verdict on '"
              + Sla.describe(criterion)
              + "' rests on "
              + Text.count(verdict.samples(), "request")
              + ", too few for that percentile.");
    }
  }

  private static boolean isOff(long actual, long asked) {
    return Math.abs(actual - asked) > MOST_SIZE_ERROR * asked;
  }

  private void note(PhaseFigures phase, String text) {
    notes.add((figures.phases().size() > 1 ? phase.name() + ": " : "") + text);
  }
}
