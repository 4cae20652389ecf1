package dev.stepline.workflow;

import static java.util.Objects.requireNonNullElse;

import dev.stepline.connectors.folder.PlacedOp;
import dev.stepline.connectors.folder.StepAssembler;
import dev.stepline.connectors.result.Reading;
import dev.stepline.connectors.storage.S3Options;
import dev.stepline.producers.profile.LaunchSequence;
import dev.stepline.producers.profile.MarkedStep;
import dev.stepline.producers.profile.NsysTool;
import dev.stepline.producers.profile.StageRecords;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.Progress;
import dev.stepline.schemas.StepFlag;
import dev.stepline.schemas.avro.StepMark;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Comparator;
import java.util.HashMap;
import java.util.Map;
import java.util.stream.StreamSupport;

/** Reads what the profiled stage captured. */
final class ProfileKernels {
  private ProfileKernels() {}

  /** Rank 0's, by global step. It fails unless every step after the warm-up was captured. */
  static Map<Long, LaunchSequence> read(Path folder, StageRecords records) {
    Path file = folder.resolve(NsysTool.EXPORT);
    if (!Files.exists(file)) {
      file = folder.resolve(ProfileLauncher.CAPTURE);
    }
    Map<Long, LaunchSequence> sequences = new HashMap<>();
    Map<Long, Integer> ranksByStep = new HashMap<>();
    StepAssembler steps =
        new StepAssembler(
            (step, work) -> {
              if (step.getWork() != null && !StepFlag.LOST_DATA.isOn(step)) {
                ranksByStep.merge(step.getMark().getStep(), 1, Integer::sum);
                if (step.getRank() == 0) {
                  sequences.put(step.getMark().getStep(), sequenceOf(step.getMark(), work));
                }
              }
            },
            unattributed -> {});
    new InputLoader(S3Options.DEFAULTS, Progress.NONE)
        .load(Inputs.of(file.toString()), Reading.observedBy(steps));
    steps.finish();
    int ranks = records.ranks();
    for (MarkedStep step : records.steps()) {
      if (!step.warmup() && ranksByStep.getOrDefault(step.step(), 0) < ranks) {
        String said = records.metrics().path("capture").path("message").textValue();
        throw new BadInputException(
            file + " lacks the kernels of " + step.place() + (said == null ? "" : ": " + said));
      }
    }
    if (sequences.values().stream().allMatch(sequence -> sequence.kernels() == 0)) {
      throw new BadInputException(file + " has no kernel in any step; does the program use a GPU?");
    }
    return sequences;
  }

  /** A step also owns what is launched between it and the next, but the tracer is off by then. */
  private static LaunchSequence sequenceOf(StepMark mark, Iterable<PlacedOp> work) {
    long endNs = requireNonNullElse(mark.getHostEndNs(), Long.MAX_VALUE);
    return LaunchSequence.of(
        StreamSupport.stream(work.spliterator(), false)
            .sorted(Comparator.comparingInt(PlacedOp::row))
            .map(PlacedOp::op)
            .filter(op -> op.launchNs() <= endNs)
            .toList());
  }
}
