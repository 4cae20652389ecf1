package dev.stepline.analysis;

import dev.stepline.analysis.intake.BaselineInbox;
import dev.stepline.analysis.intake.Inbox;
import dev.stepline.analysis.intake.InstructionInbox;
import dev.stepline.analysis.intake.MetricInbox;
import dev.stepline.analysis.intake.OperatorInbox;
import dev.stepline.analysis.intake.RequestInbox;
import dev.stepline.analysis.intake.SampleInbox;
import dev.stepline.analysis.intake.StepInbox;
import dev.stepline.analysis.intake.WorkInbox;
import dev.stepline.analysis.reconcile.Estimator;
import dev.stepline.analysis.reconcile.MatchedEstimator;
import dev.stepline.analysis.reconcile.PairedEstimator;
import dev.stepline.analysis.reference.Points;
import dev.stepline.analysis.state.Counters;
import dev.stepline.analysis.state.RunMemory;
import dev.stepline.analysis.steps.StepCloser;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.Batches;
import dev.stepline.schemas.Counter;
import dev.stepline.schemas.EventCodec;
import dev.stepline.schemas.avro.BatchHeader;
import dev.stepline.schemas.avro.RunRecord;
import dev.stepline.schemas.avro.RunSettings;
import dev.stepline.schemas.avro.StreamId;
import dev.stepline.schemas.avro.StreamKind;
import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.SortedMap;
import java.util.TreeMap;
import org.apache.avro.specific.SpecificRecord;

/** The streams that a run's record declares, wired to the ranks that they feed. */
final class RunStreams {
  private static final int MOST_RECORD_BYTES = 512 * 1024;
  private static final int MOST_STAGE_CHARS = 100;
  private static final int MOST_HORIZON_STEPS = 100_000;
  private static final long SHORTEST_SEGMENT_NS = 100_000_000;
  private static final long LONGEST_SEGMENT_NS = 3_600_000_000_000L;
  private static final long MOST_LOOKAHEAD_NS = 5_000_000_000L;

  private final Map<StreamId, Inbox> inboxes = new LinkedHashMap<>();
  private final SortedMap<Integer, RankLane> lanes = new TreeMap<>();

  RunStreams(RunMemory memory, RunRecord run) {
    boolean live = run.getSettings().getSegmentNs() > 0;
    for (StreamId id : run.getStreams()) {
      String key = "in/" + id.getKind() + "/" + id.getIndex();
      switch (id.getKind()) {
        case STEPS -> inboxes.put(id, new StepInbox(memory, key, live));
        case BASELINE -> inboxes.put(id, new BaselineInbox(memory, key));
        case KERNELS -> inboxes.put(id, new WorkInbox(memory, key, live));
        case NVML -> inboxes.put(id, new SampleInbox(memory, key, live));
        case METRICS -> inboxes.put(id, new MetricInbox(memory, key, live));
        case OPERATORS -> inboxes.put(id, new OperatorInbox(memory, key));
        case REQUESTS -> inboxes.put(id, new RequestInbox(memory, key));
        case INSTRUCTIONS -> inboxes.put(id, new InstructionInbox(memory, key));
        default -> {} // A kind from a later release.
      }
    }
    for (StreamId id : run.getStreams()) {
      if (id.getKind() == StreamKind.STEPS || id.getKind() == StreamKind.KERNELS) {
        lanes.computeIfAbsent(id.getIndex(), rank -> lane(memory, rank, run.getSettings()));
      }
    }
  }

  /** Throws {@link BadInputException} for a record that cannot be analysed. */
  static void check(RunRecord run) {
    int horizonSteps = run.getSettings().getHorizonSteps();
    long segmentNs = run.getSettings().getSegmentNs();
    if (EventCodec.of(RunRecord.class).encode(run).length > MOST_RECORD_BYTES) {
      throw new BadInputException("a run's record may take up to " + MOST_RECORD_BYTES + " bytes");
    } else if (horizonSteps < 1 || horizonSteps > MOST_HORIZON_STEPS) {
      throw new BadInputException("horizonSteps must be from 1 to " + MOST_HORIZON_STEPS);
    } else if (segmentNs != 0
        && (segmentNs < SHORTEST_SEGMENT_NS || segmentNs > LONGEST_SEGMENT_NS)) {
      throw new BadInputException("segmentNs must be 0, or from 0.1 s to an hour");
    } else if (run.getStreams().stream().filter(id -> id.getKind() == StreamKind.STEPS).count()
        > Batches.MOST_RANKS) {
      throw new BadInputException("a run may have up to " + Batches.MOST_RANKS + " ranks");
    } else if (run.getStages().size() > Batches.MOST_RANKS
        || run.getStages().stream()
            .anyMatch(place -> place.getStage().length() > MOST_STAGE_CHARS)) {
      throw new BadInputException("a run's stages are too many, or their names too long");
    } else if (segmentNs != 0
        && run.getStreams().stream().anyMatch(id -> id.getKind() == StreamKind.INSTRUCTIONS)) {
      throw new BadInputException("only a finite run can have instruction streams");
    } else if (!run.getReference().stream().allMatch(Points::isValid)) {
      throw new BadInputException("a point of the run's reference is out of range");
    }
  }

  /** Takes a batch and closes the steps that it allows, even when it then refuses its rows. */
  void accept(SpecificRecord batch, Counters strays) {
    BatchHeader header = Batches.headerOf(batch);
    StreamId id = header.getStream();
    Inbox inbox = inboxes.get(id);
    if (inbox == null || !batch.getClass().equals(Batches.typeOf(id.getKind()))) {
      strays.add(Counter.REJECTED_BATCHES, 1);
      throw new BadInputException(
          "the run declares no stream "
              + id.getKind()
              + " "
              + id.getIndex()
              + " of "
              + batch.getSchema().getName());
    } else if (header.getEpoch() < 0
        || header.getNumber() < 0
        || header.getDroppedRecords() < 0
        || header.getRowsLeftOut() < 0) {
      strays.add(Counter.REJECTED_BATCHES, 1);
      throw new BadInputException("a batch's epoch, number and drops cannot be negative");
    }
    try {
      inbox.accept(header, batch);
    } finally {
      RankLane lane = lanes.get(id.getIndex());
      if (lane != null) {
        lane.advance();
      }
    }
  }

  /** In rank order. */
  Collection<RankLane> lanes() {
    return lanes.values();
  }

  boolean hasLane(int rank) {
    return lanes.containsKey(rank);
  }

  boolean allEnded() {
    return inboxes.values().stream().allMatch(Inbox::hasEnded);
  }

  /** In the order of the run's record. */
  Map<StreamId, Inbox> inboxes() {
    return inboxes;
  }

  /** How far past a step a live run looks for baselines. It bounds how long a capture waits. */
  static long lookaheadNs(RunSettings settings) {
    return Math.min(MOST_LOOKAHEAD_NS, settings.getSegmentNs());
  }

  private RankLane lane(RunMemory memory, int rank, RunSettings settings) {
    var marks = (StepInbox) inboxes.get(new StreamId(StreamKind.STEPS, rank));
    var work = (WorkInbox) inboxes.get(new StreamId(StreamKind.KERNELS, rank));
    var baseline = (BaselineInbox) inboxes.get(new StreamId(StreamKind.BASELINE, rank));
    Estimator estimator =
        switch (settings.getMode()) {
          case PAIRED -> baseline == null ? Estimator.NO_BASELINE : new PairedEstimator(baseline);
          case MATCHED ->
              new MatchedEstimator(memory, rank, settings.getHorizonSteps(), lookaheadNs(settings));
          case NONE -> Estimator.NO_BASELINE;
        };
    return new RankLane(new StepCloser(memory, rank, marks, work), estimator);
  }
}
