package dev.stepline.cli;

import dev.stepline.analysis.sweep.CaseCost;
import dev.stepline.analysis.sweep.CaseJson;
import dev.stepline.analysis.sweep.CaseResult;
import dev.stepline.analysis.sweep.CaseResult.Status;
import dev.stepline.analysis.sweep.SweepCase;
import dev.stepline.schemas.JsonOut;
import dev.stepline.schemas.Text;
import dev.stepline.workflow.Sweeps;
import java.io.PrintStream;
import java.nio.file.Path;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.function.Consumer;
import java.util.stream.Collectors;

/** A sweep's cases and what became of them, as text or JSON. */
final class SweepPrinter {
  private final PrintStream out;
  private final boolean json;

  SweepPrinter(PrintStream out, boolean json) {
    this.out = out;
    this.json = json;
  }

  void plan(List<SweepCase> cases) {
    if (json) {
      object(
          fields ->
              fields.name("cases").objects(cases, each -> CaseJson.writeFields(fields, each)));
      return;
    }
    out.println(Text.count(cases.size(), "case"));
    TextTable table =
        new TextTable("operator", "back end", "type", "shape", "tuning", ">MFLOP", ">MB");
    for (SweepCase each : cases) {
      CaseCost cost = each.cost();
      table.add(
          each.operation().key(),
          each.backend().key(),
          each.type().key(),
          each.shape().text(),
          each.tuningText(),
          cost == null ? null : millions(cost.flops()),
          cost == null ? null : millions(cost.bytes()));
    }
    table.print(out);
  }

  private static String millions(double count) {
    return String.format(Locale.ROOT, "%,.3f", count / 1e6);
  }

  void results(Sweeps.Result sweep, Path folder) {
    List<CaseResult> results = sweep.results();
    if (json) {
      object(
          fields ->
              fields
                  .field("folder", folder.toString())
                  .field("device", sweep.machine().label())
                  .field("kept", sweep.kept())
                  .name("cases")
                  .objects(results, each -> CaseJson.writeFields(fields, each)));
      return;
    }
    long measured = results.stream().filter(each -> each.status() == Status.MEASURED).count();
    out.printf(
        "%s of %s measured on %s%s, in %s%n",
        Text.number(measured),
        Text.count(results.size(), "case"),
        Text.shorten(sweep.machine().label(), 100),
        sweep.kept() == 0 ? "" : ", " + Text.number(sweep.kept()) + " of them earlier",
        folder);
    printReasons(results);
  }

  /** Cases with one reason make one row, which names the first of them. */
  private void printReasons(List<CaseResult> results) {
    Map<String, List<CaseResult>> byReason =
        results.stream()
            .filter(each -> each.reason() != null)
            .collect(
                Collectors.groupingBy(
                    each -> each.status() + " " + each.reason(),
                    LinkedHashMap::new,
                    Collectors.toList()));
    TextTable table = new TextTable("outcome", ">cases", "the first", "reason");
    byReason
        .values()
        .forEach(
            same ->
                table.add(
                    words(same.get(0).status()),
                    (long) same.size(),
                    same.get(0).sweepCase().id(),
                    same.get(0).reason()));
    if (!byReason.isEmpty()) {
      table.print(out);
    }
  }

  void launch(CaseResult result) {
    CaseResult.Machine machine = result.machine();
    if (json) {
      object(fields -> CaseJson.writeFields(fields, result));
    } else if (result.status() == Status.MEASURED && machine != null) {
      out.printf(
          "Launched %s %s on %s%n",
          result.sweepCase().id(),
          Text.count(result.wallNs().size(), "time"),
          Text.shorten(machine.label(), 100));
    } else {
      printReasons(List.of(result));
    }
  }

  private static String words(Status status) {
    return status.name().toLowerCase(Locale.ROOT).replace('_', ' ');
  }

  private void object(Consumer<JsonOut> writeFields) {
    try (JsonOut fields = JsonOut.indented(out)) {
      fields.object(() -> writeFields.accept(fields));
    }
  }
}
