package dev.stepline.analysis;

import dev.stepline.schemas.AvroTrust;
import dev.stepline.schemas.Batches;
import dev.stepline.schemas.GpuOp;
import dev.stepline.schemas.WorkColumnsCodec;
import dev.stepline.schemas.avro.BatchHeader;
import dev.stepline.schemas.avro.CorrectionMode;
import dev.stepline.schemas.avro.EngineDetail;
import dev.stepline.schemas.avro.GpuSample;
import dev.stepline.schemas.avro.KernelBatch;
import dev.stepline.schemas.avro.NvmlBatch;
import dev.stepline.schemas.avro.Pulse;
import dev.stepline.schemas.avro.RunRecord;
import dev.stepline.schemas.avro.RunSettings;
import dev.stepline.schemas.avro.StepBatch;
import dev.stepline.schemas.avro.StepMark;
import dev.stepline.schemas.avro.StreamId;
import dev.stepline.schemas.avro.StreamKind;
import dev.stepline.schemas.avro.StreamState;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.LongPredicate;
import java.util.stream.LongStream;
import org.apache.avro.specific.SpecificRecord;

/**
 * A live run written by hand, batch by batch as an agent would send it. Segments are a second long.
 */
final class LiveEvents {
  static final long MS = TestRun.MS;
  static final long SECOND = 1000 * MS;

  final List<SpecificRecord> events = new ArrayList<>();
  private final Map<StreamId, Long> numbers = new HashMap<>();
  private int epoch;

  LiveEvents(int ranks) {
    AvroTrust.ensure();
    List<StreamId> streams = new ArrayList<>();
    for (int rank = 0; rank < ranks; rank++) {
      for (StreamKind kind : List.of(StreamKind.STEPS, StreamKind.KERNELS, StreamKind.NVML)) {
        streams.add(new StreamId(kind, rank));
      }
    }
    events.add(
        RunRecord.newBuilder()
            .setRunId(TestRun.ID)
            .setName("live")
            .setStreams(streams)
            .setSettings(new RunSettings(CorrectionMode.MATCHED, 2000, SECOND))
            .build());
  }

  /** Steps begin 10 ms apart; the host is done after 1 ms and the GPU after 8. */
  static StepMark step(long step) {
    long beginNs = step * 10 * MS;
    EngineDetail engine =
        EngineDetail.newBuilder()
            .setGpuBeginNs(beginNs)
            .setGpuEndNs(beginNs + 8 * MS)
            .setBusyBefore(true)
            .build();
    return new StepMark(
        step,
        null,
        TestRun.decode(4),
        beginNs,
        beginNs + MS,
        null,
        false,
        false,
        false,
        null,
        engine);
  }

  /** The profiler adds a millisecond. */
  static StepMark captured(long step) {
    StepMark mark = step(step);
    mark.setProfiled(true);
    mark.setCaptured(true);
    mark.setCaptureEndNs(mark.getBeginNs() + 10 * MS);
    mark.getEngine().setGpuEndNs(mark.getBeginNs() + 9 * MS);
    return mark;
  }

  static List<StepMark> steps(long from, long until, LongPredicate isCaptured) {
    return LongStream.range(from, until)
        .mapToObj(step -> isCaptured.test(step) ? captured(step) : step(step))
        .toList();
  }

  /** One batch on each of a rank's streams, with a kernel for each captured step and one sample. */
  void send(int rank, List<StepMark> marks, long stepsSoFar, long watermarkNs) {
    List<GpuOp> ops =
        marks.stream()
            .filter(StepMark::getCaptured)
            .map(
                mark ->
                    new GpuOp(
                        GpuOp.Kind.KERNEL,
                        "k",
                        true,
                        true,
                        mark.getBeginNs(),
                        1,
                        true,
                        mark.getBeginNs() + MS,
                        6 * MS,
                        0,
                        7,
                        null,
                        0,
                        null,
                        null))
            .toList();
    events.add(
        new StepBatch(
            header(StreamKind.STEPS, rank, watermarkNs, stepsSoFar),
            marks,
            List.of(),
            null,
            List.of()));
    events.add(
        new KernelBatch(
            header(StreamKind.KERNELS, rank, watermarkNs, null), WorkColumnsCodec.encode(ops)));
    events.add(
        new NvmlBatch(
            header(StreamKind.NVML, rank, watermarkNs, null),
            List.of(
                GpuSample.newBuilder().setTimeNs(watermarkNs - 1).setIndex((long) rank).build()),
            new Pulse(stepsSoFar, 0L, 0L, false)));
  }

  /** Steps with no gap, and the watermark where the next would begin. */
  void send(int rank, long from, long until, LongPredicate isCaptured) {
    send(rank, steps(from, until, isCaptured), until, until * 10 * MS);
  }

  /** The agent goes on, whether or not its worker does. */
  void pulse(int rank, long watermarkNs, Pulse pulse) {
    events.add(new NvmlBatch(header(StreamKind.NVML, rank, watermarkNs, null), List.of(), pulse));
  }

  void abandon(int rank, long untilNs) {
    for (StreamKind kind : List.of(StreamKind.STEPS, StreamKind.KERNELS, StreamKind.NVML)) {
      StreamId id = new StreamId(kind, rank);
      events.add(Batches.abandon(TestRun.ID, id, epoch, numbers.getOrDefault(id, 0L), untilNs));
    }
  }

  void finish(int rank) {
    for (StreamKind kind : List.of(StreamKind.STEPS, StreamKind.KERNELS, StreamKind.NVML)) {
      BatchHeader header = header(kind, rank, 0, null);
      header.setState(StreamState.FINISHED);
      events.add(Batches.empty(header));
    }
  }

  void restartAgent() {
    epoch++;
    numbers.clear();
  }

  /** The latest batch of this type. */
  <T> T last(Class<T> type) {
    return events.stream()
        .filter(type::isInstance)
        .map(type::cast)
        .reduce((earlier, later) -> later)
        .orElseThrow();
  }

  Outcome analyse() {
    return Outcome.of(events);
  }

  private BatchHeader header(StreamKind kind, int rank, long watermarkNs, Long rowsSoFar) {
    StreamId id = new StreamId(kind, rank);
    return new BatchHeader(
        TestRun.ID,
        id,
        epoch,
        numbers.merge(id, 1L, Long::sum) - 1,
        watermarkNs,
        StreamState.OPEN,
        0L,
        rowsSoFar,
        0L,
        null);
  }
}
