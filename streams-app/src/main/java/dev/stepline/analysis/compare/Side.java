package dev.stepline.analysis.compare;

import static java.util.Objects.requireNonNullElse;

import dev.stepline.analysis.places.ModelKinds;
import dev.stepline.analysis.reconcile.CollectiveWaits;
import dev.stepline.analysis.reconcile.OpenChunk;
import dev.stepline.schemas.GpuOp;
import dev.stepline.schemas.KernelTotal;
import dev.stepline.schemas.Shapes;
import dev.stepline.schemas.StepFlag;
import dev.stepline.schemas.Text;
import dev.stepline.schemas.WorkColumnsCodec;
import dev.stepline.schemas.avro.CorrectionMode;
import dev.stepline.schemas.avro.Shape;
import dev.stepline.schemas.avro.StepMark;
import dev.stepline.schemas.avro.StepTimeline;
import dev.stepline.schemas.avro.TimelineEntry;
import dev.stepline.schemas.avro.TimelinePart;
import dev.stepline.schemas.avro.TimelineRecord;
import dev.stepline.schemas.avro.WorkChunk;
import java.util.ArrayList;
import java.util.Collection;
import java.util.EnumSet;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.BinaryOperator;
import java.util.function.Consumer;
import java.util.function.Predicate;
import java.util.function.ToLongFunction;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Gathers one side of a comparison from timeline records, in bounded memory. The ranks of a step
 * move together, so they make one sample: the slowest.
 */
public final class Side implements Consumer<TimelineRecord> {
  /** Periods with no profiler in them: unprofiled, or corrected. */
  final SamplePool cleanPeriods = new SamplePool();

  final SamplePool profiledPeriods = new SamplePool();
  final SamplePool kernelTimes = new SamplePool();
  final KernelLedger kernels = new KernelLedger();
  final SideLayers layers;
  final Set<ShapeKey.Part> knownParts = EnumSet.noneOf(ShapeKey.Part.class);

  /** Counts every step by shape, usable or not. */
  final SamplePool allSteps = SamplePool.ofTotals();

  private final @Nullable Predicate<StepTimeline> range;
  private final List<Row> open = new ArrayList<>();
  private long steps;
  private int ranks;
  private boolean hasClock;
  private boolean waitsUnknown;
  private long uncertainPeriods;
  private long incompleteCaptures;

  private record Row(StepTimeline step, List<WorkChunk> chunks) {}

  /** With null for a range it takes everything, the work that no step owns included. */
  public Side(@Nullable Predicate<StepTimeline> range, ModelKinds kinds) {
    this.layers = new SideLayers(kinds);
    this.range = range;
  }

  @Override
  public void accept(TimelineRecord record) {
    if (!(record.getBody() instanceof TimelinePart part)) {
      closeStep();
      return;
    }
    for (TimelineEntry entry : part.getEntries()) {
      if (entry.getValue() instanceof StepTimeline step) {
        if (!open.isEmpty() && open.get(0).step().getMark().getStep() != step.getMark().getStep()) {
          closeStep();
        }
        open.add(new Row(step, new ArrayList<>()));
      } else if (entry.getValue() instanceof WorkChunk chunk) {
        addWork(chunk);
      }
    }
  }

  private void addWork(WorkChunk chunk) {
    if (chunk.getStep() != null && !open.isEmpty()) {
      open.get(open.size() - 1).chunks().add(chunk);
    } else if (range == null) {
      WorkColumnsCodec.decode(chunk.getWork()).stream()
          .filter(KernelLedger::counts)
          .forEach(kernels::add);
    }
  }

  private void closeStep() {
    if (!open.isEmpty() && (range == null || range.test(open.get(0).step()))) {
      steps++;
      ranks = Math.max(ranks, open.size());
      Map<ShapeKey, List<Row>> byShape = new LinkedHashMap<>();
      for (Row row : open) {
        StepMark mark = row.step().getMark();
        if (!Shapes.isEmpty(mark.getShape())
            && (mark.getEngine() == null || !mark.getEngine().getDummy())) {
          byShape.computeIfAbsent(ShapeKey.of(mark), unused -> new ArrayList<>()).add(row);
        }
      }
      byShape.forEach(this::addStep);
    }
    open.clear();
  }

  private void addStep(ShapeKey shape, List<Row> rows) {
    StepTimeline first = rows.get(0).step();
    Long kv = first.getMark().getShape().getKvTokens();
    knownParts.addAll(shape.knownParts());
    if (kv != null) {
      knownParts.add(ShapeKey.Part.KV);
    }
    hasClock |= first.getEndNs() != null;
    long kvTokens = requireNonNullElse(kv, 0L);
    List<StepTimeline> ofRanks = rows.stream().map(Row::step).toList();
    Sample measured = period(ofRanks, kvTokens, step -> 0);
    allSteps.add(shape, measured);
    if (ofRanks.stream().anyMatch(Side::hasUncertainPeriod)
        || measured.wallNs() <= 0
        || measured.valueNs() <= 0) {
      uncertainPeriods++;
    } else if (ofRanks.stream().noneMatch(step -> step.getMark().getProfiled())) {
      cleanPeriods.add(shape, measured);
    } else {
      profiledPeriods.add(shape, measured);
      if (ofRanks.stream().allMatch(Side::hasCleanWall)) {
        cleanPeriods.add(
            shape,
            period(
                ofRanks,
                kvTokens,
                step -> step.getWallNs() - step.getCorrection().getCorrectedWallNs()));
      }
    }
    addKernels(shape, kvTokens, rows.stream().filter(row -> row.step().getWork() != null).toList());
  }

  private Sample period(
      List<StepTimeline> ofRanks, long kvTokens, ToLongFunction<StepTimeline> overheadNs) {
    long periodNs = 0;
    long wallNs = 0;
    for (StepTimeline step : ofRanks) {
      periodNs = Math.max(periodNs, step.getPeriodNs() - overheadNs.applyAsLong(step));
      wallNs = Math.max(wallNs, step.getWallNs() - overheadNs.applyAsLong(step));
    }
    return new Sample(
        steps, kvTokens, tokens(ofRanks.get(0)), 1, periodNs, wallNs, List.of(), null);
  }

  private static long tokens(StepTimeline step) {
    Shape shape = step.getMark().getShape();
    return requireNonNullElse(shape.getPrefillTokens(), 0L)
        + requireNonNullElse(shape.getDecodeTokens(), 0L);
  }

  private static boolean hasCleanWall(StepTimeline step) {
    return !step.getMark().getProfiled() || step.getCorrection().getMode() != CorrectionMode.NONE;
  }

  private static boolean hasUncertainPeriod(StepTimeline step) {
    if (step.getFlags().isEmpty()) {
      return false;
    }
    boolean endsWithItsWork =
        step.getMark().getWallNs() == null && step.getMark().getEngine() == null;
    return (endsWithItsWork && StepFlag.isIncomplete(step))
        || Stream.of(
                StepFlag.FIRST_OF_CAPTURE,
                StepFlag.TRANSITION,
                StepFlag.AFTER_DROPPED_STEPS,
                StepFlag.HOST_TIME_ONLY)
            .anyMatch(flag -> flag.isOn(step));
  }

  private static boolean lacksKernels(Row row) {
    return Stream.of(StepFlag.LOST_DATA, StepFlag.UNTIMED_WORK, StepFlag.MISSING_WORK)
        .anyMatch(flag -> flag.isOn(row.step()));
  }

  private void addKernels(ShapeKey shape, long kvTokens, List<Row> captured) {
    if (captured.isEmpty()) {
      return;
    }
    List<List<OpenChunk>> chunks =
        captured.stream().map(row -> OpenChunk.of(row.chunks())).toList();
    List<@Nullable Map<Long, Long>> waits = CollectiveWaits.of(chunks);
    Map<String, KernelTotal> slowest = new TreeMap<>();
    long busiestNs = 0;
    int busiest = 0;
    for (int i = 0; i < captured.size(); i++) {
      Collection<KernelTotal> ofRank =
          kernelsOf(captured.get(i), requireNonNullElse(waits.get(i), Map.of()));
      long rankNs = ofRank.stream().mapToLong(KernelTotal::totalNs).sum();
      busiest = rankNs > busiestNs ? i : busiest;
      busiestNs = Math.max(busiestNs, rankNs);
      ofRank.forEach(
          kernel ->
              slowest.merge(
                  kernel.name(), kernel, BinaryOperator.minBy(KernelTotal.LONGEST_FIRST)));
    }
    if (captured.stream().anyMatch(Side::lacksKernels)) {
      incompleteCaptures++;
    } else if (busiestNs > 0) {
      kernelTimes.add(
          shape,
          new Sample(
              steps,
              kvTokens,
              tokens(captured.get(0).step()),
              1,
              busiestNs,
              busiestNs,
              List.copyOf(slowest.values()),
              layers.add(
                  captured.stream().map(Row::step).toList(),
                  busiest,
                  chunks.get(busiest),
                  requireNonNullElse(waits.get(busiest), Map.of()))));
    }
  }

  private Collection<KernelTotal> kernelsOf(Row row, Map<Long, Long> waitNsByRow) {
    Map<String, KernelTotal> byName = new HashMap<>();
    Set<String> split = new HashSet<>();
    long index = 0;
    for (WorkChunk chunk : row.chunks()) {
      for (GpuOp op : WorkColumnsCodec.decode(chunk.getWork())) {
        Long waitNs = waitNsByRow.get(index++);
        if (KernelLedger.counts(op)) {
          String name = kernels.add(op);
          byName.merge(
              name,
              new KernelTotal(name, 1, op.durationNs() - requireNonNullElse(waitNs, 0L)),
              KernelLedger::sum);
          if (waitNs != null) {
            split.add(name);
          }
        }
      }
    }
    waitsUnknown |=
        byName.keySet().stream()
            .anyMatch(name -> !split.contains(name) && CollectiveWaits.isCollective(name));
    return byName.values();
  }

  /** The steps in range, each counted once whatever its ranks. */
  public long steps() {
    return steps;
  }

  int ranks() {
    return ranks;
  }

  boolean hasClock() {
    return hasClock;
  }

  List<String> notices(String name) {
    List<String> notices = new ArrayList<>();
    if (uncertainPeriods > 0) {
      notices.add(
          name
              + ": the period of "
              + Text.count(uncertainPeriods, "step")
              + " is uncertain and left out, as at the start of a capture or after lost records.");
    }
    if (incompleteCaptures > 0) {
      notices.add(
          name
              + ": the kernel time of "
              + Text.count(incompleteCaptures, "step")
              + " is incomplete and left out.");
    }
    if (waitsUnknown) {
      notices.add(
          name
              + ": some collectives have no match on another rank, so their time includes waiting for peers.");
    }
    return notices;
  }
}
