package dev.stepline.analysis;

import static java.util.Objects.requireNonNullElse;

import dev.stepline.schemas.AvroTrust;
import dev.stepline.schemas.Batches;
import dev.stepline.schemas.GpuOp;
import dev.stepline.schemas.WorkColumnsCodec;
import dev.stepline.schemas.avro.BaselineStep;
import dev.stepline.schemas.avro.BatchHeader;
import dev.stepline.schemas.avro.CorrectionMode;
import dev.stepline.schemas.avro.KernelBatch;
import dev.stepline.schemas.avro.RunRecord;
import dev.stepline.schemas.avro.RunSettings;
import dev.stepline.schemas.avro.Shape;
import dev.stepline.schemas.avro.StepBatch;
import dev.stepline.schemas.avro.StepMark;
import dev.stepline.schemas.avro.StreamId;
import dev.stepline.schemas.avro.StreamKind;
import dev.stepline.schemas.avro.StreamState;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.BiFunction;
import java.util.function.IntSupplier;
import java.util.function.ToLongFunction;
import java.util.stream.Collectors;
import org.apache.avro.specific.SpecificRecord;

/** A run written by hand, and its events. */
public final class TestRun {
  public static final String ID = "test-run";
  public static final long MS = 1_000_000;

  private final CorrectionMode mode;
  private final Map<Integer, List<StepMark>> steps = new TreeMap<>();
  private final Map<Integer, List<GpuOp>> work = new TreeMap<>();
  private final Map<Integer, List<BaselineStep>> baselines = new TreeMap<>();
  private int horizonSteps = 200;

  public TestRun(CorrectionMode mode) {
    AvroTrust.ensure();
    this.mode = mode;
  }

  public static Shape decode(long tokens) {
    return new Shape(0L, tokens, tokens, null, null);
  }

  public TestRun horizon(int horizon) {
    horizonSteps = horizon;
    return this;
  }

  /** A captured step. */
  public StepMark step(int rank, long beginNs, long hostEndNs) {
    work.computeIfAbsent(rank, unused -> new ArrayList<>());
    return add(
        rank,
        new StepMark(0L, null, decode(4), beginNs, hostEndNs, null, true, true, false, null, null));
  }

  /** A row of a step table. */
  public StepMark row(int rank, long wallNs, Shape shape, boolean profiled) {
    return add(
        rank,
        new StepMark(0L, null, shape, null, null, wallNs, profiled, false, false, null, null));
  }

  private StepMark add(int rank, StepMark mark) {
    List<StepMark> ofRank = steps.computeIfAbsent(rank, unused -> new ArrayList<>());
    mark.setStep(ofRank.size());
    ofRank.add(mark);
    return mark;
  }

  public void kernel(int rank, String name, long launchNs, long startNs, long endNs) {
    op(
        rank,
        new GpuOp(
            GpuOp.Kind.KERNEL,
            name,
            true,
            true,
            launchNs,
            1,
            true,
            startNs,
            endNs - startNs,
            0,
            7,
            null,
            0,
            null,
            null));
  }

  /** A kernel of rank 0 with no launch record. */
  public void orphan(long startNs, long endNs) {
    op(
        0,
        new GpuOp(
            GpuOp.Kind.KERNEL,
            "orphan",
            false,
            false,
            startNs,
            0,
            true,
            startNs,
            endNs - startNs,
            0,
            7,
            null,
            0,
            null,
            null));
  }

  public void op(int rank, GpuOp op) {
    work.computeIfAbsent(rank, unused -> new ArrayList<>()).add(op);
  }

  public void baseline(int rank, long step, Long... wallsNs) {
    baselines
        .computeIfAbsent(rank, unused -> new ArrayList<>())
        .add(new BaselineStep(step, List.of(wallsNs), null, null));
  }

  /** The record as a stream of its own, then each stream's batches. */
  public List<List<SpecificRecord>> streams(IntSupplier batchRows) {
    List<List<SpecificRecord>> streams = new ArrayList<>();
    steps.forEach(
        (rank, rows) ->
            streams.add(
                cut(
                    new StreamId(StreamKind.STEPS, rank),
                    rows,
                    batchRows,
                    mark -> requireNonNullElse(mark.getBeginNs(), 0L),
                    (header, part) -> new StepBatch(header, part, List.of(), null, List.of()))));
    work.forEach(
        (rank, rows) ->
            streams.add(
                cut(
                    new StreamId(StreamKind.KERNELS, rank),
                    rows.stream().sorted(Comparator.comparingLong(GpuOp::launchNs)).toList(),
                    batchRows,
                    GpuOp::launchNs,
                    TestRun::kernelBatch)));
    baselines.forEach(
        (rank, rows) ->
            streams.add(
                cut(
                    new StreamId(StreamKind.BASELINE, rank),
                    rows,
                    batchRows,
                    row -> 0,
                    (header, part) -> new StepBatch(header, List.of(), part, null, List.of()))));
    List<StreamId> ids =
        streams.stream().map(batches -> Batches.headerOf(batches.get(0)).getStream()).toList();
    streams.add(
        0,
        List.of(
            RunRecord.newBuilder()
                .setRunId(ID)
                .setName(ID)
                .setStreams(ids)
                .setSettings(new RunSettings(mode, horizonSteps, 0L))
                .build()));
    return streams;
  }

  public List<SpecificRecord> events(int batchRows) {
    return streams(() -> batchRows).stream()
        .flatMap(List::stream)
        .collect(Collectors.toCollection(ArrayList::new));
  }

  public Outcome analyse() {
    return Outcome.of(events(1000));
  }

  private static KernelBatch kernelBatch(BatchHeader header, List<GpuOp> ops) {
    return new KernelBatch(header, WorkColumnsCodec.encode(ops));
  }

  private static <T> List<SpecificRecord> cut(
      StreamId id,
      List<T> rows,
      IntSupplier batchRows,
      ToLongFunction<T> timeNs,
      BiFunction<BatchHeader, List<T>, SpecificRecord> wrap) {
    List<SpecificRecord> batches = new ArrayList<>();
    int from = 0;
    do {
      int to = Math.min(rows.size(), from + batchRows.getAsInt());
      long watermarkNs = to == 0 ? 0 : timeNs.applyAsLong(rows.get(to - 1));
      StreamState state = to == rows.size() ? StreamState.FINISHED : StreamState.OPEN;
      batches.add(
          wrap.apply(
              new BatchHeader(
                  ID, id, 0, (long) batches.size(), watermarkNs, state, 0L, null, 0L, null),
              List.copyOf(rows.subList(from, to))));
      from = to;
    } while (from < rows.size());
    return batches;
  }
}
