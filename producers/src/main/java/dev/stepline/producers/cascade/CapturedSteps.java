package dev.stepline.producers.cascade;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import dev.stepline.schemas.avro.EngineDetail;
import dev.stepline.schemas.avro.StepMark;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.TreeMap;

/**
 * Makes one rank's step marks from its recorder's steps, on the clock of the capture that holds
 * their kernels. A step owns only what was launched inside it, as its baseline's wall ends there
 * too.
 */
final class CapturedSteps {
  private final Map<Long, StepMark> rangesByNumber = new HashMap<>();
  private final NavigableMap<Long, StepMark> pluginStepsByBegin = new TreeMap<>();
  private final List<StepMark> marks = new ArrayList<>();
  private long shiftNs;
  private int found;

  /**
   * A profiler's ranges carry the step's number. The plugin counts for itself, on the same clock.
   */
  CapturedSteps(List<StepMark> captured) {
    for (StepMark mark : captured) {
      if (mark.getEngine() != null) {
        pluginStepsByBegin.put(requireNonNull(mark.getBeginNs()), mark);
      } else if (("vllm_step_" + mark.getStep()).equals(mark.getRange())) {
        rangesByNumber.put(mark.getStep(), mark);
      }
    }
  }

  /** How many of the steps the capture has. */
  int found() {
    return found;
  }

  List<StepMark> marksOf(List<StepRecord> records, boolean profiled) {
    records.stream()
        .filter(record -> rangesByNumber.containsKey(record.step()))
        .findFirst()
        .ifPresent(record -> follow(record, requireNonNull(rangesByNumber.get(record.step()))));
    for (StepRecord record : records) {
      StepMark previous = marks.isEmpty() ? null : marks.get(marks.size() - 1);
      StepMark mark =
          markOf(record, previous == null ? 0 : requireNonNull(previous.getHostEndNs()));
      mark.setStep(record.step());
      mark.setShape(record.shape());
      mark.setProfiled(profiled);
      mark.setPredecessorUnknown(previous == null || previous.getStep() + 1 != record.step());
      marks.add(mark);
    }
    return marks;
  }

  private StepMark markOf(StepRecord record, long notBeforeNs) {
    StepMark range = rangesByNumber.get(record.step());
    if (range != null) {
      found++;
      follow(record, range);
      range.setCaptureEndNs(range.getCaptured() ? range.getHostEndNs() : null);
      return range;
    }
    StepMark mark = new StepMark();
    long beginNs = Math.max(notBeforeNs, startNs(record) + shiftNs);
    long wallNs = record.times().getWallNs();
    List<StepMark> inside = pluginStepsWithin(beginNs, beginNs + wallNs);
    if (!inside.isEmpty()) {
      found++;
      StepMark first = inside.get(0);
      beginNs = Math.min(beginNs, requireNonNull(first.getBeginNs()));
      mark.setCaptured(inside.stream().allMatch(StepMark::getCaptured));
      mark.setCaptureEndNs(
          mark.getCaptured() ? inside.get(inside.size() - 1).getCaptureEndNs() : null);
      // The wall is the recorder's, like the baseline's, so the plugin's GPU times are left out.
      mark.setEngine(
          EngineDetail.newBuilder(requireNonNull(first.getEngine()))
              .setGpuBeginNs(null)
              .setGpuEndNs(null)
              .build());
    }
    mark.setBeginNs(beginNs);
    mark.setHostEndNs(beginNs + wallNs);
    return mark;
  }

  /** Those whose middle lies within, which allows for the two clocks being a little apart. */
  private List<StepMark> pluginStepsWithin(long beginNs, long endNs) {
    long fromNs = requireNonNullElse(pluginStepsByBegin.floorKey(beginNs), beginNs);
    return pluginStepsByBegin.subMap(fromNs, endNs).values().stream()
        .filter(
            step -> {
              long ownBeginNs = requireNonNull(step.getBeginNs());
              long middleNs = ownBeginNs + (requireNonNull(step.getHostEndNs()) - ownBeginNs) / 2;
              return middleNs >= beginNs && middleNs < endNs;
            })
        .toList();
  }

  private void follow(StepRecord record, StepMark range) {
    shiftNs = requireNonNull(range.getBeginNs()) - startNs(record);
  }

  private static long startNs(StepRecord record) {
    return requireNonNullElse(
        record.epochStartNs(), requireNonNullElse(record.times().getStartNs(), 0L));
  }
}
