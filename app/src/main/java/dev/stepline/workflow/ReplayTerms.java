package dev.stepline.workflow;

import dev.stepline.analysis.settings.RuleSettings;
import dev.stepline.analysis.settings.Threshold;
import dev.stepline.connectors.recording.Playback;
import dev.stepline.connectors.recording.RunExtent;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.Text;
import dev.stepline.schemas.avro.ReferencePoint;
import dev.stepline.schemas.avro.RunRecord;
import dev.stepline.schemas.avro.Seal;
import java.time.temporal.ChronoUnit;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** What a replay's runs are judged by, and what they say of it. */
final class ReplayTerms {
  private final RuleSettings rules;
  private final @Nullable String earlier;
  private final List<ReferencePoint> reference;
  private final List<String> layerKinds;
  private final List<String> notices;

  ReplayTerms(Playback playback, String source, ReplayOptions options, InputLoader loader) {
    notices = new ArrayList<>(playback.notices());
    rules = merged(options, playback.condition().label().rules(), source, notices);
    earlier = options.judging().reference();
    reference = earlier == null ? List.of() : loader.referenceOf(earlier);
    layerKinds = ModelConfigFile.layerKinds(options.judging().modelConfig());
  }

  RuleSettings rules() {
    return rules;
  }

  /** Of the recording and its settings. */
  List<String> notices() {
    return List.copyOf(notices);
  }

  private static RuleSettings merged(
      ReplayOptions options, @Nullable String recorded, String source, List<String> notices) {
    RuleSettings given = options.judging().rules();
    if (!options.recordedRules()) {
      return given;
    } else if (recorded == null) {
      notices.add(
          "The service's thresholds and silences are not on record, so this replay has the defaults and those that it was given.");
      return given;
    }
    RuleSettings kept;
    try {
      kept = StoredRules.parse(recorded);
    } catch (BadInputException e) {
      throw new BadInputException(
          source
              + ": its thresholds and silences cannot be used: "
              + e.getMessage()
              + "; add --default-rules",
          e);
    }
    Map<Threshold, Double> thresholds = new HashMap<>(kept.thresholds());
    thresholds.putAll(given.thresholds());
    return new RuleSettings(
        thresholds,
        Stream.concat(kept.silences().stream(), given.silences().stream()).distinct().toList());
  }

  /** The record to analyse a run by. */
  RunRecord describe(RunExtent run) {
    if (!run.beganEarlier() && earlier == null && layerKinds.isEmpty()) {
      return run.record();
    }
    RunRecord.Builder record = RunRecord.newBuilder(run.record());
    List<String> notices = new ArrayList<>(record.getNotices());
    if (run.beganEarlier()) {
      notices.add(
          "Partial: this run began before the recording, which has it from "
              + run.first().truncatedTo(ChronoUnit.SECONDS)
              + ". Its segments are numbered, and its findings made, from there."
              + (earlier == null && record.getReference().isEmpty()
                  ? " A slowdown that had begun by then shows only with --reference."
                  : ""));
    }
    if (earlier != null) {
      record.setReference(reference);
      notices.add(
          "Steps are judged against the reference from " + Text.shorten(earlier, 200) + ".");
    }
    if (!layerKinds.isEmpty()) {
      record.setLayerKinds(layerKinds);
    }
    return record.setNotices(notices).build();
  }

  /** Only the last seal says so, which leaves earlier segments as the service stored them. */
  static void sayIfUnfinished(Seal seal, RunExtent extent) {
    if (!seal.getLast() || extent.hasEnded()) {
      return;
    }
    List<String> notices = new ArrayList<>(seal.getRun().getNotices());
    notices.add(
        "Partial: the recording stops before the end of this run, so later steps are not here. A captured step whose GPU work had not all come is shown without it.");
    seal.getRun().setNotices(notices);
    seal.setLast(!extent.isLive());
  }
}
