package dev.stepline.analysis.diagnosis;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import dev.stepline.analysis.load.Distribution;
import dev.stepline.analysis.load.PhaseFigures;
import dev.stepline.analysis.settings.Threshold;
import dev.stepline.schemas.RuleId;
import dev.stepline.schemas.avro.EngineTimes;
import dev.stepline.schemas.avro.KvFigures;
import dev.stepline.schemas.avro.Severity;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * Requests are not served together. Either the test sent one at a time and got under two a second,
 * or under half of those in flight are decoding while the others queue. Without the engine's own
 * times, a queue shows as a median first token that is three times the quickest.
 */
final class BatchingCheck implements Check {
  private static final int QUEUE_FACTOR = 3;
  private static final double SEVERAL = 1.5;

  @Override
  public RuleId id() {
    return RuleId.BATCHING;
  }

  @Override
  public CheckResult ofTest(Tested test) {
    if (test.test().getPhases().stream()
        .allMatch(
            load -> load.getRatePerSecond() == null && Objects.equals(load.getConcurrency(), 1))) {
      return test.highestPhase(
          phase -> phase.client().requestsPerSecond(),
          Tested.NO_SUCCESS,
          phase -> {
            double rate = requireNonNull(phase.client().requestsPerSecond());
            return rate >= test.limit(Threshold.BATCHING_REQUESTS)
                ? null
                : phase
                    .finding(
                        Severity.WARNING,
                        "One request at a time gives "
                            + Draft.figure(rate)
                            + " a second, and leaves the server nothing to batch")
                    .real("requests_per_second", rate)
                    .advise(
                        "Try --concurrency 4, 8 and 16, and compare the runs with stepline pareto.");
          });
    }
    return test.worstPhase(
        phase -> phase.inFlight() >= SEVERAL && phase.client().timePerToken() != null,
        "no phase had several requests streaming at once",
        phase -> judge(test, phase));
  }

  private static @Nullable Draft judge(Tested test, Tested.Phase phase) {
    double decodingShare = 1 - requireNonNullElse(phase.client().split().prefillShare(), 0.0);
    if (decodingShare >= test.limit(Threshold.BATCHING_DECODING) || !queues(phase)) {
      return null;
    }
    EngineTimes engine = phase.server().getEngineTimes();
    KvFigures cache = phase.server().getKvCache();
    return phase
        .finding(
            Severity.WARNING,
            "Of "
                + Draft.figure(phase.inFlight())
                + " requests in flight only "
                + Draft.figure(decodingShare * phase.inFlight())
                + " are decoding, on average; the others wait for their first token")
        .sized(-decodingShare)
        .real("decoding_share", decodingShare)
        .real("requests_in_flight", phase.inFlight())
        .whole("engine_queue_ns", engine == null ? null : Long.valueOf(engine.getQueueNs()))
        .whole("most_waiting_requests", cache == null ? null : cache.getMostWaitingRequests())
        .advise(
            "Raise the server's limit on a batch (--max-num-seqs in vLLM, --parallel in llama.cpp), or its room for the KV cache. If prompts fill its steps, more load only adds waiting.");
  }

  /** Whether waiting, not their own prompts, makes most of the requests' time to a first token. */
  static boolean queues(Tested.Phase phase) {
    EngineTimes engine = phase.server().getEngineTimes();
    return engine != null
        ? engine.getQueueNs() > engine.getPrefillNs()
        : phase.inFlight() >= SEVERAL && seemsToQueue(phase.client());
  }

  static boolean seemsToQueue(PhaseFigures phase) {
    Distribution times = phase.firstToken();
    Distribution held = phase.clientWait();
    return times != null
        && held != null
        && times.percentileNs(50) - held.percentileNs(50) >= QUEUE_FACTOR * times.percentileNs(0);
  }
}
