package dev.stepline.connectors.result;

import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.KernelTotal;
import dev.stepline.schemas.WorkRows;
import dev.stepline.schemas.avro.Device;
import dev.stepline.schemas.avro.Finding;
import dev.stepline.schemas.avro.FindingState;
import dev.stepline.schemas.avro.GpuSample;
import dev.stepline.schemas.avro.LoadSummary;
import dev.stepline.schemas.avro.MetricSample;
import dev.stepline.schemas.avro.RankStatus;
import dev.stepline.schemas.avro.RunRecord;
import dev.stepline.schemas.avro.Seal;
import dev.stepline.schemas.avro.StepTimeline;
import dev.stepline.schemas.avro.TimelinePart;
import dev.stepline.schemas.avro.TimelineRecord;
import dev.stepline.schemas.avro.WorkChunk;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Builds a result from the records of one segment, or of several of one run, in order. */
public final class ResultCollector implements Consumer<TimelineRecord> {
  private static final int TOP_KERNELS = 20;

  private final List<StepTimeline> steps = new PackedSteps();
  private final Map<Integer, RankTotals> ranks = new TreeMap<>();
  private final Map<String, long[]> countAndTimeByKernel = new HashMap<>();
  private final Map<String, GpuSummary> gpus = new LinkedHashMap<>();
  private final Map<Integer, RankStatus> workers = new TreeMap<>();
  private final Map<String, MetricSummary> metrics = new TreeMap<>();
  private final Map<String, Long> counters = new TreeMap<>();
  private final TracedKernels traced = TracedKernels.collecting();
  private final Notices notices = new Notices();
  private final Map<String, Finding> closedEarlier = new LinkedHashMap<>();
  private final Reading reading;
  private long stepsRead;
  private long records;
  private long sealedSteps;
  private int segment;
  private @Nullable Seal seal;
  private @Nullable LoadSummary load;

  public ResultCollector() {
    this(Reading.WHOLE);
  }

  ResultCollector(Reading reading) {
    this.reading = reading;
  }

  @Override
  public void accept(TimelineRecord whole) {
    TimelineRecord record = reading.filter().apply(whole);
    if (record.getIndex() != records++) {
      throw new BadInputException("part " + (records - 1) + " of the timeline is missing");
    } else if (seal != null && !seal.getRun().getRunId().equals(record.getRunId())) {
      throw new BadInputException("it belongs to another run than the segments before it");
    }
    reading.observer().accept(record);
    if (record.getBody() instanceof TimelinePart part) {
      part.getEntries().forEach(entry -> add(entry.getValue()));
      return;
    }
    seal = (Seal) record.getBody();
    seal.getCounters().forEach((name, count) -> counters.merge(name, count, Long::sum));
    seal.getFindings().forEach(this::remember);
    sealedSteps += seal.getSteps();
    segment = record.getSegment();
    notices.addSegment(segment);
    records = 0;
  }

  /** A long run's seals drop old closed findings, which a reader of its history still wants. */
  private void remember(Finding finding) {
    if (finding.getState() == FindingState.CLOSED) {
      closedEarlier.put(finding.getId(), finding);
    } else {
      closedEarlier.remove(finding.getId());
    }
  }

  private List<Finding> findings(Seal latest) {
    Map<String, Finding> dropped = new LinkedHashMap<>(closedEarlier);
    latest.getFindings().forEach(finding -> dropped.remove(finding.getId()));
    return Stream.concat(latest.getFindings().stream(), dropped.values().stream()).toList();
  }

  private void add(Object entry) {
    if (entry instanceof StepTimeline step) {
      stepsRead++;
      if (reading.keepsSteps()) {
        steps.add(step);
      }
      notices.addStep(step);
    } else if (entry instanceof WorkChunk chunk) {
      addWork(chunk);
    } else if (entry instanceof GpuSample sample) {
      gpus.computeIfAbsent(GpuSummary.keyOf(sample), key -> new GpuSummary(sample)).add(sample);
    } else if (entry instanceof MetricSample sample) {
      MetricSummary one = MetricSummary.of(sample);
      metrics.merge(one.name() + one.labels(), one, MetricSummary::then);
    } else if (entry instanceof RankStatus status) {
      workers.put(status.getRank(), status);
    } else if (entry instanceof LoadSummary summary) {
      load = summary;
    } else {
      traced.add(entry);
    }
  }

  private void addWork(WorkChunk chunk) {
    WorkRows rows = new WorkRows(chunk.getWork());
    ranks.computeIfAbsent(chunk.getRank(), RankTotals::new).add(rows, chunk.getStep() != null);
    for (KernelTotal kernel : rows.kernelTotals()) {
      long[] sums = countAndTimeByKernel.computeIfAbsent(kernel.name(), name -> new long[2]);
      sums[0] += kernel.count();
      sums[1] += kernel.totalNs();
    }
  }

  /** Fails unless every segment so far has come whole. */
  public Seal requireSealed() {
    if (seal == null || records > 0 || sealedSteps != stepsRead) {
      throw new BadInputException("the timeline is cut off");
    }
    return seal;
  }

  public RunResult result() {
    Seal latest = requireSealed();
    List<Device> devices = new ArrayList<>(latest.getRun().getDevices());
    workers.values().forEach(worker -> devices.addAll(worker.getDevices()));
    Seal whole =
        new Seal(
            RunRecord.newBuilder(latest.getRun()).setDevices(devices).build(),
            latest.getStartNs(),
            latest.getLast(),
            sealedSteps,
            counters,
            findings(latest),
            latest.getNotChecked());
    List<KernelTotal> topKernels =
        countAndTimeByKernel.entrySet().stream()
            .map(
                kernel ->
                    new KernelTotal(kernel.getKey(), kernel.getValue()[0], kernel.getValue()[1]))
            .sorted(KernelTotal.LONGEST_FIRST)
            .limit(TOP_KERNELS)
            .toList();
    boolean gpusUnmatched =
        !ranks.isEmpty() && gpus.values().stream().anyMatch(gpu -> gpu.ranks(devices) == null);
    return new RunResult(
        whole,
        segment,
        steps,
        List.copyOf(ranks.values()),
        topKernels,
        List.copyOf(gpus.values()),
        List.copyOf(workers.values()),
        List.copyOf(metrics.values()),
        TimeShare.of(steps),
        traced,
        load,
        Stream.concat(
                notices.of(whole, workers.values(), gpusUnmatched).stream(),
                traced.notices().stream())
            .toList());
  }
}
