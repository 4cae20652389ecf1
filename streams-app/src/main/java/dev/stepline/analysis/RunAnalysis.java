package dev.stepline.analysis;

import static java.util.Objects.requireNonNull;

import dev.stepline.analysis.avro.EarlyBatch;
import dev.stepline.analysis.avro.RunProgress;
import dev.stepline.analysis.settings.RuleSettings;
import dev.stepline.analysis.state.RunMemory;
import dev.stepline.analysis.state.StoredQueue;
import dev.stepline.analysis.state.StoredValue;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.Batches;
import dev.stepline.schemas.Text;
import dev.stepline.schemas.avro.RunRecord;
import java.util.HashMap;
import java.util.List;
import java.util.Objects;
import org.apache.avro.specific.SpecificRecord;
import org.jspecify.annotations.Nullable;

/**
 * The analysis of one run: events in, timelines and findings out. Its output depends only on each
 * stream's own batches, not on how they are split, repeated or interleaved, nor on any clock. After
 * any event it can be thrown away and built again from its memory.
 */
public final class RunAnalysis {
  private static final String PROGRESS = "run";

  private final RunMemory memory;
  private final RuleSettings settings;
  private final Results results;
  private final StoredValue<RunProgress> progress;
  private final StoredQueue<RunRecord> record;
  private final StoredQueue<EarlyBatch> earlyBatches;
  private @Nullable OpenRun run;

  public RunAnalysis(RunMemory memory, Results results) {
    this(memory, RuleSettings.DEFAULTS, results);
  }

  public RunAnalysis(RunMemory memory, RuleSettings settings, Results results) {
    this.settings = settings;
    this.memory = memory;
    this.results = results;
    this.progress = memory.value(PROGRESS, newProgress());
    this.record = memory.queue("record", RunRecord.class);
    this.earlyBatches = memory.queue("early", EarlyBatch.class);
    RunRecord known = record.peek();
    this.run = known == null ? null : new OpenRun(memory, known, settings, progress, results);
  }

  /** Takes the run's record, or a batch of steps, kernels, samples or metrics. */
  public void accept(SpecificRecord event) {
    if (isFinished()) {
      return;
    }
    if (event instanceof RunRecord declared) {
      open(declared);
    } else if (Batches.abandonsRecord(event)) {
      dropEarlyBatches();
    } else if (run == null) {
      earlyBatches.add(new EarlyBatch(event));
    } else {
      take(run, event);
    }
    memory.save();
  }

  /** Whether the run is sealed. Whatever is sent for it from then on is ignored. */
  public boolean isFinished() {
    return progress.get().getFinished();
  }

  /** Whether it has a record, or batches that wait for one, and has not ended. */
  public boolean isOpen() {
    return !isFinished() && (run != null || !earlyBatches.isEmpty());
  }

  /** How far the streams have come; null unless it is open. */
  public @Nullable RunPosition position() {
    if (!isOpen()) {
      return null;
    }
    return run != null
        ? run.position()
        : new RunPosition(
            Batches.runIdOf((SpecificRecord) requireNonNull(earlyBatches.peek()).getBatch()),
            0,
            List.of());
  }

  /**
   * Ends the run after {@link #accept} has thrown, since what it remembers may be half changed.
   * What had come out by then is sealed, with a finding that says so.
   */
  public void endAfter(String failure) {
    if (run != null) {
      run.sealAfter(failure);
    }
    finish();
    memory.save();
  }

  /** Ends a run with no seal, when even that has failed or its memory cannot be read. */
  public static void discard(RunMemory memory) {
    memory.erase();
    memory.value(PROGRESS, newProgress()).edit().setFinished(true);
    memory.save();
  }

  private static RunProgress newProgress() {
    return RunProgress.newBuilder().setCounters(new HashMap<>()).build();
  }

  private void dropEarlyBatches() {
    long dropped = earlyBatches.size();
    if (dropped == 0) {
      return;
    }
    results.reject(
        (SpecificRecord) earlyBatches.remove().getBatch(),
        "the run's record has not come, so its batches from this one on are dropped: "
            + Text.number(dropped));
    while (!earlyBatches.isEmpty()) {
      earlyBatches.remove();
    }
    memory.erase();
  }

  private void open(RunRecord declared) {
    if (run != null) {
      if (!Objects.equals(declared, record.peek())) {
        results.reject(declared, "the run already has a different record");
      }
      return;
    }
    try {
      RunStreams.check(declared);
    } catch (BadInputException e) {
      results.reject(declared, BadInputException.describe(e));
      return;
    }
    record.add(declared);
    OpenRun opened = new OpenRun(memory, declared, settings, progress, results);
    run = opened;
    settle(opened);
    while (!isFinished() && !earlyBatches.isEmpty()) {
      take(opened, (SpecificRecord) earlyBatches.remove().getBatch());
    }
  }

  private void take(OpenRun open, SpecificRecord batch) {
    try {
      open.accept(batch);
    } catch (BadInputException e) {

      results.reject(batch, BadInputException.describe(e));
    }
    settle(open);
  }

  private void settle(OpenRun open) {
    if (open.publishSettled()) {
      finish();
    }
  }

  private void finish() {
    memory.erase();
    progress.edit().setFinished(true);
    run = null;
  }
}
