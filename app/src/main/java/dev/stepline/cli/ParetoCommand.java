package dev.stepline.cli;

import static java.util.Objects.requireNonNull;

import dev.stepline.connectors.result.RecordJson;
import dev.stepline.connectors.result.RunResult;
import dev.stepline.schemas.FindingJson;
import dev.stepline.schemas.JsonOut;
import dev.stepline.schemas.Text;
import dev.stepline.schemas.avro.Percentiles;
import dev.stepline.schemas.avro.PhaseSummary;
import dev.stepline.workflow.Output;
import dev.stepline.workflow.Paretos;
import java.io.PrintStream;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.function.Function;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

@Command(
    name = "pareto",
    description =
        "Set load tests side by side: the Pareto front of latency and throughput, the best back end, and scaling with load.")
final class ParetoCommand extends Subcommand {
  @Parameters(
      arity = "1..*",
      paramLabel = "RUN",
      description = "Made by bench or analyze with --out.")
  private List<String> runs = new ArrayList<>();

  @Option(names = "--json", description = "Print JSON.")
  private boolean json;

  @Option(
      names = "--out",
      paramLabel = "OUT",
      description = "Store the comparison, with a report that draws the front.")
  private @Nullable String out;

  @Option(names = "--force", description = "Replace a run that is at OUT already.")
  private boolean force;

  @Mixin private S3Flags s3 = new S3Flags();

  @Override
  void run(Main main) {
    Paretos.Result result =
        new Paretos(s3.options(), new ProgressBars(main.err()))
            .compare(runs, out == null ? null : new Output(out, force));
    RunResult run = result.run();
    List<PhaseSummary> phases = requireNonNull(run.load()).getPhases();
    if (json) {
      try (JsonOut text = JsonOut.indented(main.out())) {
        text.object(
            () -> {
              RecordJson.write(
                  text.field("simulated", run.run().getSimulated()).name("phases"), phases);
              FindingJson.writeList(text.name("findings"), run.findings());
              RecordJson.write(text.name("not_checked"), run.seal().getNotChecked());
              text.field("report", result.report()).field("notices", run.notices());
            });
      }
    } else {
      phases.stream()
          .collect(
              Collectors.groupingBy(
                  PhaseSummary::getWorkload, LinkedHashMap::new, Collectors.toList()))
          .forEach((workload, group) -> print(main.out(), workload, group));
      new ResultPrinter(run, main.out()).findings();
      Stream.ofNullable(result.report())
          .forEach(report -> main.out().printf("%nReport: %s%n", report));
    }
    main.out().flush();
    new ResultPrinter(run, main.err()).notices();
  }

  private static void print(PrintStream out, String workload, List<PhaseSummary> phases) {
    out.println();
    out.println(Text.shorten("For " + workload, 300));
    TextTable table =
        new TextTable(
            "Run",
            "Label",
            "Phase",
            ">Requests",
            ">Failed",
            ">Latency p50 ms",
            ">p95",
            ">First token p50",
            ">Per token p50",
            ">Output tokens/s",
            ">$/M output",
            "Front");
    for (PhaseSummary phase : phases) {
      Boolean front = phase.getOnParetoFront();
      table.add(
          phase.getSource(),
          phase.getLabel(),
          phase.getPhase(),
          phase.getRequests(),
          phase.getFailed(),
          ms(phase.getLatency(), Percentiles::getP50Ns),
          ms(phase.getLatency(), Percentiles::getP95Ns),
          ms(phase.getFirstToken(), Percentiles::getP50Ns),
          ms(phase.getTimePerToken(), Percentiles::getP50Ns),
          DiagnosisPrinter.fixed(phase.getOutputTokensPerSecond(), 1, 1),
          DiagnosisPrinter.fixed(phase.getUsdPerMillionOutputTokens(), 1, 2),
          front == null ? null : front ? "yes" : "no");
    }
    table.print(out);
  }

  private static @Nullable String ms(
      @Nullable Percentiles times, Function<Percentiles, @Nullable Long> which) {
    return times == null ? null : DiagnosisPrinter.fixed(which.apply(times), 1e6, 1);
  }
}
