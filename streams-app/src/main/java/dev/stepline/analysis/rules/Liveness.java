package dev.stepline.analysis.rules;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import dev.stepline.analysis.avro.Hang;
import dev.stepline.analysis.avro.LifeSign;
import dev.stepline.analysis.avro.Lives;
import dev.stepline.analysis.avro.RankLife;
import dev.stepline.analysis.avro.Span;
import dev.stepline.analysis.avro.Verdict;
import dev.stepline.analysis.causes.Verdicts;
import dev.stepline.analysis.settings.RuleSettings;
import dev.stepline.analysis.settings.Threshold;
import dev.stepline.analysis.state.RunMemory;
import dev.stepline.analysis.state.StoredQueue;
import dev.stepline.analysis.state.StoredValue;
import dev.stepline.schemas.Cause;
import dev.stepline.schemas.RuleId;
import dev.stepline.schemas.Text;
import dev.stepline.schemas.avro.Certainty;
import dev.stepline.schemas.avro.Evidence;
import dev.stepline.schemas.avro.Finding;
import dev.stepline.schemas.avro.FindingState;
import dev.stepline.schemas.avro.Pulse;
import dev.stepline.schemas.avro.RunRecord;
import dev.stepline.schemas.avro.Severity;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.Consumer;
import java.util.function.Predicate;
import java.util.stream.Stream;

/**
 * Hung ranks and silent hosts. No step comes out while they last, so these rules go by the agents'
 * pulses, in time order over all ranks, and run ahead of the steps. Segments take what they have
 * found by its time.
 *
 * <p>An engine hangs when one unfinished step has held a rank up for 15 s. Its peers then wait in a
 * collective and look hung too, so the blame goes to a rank that says nothing at all, or else to
 * those that have launched the fewest steps. A host is silent once the service has given up on it.
 */
public final class Liveness {
  /** Pulses come once a second, so a worker that has missed this long is frozen or gone. */
  private static final long UNHEARD_NS = 5_000_000_000L;

  /** Ranks that wait for each other cannot be further apart, even in a deep pipeline. */
  private static final int MOST_STEPS_APART = 64;

  private final long hungAfterNs;
  private final StoredValue<Lives> state;
  private final StoredQueue<Finding> unsealed;
  private final Ledger ledger;
  private final Ledger sealed;

  public Liveness(
      RunMemory memory, RunRecord run, RuleSettings settings, Consumer<Finding> subscribers) {
    this.hungAfterNs = (long) settings.get(Threshold.HUNG_AFTER);
    this.state = memory.value("lives", Lives.newBuilder().setRanks(new ArrayList<>()).build());
    this.unsealed = memory.queue("lives/unsealed", Finding.class);
    this.ledger = new Ledger(memory, "lives/findings", run, settings, subscribers);
    this.sealed = new Ledger(memory, "lives/sealed", run, settings, finding -> {});
  }

  public void observe(int rank, LifeSign sign) {
    long nowNs = sign.getPlaceNs();
    List<RankLife> ranks = state.edit().getRanks();
    RankLife life = ranks.stream().filter(each -> each.getRank() == rank).findFirst().orElse(null);
    if (life == null) {
      life = new RankLife(rank, nowNs, new Pulse(), false);
      ranks.add(life);
    }
    life.setSilent(sign.getPulse() == null);
    life.setHeardNs(nowNs);
    life.setPulse(requireNonNullElse(sign.getPulse(), life.getPulse()));
    List<Finding> before = List.copyOf(ledger.findings());
    ledger.update(RuleId.HUNG_RANK, hang(nowNs), nowNs);
    ledger.update(RuleId.SILENT_HOST, silence(nowNs), nowNs);
    // Only news has this time, so a long hang adds nothing here from second to second.
    ledger.findings().stream()
        .filter(finding -> Objects.equals(finding.getAsOfNs(), nowNs) && !before.contains(finding))
        .forEach(unsealed::add);
  }

  /** The findings as they stood before this time, up to which it must have seen every sign. */
  public List<Finding> findingsBefore(long timeNs) {
    for (Finding next = unsealed.peek();
        next != null && requireNonNull(next.getAsOfNs()) < timeNs;
        next = unsealed.peek()) {
      sealed.keep(unsealed.remove());
    }
    return timeNs == Long.MAX_VALUE ? ledger.findings() : sealed.findings();
  }

  private Map<String, Finding.Builder> hang(long nowNs) {
    Lives lives = state.edit();
    Pulse longest =
        Collections.max(
                lives.getRanks(), Comparator.comparingLong(life -> life.getPulse().getStuckNs()))
            .getPulse();
    boolean hung = longest.getStuckNs() >= hungAfterNs;
    // The blame is fixed at the start: as the engine comes back, its ranks say so one by one.
    Hang hang =
        lives.getHang() != null || !hung
            ? lives.getHang()
            : new Hang(nowNs - longest.getStuckNs(), fewestLaunched(), blame(longest, nowNs));
    lives.setHang(hung ? hang : null);
    if (hang == null) {
      return Map.of();
    }
    Verdict verdict = hang.getVerdict();
    Cause cause = Cause.of(verdict.getCause());
    long lengthNs = nowNs - hang.getSinceNs();
    Span span =
        new Span(hang.getStep(), hang.getSinceNs(), hang.getStep(), nowNs, 1L, lengthNs, lengthNs);
    Finding.Builder finding =
        Spans.finding(span, hung, cause == Cause.HUNG_RANK ? Severity.CRITICAL : Severity.WARNING)
            .setRanks(verdict.getRanks())
            .setSummary(
                "The engine "
                    + (hung ? "has finished" : "finished")
                    + " no step for "
                    + Text.duration(lengthNs)
                    + ": "
                    + verdict.getExplanation())
            .setEvidence(List.of(new Evidence("stuck_ns", lengthNs)));
    Spans.blame(finding, cause, verdict.getCertainty());
    return Map.of(
        "since " + hang.getSinceNs(),
        cause == Cause.HUNG_RANK
            ? finding
            : finding.setSuggestion(
                "Load Stepline's collector, so that captures need not use vLLM's profiler, which stops the engine while it writes."));
  }

  private long fewestLaunched() {
    return state.get().getRanks().stream()
        .mapToLong(life -> life.getPulse().getLaunchedSteps())
        .min()
        .orElseThrow();
  }

  private Verdict blame(Pulse longest, long nowNs) {
    List<Integer> unheard =
        ranks(
            life ->
                life.getPulse().getUnheardNs() >= UNHEARD_NS
                    || nowNs - life.getHeardNs() >= UNHEARD_NS);
    List<Integer> behind = ranks(life -> life.getPulse().getLaunchedSteps() == fewestLaunched());
    int all = state.get().getRanks().size();
    if (longest.getTracing()) {
      return Verdicts.of(
          Cause.OWN_OVERHEAD, Certainty.LIKELY, "vLLM's own profiler is writing a trace");
    } else if (!unheard.isEmpty()) {
      return verdict(
          unheard,
          Certainty.CONFIRMED,
          "nothing is heard from "
              + Verdicts.ranks(unheard)
              + ", as when a process is frozen or gone");
    } else if (!ranks(
            life -> life.getPulse().getLaunchedSteps() - fewestLaunched() > MOST_STEPS_APART)
        .isEmpty()) {
      return verdict(
          ranks(life -> true),
          Certainty.UNSETTLED,
          "the ranks' reports do not line up in time, as when their hosts' clocks disagree");
    } else if (behind.size() < all) {
      return verdict(
          behind,
          Certainty.LIKELY,
          Verdicts.ranks(behind)
              + " did not launch step "
              + fewestLaunched()
              + ", and the others did");
    }
    return all == 1
        ? verdict(behind, Certainty.CONFIRMED, "its worker is alive, but held up")
        : verdict(
            behind,
            Certainty.UNSETTLED,
            "every rank has come equally far, so which one holds the others up is not settled");
  }

  private static Verdict verdict(List<Integer> ranks, Certainty certainty, String explanation) {
    return new Verdict(Cause.HUNG_RANK.key(), certainty, explanation, ranks, null, List.of(), null);
  }

  private Map<String, Finding.Builder> silence(long nowNs) {
    Lives lives = state.edit();
    List<Integer> silent = ranks(RankLife::getSilent);
    Long sinceNs =
        lives.getSilentSinceNs() != null || silent.isEmpty()
            ? lives.getSilentSinceNs()
            : Long.valueOf(nowNs);
    List<Integer> ranks =
        Stream.concat(lives.getSilentRanks().stream(), silent.stream())
            .distinct()
            .sorted()
            .toList();
    lives.setSilentSinceNs(silent.isEmpty() ? null : sinceNs);
    lives.setSilentRanks(silent.isEmpty() ? List.of() : ranks);
    if (sinceNs == null) {
      return Map.of();
    }
    Finding.Builder finding =
        Finding.newBuilder()
            .setState(silent.isEmpty() ? FindingState.CLOSED : FindingState.OPEN)
            .setSeverity(Severity.CRITICAL)
            .setRanks(ranks)
            .setStartNs(sinceNs)
            .setEndNs(silent.isEmpty() ? nowNs : sinceNs)
            .setSummary(
                "The agent of "
                    + Verdicts.ranks(ranks)
                    + (silent.isEmpty()
                        ? " was silent, and is back"
                        : " has gone silent, and the run goes on without it"))
            .setEvidence(List.of(new Evidence("silent_ranks", (long) ranks.size())));
    return Map.of("since " + sinceNs, Spans.blame(finding, Cause.SILENT_HOST, Certainty.CONFIRMED));
  }

  private List<Integer> ranks(Predicate<RankLife> chosen) {
    return state.get().getRanks().stream().filter(chosen).map(RankLife::getRank).sorted().toList();
  }
}
