package dev.stepline.cli;

import static java.util.Objects.requireNonNull;

import dev.stepline.analysis.load.Distribution;
import dev.stepline.analysis.load.LoadFigures;
import dev.stepline.analysis.load.PhaseFigures;
import dev.stepline.analysis.load.Sla;
import dev.stepline.schemas.Text;
import dev.stepline.schemas.avro.LoadPhase;
import dev.stepline.schemas.avro.LoadTest;
import java.io.PrintStream;
import java.util.Locale;
import org.jspecify.annotations.Nullable;

/** Prints a load test's figures: one phase in full, or several side by side. */
final class LoadPrinter {

  private static final int LINE_CHARS = 400;

  private final LoadFigures figures;
  private final PrintStream out;

  LoadPrinter(LoadFigures figures, PrintStream out) {
    this.figures = figures;
    this.out = out;
  }

  void print() {
    LoadTest test = figures.test();
    PhaseFigures all = figures.all();
    line(
        (test.getScenario() == null ? "" : test.getScenario() + ": ")
            + test.getLabel()
            + (all.load() == null ? "" : ", " + all.name())
            + ": "
            + Text.count(all.requests(), "request")
            + ", "
            + Text.number(all.failed())
            + " failed"
            + (all.requests() == 0 ? "" : ", in " + Text.duration(all.wallNs()))
            + (test.getInterrupted() ? " (stopped early)" : ""));
    if (figures.phases().size() > 1) {
      phaseRates();
      phaseTimes();
    } else if (all.succeeded() > 0) {
      times(all);
      rates(all);
    }
    failures();
    verdicts();
  }

  private void times(PhaseFigures phase) {
    TextTable table = new TextTable("ms", ">Mean", ">p50", ">p95", ">p99", ">Most", ">Count");
    addTimes(table, "Latency", phase.latency());
    addTimes(table, "First token", phase.firstToken());
    addTimes(table, "Time per token" + estimated(phase), phase.timePerToken());
    addTimes(table, "Gap between chunks", phase.chunkGap());
    if (requireNonNull(phase.load()).getRatePerSecond() != null) {
      addTimes(table, "Wait in the client", phase.clientWait());
    }
    table.print(out);
  }

  private static void addTimes(TextTable table, String name, @Nullable Distribution times) {
    if (times != null) {
      table.add(
          name,
          decimal(times.meanNs() / 1e6),
          ms(times, 50),
          ms(times, 95),
          ms(times, 99),
          ms(times, 100),
          times.count());
    }
  }

  private void rates(PhaseFigures phase) {
    out.println();
    String tokens = estimated(phase);
    fact(
        "Tokens",
        Text.number(phase.promptTokens())
            + " prompt, "
            + Text.number(phase.outputTokens())
            + " output"
            + tokens);
    fact(
        "Throughput",
        decimal(phase.outputTokensPerSecond())
            + " output tokens/s"
            + tokens
            + ", "
            + decimal(phase.requestsPerSecond())
            + " requests/s");
    Double rate = requireNonNull(phase.load()).getRatePerSecond();
    if (rate != null) {
      fact(
          "Rate", decimal(rate) + " requests/s asked, " + decimal(phase.sentPerSecond()) + " sent");
    }
    PhaseFigures.Good good = phase.good();
    if (good != null) {
      fact(
          "Goodput",
          decimal(phase.goodTokensPerSecond())
              + " output tokens/s, "
              + decimal(phase.goodRequestsPerSecond())
              + " requests/s: "
              + Text.number(good.requests())
              + " of "
              + Text.number(phase.requests())
              + " within the SLA");
    }
    PhaseFigures.Split split = phase.split();
    fact(
        "Prefill",
        decimal(split.prefillTokensPerSecond())
            + " tokens/s a request, "
            + share(split.prefillShare())
            + " of its time, with the network and the server's queue");
    fact("Decode", decimal(split.decodeTokensPerSecond()) + " tokens/s a request");
    Double cost = phase.usdPerMillionOutputTokens(figures.test().getPrices());
    if (cost != null) {
      fact("Cost", "$" + decimal(cost) + " a million output tokens");
    }
  }

  private void phaseRates() {
    TextTable table =
        new TextTable(
            "Phase",
            ">Concurrency",
            ">Asked/s",
            ">Sent/s",
            ">Requests",
            ">Failed",
            ">Requests/s",
            ">Good/s",
            ">Output tokens/s" + estimated(figures.all()),
            ">$/M output",
            "SLA");
    for (PhaseFigures phase : figures.phases()) {
      LoadPhase load = requireNonNull(phase.load());
      table.add(
          phase.name(),
          load.getConcurrency(),
          decimal(load.getRatePerSecond()),
          load.getRatePerSecond() == null ? null : decimal(phase.sentPerSecond()),
          phase.requests(),
          phase.failed(),
          decimal(phase.requestsPerSecond()),
          decimal(phase.goodRequestsPerSecond()),
          decimal(phase.outputTokensPerSecond()),
          decimal(phase.usdPerMillionOutputTokens(figures.test().getPrices())),
          figures.test().getSearch() ? outcomeOf(phase) : null);
    }
    table.print(out);
  }

  private String outcomeOf(PhaseFigures trial) {
    return figures.passes(trial) ? "met" : LoadFigures.isWhole(trial) ? "missed" : "stopped";
  }

  private void phaseTimes() {
    TextTable table =
        new TextTable(
            "Phase (ms)",
            ">First token p50",
            ">p95",
            ">p99",
            ">Per token p50",
            ">p95",
            ">Latency p50",
            ">p95",
            ">p99",
            ">Prefill");
    for (PhaseFigures phase : figures.phases()) {
      table.add(
          phase.name(),
          ms(phase.firstToken(), 50),
          ms(phase.firstToken(), 95),
          ms(phase.firstToken(), 99),
          ms(phase.timePerToken(), 50),
          ms(phase.timePerToken(), 95),
          ms(phase.latency(), 50),
          ms(phase.latency(), 95),
          ms(phase.latency(), 99),
          share(phase.split().prefillShare()));
    }
    if (figures.all().succeeded() > 0) {
      table.print(out);
    }
  }

  private void failures() {
    TextTable table = new TextTable(">Failed", "Cause", "The first of them");
    figures
        .all()
        .failures()
        .forEach(
            each ->
                table.add(
                    each.count(),
                    each.cause().name().toLowerCase(Locale.ROOT).replace('_', ' '),
                    each.example()));
    if (figures.all().failed() > 0) {
      table.print(out);
    }
  }

  private void verdicts() {
    Boolean passed = figures.passed();
    if (passed == null) {
      return;
    }
    TextTable table = new TextTable("SLA", ">Measured", "Phase", ">Requests", "Verdict");
    for (Sla.Verdict verdict : figures.verdicts()) {
      table.add(
          Sla.describe(verdict.criterion()),
          verdict.measured() == null
              ? null
              : decimal(verdict.measured()) + Sla.unitOf(verdict.criterion()),
          figures.phases().size() > 1 ? verdict.phase() : null,
          verdict.samples(),
          verdict.met() ? "met" : verdict.measured() == null ? "not measured" : "missed");
    }
    table.print(out);
    out.println();
    line(
        (passed ? "PASS" : "FAIL")
            + (figures.test().getInterrupted() ? " (stopped early)" : "")
            + (figures.test().getSearch() ? ": " + searchOutcome() : ""));
  }

  private String searchOutcome() {
    PhaseFigures best = figures.highestPassing();
    if (best == null) {
      return "no load that was tried met the SLA";
    }
    return "the highest load that met the SLA is "
        + best.name()
        + ", with "
        + decimal(best.outputTokensPerSecond())
        + " output tokens/s"
        + (figures.foundLimit() ? "" : "; nothing higher was tried");
  }

  private void fact(String name, String text) {
    out.printf("%-10s  %s%n", name, text);
  }

  private void line(String text) {
    out.println(Text.shorten(text, LINE_CHARS));
  }

  private static String estimated(PhaseFigures phase) {
    return phase.estimated() > 0 ? " (estimated)" : "";
  }

  private static String ms(@Nullable Distribution times, double percent) {
    Long ns = times == null ? null : times.shownNs(percent);
    return decimal(ns == null ? null : ns / 1e6);
  }

  private static String share(@Nullable Double share) {
    return share == null ? "-" : Text.percent(share);
  }

  private static String decimal(@Nullable Double value) {
    if (value == null) {
      return "-";
    }
    return String.format(
        Locale.ROOT, value >= 100 ? "%,.1f" : value >= 1 || value == 0 ? "%.2f" : "%.3f", value);
  }
}
