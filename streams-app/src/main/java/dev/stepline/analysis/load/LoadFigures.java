package dev.stepline.analysis.load;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.avro.LoadPhase;
import dev.stepline.schemas.avro.LoadTest;
import dev.stepline.schemas.avro.RequestRecord;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * What a load test measured, for each phase and in all.
 *
 * @param verdicts one for each criterion of the SLA. In a search they are those of the highest load
 *     that met it, or of the lowest load if none did
 * @param highestPassing in a search, the highest load that met the SLA
 */
public record LoadFigures(
    LoadTest test,
    PhaseFigures all,
    List<PhaseFigures> phases,
    List<Sla.Verdict> verdicts,
    @Nullable PhaseFigures highestPassing) {

  private static final Comparator<PhaseFigures> BY_LOAD =
      Comparator.comparingDouble(phase -> levelOf(requireNonNull(phase.load())));

  public static LoadFigures of(LoadTest test, Iterable<RequestRecord> requests) {
    Builder builder = new Builder(test);
    requests.forEach(builder::add);
    return builder.build();
  }

  /** The rate if the phase has one, else its concurrency. */
  public static double levelOf(LoadPhase phase) {
    Double rate = phase.getRatePerSecond();
    return rate != null ? rate : requireNonNullElse(phase.getConcurrency(), 1).doubleValue();
  }

  /** Null with no SLA. A test that was stopped early has not passed. */
  public @Nullable Boolean passed() {
    return verdicts.isEmpty()
        ? null
        : !test.getInterrupted() && verdicts.stream().allMatch(Sla.Verdict::met);
  }

  /** Whether one trial of a search met the SLA. */
  public boolean passes(PhaseFigures trial) {
    return passes(test, trial);
  }

  /** Whether a search tried a load above the highest that passed. */
  public boolean foundLimit() {
    PhaseFigures best = highestPassing;
    return best != null
        && phases.stream().anyMatch(trial -> isWhole(trial) && BY_LOAD.compare(trial, best) > 0);
  }

  private static boolean passes(LoadTest test, PhaseFigures trial) {
    return isWhole(trial) && Sla.isMet(test.getSla(), trial);
  }

  /** A trial that was stopped half-way has lost its slowest requests. */
  public static boolean isWhole(PhaseFigures trial) {
    return trial.requests() >= requireNonNull(trial.load()).getRequests();
  }

  /** Takes requests one at a time, and does not keep them. */
  public static final class Builder {
    private final LoadTest test;
    private final PhaseTally all;
    private final List<PhaseTally> tallies;

    public Builder(LoadTest test) {
      this.test = test;
      all = new PhaseTally(test);
      tallies = test.getPhases().stream().map(phase -> new PhaseTally(test)).toList();
    }

    public void add(RequestRecord request) {
      if (request.getPhase() < 0 || request.getPhase() >= tallies.size()) {
        throw new BadInputException("a request names a phase that its load test does not have");
      }
      tallies.get(request.getPhase()).add(request);
      if (tallies.size() > 1) {
        all.add(request);
      }
    }

    public LoadFigures build() {
      List<PhaseFigures> phases = new ArrayList<>();
      for (int i = 0; i < tallies.size(); i++) {
        LoadPhase load = test.getPhases().get(i);
        phases.add(tallies.get(i).figures(load.getName(), load));
      }
      PhaseFigures whole = phases.size() == 1 ? phases.get(0) : all.figures("all", null);
      if (!test.getSearch()) {
        return new LoadFigures(test, whole, phases, Sla.judge(test.getSla(), phases), null);
      }
      Optional<PhaseFigures> passing =
          phases.stream().filter(trial -> passes(test, trial)).max(BY_LOAD);
      List<PhaseFigures> judged = passing.or(() -> phases.stream().min(BY_LOAD)).stream().toList();
      return new LoadFigures(
          test, whole, phases, Sla.judge(test.getSla(), judged), passing.orElse(null));
    }
  }
}
