package dev.stepline.cli;

import dev.stepline.analysis.settings.RuleSettings;
import dev.stepline.connectors.findings.FindingText;
import dev.stepline.schemas.Counter;
import dev.stepline.schemas.FindingJson;
import dev.stepline.schemas.JsonOut;
import dev.stepline.schemas.Text;
import dev.stepline.workflow.ReplayResult;
import dev.stepline.workflow.StoredRules;
import java.io.PrintStream;
import java.util.ArrayList;
import java.util.List;

/** Prints what a replay stored and found. */
final class ReplayPrinter {
  private static final int LINE_CHARS = 2000;

  private ReplayPrinter() {}

  static void text(ReplayResult result, PrintStream out) {
    for (ReplayResult.Run run : result.runs()) {
      out.println(
          Text.shorten(
              (run.simulated() ? "SIMULATED " : "")
                  + run.name()
                  + (run.name().equals(run.id()) ? "" : " (" + run.id() + ")")
                  + ": "
                  + Text.count(run.steps(), "step")
                  + " over all ranks"
                  + (run.isPartial() ? ", partial" : ""),
              LINE_CHARS));
      out.println(run.findings().isEmpty() ? "No findings." : "Findings");
      run.findings()
          .forEach(finding -> FindingPrinter.print(out, "  ", finding, FindingText.facts(finding)));
      out.println(
          Text.shorten(
              "Stored " + Text.count(run.segments(), "segment") + " at " + run.location(),
              LINE_CHARS));
      out.println();
    }
    RuleSettings rules = result.rules();
    out.println(
        "Replayed "
            + Text.count(result.runs().size(), "run")
            + " with "
            + (rules.equals(RuleSettings.DEFAULTS)
                ? "the default rules."
                : Text.count(rules.thresholds().size(), "threshold")
                    + " and "
                    + Text.count(rules.silences().size(), "silence")
                    + " set."));
  }

  /** Those of the whole replay, and then of each run. */
  static List<String> notices(ReplayResult result) {
    List<String> notices = new ArrayList<>(result.notices());
    for (ReplayResult.Run run : result.runs()) {
      if (run.isPartial()) {
        notices.add(
            run.id()
                + " is partial: the recording lacks its "
                + (!run.beganEarlier() ? "end." : run.ended() ? "start." : "start and its end."));
      }
      for (Counter counter : Counter.values()) {
        if (counter.isFault() && counter.in(run.counters()) > 0) {
          notices.add(
              run.id()
                  + " counted "
                  + counter.key()
                  + " "
                  + Text.number(counter.in(run.counters()))
                  + ": "
                  + counter.meaning()
                  + ".");
        }
      }
    }
    return notices;
  }

  static void json(ReplayResult result, PrintStream out) {
    try (JsonOut json = JsonOut.indented(out)) {
      json.object(
          () -> {
            json.field("location", result.location())
                .field("recording_whole", result.whole())
                .field("rejected_records", result.rejectedRecords());
            StoredRules.write(json.name("rules"), result.rules());
            json.name("runs").objects(result.runs(), run -> writeRun(json, run));
            json.field("notices", notices(result));
          });
    }
  }

  private static void writeRun(JsonOut json, ReplayResult.Run run) {
    json.field("run", run.id())
        .field("run_name", run.name())
        .field("simulated", run.simulated())
        .field("location", run.location())
        .field("segments", run.segments())
        .field("steps", run.steps())
        .field("partial", run.isPartial())
        .field("began_earlier", run.beganEarlier())
        .field("ended", run.ended())
        .name("counters")
        .object(() -> run.counters().forEach(json::field));
    FindingJson.writeList(json.name("findings"), run.findings());
  }
}
