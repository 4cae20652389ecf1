package dev.stepline.connectors.report;

import dev.stepline.connectors.result.InstructionsJson;
import dev.stepline.connectors.result.RecordJson;
import dev.stepline.connectors.result.RunResult;
import dev.stepline.connectors.result.StepsJson;
import dev.stepline.schemas.FindingJson;
import dev.stepline.schemas.JsonOut;
import dev.stepline.schemas.avro.Device;
import dev.stepline.schemas.avro.Finding;
import dev.stepline.schemas.avro.RunRecord;
import dev.stepline.schemas.avro.Seal;
import dev.stepline.schemas.avro.StreamId;
import dev.stepline.schemas.avro.StreamKind;
import java.util.List;
import java.util.Objects;

/** What the page is told of a run before it asks for any step. */
public final class RunJson {
  private RunJson() {}

  /**
   * The totals of a run or of one segment: the fields of {@code steps --json} but the steps, and a
   * few more.
   */
  public static void writeSummary(JsonOut json, RunResult result, long stepRows) {
    RunRecord run = result.run();
    StepsJson.writeOverview(json, result);
    json.field("segment", result.seal().getStartNs() == null ? null : result.segment())
        .field("segment_start_ns", result.seal().getStartNs())
        .field("step_rows", stepRows)
        .field(
            "sources",
            run.getSources().stream()
                .map(source -> source.getName() + (source.getBaseline() ? " (baseline)" : ""))
                .toList())
        .field(
            "devices",
            run.getDevices().stream()
                .map(Device::getName)
                .filter(Objects::nonNull)
                .distinct()
                .toList());
    json.name("shares")
        .objects(
            result.timeShares(),
            share -> json.field("label", share.label()).field("ns", share.totalNs()));
    InstructionsJson.writeForPage(json, result.traced());
    RecordJson.write(json.name("load"), result.load());
    RecordJson.write(json.name("server"), run.getServer());
  }

  /** The extent is in nanoseconds if the run is timed, and else in step numbers. */
  public static void writeFields(
      JsonOut json, Seal latest, List<Finding> findings, boolean timed, Span extent) {
    RunRecord run = latest.getRun();
    json.field("name", run.getName())
        .field("simulated", run.getSimulated())
        .field("mode", run.getSettings().getMode())
        .field("ended", latest.getLast())
        .field("axis", timed ? "time" : "step")
        .field("from", extent.isEmpty() ? null : extent.first())
        .field("to", extent.isEmpty() ? null : extent.last())
        .field(
            "ranks",
            run.getStreams().stream()
                .filter(stream -> stream.getKind() == StreamKind.STEPS)
                .map(StreamId::getIndex)
                .distinct()
                .sorted()
                .toList());
    FindingJson.writeList(json.name("findings"), findings);
    json.name("not_checked")
        .objects(
            latest.getNotChecked(),
            rule -> json.field("rule", rule.getRule()).field("reason", rule.getReason()));
  }
}
