package dev.stepline.connectors.result;

import static java.util.Objects.requireNonNullElse;

import dev.stepline.schemas.Counter;
import dev.stepline.schemas.StepFlag;
import dev.stepline.schemas.Text;
import dev.stepline.schemas.avro.CorrectionMode;
import dev.stepline.schemas.avro.RankStatus;
import dev.stepline.schemas.avro.RunRecord;
import dev.stepline.schemas.avro.Seal;
import dev.stepline.schemas.avro.StepLayers;
import dev.stepline.schemas.avro.StepTimeline;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Works out what the reader should know before trusting a result's figures. */
final class Notices {
  private int firstSegment = -1;
  private int lastSegment = -1;
  private long missingSegments;
  private boolean renumbered;
  private long profiled;
  private long uncorrected;
  private long miscounted;
  private @Nullable StepLayers firstMiscounted;

  void addSegment(int segment) {
    if (firstSegment < 0) {
      firstSegment = segment;
    } else if (segment > lastSegment) {
      missingSegments += segment - lastSegment - 1;
    } else {
      renumbered = true;
    }
    lastSegment = segment;
  }

  void addStep(StepTimeline step) {
    StepLayers layers = step.getLayers();
    if (layers != null
        && requireNonNullElse(layers.getModelCount(), layers.getCount()) != layers.getCount()) {
      miscounted++;
      firstMiscounted = requireNonNullElse(firstMiscounted, layers);
    }
    if (step.getMark().getProfiled() && !StepFlag.TRANSITION.isOn(step)) {
      profiled++;
      uncorrected += step.getCorrection().getMode() == CorrectionMode.NONE ? 1 : 0;
    }
  }

  List<String> of(Seal seal, Collection<RankStatus> workers, boolean gpusUnmatched) {
    RunRecord run = seal.getRun();
    List<String> notices = new ArrayList<>(run.getNotices());
    if (run.getSimulated()) {
      notices.add(0, "Simulated data: no GPU ran these steps.");
    }
    addExtent(seal, notices);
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
    if (firstMiscounted != null) {
      notices.add(
          "The model's config gives "
              + firstMiscounted.getModelCount()
              + " layers, but another count, such as "
              + firstMiscounted.getCount()
              + ", was found in "
              + Text.count(miscounted, "captured step")
              + ". Their kinds are from kernel names alone. A pipeline-parallel rank runs only part of a model; otherwise check the config.");
    }
    if (gpusUnmatched) {
      notices.add(
          "The match between GPU samples and ranks is unknown: it needs the GPU's UUID in both the log and the trace.");
    }
    workers.stream()
        .filter(worker -> !worker.getCollector().equals("ready"))
        .findFirst()
        .ifPresent(
            worker ->
                notices.add(
                    "The collector is "
                        + worker.getCollector()
                        + " on rank "
                        + worker.getRank()
                        + ", so it captures no kernels: "
                        + requireNonNullElse(worker.getCollectorMessage(), "it gave no reason")));
    for (Counter counter : Counter.values()) {
      long count = counter.in(seal.getCounters());
      if (count > 0 && counter.isFault()) {
        notices.add(
            "Counted " + counter.key() + " " + Text.number(count) + ": " + counter.meaning() + ".");
      }
    }
    return List.copyOf(notices);
  }

  private void addExtent(Seal seal, List<String> notices) {
    if (renumbered) {
      notices.add(
          "The service lost its state during this run, as on a new Kafka cluster. Findings start again from there, and the counters of dropped records include all that came before.");
    } else if (!seal.getLast() || firstSegment > 0 || missingSegments > 0) {
      notices.add(
          (firstSegment == lastSegment
                  ? "This is segment " + lastSegment
                  : "These are segments " + firstSegment + " to " + lastSegment)
              + " of a live run"
              + (seal.getLast() ? ", which has ended" : ", which had not ended by then")
              + (missingSegments > 0
                  ? "; " + Text.number(missingSegments) + " between them are missing"
                  : "")
              + ". Findings are of the whole run so far.");
    }
  }
}
