package dev.stepline.faults;

import static org.assertj.core.api.Assertions.assertThat;

import dev.stepline.analysis.Results;
import dev.stepline.analysis.RunAnalysis;
import dev.stepline.analysis.state.RunMemory;
import dev.stepline.connectors.result.ResultCollector;
import dev.stepline.connectors.result.RunResult;
import dev.stepline.producers.simulator.Fault;
import dev.stepline.producers.simulator.VirtualDeployment;
import dev.stepline.schemas.avro.CaptureRequest;
import dev.stepline.schemas.avro.Certainty;
import dev.stepline.schemas.avro.Finding;
import dev.stepline.schemas.avro.TimelineRecord;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import java.util.Optional;
import java.util.function.Function;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** A host whose clock is minutes off is named, costs no step, and has nobody blamed falsely. */
class ClockTest {
  private static final long SKEW_NS = Duration.ofMinutes(2).toNanos();
  private static final int FAULT_AT_S = 140;
  private static final int LENGTH_S = 170;

  private static RunResult analyse(Fault.Kind kind, SkewedHost host) {
    ResultCollector collector = new ResultCollector();
    Deque<CaptureRequest> requests = new ArrayDeque<>();
    RunAnalysis analysis =
        new RunAnalysis(
            RunMemory.volatileOnly(),
            new Results() {
              @Override
              public void timeline(TimelineRecord record) {
                collector.accept(record);
              }

              @Override
              public void capture(CaptureRequest request) {
                // The simulated agent of rank 0 knows only the true time.
                request.setExpiresNs(
                    request.getExpiresNs() - (host.ranks().test(0) ? host.aheadNs() : 0));
                requests.add(request);
              }
            });
    VirtualDeployment engine =
        new VirtualDeployment(
            3,
            2,
            List.of(new Fault(kind, Duration.ofSeconds(FAULT_AT_S))),
            event -> analysis.accept(host.apply(event)));
    for (int second = 0; second < LENGTH_S; second++) {
      engine.runOneSecond();
      Optional.ofNullable(requests.poll()).ifPresent(engine::accept);
    }
    engine.end();
    return collector.result();
  }

  private static Finding only(RunResult result, String rule) {
    List<Finding> found =
        result.findings().stream().filter(finding -> finding.getRule().equals(rule)).toList();
    assertThat(found).hasSize(1);
    return found.get(0);
  }

  @ParameterizedTest
  @ValueSource(ints = {0, 1})
  void aPowerCapIsStillFoundOnItsRank(int ahead) {
    RunResult result =
        analyse(Fault.Kind.POWER_CAP, new SkewedHost(rank -> rank == ahead, SKEW_NS));
    assertThat(only(result, "clock-skew").getRanks()).containsExactly(ahead);
    assertThat(only(result, "step-regression").getCause()).isEqualTo("throttling");
    assertThat(only(result, "step-regression").getRanks()).containsExactly(1);
    assertThat(
            result.steps().stream()
                .map(step -> 2 * step.getMark().getStep() + step.getRank())
                .toList())
        .isEqualTo(LongStream.range(0, result.steps().size()).boxed().toList());
  }

  @Test
  void aHangIsNotBlamedOnTheHealthyRank() {
    Finding hang =
        only(analyse(Fault.Kind.HANG, new SkewedHost(rank -> rank == 0, SKEW_NS)), "hung-rank");
    assertThat(hang.getRanks()).contains(1);
    assertThat(hang.getRanks().size() == 1 || hang.getCertainty() == Certainty.UNSETTLED).isTrue();
  }

  @Test
  void aWholeRunThatIsOffGivesTheSameFindings() {
    Function<SkewedHost, List<String>> summaries =
        host ->
            analyse(Fault.Kind.POWER_CAP, host).findings().stream()
                .map(Finding::getSummary)
                .toList();
    assertThat(summaries.apply(new SkewedHost(rank -> true, -SKEW_NS)))
        .isNotEmpty()
        .isEqualTo(summaries.apply(SkewedHost.NONE));
  }
}
