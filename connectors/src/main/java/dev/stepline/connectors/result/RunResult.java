package dev.stepline.connectors.result;

import dev.stepline.schemas.KernelTotal;
import dev.stepline.schemas.avro.Finding;
import dev.stepline.schemas.avro.LoadSummary;
import dev.stepline.schemas.avro.RankStatus;
import dev.stepline.schemas.avro.RunRecord;
import dev.stepline.schemas.avro.Seal;
import dev.stepline.schemas.avro.StepTimeline;
import java.util.List;
import java.util.function.ToLongFunction;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * What tables and pages are made from: a timeline's steps and totals, without its kernels.
 *
 * @param seal the latest segment's, with the steps and counters of all that were read
 * @param segment the number of that segment
 * @param workers the latest status of each live rank
 * @param load null unless it is a load test, or a comparison of some
 * @param notices what the reader should know before trusting the figures
 */
public record RunResult(
    Seal seal,
    int segment,
    List<StepTimeline> steps,
    List<RankTotals> ranks,
    List<KernelTotal> topKernels,
    List<GpuSummary> gpus,
    List<RankStatus> workers,
    List<MetricSummary> metrics,
    List<TimeShare> timeShares,
    TracedKernels traced,
    @Nullable LoadSummary load,
    List<String> notices) {

  public RunRecord run() {
    return seal.getRun();
  }

  public List<Finding> findings() {
    return seal.getFindings();
  }

  public RunResult withNotice(String notice) {
    return new RunResult(
        seal,
        segment,
        steps,
        ranks,
        topKernels,
        gpus,
        workers,
        metrics,
        timeShares,
        traced,
        load,
        Stream.concat(notices.stream(), Stream.of(notice)).toList());
  }

  /** A figure summed over the ranks. */
  public long total(ToLongFunction<RankTotals> figure) {
    return ranks.stream().mapToLong(figure).sum();
  }
}
