package dev.stepline.cli;

import static java.util.Objects.requireNonNullElse;

import dev.stepline.analysis.load.LoadFigures;
import dev.stepline.analysis.settings.RuleSettings;
import dev.stepline.connectors.Cleanup;
import dev.stepline.connectors.result.RunResult;
import dev.stepline.producers.load.LoadTarget;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.avro.LoadPrices;
import dev.stepline.workflow.LoadJob;
import dev.stepline.workflow.LoadPlan;
import dev.stepline.workflow.LoadResult;
import dev.stepline.workflow.LoadTester;
import dev.stepline.workflow.Output;
import dev.stepline.workflow.SlaText;
import dev.stepline.workflow.WatchOptions;
import java.io.PrintStream;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

/** What bench and analyze have in common: the SLA, the search, and what becomes of the results. */
final class LoadFlags {

  private static final double USUAL_SEARCH_MOST = 1024;

  @Option(
      names = "--sla",
      paramLabel = "NAME=LIMIT",
      split = ",",
      description =
          "Such as ttft-p95=500ms,tpot-p99=50ms,latency=10s,failures=1%%,throughput=1000. Exit 1 if it is missed.")
  private List<String> sla = new ArrayList<>();

  @Option(
      names = "--search",
      description = "Find the highest concurrency, or rate, that meets the SLA.")
  private boolean search;

  @Option(
      names = "--search-max",
      paramLabel = "N",
      description = "The highest to try. Default: 1024.")
  private @Nullable Double searchMost;

  @Option(names = "--diagnose", description = "Add findings.")
  private boolean diagnose;

  @Option(names = "--price-prompt", paramLabel = "USD", description = "Of a million prompt tokens.")
  private @Nullable Double promptPrice;

  @Option(names = "--price-output", paramLabel = "USD", description = "Of a million output tokens.")
  private @Nullable Double outputPrice;

  @Option(
      names = "--price-hour",
      paramLabel = "USD",
      description = "Of the whole server for an hour.")
  private @Nullable Double hourPrice;

  @Option(names = "--json", description = "Print JSON.")
  private boolean json;

  @Option(
      names = "--out",
      paramLabel = "OUT",
      description =
          "Store the run, with its requests, findings and report, in a folder or s3://bucket/prefix.")
  private @Nullable String out;

  @Option(names = "--force", description = "Replace a run that is at OUT already.")
  private boolean force;

  @Option(
      names = "--record",
      paramLabel = "OUT",
      description = "With --out: also save the run's events there, for replay.")
  private @Nullable String recording;

  @Mixin private DiagnosisFlags diagnosis = new DiagnosisFlags();
  @Mixin private RuleFlags rules = new RuleFlags();
  @Mixin private KafkaFlags kafka = new KafkaFlags();
  @Mixin private S3Flags s3 = new S3Flags();

  private volatile @Nullable LoadResult latest;
  private boolean restIsPrinted;

  void runAndPrint(Main main, ServerFlags server, LoadPlan loads, boolean alwaysDiagnosed) {
    LoadJob job = job(main, server, loads, alwaysDiagnosed);
    LoadTester tester =
        new LoadTester(kafka.access(), s3.options(), new ProgressBars(main.err()), main::note);
    LoadFigures figures;
    // The test may have taken an hour: its figures are printed even if storing fails or is cut off.
    try (Cleanup atExit = new Cleanup();
        StopSignals signals = new StopSignals(tester::stop)) {
      atExit.onClose(() -> printRestOnce(main));
      try {
        LoadResult result =
            tester.run(
                job,
                measured -> {
                  latest = measured;
                  if (!json) {
                    new LoadPrinter(measured.figures(), main.out()).print();
                    main.out().flush();
                  }
                  // Ctrl-C also ends the wait for the server's run, and keeps the rest.
                  if (job.watch().join() == null) {
                    signals.close();
                  }
                });
        latest = result;
        figures = result.figures();
      } finally {
        printRestOnce(main);
      }
    }
    main.gate(requireNonNullElse(figures.passed(), figures.all().succeeded() > 0));
    if (figures.test().getInterrupted()) {
      main.stoppedEarly();
    }
  }

  private LoadJob job(Main main, ServerFlags server, LoadPlan loads, boolean alwaysDiagnosed) {
    if (out == null && recording != null) {
      throw new BadInputException("--record goes with --out");
    }
    LoadPlan plan = loads.withSla(sla.stream().map(SlaText::parse).toList());
    RuleSettings settings = rules.settings();
    LoadTarget target = server.target(main.variables());
    WatchOptions watch = diagnosis.options(target.model(), main.variables());
    return new LoadJob(
        target,
        search || searchMost != null
            ? plan.searchingUpTo(requireNonNullElse(searchMost, USUAL_SEARCH_MOST))
            : plan,
        server.options(),
        new LoadPrices(promptPrice, outputPrice, hourPrice),
        alwaysDiagnosed || diagnose || watch.isWanted() || !settings.equals(RuleSettings.DEFAULTS)
            ? settings
            : null,
        out == null ? null : new Output(out, force, recording),
        watch);
  }

  private synchronized void printRestOnce(Main main) {
    LoadResult result = latest;
    if (result == null || restIsPrinted) {
      return;
    }
    restIsPrinted = true;
    RunResult run = result.run();
    if (json) {
      LoadJson.write(result, main.out());
    } else if (run != null) {
      Stream.ofNullable(run.run().getServer())
          .forEach(server -> new DiagnosisPrinter(server, main.out()).print());
      new ResultPrinter(run, main.out()).findings();
    }
    main.out().flush();
    if (!result.notices().isEmpty()) {
      main.err().println();
    }
    result.notices().forEach(main::note);
    PrintStream to = json ? main.err() : main.out();
    if (result.report() != null) {
      to.printf("%nReport: %s%n", result.report());
    } else if (kafka.isGiven() && result.runId() != null) {
      to.printf("%nPublished as %s%n", result.runId());
    }
  }
}
