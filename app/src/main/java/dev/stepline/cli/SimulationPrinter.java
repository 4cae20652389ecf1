package dev.stepline.cli;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import dev.stepline.connectors.result.RunResult;
import dev.stepline.connectors.result.StepsJson;
import dev.stepline.connectors.simulation.SimDurations;
import dev.stepline.connectors.simulation.Simulation;
import dev.stepline.connectors.simulation.SimulationJson;
import dev.stepline.schemas.JsonOut;
import dev.stepline.schemas.Text;
import java.io.PrintStream;
import java.util.Locale;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** Shows another program's simulated kernel times beside the measured ones, as text and JSON. */
final class SimulationPrinter {
  private SimulationPrinter() {}

  /** Such as {@code 170/178}. */
  static @Nullable String covered(Simulation.@Nullable Coverage coverage) {
    return coverage == null
        ? null
        : Text.number(coverage.coveredKernels()) + "/" + Text.number(coverage.kernels());
  }

  static void summary(Simulation simulation, PrintStream out) {
    SimDurations durations = simulation.durations();
    out.println();
    out.println(
        "Simulated times are from another program's "
            + SimDurations.FILE
            + (durations.gpuConfig() == null ? "" : ", for " + durations.gpuConfig())
            + ". They are not measurements.");
    if (simulation.kernelsByLabel().isEmpty()) {
      out.println(
          "It has "
              + Text.count(durations.records(), "record")
              + ", and none names a kernel of a step.");
      return;
    }
    TextTable table =
        new TextTable(
            "Kind",
            ">Kernels covered",
            ">Of kernel time",
            ">Measured ms",
            ">Simulated ms",
            ">Simulated/measured");
    simulation
        .byKind()
        .forEach(
            (kind, sum) -> {
              long coveredNs = requireNonNullElse(sum.coveredNs(), 0L);
              table.add(
                  kind,
                  covered(sum),
                  sum.kernelNs() > 0 ? Text.percent((double) coveredNs / sum.kernelNs()) : null,
                  TextTable.ms(sum.coveredNs()),
                  TextTable.ms(sum.simulatedNs()),
                  coveredNs > 0
                      ? String.format(
                          Locale.ROOT,
                          "%.2f",
                          (double) requireNonNull(sum.simulatedNs()) / coveredNs)
                      : null);
            });
    table.print(out);
    out.println(
        "Both times are of the covered kernels. The simulator's labels: "
            + simulation.kernelsByLabel().entrySet().stream()
                .map(label -> Text.number(label.getValue()) + " " + label.getKey())
                .collect(Collectors.joining(", "))
            + ".");
  }

  /** These additions, and {@code simulation} on the run and on each step if there is one. */
  static StepsJson.Additions after(
      StepsJson.Additions others, RunResult result, @Nullable Simulation simulation) {
    if (simulation == null) {
      return others;
    }
    return new StepsJson.Additions() {
      @Override
      public void toOverview(JsonOut json) {
        others.toOverview(json);
        json.name("simulation").object(() -> SimulationJson.writeOverview(json, simulation));
      }

      @Override
      public void toStep(JsonOut json, int index) {
        others.toStep(json, index);
        Simulation.Coverage coverage = simulation.of(result.steps().get(index));
        if (coverage == null) {
          json.field("simulation", null);
        } else {
          json.name("simulation").object(() -> SimulationJson.writeCoverage(json, coverage));
        }
      }
    };
  }
}
