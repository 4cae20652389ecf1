package dev.stepline.schemas;

import java.util.List;
import java.util.Locale;
import java.util.Map;

/** Every skip, drop or repair that Stepline counts. All appear in run.json. */
public enum Counter {
  SKIPPED_FILES("files in a folder that were left out"),
  MALFORMED_EVENTS("trace events with broken JSON or no usable time, skipped whole or in part"),
  SHORTENED_NAMES("names cut to the length limit"),
  NESTED_STEP_RANGES("step annotations inside another, which are not steps of their own"),
  UNCLOSED_RANGES("NVTX ranges that never ended"),
  MALFORMED_SAMPLE_ROWS("rows of a GPU log that were cut off"),
  REJECTED_SAMPLES("GPU samples with an impossible value; their other values stay"),
  UNTIMED_WORK("kernels, copies or memsets with no valid time"),
  WORK_WITHOUT_LAUNCH("kernels, copies or memsets with no launch record"),
  WORK_OUTSIDE_STEPS("kernels, copies or memsets launched outside any captured step"),
  LAUNCHES_WITHOUT_WORK("kernel or graph launches whose GPU work is not on record"),
  CUT_KERNEL_TRACES("traced kernels whose instructions are not all on record"),
  PRODUCER_DROPS("records that a producer had to drop"),
  DROPPED_STEPS("step records that a live worker made and that never arrived"),
  DROPPED_WORK("kernels, copies or memsets that never arrived, or were past the limit for a step"),
  DROPPED_SAMPLES("GPU samples or metric values that an agent read and that never arrived"),
  LATE_RECORDS("steps or GPU work that came after their stream had been given up on"),
  DAMAGED_FRAMES("stretches of a plugin's or an agent's file that were cut off or damaged"),
  DUPLICATE_BATCHES("batches that arrived again"),
  FAILED_ANALYSES("times that the analysis failed on the run's data, and ended it there"),
  LOST_BATCHES("batch numbers that were skipped"),
  REJECTED_BATCHES("batches sent to the rejects topic"),
  BROKEN_STREAMS("streams that were abandoned or began a new epoch"),
  LOST_SEGMENTS("segments that were analysed but could not be stored; their lost.json says why"),
  LOST_STEPS("the steps of those segments, summed over ranks");

  /** What a stream can lose on its way. */
  public static final List<Counter> STREAM_LOSSES =
      List.of(
          DROPPED_STEPS,
          DROPPED_WORK,
          DROPPED_SAMPLES,
          LATE_RECORDS,
          LOST_BATCHES,
          REJECTED_BATCHES,
          PRODUCER_DROPS,
          BROKEN_STREAMS);

  private final String meaning;

  Counter(String meaning) {
    this.meaning = meaning;
  }

  public String key() {
    return name().toLowerCase(Locale.ROOT);
  }

  public String meaning() {
    return meaning;
  }

  /** False for what is usual in a healthy run, or is reported in its own words. */
  public boolean isFault() {
    return this != NESTED_STEP_RANGES
        && this != WORK_OUTSIDE_STEPS
        && this != SKIPPED_FILES
        && this != CUT_KERNEL_TRACES
        && this != DUPLICATE_BATCHES;
  }

  public void add(Map<String, Long> counters, long amount) {
    if (amount != 0) {
      counters.merge(key(), amount, Long::sum);
    }
  }

  public long in(Map<String, Long> counters) {
    return counters.getOrDefault(key(), 0L);
  }
}
