package dev.stepline.workflow;

import dev.stepline.connectors.Cleanup;
import dev.stepline.connectors.folder.RunFolder;
import dev.stepline.connectors.report.Report;
import dev.stepline.connectors.result.Reading;
import dev.stepline.connectors.result.RunResult;
import dev.stepline.connectors.simulation.SimDurations;
import dev.stepline.connectors.simulation.Simulation;
import dev.stepline.connectors.storage.S3Options;
import dev.stepline.connectors.storage.Storage;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.Progress;
import dev.stepline.schemas.avro.TimelineRecord;
import dev.stepline.schemas.avro.WorkloadRecord;
import java.io.BufferedOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.function.Consumer;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * Shows another program's simulated kernel durations beside a run's measured ones. Stepline itself
 * simulates no hardware: they come from a {@code sim_durations.json} in the run's folder.
 */
public final class Simulations {
  private final S3Options s3;
  private final Progress progress;

  /** The simulation is null when there is none, or when a notice says why it is not shown. */
  public record Result(RunResult run, @Nullable Simulation simulation) {}

  public Simulations(S3Options s3, Progress progress) {
    this.s3 = s3;
    this.progress = progress;
  }

  public Result read(Inputs inputs) {
    return read(
        inputs,
        observer -> new InputLoader(s3, progress).load(inputs, Reading.observedBy(observer)));
  }

  /** For a caller that reads the run itself, and gives each record of it to the observer. */
  public Result read(Inputs inputs, Function<Consumer<TimelineRecord>, RunResult> reader) {
    String location = inputs.locations().get(0);
    SimDurations durations = null;
    boolean stored = false;
    boolean whole = inputs.locations().size() == 1 && inputs.options().stage() == null;
    if (whole
        && !WorkloadInput.isLoneOnS3(location)
        && (Storage.isS3(location) || Files.isDirectory(Path.of(location)))) {
      try (Storage folder = Storage.at(location, s3)) {
        durations = SimDurations.at(folder);
        stored = durations != null && folder.exists(RunFolder.TIMELINE);
      }
    }
    if (durations == null) {
      return new Result(reader.apply(record -> {}), null);
    }
    Simulation simulation = new Simulation(durations);
    RunResult run = reader.apply(simulation);
    WorkloadRecord workload = run.run().getWorkload();
    if (!stored && workload != null && workload.getRenumbered()) {
      return new Result(run.withNotice(WorkloadInput.RENUMBERED), null);
    }
    simulation.finish(run.run());
    String doubt = simulation.doubt();
    return new Result(doubt == null ? run : run.withNotice(doubt), simulation);
  }

  /** Writes a stored run's report again, with the simulation as it is now, and says where. */
  public String writeReport(String location) {
    try (Cleanup cleanup = new Cleanup()) {
      Storage folder = cleanup.open(() -> Storage.at(location, s3));
      if (!folder.exists(RunFolder.TIMELINE)) {
        throw new BadInputException(
            location
                + ": it has no "
                + RunFolder.TIMELINE
                + "; make a run of it with stepline run, which writes the report");
      }
      RunResult result = RunFolder.read(folder);
      // The page would only mention a simulation that does not fit.
      Simulation.at(folder);
      Path report = cleanup.temporaryFolder("stepline-report-").resolve(RunFolder.REPORT);
      try (OutputStream out = new BufferedOutputStream(Files.newOutputStream(report))) {
        Report.write(result, folder, out);
      } catch (IOException | UncheckedIOException e) {
        throw BadInputException.of(report, e);
      }
      folder.put(List.of(report));
      return folder.locationOf(RunFolder.REPORT);
    }
  }
}
