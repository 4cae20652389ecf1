package dev.stepline.connectors.result;

import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.Counter;
import dev.stepline.schemas.Text;
import dev.stepline.schemas.avro.CorrectionMode;
import dev.stepline.schemas.avro.Finding;
import dev.stepline.schemas.avro.GpuSample;
import dev.stepline.schemas.avro.RunRecord;
import dev.stepline.schemas.avro.Seal;
import dev.stepline.schemas.avro.StepTimeline;
import dev.stepline.schemas.avro.TimelinePart;
import dev.stepline.schemas.avro.TimelineRecord;
import dev.stepline.schemas.avro.WorkChunk;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.Consumer;
import java.util.function.ToLongFunction;
import org.jspecify.annotations.Nullable;

/**
 * What tables and pages are made from: a timeline's steps and totals, without its kernels.
 *
 * @param notices what the reader should know before trusting the figures
 */
public record RunResult(
    Seal seal,
    List<StepTimeline> steps,
    List<RankTotals> ranks,
    List<GpuSummary> gpus,
    List<TimeShare> timeShares,
    List<String> notices) {

  public RunRecord run() {
    return seal.getRun();
  }

  public List<Finding> findings() {
    return seal.getFindings();
  }

  /** A figure summed over the ranks. */
  public long total(ToLongFunction<RankTotals> figure) {
    return ranks.stream().mapToLong(figure).sum();
  }

  /** Builds a result from one segment's records, in order. */
  public static final class Collector implements Consumer<TimelineRecord> {
    private final List<StepTimeline> steps = new PackedSteps();
    private final Map<Integer, RankTotals> ranks = new TreeMap<>();
    private final Map<String, GpuSummary> gpus = new LinkedHashMap<>();
    private long records;
    private long profiled;
    private long uncorrected;
    private @Nullable Seal seal;

    @Override
    public void accept(TimelineRecord record) {
      if (record.getIndex() != records++) {
        throw new BadInputException("part " + (records - 1) + " of the timeline is missing");
      }
      if (record.getBody() instanceof TimelinePart part) {
        part.getEntries().forEach(entry -> add(entry.getValue()));
      } else {
        seal = (Seal) record.getBody();
      }
    }

    private void add(Object entry) {
      if (entry instanceof StepTimeline step) {
        steps.add(step);
        if (step.getMark().getProfiled()) {
          profiled++;
          uncorrected += step.getCorrection().getMode() == CorrectionMode.NONE ? 1 : 0;
        }
      } else if (entry instanceof WorkChunk chunk) {
        ranks.computeIfAbsent(chunk.getRank(), RankTotals::new).add(chunk);
      } else if (entry instanceof GpuSample sample) {
        gpus.computeIfAbsent(GpuSummary.keyOf(sample), key -> new GpuSummary(sample)).add(sample);
      }
    }

    public RunResult result() {
      if (seal == null || seal.getSteps() != steps.size()) {
        throw new BadInputException("the timeline is cut off");
      }
      return new RunResult(
          seal,
          steps,
          List.copyOf(ranks.values()),
          List.copyOf(gpus.values()),
          TimeShare.of(steps),
          List.copyOf(notices(seal)));
    }

    private List<String> notices(Seal seal) {
      RunRecord run = seal.getRun();
      List<String> notices = new ArrayList<>(run.getNotices());
      if (run.getSimulated()) {
        notices.add(0, "Simulated data: no GPU ran these steps.");
      }
      if (profiled > 0 && run.getSettings().getMode() == CorrectionMode.NONE) {
        notices.add(
            "No baseline, so times are as measured and include the profiler's overhead. To correct"
                + " them, run the same workload with no profiler, save its step times as a CSV with"
                + " the columns step and wall_ns, and add --baseline FILE.");
      } else if (uncorrected > 0) {
        notices.add(
            "No trustworthy baseline for "
                + Text.number(uncorrected)
                + " of "
                + Text.count(profiled, "profiled step")
                + "; those are as measured, and each says why.");
      }
      if (!ranks.isEmpty()
          && gpus.values().stream().anyMatch(gpu -> gpu.ranks(run.getDevices()) == null)) {
        notices.add(
            "The match between GPU samples and ranks is unknown: it needs the GPU's UUID in both the log and the trace.");
      }
      for (Counter counter : Counter.values()) {
        long count = counter.in(seal.getCounters());
        if (count > 0 && counter.isFault()) {
          notices.add(
              "Counted "
                  + counter.key()
                  + " "
                  + Text.number(count)
                  + ": "
                  + counter.meaning()
                  + ".");
        }
      }
      return notices;
    }
  }
}
