package dev.stepline.page;

import static org.assertj.core.api.Assertions.assertThat;

import com.microsoft.playwright.Page;
import dev.stepline.testing.Cli;
import dev.stepline.testing.Servers;
import dev.stepline.yardstick.MadeUpModel;
import dev.stepline.yardstick.MadeUpSweep;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class YardstickPageTest {
  private static final String HOSTILE = "</script><img src=x onerror=alert(1)>";

  @Test
  void theReportAndTheOperatorsPageShowTheFiguresWithNamesAsText(@TempDir Path folder)
      throws Exception {
    try (Chromium browser = new Chromium()) {
      MadeUpSweep sweep =
          MadeUpModel.sweep(folder).add("gemm-torch-bf16-m64-n1536-k1024", HOSTILE, 20, 21);
      Path store = folder.resolve("yardstick");
      Cli.run("operators", "extract", sweep.folder(), "--store", store, "--out", folder)
          .succeeded();
      Path trace =
          MadeUpModel.trace(folder, MadeUpModel.GPU, MadeUpModel.decoding(13), MadeUpModel.LAYER);
      Cli.run(
              "run",
              trace,
              "--config",
              MadeUpModel.config(folder),
              "--yardstick",
              store,
              "--out",
              folder.resolve("run"),
              "--bootstrap",
              Servers.kafka())
          .succeeded();

      byte[] written = Files.readAllBytes(folder.resolve("run/report.html"));
      Cli.run("report", folder.resolve("run"), "--config", folder, "--yardstick", store)
          .succeeded();
      assertThat(folder.resolve("run/report.html")).hasBinaryContent(written);

      Page report = browser.open(folder.resolve("run/report.html").toUri().toString());
      Page operators = browser.newTab();
      operators.navigate(folder.resolve("operators.html").toUri().toString());

      assertThat(report.locator("#yardstick tbody tr").nth(1).innerText())
          .contains("32.0", "1.80×", "qkv_proj", "the same kernel");
      assertThat(report.locator("#yardstick").textContent())
          .contains("takes 1.3 times what it takes alone", "only in another type");
      assertThat(operators.locator("figcaption").allInnerTexts())
          .containsExactly(
              "Roofline: the fastest result of each shape", "gemm · bf16 · n=1536 k=1024");
      assertThat(operators.locator(".plots circle").count()).isEqualTo(3);
      assertThat(operators.locator("main").textContent()).contains(HOSTILE, "1.40×");
      browser.endTest();
    }
  }
}
