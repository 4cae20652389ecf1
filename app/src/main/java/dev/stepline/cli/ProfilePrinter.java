package dev.stepline.cli;

import dev.stepline.producers.profile.JsonFiles;
import dev.stepline.producers.profile.MarkedStep;
import dev.stepline.producers.profile.TracePlan;
import dev.stepline.schemas.Text;
import dev.stepline.workflow.ProfileResult;
import dev.stepline.workflow.Stepline;
import java.io.PrintStream;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;

/** Prints what a profile did, and then its run. */
final class ProfilePrinter {
  private static final int MOST_PICKS = 40;
  private static final int LINE_CHARS = 1000;

  private final ProfileResult result;
  private final PrintStream out;

  ProfilePrinter(ProfileResult result, PrintStream out) {
    this.result = result;
    this.out = out;
  }

  void json() {
    out.println(JsonFiles.read(result.folder().resolve("profile.json")).toPrettyString());
  }

  void text() {
    Stepline.StoredRun run = result.run();
    List<String> notes = new ArrayList<>(result.notes());
    if (run != null) {
      ResultPrinter printer = new ResultPrinter(run.result(), out);
      printer.heading();
      printer.totals();
      printer.findings();
      printer.notices();
      notes.removeAll(run.result().notices());
    } else {
      out.println(Text.shorten("Profile " + result.name(), LINE_CHARS));
    }
    stages();
    plan();
    coverage();
    notes.forEach(note -> out.println(Text.shorten("Note: " + note, LINE_CHARS)));
    out.println();
    out.println("Stages' files: " + result.folder());
    if (run != null) {
      out.println("Report: " + run.report());
    }
  }

  private void stages() {
    TextTable table = new TextTable("stage", ">steps", ">wall s", "resumed");
    for (ProfileResult.Stage stage : result.stages()) {
      String wallS = String.format(Locale.ROOT, "%,.1f", stage.wallS());
      table.add(stage.name(), stage.steps(), wallS, stage.reused() ? "finished earlier" : "");
    }
    table.print(out);
    if (result.stages().stream().filter(stage -> stage.steps() != null).count() > 1) {
      Boolean same = result.sameOutputs();
      String outputs = Boolean.TRUE.equals(same) ? "and gave the same" : "but gave different";
      out.println(
          "The stages ran the same steps in the same shapes"
              + (same == null
                  ? "; the program tells no outputs."
                  : ", " + outputs + " output tokens."));
    }
  }

  private void plan() {
    TracePlan plan = result.plan();
    if (plan == null) {
      return;
    }
    TextTable table = new TextTable(">traced step", "kind", ">context", ">kernels", "why");
    for (TracePlan.Pick pick : plan.picks().stream().limit(MOST_PICKS).toList()) {
      MarkedStep step = pick.step();
      table.add(
          step.stepInRepeat(), step.kind(), step.contextTokens(), pick.kernels(), pick.reason());
    }
    table.print(out);
    int more = plan.picks().size() - MOST_PICKS;
    out.println(
        "Steps are counted from 0 in repeat "
            + plan.repeat()
            + (more > 0 ? "; profile.json has " + more + " more." : "."));
  }

  private void coverage() {
    ProfileResult.Coverage coverage = result.coverage();
    if (coverage != null) {
      out.printf(
          Locale.ROOT,
          "%s: %,d pairs of %,d traced and %,d timed kernels (%s).%s%n",
          coverage.isPoor() ? "POORLY ALIGNED" : "Aligned",
          coverage.aligned(),
          coverage.traced(),
          coverage.timed(),
          Text.percent(coverage.share()),
          coverage.share() < 1 ? " trace_alignment.json lists the rest." : "");
    }
  }
}
