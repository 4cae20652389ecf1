package dev.stepline.analysis.diagnosis;

import static java.util.Objects.requireNonNull;

import dev.stepline.analysis.load.Requests;
import dev.stepline.analysis.rules.Findings;
import dev.stepline.schemas.Keys;
import dev.stepline.schemas.Shapes;
import dev.stepline.schemas.Text;
import dev.stepline.schemas.avro.EngineDetail;
import dev.stepline.schemas.avro.JoinFigures;
import dev.stepline.schemas.avro.LoadTest;
import dev.stepline.schemas.avro.ReferencePoint;
import dev.stepline.schemas.avro.RequestRecord;
import dev.stepline.schemas.avro.RunRecord;
import dev.stepline.schemas.avro.SlowRequest;
import dev.stepline.schemas.avro.StepTimeline;
import dev.stepline.schemas.avro.TimeParts;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.LongSummaryStatistics;
import java.util.Map;
import java.util.PriorityQueue;
import java.util.Queue;
import java.util.Set;
import java.util.SortedMap;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/**
 * Finds a load test's requests in the steps of the server's run, and divides each one's latency.
 * vLLM's engine knows a request by the id in its reply, then "-0" for a plain completion, then in
 * later versions "-" and eight random characters.
 */
public final class Join {
  public static final int SLOWEST = 10;

  private static final int MOST_SUFFIXES = 2;

  /** A step's end comes from the GPU's clock, which is tied to the host's only now and then. */
  private static final long CLOCK_SLACK_NS = 2_000_000;

  private static final double HELD_UP_SHARE = 0.2;

  private final Map<String, Stay> stays = new HashMap<>();
  private final List<EngineSteps> engines = new ArrayList<>();
  private final Map<String, Long> othersJoinedNs = new HashMap<>();
  private final List<String> notes = new ArrayList<>();
  private final long aheadNs;
  private final JoinFigures figures;

  /** The steps are in (step, rank) order, and the requests are read three times. */
  public Join(
      LoadTest test, Iterable<RequestRecord> requests, RunRecord run, List<StepTimeline> steps) {
    Set<String> ids = new HashSet<>();
    requests.forEach(request -> ids.add(request.getRequestId()));
    List<ReferencePoint> reference = Findings.referenceOf(run, steps);
    SortedMap<Integer, List<StepTimeline>> byRank = new TreeMap<>();
    for (StepTimeline step : steps) {
      if (step.getEndNs() != null && step.getMark().getEngine() != null) {
        byRank.computeIfAbsent(step.getRank(), unused -> new ArrayList<>()).add(step);
      }
    }
    for (List<StepTimeline> own : byRank.values()) {
      // The ranks of one engine all name the same requests, so the first serves for them.
      if (own.stream()
          .flatMap(step -> detailOf(step).getJoinedRequests().stream())
          .map(id -> clientId(id, ids))
          .anyMatch(id -> id != null && !stays.containsKey(id))) {
        follow(new EngineSteps(own, reference), ids);
      }
    }
    aheadNs = clockAheadNs(requests);
    figures = explain(test, requests, run.getRunId());
  }

  private static EngineDetail detailOf(StepTimeline step) {
    return requireNonNull(step.getMark().getEngine());
  }

  private static @Nullable String clientId(String engineId, Set<String> ids) {
    String id = engineId;
    for (int cut = 0; cut < MOST_SUFFIXES && !ids.contains(id) && id.contains("-"); cut++) {
      id = id.substring(0, id.lastIndexOf('-'));
    }
    return ids.contains(id) ? id : null;
  }

  private void follow(EngineSteps engine, Set<String> ids) {
    engines.add(engine);
    Map<String, Stay> own = new HashMap<>();
    for (int i = 0; i < engine.steps().size(); i++) {
      EngineDetail detail = detailOf(engine.steps().get(i));
      for (String left : detail.getLeftRequests()) {
        Stay stay = own.get(clientId(left, ids));
        if (stay != null) {
          stay.leave(i);
        }
      }
      for (String joined : detail.getJoinedRequests()) {
        String id = clientId(joined, ids);
        if (id == null) {
          othersJoinedNs.putIfAbsent(joined, engine.startNs(i));
        } else {
          own.computeIfAbsent(id, unused -> new Stay(engine)).join(i);
        }
      }
    }
    own.forEach(stays::putIfAbsent);
  }

  /**
   * A request is scheduled after it is sent, and its first token comes after its first step. Clocks
   * that allow both are trusted.
   */
  private long clockAheadNs(Iterable<RequestRecord> requests) {
    long mostNs = Long.MAX_VALUE;
    long leastNs = Long.MIN_VALUE;
    for (RequestRecord request : requests) {
      Stay stay = stays.get(request.getRequestId());
      Long firstTokenNs = request.getFirstTokenNs();
      if (stay != null && firstTokenNs != null) {
        mostNs = Math.min(mostNs, stay.launchedNs() - request.getSentNs());
        leastNs = Math.max(leastNs, stay.firstStepEndNs() - firstTokenNs);
      }
    }
    if (leastNs <= CLOCK_SLACK_NS && mostNs >= -CLOCK_SLACK_NS) {
      return 0;
    }
    notes.add(
        "The server's clock is taken as "
            + Text.duration(Math.abs(mostNs))
            + (mostNs < 0 ? " behind" : " ahead of")
            + " the client's, from the request that was scheduled soonest.");
    return mostNs;
  }

  private JoinFigures explain(LoadTest test, Iterable<RequestRecord> requests, String run) {
    Comparator<SlowRequest> byLatency =
        Comparator.comparingLong(SlowRequest::getLatencyNs)
            .thenComparing(SlowRequest::getRequestId);
    Queue<SlowRequest> slowest = new PriorityQueue<>(byLatency);
    TimeParts all = TimeParts.newBuilder().build();
    LongSummaryStatistics extentNs = new LongSummaryStatistics();
    long succeeded = 0;
    long joined = 0;
    for (RequestRecord request : requests) {
      if (Requests.isMeasured(request) && request.getFailure() == null) {
        SlowRequest one = explain(test, request);
        TimeParts parts = one.getParts();
        succeeded++;
        if (parts != null) {
          joined++;
          all.getSchema()
              .getFields()
              .forEach(
                  field ->
                      all.put(
                          field.pos(),
                          (Long) all.get(field.pos()) + (Long) parts.get(field.pos())));
        }
        extentNs.accept(request.getSentNs() + aheadNs);
        extentNs.accept(request.getEndNs() + aheadNs);
        slowest.add(one);
        if (slowest.size() > SLOWEST) {
          slowest.remove();
        }
      }
    }
    long others =
        othersJoinedNs.values().stream()
            .filter(timeNs -> timeNs >= extentNs.getMin() && timeNs <= extentNs.getMax())
            .count();
    return new JoinFigures(
        run,
        succeeded,
        joined,
        others,
        all,
        slowest.stream().sorted(byLatency.reversed()).toList());
  }

  private SlowRequest explain(LoadTest test, RequestRecord request) {
    SlowRequest.Builder slow =
        SlowRequest.newBuilder()
            .setRequestId(Text.shorten(request.getRequestId(), 200))
            .setPhase(test.getPhases().get(request.getPhase()).getName())
            .setLatencyNs(Requests.latencyNs(request))
            .setFirstTokenNs(Requests.firstTokenNs(request))
            .setPromptTokens(request.getPromptTokens())
            .setOutputTokens(request.getOutputTokens());
    Stay stay = stays.get(request.getRequestId());
    if (stay != null && stay.isWhole(request, aheadNs)) {
      TimeParts parts = stay.partsOf(request, aheadNs);
      HoldUp worst =
          Collections.max(
              List.of(HoldUp.values()), Comparator.comparingLong(reason -> reason.in(parts)));
      slow.setParts(parts)
          .setFirstStep(stay.firstStep())
          .setLastStep(stay.lastStep())
          .setPreemptions(stay.preemptions())
          .setReason(
              worst.in(parts) >= HELD_UP_SHARE * slow.getLatencyNs() ? Keys.of(worst) : "own-work");
    }
    return slow.build();
  }

  public JoinFigures figures() {
    return figures;
  }

  /** How far the server's clock is ahead of the client's. */
  public long aheadNs() {
    return aheadNs;
  }

  /** How many engines served the test. */
  int engines() {
    return engines.size();
  }

  List<String> notes() {
    return notes;
  }

  /**
   * Among the unprofiled steps that only decode, the one of median period. Times are the client's.
   */
  @Nullable StepTimeline typicalDecodeBetween(long fromNs, long toNs) {
    List<StepTimeline> decodes =
        engines.stream()
            .flatMap(
                engine ->
                    engine
                        .steps()
                        .subList(engine.endedBy(fromNs + aheadNs), engine.endedBy(toNs + aheadNs))
                        .stream())
            .filter(
                step ->
                    Shapes.kind(step.getMark().getShape()).equals("decode")
                        && !step.getMark().getProfiled()
                        && !detailOf(step).getDummy()
                        && step.getPeriodNs() > 0)
            .sorted(Comparator.comparingLong(StepTimeline::getPeriodNs))
            .toList();
    return decodes.isEmpty() ? null : decodes.get(decodes.size() / 2);
  }
}
