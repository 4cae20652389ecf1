package dev.stepline.page;

import dev.stepline.connectors.folder.RunSeries;
import dev.stepline.connectors.folder.SegmentWriter;
import dev.stepline.connectors.storage.Storage;
import dev.stepline.schemas.GpuOp;
import dev.stepline.schemas.LongColumn;
import dev.stepline.schemas.Progress;
import dev.stepline.schemas.WorkColumnsCodec;
import dev.stepline.schemas.avro.Certainty;
import dev.stepline.schemas.avro.Correction;
import dev.stepline.schemas.avro.CorrectionMode;
import dev.stepline.schemas.avro.Device;
import dev.stepline.schemas.avro.Evidence;
import dev.stepline.schemas.avro.Finding;
import dev.stepline.schemas.avro.FindingState;
import dev.stepline.schemas.avro.GpuSample;
import dev.stepline.schemas.avro.LayerTime;
import dev.stepline.schemas.avro.RunRecord;
import dev.stepline.schemas.avro.RunSettings;
import dev.stepline.schemas.avro.Seal;
import dev.stepline.schemas.avro.Severity;
import dev.stepline.schemas.avro.Shape;
import dev.stepline.schemas.avro.StepLayers;
import dev.stepline.schemas.avro.StepMark;
import dev.stepline.schemas.avro.StepTimeline;
import dev.stepline.schemas.avro.StepWork;
import dev.stepline.schemas.avro.StreamId;
import dev.stepline.schemas.avro.StreamKind;
import dev.stepline.schemas.avro.TimelineEntry;
import dev.stepline.schemas.avro.TimelinePart;
import dev.stepline.schemas.avro.TimelineRecord;
import dev.stepline.schemas.avro.UncheckedRule;
import dev.stepline.schemas.avro.WorkChunk;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import java.util.function.LongBinaryOperator;
import java.util.function.LongPredicate;
import java.util.function.LongToIntFunction;
import java.util.stream.IntStream;
import java.util.stream.LongStream;

/**
 * Stores a run whose every figure a test can work out. A step ends every 10 ms from 14:00 UTC, and
 * each rank's GPU is read every 100 ms. Every tenth step is a mixed one, and twice as long. A run
 * of no steps has one kernel.
 */
final class MadeUpRun {
  static final long START_NS = 1_767_276_000_000_000_000L;
  static final long SLOT_NS = 10_000_000;
  static final long STALL_NS = 900_000_000;
  static final long OVERHEAD_NS = 1_000_000;
  static final long KERNEL_NS = 100_000;
  static final String HOSTILE = "</script><img src=x onerror=alert(1)>";

  private static final int ENTRIES_PER_PART = 500;

  private final String id;
  private final int steps;
  private final int ranks;
  private final List<Finding> findings = new ArrayList<>();
  private LongPredicate stalled = step -> false;
  private LongPredicate captured = step -> false;
  private int kernels = 10;
  private LongToIntFunction layerCount = step -> 0;
  private LongBinaryOperator lengthPct = (step, kernel) -> 100;

  MadeUpRun(String id, int steps, int ranks) {
    this.id = id;
    this.steps = steps;
    this.ranks = ranks;
  }

  /** The last rank stalls in these steps, and its GPU is throttled. */
  MadeUpRun stalling(LongPredicate steps) {
    stalled = steps;
    return this;
  }

  /** A captured step's first kernel has a hostile name. */
  MadeUpRun capturing(LongPredicate steps, int kernelsEach) {
    captured = steps;
    kernels = kernelsEach;
    return this;
  }

  /**
   * Each layer has two kernels, and they fill all but a step's first and last in as many passes as
   * fit. Odd layers have a hostile kind. A step with a count of 0 has none.
   */
  MadeUpRun layered(LongToIntFunction countOfStep) {
    layerCount = countOfStep;
    return this;
  }

  /** Kernels start at even intervals, and last this percentage of one. */
  MadeUpRun lasting(LongBinaryOperator pctOfStepAndKernel) {
    lengthPct = pctOfStepAndKernel;
    return this;
  }

  MadeUpRun with(Finding.Builder finding) {
    findings.add(finding.build());
    return this;
  }

  static long endNs(long step) {
    return START_NS + step * SLOT_NS + SLOT_NS / 2;
  }

  long periodNs(long step, int rank) {
    long usualNs = 3_000_000 + Math.floorMod(step * 7919 + rank * 104_729L, 500_000);
    return stalled.test(step) && rank == ranks - 1
        ? STALL_NS
        : step % 10 == 9 ? 2 * usualNs : usualNs;
  }

  Finding.Builder finding(String findingId, long first, long last) {
    return Finding.newBuilder()
        .setId(findingId)
        .setRunId(id)
        .setRunName(HOSTILE)
        .setSimulated(true)
        .setRule("step-regression")
        .setSeverity(Severity.WARNING)
        .setState(FindingState.OPEN)
        .setSummary("Summary of " + findingId)
        .setSuggestion("Advice on " + findingId)
        .setCause("slow-kernel")
        .setCertainty(Certainty.LIKELY)
        .setKernel(HOSTILE)
        .setRanks(List.of(ranks - 1))
        .setFirstStep(first)
        .setLastStep(last)
        .setStartNs(endNs(first - 1))
        .setEndNs(endNs(last))
        .setTimeLostNs(1_500_000_000L)
        .setEvidence(List.of(new Evidence("reference_ns", 3_250_000L)));
  }

  /** As one folder. */
  Storage storeIn(Storage root) {
    store(root.child(id), 0, 0, steps, null);
    return root.child(id);
  }

  /** As a live run, of which these segments have been stored. */
  void storeSegmentsIn(Storage root, int stepsEach, int... segments) {
    for (int segment : segments) {
      int first = segment * stepsEach;
      long startNs = START_NS + first * SLOT_NS;
      store(
          root.child(id).child(RunSeries.folderOf(segment, startNs)),
          segment,
          first,
          Math.min(steps, first + stepsEach),
          startNs);
    }
  }

  private void store(Storage folder, int segment, int first, int end, Long startNs) {
    try (SegmentWriter writer = new SegmentWriter(id)) {
      List<TimelineEntry> part = new ArrayList<>();
      Consumer<Object> record =
          body -> writer.add(new TimelineRecord(id, segment, writer.records(), body));
      Consumer<Object> entry =
          value -> {
            part.add(new TimelineEntry(value));
            if (part.size() == ENTRIES_PER_PART || (value instanceof WorkChunk && kernels > 100)) {
              record.accept(new TimelinePart(part));
              part.clear();
            }
          };
      for (int step = first; step < end; step++) {
        for (int rank = 0; rank < ranks; rank++) {
          addStep(step, rank, entry);
        }
      }
      for (int step = first; step < end; step += 10) {
        for (int rank = 0; rank < ranks; rank++) {
          entry.accept(sample(step, rank));
        }
      }
      if (steps == 0) {
        entry.accept(
            new WorkChunk(
                0,
                null,
                WorkColumnsCodec.encode(List.of(kernel(0, START_NS, KERNEL_NS))),
                ByteBuffer.allocate(0),
                ByteBuffer.allocate(0)));
      }
      record.accept(new TimelinePart(part));
      record.accept(
          new Seal(
              runRecord(),
              startNs,
              end == steps,
              (long) (end - first) * ranks,
              Map.of(),
              findings,
              List.of(new UncheckedRule("kv-pressure", "the engine gave no metrics"))));
      writer.render(folder, Progress.NONE);
      writer.store(folder);
    }
  }

  private void addStep(long step, int rank, Consumer<Object> entry) {
    long wallNs = periodNs(step, rank);
    boolean profiled = captured.test(step);
    Shape shape = new Shape(step % 10 == 9 ? 512L : 0L, 8L, 8L, 4000 + step % 977, null);
    StepMark mark =
        StepMark.newBuilder()
            .setStep(step)
            .setShape(shape)
            .setProfiled(profiled)
            .setCaptured(profiled)
            .build();
    long correctedNs = wallNs - OVERHEAD_NS;
    Correction correction =
        profiled
            ? new Correction(
                CorrectionMode.MATCHED,
                12,
                correctedNs,
                correctedNs,
                correctedNs - 50_000,
                correctedNs + 50_000,
                false,
                null)
            : new Correction(CorrectionMode.NONE, 0, null, wallNs, null, null, false, null);
    long kernelNs = KERNEL_NS * 10 / kernels;
    long busyNs = kernels * kernelNs;
    StepWork work =
        profiled
            ? new StepWork(
                (long) kernels,
                busyNs,
                0L,
                0L,
                0L,
                0L,
                (long) kernels,
                0L,
                busyNs,
                wallNs - busyNs,
                correctedNs - busyNs,
                null)
            : null;
    entry.accept(
        new StepTimeline(
            rank,
            mark,
            endNs(step),
            wallNs,
            wallNs,
            work,
            List.of(),
            correction,
            profiled ? layersOf(step, kernelNs) : null));
    if (profiled) {
      List<GpuOp> ops = new ArrayList<>();
      var shifts = new LongColumn.Writer();
      for (int i = 0; i < kernels; i++) {
        long startNs = endNs(step) - busyNs + i * kernelNs;
        ops.add(kernel(i, startNs, kernelNs * lengthPct.applyAsLong(step, i) / 100));
        shifts.add(-OVERHEAD_NS);
      }
      entry.accept(
          new WorkChunk(
              rank, step, WorkColumnsCodec.encode(ops), shifts.toBytes(), ByteBuffer.allocate(0)));
    }
  }

  private StepLayers layersOf(long step, long intervalNs) {
    int count = layerCount.applyAsInt(step);
    if (count == 0) {
      return null;
    }
    List<LayerTime> layers = new ArrayList<>();
    for (int at = 0; at < (kernels - 2) / 2 / count * count; at++) {
      int row = 1 + 2 * at;
      long firstNs = intervalNs * lengthPct.applyAsLong(step, row) / 100;
      long secondNs = intervalNs * lengthPct.applyAsLong(step, row + 1) / 100;
      layers.add(
          new LayerTime(
              at % count,
              at % count % 2,
              row,
              2,
              Math.max(firstNs, intervalNs + secondNs),
              firstNs + secondNs));
    }
    return new StepLayers(count, List.of("MoE", HOSTILE), layers, null);
  }

  private static GpuOp kernel(int number, long startNs, long lengthNs) {
    return new GpuOp(
        GpuOp.Kind.KERNEL,
        number == 0 ? HOSTILE : "gemm",
        true,
        true,
        startNs,
        0,
        true,
        startNs,
        lengthNs,
        0,
        7 + number % 2,
        "2,1,1,128,1,1",
        0,
        null,
        null);
  }

  private GpuSample sample(long step, int rank) {
    boolean throttled = rank == ranks - 1 && LongStream.range(step, step + 10).anyMatch(stalled);
    return GpuSample.newBuilder()
        .setTimeNs(endNs(step))
        .setIndex((long) rank)
        .setUuid("GPU-a" + rank)
        .setName(HOSTILE)
        .setPowerMilliwatts(400_000 + step % 1000 * 10)
        .setSmClockMhz(throttled ? 900L : 1980L)
        .setThrottleReasons(throttled ? 4L : 0L)
        .build();
  }

  private RunRecord runRecord() {
    return RunRecord.newBuilder()
        .setRunId(id)
        .setName(HOSTILE)
        .setSimulated(true)
        .setStreams(
            IntStream.range(0, ranks)
                .mapToObj(rank -> new StreamId(StreamKind.STEPS, rank))
                .toList())
        .setDevices(
            IntStream.range(0, ranks)
                .mapToObj(rank -> new Device(rank, 0, HOSTILE, "GPU-a" + rank, Map.of()))
                .toList())
        .setSettings(RunSettings.newBuilder().setMode(CorrectionMode.MATCHED).build())
        .build();
  }
}
