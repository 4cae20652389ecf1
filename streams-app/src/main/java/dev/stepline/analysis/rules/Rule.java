package dev.stepline.analysis.rules;

import dev.stepline.analysis.avro.JudgedStep;
import dev.stepline.schemas.RuleId;
import dev.stepline.schemas.WorkRows;
import dev.stepline.schemas.avro.Finding;
import dev.stepline.schemas.avro.GpuSample;
import dev.stepline.schemas.avro.MetricSample;
import dev.stepline.schemas.avro.RankStatus;
import dev.stepline.schemas.avro.StepTimeline;
import dev.stepline.schemas.avro.TracedKernel;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** One kind of finding. A rule keeps what it must remember in the run's memory, under its id. */
interface Rule {
  RuleId id();

  /** Sees one step on all its ranks, in step order, before its work. */
  default void observe(List<StepTimeline> ranks) {}

  /** Sees all GPU work; the step is null for work that no step owns. */
  default void observeWork(int rank, @Nullable Long step, WorkRows rows) {}

  /**
   * Sees the step again after its work, and says whether it may have news.
   *
   * @param judged the step beside its reference; null for one that was profiled or has no work
   */
  default boolean endStep(List<StepTimeline> ranks, @Nullable JudgedStep judged) {
    return false;
  }

  /** Sees all traced launches at once, just before a finite run's only segment ends. */
  default void observeTraced(List<TracedKernel> launches) {}

  /** Sees each new status of a live rank, and says whether it may have news. */
  default boolean observeStatus(RankStatus status) {
    return false;
  }

  default void observeSample(int stream, GpuSample sample) {}

  default void observeMetric(MetricSample sample) {}

  /** Sees a segment's own counters as it ends. */
  default void observeEnd(Map<String, Long> counters) {}

  /** The findings that hold for the run so far, each under a key that it keeps. */
  Map<String, Finding.Builder> judge();

  /** Why the rule could not be checked; null when it was. */
  @Nullable String whyNotChecked();
}
