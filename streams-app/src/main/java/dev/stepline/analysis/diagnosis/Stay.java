package dev.stepline.analysis.diagnosis;

import static java.util.Objects.requireNonNullElse;

import dev.stepline.schemas.Shapes;
import dev.stepline.schemas.avro.RequestRecord;
import dev.stepline.schemas.avro.TimeParts;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.function.LongUnaryOperator;

/**
 * One request's time in an engine: the steps at which it joined the batch and left it, by turns.
 */
final class Stay {
  /** The last step's token may be this much older than its arrival at the client. */
  private static final long DELIVERY_NS = 100_000_000;

  private final EngineSteps engine;
  private final List<Integer> joins = new ArrayList<>();
  private final List<Integer> leaves = new ArrayList<>();

  Stay(EngineSteps engine) {
    this.engine = engine;
  }

  void join(int step) {
    joins.add(step);
  }

  /** The engine tells of it in the first step without the request. */
  void leave(int step) {
    leaves.add(step);
  }

  private long scheduledNs() {
    return engine.startNs(joins.get(0));
  }

  /** When the host began its first step, which may be while the GPU still ran the one before. */
  long launchedNs() {
    return requireNonNullElse(
        engine.steps().get(joins.get(0)).getMark().getBeginNs(), scheduledNs());
  }

  /** No token of it can be older. */
  long firstStepEndNs() {
    return engine.endNs(joins.get(0));
  }

  long firstStep() {
    return engine.number(joins.get(0));
  }

  long lastStep() {
    return engine.number(lastOf(joins.size() - 1));
  }

  int preemptions() {
    return joins.size() - 1;
  }

  private int lastOf(int turn) {
    return Math.max(
        joins.get(turn), (turn < leaves.size() ? leaves.get(turn) : engine.steps().size()) - 1);
  }

  /** Whether every step of it is on record. */
  boolean isWhole(RequestRecord request, long aheadNs) {
    int last = lastOf(joins.size() - 1);
    boolean left = leaves.size() == joins.size();
    long lastTokenNs = requireNonNullElse(request.getLastTokenNs(), request.getEndNs()) + aheadNs;
    if ((!left && leaves.size() != joins.size() - 1)
        || !engine.isWhole(joins.get(0), left ? leaves.get(leaves.size() - 1) : last)) {
      return false;
    }
    return engine.endNs(last) >= lastTokenNs - DELIVERY_NS
        || (left && isKnownUntil(last, lastTokenNs));
  }

  /** If not, its leaving may have been a preemption whose end is missing. */
  private boolean isKnownUntil(int from, long timeNs) {
    int latest = engine.steps().size() - 1;
    int until = engine.endedBy(timeNs);
    return engine.isWhole(from, Math.min(latest, until))
        && (until <= latest || !Shapes.wasBusyBefore(engine.steps().get(latest).getMark()));
  }

  /** The server's clock is so far ahead of the client's. */
  TimeParts partsOf(RequestRecord request, long aheadNs) {
    long sentNs = request.getSentNs() + aheadNs;
    long endNs = request.getEndNs() + aheadNs;
    LongUnaryOperator within = timeNs -> Math.max(sentNs, Math.min(endNs, timeNs));
    TimeParts parts =
        TimeParts.newBuilder().setInClientNs(request.getSentNs() - request.getPlannedNs()).build();
    long fromNs = within.applyAsLong(scheduledNs());
    StepCosts.Parts queued = engine.between(sentNs, fromNs);
    // Before its first step, an engine that ran no step cannot have had the request yet.
    add(parts, queued.decodeNs(), queued.prefillNs(), queued.slowNs());

    int first = joins.get(0);
    int prefilled =
        Math.max(
            first,
            engine.endedBy(
                    requireNonNullElse(request.getFirstTokenNs(), request.getEndNs()) + aheadNs)
                - 1);
    for (int turn = 0; turn < joins.size(); turn++) {
      int from = joins.get(turn);
      int last = lastOf(turn);
      // A resumed request computes its context again, at least in its first step.
      int split = Math.min(last, Math.max(from, prefilled));
      long startNs = Math.max(fromNs, within.applyAsLong(engine.startNs(from)));
      long splitNs = within.applyAsLong(engine.endNs(split));
      parts.setPreemptedNs(parts.getPreemptedNs() + startNs - fromNs);
      addPrefill(parts, engine.between(startNs, splitNs), turn > 0, ownShare(request, from, split));
      fromNs = within.applyAsLong(engine.endNs(last));
      StepCosts.Parts decoding = engine.between(splitNs, fromNs);
      parts.setOwnDecodeNs(parts.getOwnDecodeNs() + decoding.decodeNs());
      add(parts, 0, decoding.prefillNs(), decoding.slowNs());
    }
    parts.setUnexplainedNs(
        request.getEndNs()
            - request.getPlannedNs()
            - parts.getOwnPrefillNs()
            - parts.getOwnDecodeNs()
            - Arrays.stream(HoldUp.values()).mapToLong(reason -> reason.in(parts)).sum());
    return parts;
  }

  /** Of the prompt tokens in these steps. */
  private double ownShare(RequestRecord request, int first, int last) {
    Long prompt = request.getPromptTokens();
    return prompt == null
        ? 1
        : Math.min(
            1,
            (double) Math.max(0, prompt - requireNonNullElse(request.getCachedTokens(), 0L))
                / Math.max(1, engine.prefillTokens(first, last)));
  }

  private static void addPrefill(
      TimeParts parts, StepCosts.Parts steps, boolean again, double ownShare) {
    long ownNs = again ? steps.prefillNs() : Math.round(ownShare * steps.prefillNs());
    if (again) {
      parts.setPreemptedNs(parts.getPreemptedNs() + ownNs + steps.decodeNs());
    } else {
      parts.setOwnPrefillNs(ownNs + steps.decodeNs());
    }
    add(parts, 0, steps.prefillNs() - ownNs, steps.slowNs());
  }

  private static void add(TimeParts parts, long waitingNs, long behindNs, long slowNs) {
    parts.setWaitingNs(parts.getWaitingNs() + waitingNs);
    parts.setBehindPrefillNs(parts.getBehindPrefillNs() + behindNs);
    parts.setSlowStepsNs(parts.getSlowStepsNs() + slowNs);
  }
}
