package dev.stepline.producers.events;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.stepline.producers.spool.Sequence;
import dev.stepline.schemas.Attachment;
import dev.stepline.schemas.Digests;
import dev.stepline.schemas.EventCodec;
import dev.stepline.schemas.Progress;
import dev.stepline.schemas.avro.BaselineStep;
import dev.stepline.schemas.avro.GpuSample;
import dev.stepline.schemas.avro.InstructionBatch;
import dev.stepline.schemas.avro.OperatorEntry;
import dev.stepline.schemas.avro.RankStatus;
import dev.stepline.schemas.avro.RecordedEvent;
import dev.stepline.schemas.avro.RequestRecord;
import dev.stepline.schemas.avro.RunRecord;
import dev.stepline.schemas.avro.RunSettings;
import dev.stepline.schemas.avro.StepBatch;
import dev.stepline.schemas.avro.StepMark;
import dev.stepline.schemas.avro.StreamId;
import dev.stepline.schemas.avro.StreamKind;
import dev.stepline.schemas.avro.WorkColumns;
import java.security.MessageDigest;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HexFormat;
import java.util.List;
import java.util.Optional;
import java.util.PriorityQueue;
import java.util.Queue;
import java.util.function.Consumer;
import java.util.function.Predicate;
import java.util.stream.Stream;
import org.apache.avro.specific.SpecificRecord;
import org.jspecify.annotations.Nullable;

/** All the events of one finite run, ready to be published or analysed in memory. */
public final class RunEvents {
  private static final int ID_BYTES = 8;

  private final RunRecord.Builder record;
  private final List<BatchStream<?>> streams = new ArrayList<>();
  private final List<Attachment> attachments = new ArrayList<>();
  private @Nullable GrowingStream growing;
  private long stepCount;

  /** The record's id and streams are filled in here, and its name if it has none. */
  public RunEvents(RunRecord.Builder record) {
    this.record = record;
  }

  public void addSteps(int rank, Sequence<StepMark> steps) {
    streams.add(BatchStream.ofSteps(rank, steps, null));
    stepCount += steps.size();
  }

  public void addWork(int rank, Sequence<WorkColumns> work) {
    streams.add(BatchStream.ofWork(rank, work));
  }

  public void addSamples(int source, Sequence<GpuSample> samples) {
    streams.add(BatchStream.ofSamples(source, samples));
  }

  public void addBaseline(int rank, Sequence<BaselineStep> baseline) {
    streams.add(BatchStream.ofBaseline(rank, baseline));
  }

  public void addOperators(Sequence<OperatorEntry> entries) {
    streams.add(BatchStream.ofOperators(entries));
  }

  public void addRequests(Sequence<RequestRecord> requests) {
    streams.add(BatchStream.ofRequests(requests));
  }

  /** A file to store with the run. It must last as long as the events do. */
  public void attach(Attachment attachment) {
    attachments.add(attachment);
  }

  /** They do not go through Kafka. */
  public List<Attachment> attachments() {
    return List.copyOf(attachments);
  }

  /** The steps that a rank has so far. */
  public List<StepMark> stepsOf(int rank) {
    return batchesOf(new StreamId(StreamKind.STEPS, rank)::equals, StepBatch.class)
        .flatMap(batch -> batch.getSteps().stream())
        .toList();
  }

  /** Gives a rank these steps in place of any that it has. It keeps its latest status. */
  public void replaceSteps(int rank, Sequence<StepMark> steps) {
    StreamId id = new StreamId(StreamKind.STEPS, rank);
    RankStatus status = null;
    for (StepBatch batch : batchesOf(id::equals, StepBatch.class).toList()) {
      stepCount -= batch.getSteps().size();
      status = batch.getStatus() != null ? batch.getStatus() : status;
    }
    streams.removeIf(stream -> stream.id().equals(id));
    streams.add(BatchStream.ofSteps(rank, steps, status));
    stepCount += steps.size();
  }

  /** The batches of the chosen streams, one stream after another. They have no run id. */
  public <T> Stream<T> batchesOf(Predicate<StreamId> chosen, Class<T> type) {
    return streams.stream()
        .filter(stream -> chosen.test(stream.id()))
        .map(stream -> stream.reader(""))
        .flatMap(
            reader ->
                Stream.iterate(
                    Optional.of(reader.next()),
                    Optional::isPresent,
                    last -> reader.isFinished() ? Optional.empty() : Optional.of(reader.next())))
        .map(batch -> type.cast(batch.orElseThrow()));
  }

  /** At least one batch. */
  public void addInstructions(int rank, Sequence<InstructionBatch> batches) {
    streams.add(BatchStream.ofInstructions(rank, batches));
  }

  /** Adds a stream whose source is run once, after the other streams have been given. */
  public void addGrowingInstructions(int rank, Consumer<Consumer<InstructionBatch>> source) {
    growing = new GrowingStream(new StreamId(StreamKind.INSTRUCTIONS, rank), source);
  }

  /** Over all ranks. */
  public long stepCount() {
    return stepCount;
  }

  /** Adds at least one batch, which hold so many steps between them. */
  public void addRecorded(StreamId id, Sequence<RecordedEvent> batches, long steps) {
    streams.add(BatchStream.ofRecorded(id, batches));
    stepCount += steps;
  }

  /** For changes to the name, settings, sources and notices. */
  public RunRecord.Builder details() {
    return record;
  }

  /** The run's record. Its id comes from the events, so the same input always has the same id. */
  public RunRecord record() {
    MessageDigest content = Digests.sha256();
    content.update(EventCodec.of(RunSettings.class).encode(record.getSettings()));
    // The service ignores a run that it has sealed, so the same files with a config are another.
    if (record.hasLayerKinds()) {
      record.getLayerKinds().forEach(kind -> content.update((kind + "\n").getBytes(UTF_8)));
    }
    for (BatchStream<?> stream : streams) {
      // Operator tables are gathered only when they are wanted, and it is the same run either way.
      if (stream.id().getKind() != StreamKind.OPERATORS) {
        content.update((stream.id().getKind() + "/" + stream.id().getIndex()).getBytes(UTF_8));
        content.update(stream.digest());
      }
    }
    List<StreamId> ids = new ArrayList<>(streams.stream().map(BatchStream::id).toList());
    if (growing != null) {
      ids.add(growing.id());
      content.update(growing.nonce());
    }
    if (record.hasStages()) {
      record.getStages().forEach(place -> content.update(place.toString().getBytes(UTF_8)));
    }
    String id =
        (record.getSimulated() ? "simulated-" : "run-")
            + HexFormat.of().formatHex(content.digest(), 0, ID_BYTES);
    return RunRecord.newBuilder(record)
        .setRunId(id)
        .setName(record.hasName() ? record.getName() : id)
        .setStreams(ids)
        .build();
  }

  /** Gives the record, then the batches roughly in time order, so that little has to wait. */
  public void forEach(Progress progress, String label, Consumer<SpecificRecord> taker) {
    RunRecord run = record();
    taker.accept(run);
    Queue<BatchStream<?>.Reader> readers =
        new PriorityQueue<>(
            Comparator.<BatchStream<?>.Reader>comparingLong(reader -> reader.watermarkNs())
                .thenComparingLong(reader -> reader.rowsRead()));
    streams.forEach(stream -> readers.add(stream.reader(run.getRunId())));
    long done = 0;
    try (Progress.Task task =
        progress.start(label, streams.stream().mapToLong(BatchStream::rows).sum())) {
      while (!readers.isEmpty()) {
        BatchStream<?>.Reader reader = readers.remove();
        done -= reader.rowsRead();
        taker.accept(reader.next());
        done += reader.rowsRead();
        task.reach(done);
        if (!reader.isFinished()) {
          readers.add(reader);
        }
      }
    }
    if (growing != null) {
      growing.send(run.getRunId(), taker);
    }
  }
}
