package dev.stepline.page;

import static org.assertj.core.api.Assertions.assertThat;

import com.microsoft.playwright.Page;
import dev.stepline.connectors.storage.S3Options;
import dev.stepline.connectors.storage.Storage;
import dev.stepline.connectors.web.Api;
import dev.stepline.contract.CascadeRun;
import dev.stepline.testing.Cli;
import dev.stepline.testing.Servers;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;

/** A simulator's durations on the page, served and as report.html. */
@Timeout(120)
class SimulationPageTest {
  @TempDir Path folder;

  @Test
  void simulatedTimesAreLabelledAndFollowTheOpenStep() throws Exception {
    Path run = folder.resolve("runs/tiny");
    Cli.run(
            "run",
            CascadeRun.writeWhole(folder.resolve("whole")),
            "--out",
            run,
            "--bootstrap",
            Servers.kafka())
        .succeeded();
    Storage root = Storage.at(run.getParent().toString(), S3Options.DEFAULTS);
    try (Chromium chromium = new Chromium();
        ServedRuns served = new ServedRuns(new Api(root, List::of), null)) {
      assertThat(chromium.open(served.url() + "#run=tiny").isVisible("#simulation")).isFalse();

      Path simulation = CascadeRun.writeSimulation(run);
      Cli.run("report", run).succeeded();
      for (String address :
          List.of(served.url() + "#run=tiny&", run.resolve("report.html").toUri() + "#")) {
        Page page = chromium.open(address + "step=5");
        assertThat(page.innerText("#simulation"))
            .contains("SIMULATED", "for SM90_<i>H100</i>. They are not measurements.")
            .containsPattern("Step 5\\s+1 of 16\\s+2.5%\\s+0.010\\s+0.020\\s+2.00")
            .containsPattern("qkv_gemm\\(\\)\\s+1 of 32\\s+3.1%\\s+0.020\\s+0.010\\s+0.50");
        page.click("#step-previous");
        assertThat(Chromium.settled(page).innerText("#simulation"))
            .containsPattern("Step 4\\s+2 of 16");
      }

      Files.writeString(simulation, "[");
      Page page = chromium.open(served.url() + "#run=tiny");
      assertThat(page.innerText("#simulation"))
          .contains("Not shown: sim_durations.json", "cut off");
      assertThat(page.isVisible("#step-kernels")).isTrue();
      chromium.endTest();
    }
  }
}
