package dev.stepline.yardstick;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.stepline.analysis.sweep.CaseJson;
import dev.stepline.analysis.sweep.CaseResult;
import dev.stepline.analysis.sweep.CaseResult.Machine;
import dev.stepline.analysis.sweep.CaseResult.Status;
import dev.stepline.analysis.sweep.CaseResult.Timing;
import dev.stepline.analysis.yardstick.CaseIds;
import dev.stepline.schemas.JsonOut;
import dev.stepline.testing.Cli;
import dev.stepline.testing.TraceFile;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;

/** A sweep's folder as a GPU would leave it, with times that the test chooses. */
public final class MadeUpSweep {
  private final Path folder;
  private final Machine machine;
  private boolean flushed = true;

  public MadeUpSweep(Path folder, String gpu) throws IOException {
    this.folder = folder;
    this.machine = new Machine("cuda", gpu, Map.of("torch", "simulated"));
    Files.createDirectories(folder.resolve("cases"));
    Files.createDirectories(folder.resolve("traces"));
  }

  public Path folder() {
    return folder;
  }

  MadeUpSweep warm() {
    flushed = false;
    return this;
  }

  /** One kernel in each iteration, after a flush that is not the case's. */
  public MadeUpSweep add(String id, String kernel, long... timesUs) throws IOException {
    TraceFile trace = new TraceFile();
    long atUs = 1000;
    for (long timeUs : timesUs) {
      trace
          .kernel("flush", atUs, atUs + 5, 400)
          .range("stepline_iteration", atUs + 500, timeUs + 100)
          .kernel(kernel, atUs + 510, atUs + 520, timeUs);
      atUs += timeUs + 1000;
    }
    return add(id, trace);
  }

  MadeUpSweep add(String id, TraceFile trace) throws IOException {
    String result = write(id, Status.MEASURED, null);
    Files.writeString(
        folder.resolve("traces").resolve(id + ".trace.json"),
        "{\"steplineCase\": " + result + ", " + trace.text().substring(1));
    return this;
  }

  MadeUpSweep skip(String id, String reason) throws IOException {
    write(id, Status.OUT_OF_MEMORY, reason);
    return this;
  }

  public Path storeIn(Path yardstick) {
    Cli.run("operators", "extract", folder, "--store", yardstick).succeeded();
    return yardstick;
  }

  private String write(String id, Status status, String reason) throws IOException {
    CaseResult result =
        new CaseResult(
            CaseIds.parse(id), status, reason, new Timing(3, 1, flushed), machine, null, List.of());
    assertThat(result.sweepCase().id()).isEqualTo(id);
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    try (JsonOut json = JsonOut.compact(bytes)) {
      json.object(() -> CaseJson.writeFields(json, result));
    }
    Files.write(folder.resolve("cases").resolve(id + ".json"), bytes.toByteArray());
    return bytes.toString(UTF_8);
  }
}
