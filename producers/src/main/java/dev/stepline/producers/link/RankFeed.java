package dev.stepline.producers.link;

import static java.util.Objects.requireNonNullElse;

import dev.stepline.producers.input.Worker;
import dev.stepline.producers.spool.Sequence;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.Batches;
import dev.stepline.schemas.Shapes;
import dev.stepline.schemas.avro.OverheadReport;
import dev.stepline.schemas.avro.RankStatus;
import dev.stepline.schemas.avro.StepBatch;
import dev.stepline.schemas.avro.StepMark;
import dev.stepline.schemas.avro.StreamKind;
import dev.stepline.schemas.avro.WorkColumns;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import org.apache.avro.specific.SpecificRecord;
import org.jspecify.annotations.Nullable;

/**
 * Turns one worker's frames into the batches of its rank's step and kernel streams. It has no
 * clock: the worker's progress frames drive it, in the agent and when a file is read.
 */
public final class RankFeed implements AutoCloseable {
  private static final int BATCH_BYTES = 256 * 1024;
  private static final int STEP_BYTES = 200;

  private static final int STATUS_EVERY_BATCHES = 10;

  private static final long MOST_HOLD_NS = 300_000_000_000L;
  private static final int MOST_HELD_STEPS = 20_000;

  private final Hello hello;
  private final Consumer<SpecificRecord> outlet;
  private final LiveStream stepStream;
  private final WorkFeed work;
  private final Listener listener;
  private final List<StepRecords.Step> unsent = new ArrayList<>();
  private int unsentBytes;
  private long stepsSoFar;
  private long reports;
  private @Nullable WorkerProgress progress;
  private List<@Nullable Object> sentNews = List.of();
  private int batchesSinceStatus;
  private @Nullable Long holdingSinceNs;
  private boolean wasTraced;
  private boolean ended;

  /** What the agent adds to a feed. */
  public interface Listener {
    default void step(StepRecords.Step step) {}

    default @Nullable OverheadReport overhead() {
      return null;
    }

    default Map<String, Long> properties(@Nullable String uuid) {
      return Map.of();
    }

    /** Whether steps under vLLM's own profiler should wait for its trace. */
    default boolean expectsTraces() {
      return false;
    }
  }

  public RankFeed(
      Hello hello, long session, int epoch, Consumer<SpecificRecord> outlet, Listener listener) {
    this.hello = hello;
    this.outlet = outlet;
    this.listener = listener;
    String runId = hello.runId(session);
    this.stepStream = new LiveStream(runId, StreamKind.STEPS, hello.rank(), epoch);
    this.work =
        new WorkFeed(new LiveStream(runId, StreamKind.KERNELS, hello.rank(), epoch), outlet);
  }

  /** A frame that is refused costs only its own rows, which the totals then show as dropped. */
  public void accept(Frame frame) {
    switch (ended ? 0 : frame.type()) {
      case Frame.STEPS -> StepRecords.decode(frame.payload()).forEach(this::add);
      case Frame.WORK -> work.add(frame.payload());
      case Frame.PROGRESS -> advance(frame.json(WorkerProgress.class));
      default -> {} // From a later release.
    }
  }

  public @Nullable WorkerProgress progress() {
    return progress;
  }

  /** How many times the worker has reported its progress. */
  public long reports() {
    return reports;
  }

  public long stepsSoFar() {
    return stepsSoFar;
  }

  public boolean hasEnded() {
    return ended;
  }

  public boolean awaitsTrace() {
    return holdingSinceNs != null;
  }

  private void add(StepRecords.Step step) {
    if (step.mark().getStep() < stepsSoFar) {
      throw new BadInputException(
          "step " + step.mark().getStep() + " came after step " + (stepsSoFar - 1));
    }
    if (step.traced() && !wasTraced && holdingSinceNs == null && listener.expectsTraces()) {
      holdingSinceNs = step.beginNs();
    }
    wasTraced = step.traced();
    if (step.mark().getCaptured()) {
      work.addCaptured(step.mark());
    }
    stepsSoFar = step.mark().getStep() + 1;
    unsent.add(step);
    unsentBytes += bytesOf(step);
    listener.step(step);
    holdingSinceNs = unsent.size() > MOST_HELD_STEPS ? null : holdingSinceNs;
    if (holdingSinceNs == null && unsentBytes >= BATCH_BYTES) {
      sendSteps(step.beginNs());
    }
  }

  private void advance(WorkerProgress reached) {
    progress = reached;
    reports++;
    stepsSoFar = Math.max(stepsSoFar, reached.steps());
    if (holdingSinceNs != null
        && (reached.last() || reached.stepsBeforeNs() - holdingSinceNs > MOST_HOLD_NS)) {
      holdingSinceNs = null;
    }
    if (holdingSinceNs == null) {
      sendSteps(reached.stepsBeforeNs());
    } else {
      outlet.accept(Batches.empty(stepStream.next(Long.MIN_VALUE, null)));
    }
    work.advance(reached, requireNonNullElse(holdingSinceNs, reached.stepsBeforeNs()));
    if (reached.last()) {
      end(true);
    }
  }

  /** Makes captured steps of those that the trace covers. False when it is not of these steps. */
  public boolean attach(Worker trace) {
    Sequence<WorkColumns> traced = trace.work();
    TraceMatch match =
        awaitsTrace()
            ? TraceMatch.of(unsent, trace, progress == null ? 0 : progress.clockLagNs())
            : null;
    if (match == null) {
      return false;
    }
    if (traced != null) {
      Map<Long, StepMark> captured = new HashMap<>();
      match.steps().forEach(mark -> captured.put(mark.getStep(), mark));
      unsent.replaceAll(
          step ->
              new StepRecords.Step(
                  captured.getOrDefault(step.mark().getStep(), step.mark()), step.traced()));
      match.steps().forEach(work::addCaptured);
      work.sendTrace(traced, match.shiftNs());
    }
    holdingSinceNs = null;
    return traced != null;
  }

  /** Sends the steps that have arrived, for an agent that is stopping. */
  public void flush() {
    if (!unsent.isEmpty()) {
      sendSteps(Long.MIN_VALUE);
    }
  }

  /** Ends both streams. They are not whole when the worker went without its last frame. */
  public void end(boolean whole) {
    if (!ended) {
      flush();
      outlet.accept(stepStream.end(whole, stepsSoFar));
      work.end(whole);
      ended = true;
    }
    close();
  }

  private void sendSteps(long watermarkNs) {
    List<StepMark> marks = new ArrayList<>();
    int bytes = 0;
    for (StepRecords.Step step : unsent) {
      if (bytes >= BATCH_BYTES) {
        long rowsSoFar = marks.get(marks.size() - 1).getStep() + 1;
        outlet.accept(
            new StepBatch(
                stepStream.next(step.beginNs(), rowsSoFar), marks, List.of(), null, List.of()));
        marks = new ArrayList<>();
        bytes = 0;
      }
      marks.add(step.mark());
      bytes += bytesOf(step);
    }
    outlet.accept(
        new StepBatch(
            stepStream.next(watermarkNs, stepsSoFar), marks, List.of(), statusIfDue(), List.of()));
    unsent.clear();
    unsentBytes = 0;
  }

  private static int bytesOf(StepRecords.Step step) {
    return STEP_BYTES + 3 * Shapes.requestIdChars(step.mark());
  }

  /** At the start, when the collector's state changes, now and then, and at the end. */
  private @Nullable RankStatus statusIfDue() {
    if (progress == null) {
      return null;
    }
    OverheadReport overhead = listener.overhead();
    List<@Nullable Object> news =
        Arrays.asList(
            progress.collector(),
            progress.message(),
            progress.last(),
            overhead != null && overhead.getStopped());
    if (news.equals(sentNews) && ++batchesSinceStatus < STATUS_EVERY_BATCHES) {
      return null;
    }
    sentNews = news;
    batchesSinceStatus = 0;
    return hello
        .status(listener::properties)
        .setCollector(progress.collector())
        .setCollectorMessage(progress.message())
        .setOverhead(overhead)
        .build();
  }

  @Override
  public void close() {
    work.close();
  }
}
