package dev.stepline.connectors.report;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import dev.stepline.connectors.result.RunResult;
import dev.stepline.connectors.result.StepFigures;
import dev.stepline.connectors.result.StepsJson;
import dev.stepline.schemas.FindingJson;
import dev.stepline.schemas.JsonOut;
import dev.stepline.schemas.Shapes;
import dev.stepline.schemas.avro.Correction;
import dev.stepline.schemas.avro.Device;
import dev.stepline.schemas.avro.RunRecord;
import dev.stepline.schemas.avro.StepTimeline;
import dev.stepline.schemas.avro.StepWork;
import java.io.IOException;
import java.io.OutputStream;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import org.apache.commons.io.IOUtils;
import org.jspecify.annotations.Nullable;

/** Writes {@code report.html}: one file with its style, script and data inside. */
public final class Report {
  private static final int MOST_STEPS = 100_000;

  private Report() {}

  public static void write(RunResult result, OutputStream out) throws IOException {
    String page = resource("report.html").replace("/*STYLE*/", resource("report.css"));
    String script = resource("format.js") + resource("chart.js") + resource("report.js");
    String[] around = page.replace("/*SCRIPT*/", script).split("DATA_GOES_HERE", 2);
    out.write(around[0].getBytes(UTF_8));
    try (JsonOut json = JsonOut.forPage(out)) {
      json.object(() -> writeData(json, result));
    }
    out.write(around[1].getBytes(UTF_8));
  }

  private static void writeData(JsonOut json, RunResult result) {
    RunRecord run = result.run();
    StepsJson.writeOverview(json, result);
    json.field("name", run.getName())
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
                .toList())
        .field("step_count", result.steps().size());
    json.name("shares")
        .objects(
            result.timeShares(),
            share -> json.field("label", share.label()).field("ns", share.totalNs()));
    FindingJson.writeList(json.name("findings"), result.findings());
    // Rows, not objects, to keep a long run's page small. report.js names the columns.
    json.name("rows")
        .array(
            result.steps().subList(0, Math.min(MOST_STEPS, result.steps().size())),
            step -> json.value(row(step, run)));
  }

  private static List<@Nullable Object> row(StepTimeline step, RunRecord run) {
    Correction correction = step.getCorrection();
    return Arrays.asList(
        step.getRank(),
        step.getMark().getStep(),
        step.getMark().getRange(),
        Shapes.describe(step.getMark().getShape()),
        step.getMark().getProfiled(),
        StepFigures.ofWork(step, StepWork::getKernels),
        StepFigures.ofWork(step, StepWork::getBusyNs),
        step.getWallNs(),
        correction.getBaselineWallNs(),
        correction.getCorrectedWallNs(),
        correction.getMode(),
        correction.getSamples(),
        correction.getLowNs(),
        correction.getHighNs(),
        StepFigures.remarks(step, run));
  }

  private static String resource(String name) throws IOException {
    return IOUtils.toString(requireNonNull(Report.class.getResource(name), name), UTF_8);
  }
}
