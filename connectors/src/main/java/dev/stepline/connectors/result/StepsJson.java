package dev.stepline.connectors.result;

import dev.stepline.schemas.Counter;
import dev.stepline.schemas.JsonOut;
import dev.stepline.schemas.Shapes;
import dev.stepline.schemas.StepFlag;
import dev.stepline.schemas.avro.Correction;
import dev.stepline.schemas.avro.RunRecord;
import dev.stepline.schemas.avro.Shape;
import dev.stepline.schemas.avro.StepMark;
import dev.stepline.schemas.avro.StepTimeline;
import dev.stepline.schemas.avro.StepWork;
import java.io.OutputStream;
import java.util.Arrays;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.ToLongFunction;
import java.util.stream.IntStream;

/** The JSON of {@code steps --json}. */
public final class StepsJson {
  private StepsJson() {}

  /** Fields from an analysis that the timeline does not hold. */
  public interface Additions {
    default void toOverview(JsonOut json) {}

    /** The index is into the result's steps. */
    default void toStep(JsonOut json, int index) {}
  }

  public static void write(RunResult result, OutputStream out) {
    write(result, new Additions() {}, out);
  }

  public static void write(RunResult result, Additions additions, OutputStream out) {
    try (JsonOut json = JsonOut.indented(out)) {
      json.object(
          () -> {
            writeOverview(json, result);
            additions.toOverview(json);
            json.name("steps")
                .objects(
                    IntStream.range(0, result.steps().size())::iterator,
                    (Integer index) -> {
                      writeStep(json, result.steps().get(index));
                      additions.toStep(json, index);
                    });
          });
    }
  }

  /** Every field but the steps. */
  public static void writeOverview(JsonOut json, RunResult result) {
    RunRecord run = result.run();
    json.field("run", run.getRunId())
        .field("simulated", run.getSimulated())
        .field("mode", run.getSettings().getMode());
    writeTotals(json, result::total, !result.ranks().isEmpty());
    json.name("time")
        .object(
            () -> result.timeShares().forEach(share -> json.field(share.key(), share.totalNs())));
    json.name("ranks")
        .objects(
            result.ranks(),
            rank -> {
              json.field("rank", rank.rank()).field("span_ns", rank.spanNs());
              writeTotals(json, figure -> figure.applyAsLong(rank), true);
            });
    StageTotals.write(json, result);
    json.name("top_kernels")
        .objects(
            result.topKernels(),
            kernel ->
                json.field("name", kernel.name())
                    .field("count", kernel.count())
                    .field("kernel_ns", kernel.totalNs()));
    json.name("step_range_candidates")
        .objects(
            run.getStepRangeCandidates(),
            range -> json.field("name", range.getName()).field("count", range.getCount()));
    json.name("gpus").objects(result.gpus(), gpu -> writeGpu(json, gpu, run));
    LiveJson.writeOverview(json, result);
    writeCaveats(json, result);
  }

  /** The counters, the rules that were not checked, and the notices. */
  public static void writeCaveats(JsonOut json, RunResult result) {
    Map<String, Long> counters = new TreeMap<>(result.seal().getCounters());
    Arrays.stream(Counter.values()).forEach(counter -> counters.putIfAbsent(counter.key(), 0L));
    json.name("counters").object(() -> counters.forEach(json::field));
    json.name("not_checked")
        .objects(
            result.seal().getNotChecked(),
            rule -> json.field("rule", rule.getRule()).field("reason", rule.getReason()));
    json.field("notices", result.notices());
  }

  private static void writeTotals(
      JsonOut json, ToLongFunction<ToLongFunction<RankTotals>> total, boolean hasWork) {
    json.field("kernels", total.applyAsLong(RankTotals::kernels))
        .field("kernel_ns", total.applyAsLong(RankTotals::kernelNs))
        .field("unattributed_kernels", total.applyAsLong(RankTotals::unattributedKernels))
        .field("unattributed_kernel_ns", total.applyAsLong(RankTotals::unattributedKernelNs))
        .field("untimed_kernels", total.applyAsLong(RankTotals::untimedKernels))
        .field("copies", total.applyAsLong(RankTotals::copies))
        .field("copy_ns", total.applyAsLong(RankTotals::copyNs))
        .field("memsets", total.applyAsLong(RankTotals::memsets))
        .field("graphs", total.applyAsLong(RankTotals::graphs))
        .field("gpu_busy_ns", hasWork ? total.applyAsLong(RankTotals::busyNs) : null);
  }

  private static void writeGpu(JsonOut json, GpuSummary gpu, RunRecord run) {
    json.field("name", gpu.name())
        .field("uuid", gpu.uuid())
        .field("index", gpu.index())
        .field("ranks", gpu.ranks(run.getDevices()))
        .field("samples", gpu.samples())
        .field("first_ns", gpu.firstNs())
        .field("last_ns", gpu.lastNs())
        .field("mean_utilization_pct", gpu.meanUtilizationPct())
        .field("mean_power_watts", gpu.meanPowerWatts())
        .field("mean_sm_clock_mhz", gpu.meanSmClockMhz())
        .field("max_memory_used_bytes", gpu.mostMemoryUsedBytes())
        .field("max_temperature_celsius", gpu.highestTemperatureCelsius())
        .field("energy_joules", gpu.energyJoules())
        .field("throttle_reasons", gpu.throttleReasons())
        .field("mean_pcie_bytes_per_second", gpu.meanPcieBytesPerSecond())
        .field("mean_nvlink_bytes_per_second", gpu.meanNvlinkBytesPerSecond())
        .field("uncorrected_ecc_errors", gpu.uncorrectedEccErrors());
  }

  private static void writeStep(JsonOut json, StepTimeline step) {
    StepMark mark = step.getMark();
    Shape shape = mark.getShape();
    json.field("rank", step.getRank())
        .field("step", mark.getStep())
        .field("range", mark.getRange())
        .field("profiled", mark.getProfiled())
        .field("kind", Shapes.kind(shape))
        .field("prefill_tokens", shape.getPrefillTokens())
        .field("decode_tokens", shape.getDecodeTokens())
        .field("requests", shape.getRequests())
        .field("new_requests", shape.getNewRequests())
        .field("kv_tokens", shape.getKvTokens())
        .field("start_ns", StepFigures.wallStartNs(step))
        .field("wall_ns", step.getWallNs())
        .field("period_ns", step.getPeriodNs())
        .field("kernels", StepFigures.ofWork(step, StepWork::getKernels))
        .field("kernel_ns", StepFigures.ofWork(step, StepWork::getKernelNs))
        .field("untimed_kernels", StepFigures.ofWork(step, StepWork::getUntimedKernels))
        .field("copies", StepFigures.ofWork(step, StepWork::getCopies))
        .field("memsets", StepFigures.ofWork(step, StepWork::getMemsets))
        .field("graphs", StepFigures.ofWork(step, StepWork::getGraphs))
        .field("launches", StepFigures.ofWork(step, StepWork::getLaunches))
        .field("launch_ns", StepFigures.ofWork(step, StepWork::getLaunchCostNs))
        .field("gpu_busy_ns", StepFigures.ofWork(step, StepWork::getBusyNs))
        .field("gpu_idle_ns", StepFigures.ofWork(step, StepWork::getIdleNs))
        .field("corrected_gpu_idle_ns", StepFigures.ofWork(step, StepWork::getCorrectedIdleNs))
        .field("collective_wait_ns", StepFigures.ofWork(step, StepWork::getCollectiveWaitNs));
    LiveJson.writeDetail(json, mark);
    writeWalls(json, step);
  }

  /** The three walls, the correction behind them, and the flags. */
  public static void writeWalls(JsonOut json, StepTimeline step) {
    json.field("profiled_wall_ns", StepFigures.profiledWallNs(step))
        .field("baseline_wall_ns", StepFigures.baselineWallNs(step));
    writeCorrection(json, step);
  }

  /** The last of those walls, and all that follows it. */
  public static void writeCorrection(JsonOut json, StepTimeline step) {
    Correction correction = step.getCorrection();
    json.field("corrected_wall_ns", correction.getCorrectedWallNs())
        .name("correction")
        .object(
            () ->
                json.field("mode", correction.getMode())
                    .field("samples", correction.getSamples())
                    .field("low_ns", correction.getLowNs())
                    .field("high_ns", correction.getHighNs())
                    .field("limited_by_gpu_work", correction.getLimitedByGpuWork())
                    .field(
                        "reason",
                        step.getMark().getProfiled()
                            ? correction.getReason()
                            : "it was not profiled"))
        .field("incomplete", StepFlag.isIncomplete(step))
        .field("flags", step.getFlags());
  }
}
