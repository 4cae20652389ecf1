package dev.stepline.connectors.simulation;

import dev.stepline.connectors.storage.Storage;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.JsonOut;

/** A simulation beside the measurements, for {@code steps --json} and for the page. */
public final class SimulationJson {
  private static final int MOST_NAMES = 200;
  private static final int MOST_STEPS = 100_000;

  private SimulationJson() {}

  /** The figures of the whole run. */
  public static void writeOverview(JsonOut json, Simulation simulation) {
    Simulation.Coverage all = new Simulation.Coverage();
    simulation.byKind().values().forEach(all::add);
    json.field("source", SimDurations.FILE)
        .field("gpu_config", simulation.durations().gpuConfig())
        .field("records", simulation.durations().records());
    writeCoverage(json, all);
    json.name("labels").object(() -> simulation.kernelsByLabel().forEach(json::field));
    json.name("kinds")
        .objects(
            simulation.byKind().entrySet(),
            kind -> writeCoverage(json.field("kind", kind.getKey()), kind.getValue()));
    json.name("top_kernels")
        .objects(
            simulation.longestCovered(MOST_NAMES),
            name -> writeCoverage(json.field("name", name.getKey()), name.getValue()));
  }

  public static void writeCoverage(JsonOut json, Simulation.Coverage coverage) {
    json.field("kernels", coverage.kernels())
        .field("kernel_ns", coverage.kernelNs())
        .field("covered_kernels", coverage.coveredKernels())
        .field("covered_kernel_ns", coverage.coveredNs())
        .field("simulated_kernel_ns", coverage.simulatedNs());
  }

  /**
   * The field {@code simulation} of a stored run: null when it has none. One that cannot be used
   * gives only an {@code error}, since the rest of the page does not need it.
   */
  public static void writeForPage(JsonOut json, Storage folder) {
    Simulation simulation;
    try {
      simulation = Simulation.at(folder);
    } catch (BadInputException e) {
      String why =
          String.valueOf(e.getMessage())
              .replace(folder.locationOf(SimDurations.FILE), SimDurations.FILE);
      json.name("simulation").object(() -> json.field("error", why));
      return;
    }
    if (simulation == null) {
      json.field("simulation", null);
    } else {
      json.name("simulation").object(() -> writePage(json, simulation));
    }
  }

  private static void writePage(JsonOut json, Simulation simulation) {
    writeOverview(json, simulation);
    json.field("notice", simulation.doubt()).field("rank", simulation.rank());
    json.name("steps")
        .objects(
            simulation.byStep().entrySet().stream().limit(MOST_STEPS).toList(),
            step -> writeCoverage(json.field("step", step.getKey()), step.getValue()));
  }
}
