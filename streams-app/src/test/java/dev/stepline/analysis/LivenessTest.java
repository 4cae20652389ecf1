package dev.stepline.analysis;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.tuple;

import dev.stepline.analysis.state.RunMemory;
import dev.stepline.schemas.avro.Certainty;
import dev.stepline.schemas.avro.Finding;
import dev.stepline.schemas.avro.FindingState;
import dev.stepline.schemas.avro.Pulse;
import dev.stepline.schemas.avro.Severity;
import java.util.List;
import java.util.stream.Collectors;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class LivenessTest {
  private static final long SECOND = LiveEvents.SECOND;

  @ParameterizedTest
  @CsvSource({
    "101, 100, 0, false, hung-rank, LIKELY, 1",
    "100, 101, 0, false, hung-rank, LIKELY, 0",
    "100, 100, 0, false, hung-rank, UNSETTLED, 0 1",
    "100, 101, 16, false, hung-rank, CONFIRMED, 1",
    "100, 100, 0, true, own-overhead, LIKELY, ''"
  })
  void aHangBlamesTheRankThatIsBehindOrSaysNothing(
      long launched0,
      long launched1,
      long unheardSeconds1,
      boolean tracing,
      String cause,
      Certainty certainty,
      String ranks) {
    LiveEvents live = running();
    for (long second = 1; second <= 14; second++) {
      pulse(
          live,
          second,
          new Pulse(launched0, second * SECOND, 0L, tracing),
          new Pulse(
              launched1, second * SECOND, Math.min(second, unheardSeconds1) * SECOND, tracing));
    }
    assertThat(live.analyse().published).isEmpty();

    pulse(
        live,
        15,
        new Pulse(launched0, 15 * SECOND, 0L, tracing),
        new Pulse(launched1, 15 * SECOND, unheardSeconds1 * SECOND, tracing));

    assertThat(live.analyse().published)
        .singleElement()
        .extracting(
            Finding::getRule,
            Finding::getCause,
            Finding::getCertainty,
            Finding::getFirstStep,
            finding ->
                finding.getRanks().stream().map(String::valueOf).collect(Collectors.joining(" ")))
        .containsExactly("hung-rank", cause, certainty, 100L, ranks);
  }

  @Test
  void aHangClosesWithItsLengthAndIsStoredInTheSegmentsAfterIt() {
    LiveEvents live = running();
    pulse(
        live, 20, new Pulse(101L, 20 * SECOND, 0L, false), new Pulse(100L, 20 * SECOND, 0L, false));
    pulse(live, 30, new Pulse(150L, 0L, 0L, false), new Pulse(150L, 0L, 0L, false));
    live.finish(0);
    live.finish(1);
    Outcome outcome = live.analyse();

    assertThat(outcome.published("hung-rank"))
        .extracting(Finding::getState, Finding::getTimeLostNs, Finding::getRanks)
        .containsExactly(
            tuple(FindingState.OPEN, 20 * SECOND, List.of(1)),
            tuple(FindingState.CLOSED, 30 * SECOND, List.of(1)));
    assertThat(outcome.seals().get(0).getFindings()).isEmpty();
    assertThat(outcome.findings("hung-rank"))
        .extracting(Finding::getState)
        .containsExactly(FindingState.CLOSED);
  }

  @Test
  void anIdleEngineIsQuiet() {
    LiveEvents live = running();
    pulse(live, 600, new Pulse(100L, 0L, 0L, false), new Pulse(100L, 0L, 0L, false));

    assertThat(live.analyse().published).isEmpty();
  }

  @Test
  void aHostThatIsGivenUpOnIsSilentUntilItsAgentIsBack() {
    LiveEvents live = running();
    live.send(0, 100, 500, step -> false);
    live.abandon(1, 3 * SECOND);
    live.abandon(1, 5 * SECOND);
    assertThat(live.analyse().published("silent-host"))
        .extracting(Finding::getRanks, Finding::getSeverity, Finding::getStartNs)
        .containsExactly(tuple(List.of(1), Severity.CRITICAL, SECOND));

    pulse(live, 8, new Pulse(), new Pulse());

    assertThat(live.analyse().published("silent-host"))
        .extracting(Finding::getState)
        .containsExactly(FindingState.OPEN, FindingState.CLOSED);
  }

  private static LiveEvents running() {
    LiveEvents live = new LiveEvents(2);
    live.send(0, 0, 100, step -> false);
    live.send(1, 0, 100, step -> false);
    return live;
  }

  private static void pulse(LiveEvents live, long second, Pulse... ranks) {
    for (int rank = 0; rank < ranks.length; rank++) {
      live.pulse(rank, (1 + second) * SECOND, ranks[rank]);
    }
  }

  @Test
  void aHangStaysInARunWhoseAnalysisFails() {
    LiveEvents hung = new LiveEvents(1);
    for (int second = 1; second < 30; second++) {
      hung.pulse(
          0, second * LiveEvents.SECOND, new Pulse(7L, second * LiveEvents.SECOND, 0L, false));
    }
    Outcome outcome = new Outcome();
    RunAnalysis analysis = new RunAnalysis(RunMemory.volatileOnly(), outcome);
    hung.events.forEach(analysis::accept);
    analysis.endAfter("a bug");
    assertThat(outcome.seal().getFindings())
        .extracting(Finding::getRule)
        .containsExactly("analysis-failed", "hung-rank");
  }
}
