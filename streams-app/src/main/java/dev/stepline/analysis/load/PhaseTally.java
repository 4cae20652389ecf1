package dev.stepline.analysis.load;

import static java.util.Objects.requireNonNullElse;

import dev.stepline.schemas.ChunkGaps;
import dev.stepline.schemas.avro.FailureCause;
import dev.stepline.schemas.avro.LoadPhase;
import dev.stepline.schemas.avro.LoadTest;
import dev.stepline.schemas.avro.RequestRecord;
import dev.stepline.schemas.avro.SlaCriterion;
import java.util.EnumMap;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** Adds up requests into {@link PhaseFigures}. */
final class PhaseTally {

  private final LoadTest test;
  private final Map<Integer, Extent> extents = new HashMap<>();
  private final Map<FailureCause, PhaseFigures.Failures> failures =
      new EnumMap<>(FailureCause.class);
  private final Distribution.Builder latency = new Distribution.Builder();
  private final Distribution.Builder firstToken = new Distribution.Builder();
  private final Distribution.Builder timePerToken = new Distribution.Builder();
  private final Distribution.Builder chunkGap = new Distribution.Builder();
  private final Distribution.Builder clientWait = new Distribution.Builder();
  private long requests;
  private long cancelled;
  private long promptTokens;
  private long outputTokens;
  private @Nullable Long cachedTokens;
  private long estimated;
  private long servedNs;
  private long prefillNs;
  private long decodeNs;
  private long decodeTokens;
  private boolean hasTimeLimits;
  private long goodRequests;
  private long goodTokens;

  /** When one phase's requests fell due, left and ended. */
  private record Extent(long startNs, long endNs, long firstSentNs, long lastSentNs) {
    Extent with(Extent other) {
      return new Extent(
          Math.min(startNs, other.startNs),
          Math.max(endNs, other.endNs),
          Math.min(firstSentNs, other.firstSentNs),
          Math.max(lastSentNs, other.lastSentNs));
    }
  }

  PhaseTally(LoadTest test) {
    this.test = test;
  }

  void add(RequestRecord request) {
    if (!Requests.isMeasured(request)) {
      cancelled += request.getWarmUp() ? 0 : 1;
      return;
    }
    requests++;
    extents.merge(
        request.getPhase(),
        new Extent(
            request.getPlannedNs(), request.getEndNs(), request.getSentNs(), request.getSentNs()),
        Extent::with);
    clientWait.add(request.getSentNs() - request.getPlannedNs());
    List<SlaCriterion> limits = Sla.timeLimits(test, test.getPhases().get(request.getPhase()));
    hasTimeLimits |= !limits.isEmpty();
    FailureCause cause = request.getFailure();
    if (cause != null) {
      failures.merge(
          cause,
          new PhaseFigures.Failures(cause, 1, request.getFailureDetail()),
          (known, next) -> new PhaseFigures.Failures(cause, known.count() + 1, known.example()));
      return;
    }
    addSuccess(request);
    if (limits.stream().allMatch(limit -> Sla.isWithin(limit, request))) {
      goodRequests++;
      goodTokens += requireNonNullElse(request.getOutputTokens(), 0L);
    }
  }

  private void addSuccess(RequestRecord request) {
    promptTokens += requireNonNullElse(request.getPromptTokens(), 0L);
    outputTokens += requireNonNullElse(request.getOutputTokens(), 0L);
    Long cached = request.getCachedTokens();
    if (cached != null) {
      cachedTokens = requireNonNullElse(cachedTokens, 0L) + cached;
    }
    estimated += request.getTokensEstimated() ? 1 : 0;
    latency.add(Requests.latencyNs(request));
    firstToken.add(Requests.firstTokenNs(request));
    timePerToken.add(Requests.timePerTokenNs(request));
    ChunkGaps.forEach(request, chunkGap::add);
    servedNs += request.getEndNs() - request.getSentNs();
    prefillNs +=
        requireNonNullElse(request.getFirstTokenNs(), request.getEndNs()) - request.getSentNs();
    Long ownDecodeNs = Requests.decodeNs(request);
    if (ownDecodeNs != null) {
      decodeNs += ownDecodeNs;
      decodeTokens += Requests.decodeTokens(request);
    }
  }

  PhaseFigures figures(String name, @Nullable LoadPhase load) {
    Extent whole = extents.values().stream().reduce(Extent::with).orElse(new Extent(0, 0, 0, 0));
    return new PhaseFigures(
        name,
        load,
        requests,
        cancelled,
        List.copyOf(failures.values()),
        whole.startNs(),
        whole.endNs(),
        extents.values().stream().mapToLong(phase -> phase.endNs() - phase.startNs()).sum(),
        load == null ? null : perSecond(requests - 1, whole.lastSentNs() - whole.firstSentNs()),
        promptTokens,
        outputTokens,
        cachedTokens,
        estimated,
        latency.build(),
        firstToken.build(),
        timePerToken.build(),
        chunkGap.build(),
        clientWait.build(),
        new PhaseFigures.Split(
            perSecond(outputTokens, servedNs),
            perSecond(promptTokens, prefillNs),
            perSecond(decodeTokens, decodeNs),
            servedNs <= 0 ? null : (double) prefillNs / servedNs),
        hasTimeLimits ? new PhaseFigures.Good(goodRequests, goodTokens) : null);
  }

  private static @Nullable Double perSecond(long count, long durationNs) {
    return durationNs <= 0 ? null : count * 1e9 / durationNs;
  }
}
