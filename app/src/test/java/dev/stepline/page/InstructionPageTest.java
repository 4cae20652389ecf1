package dev.stepline.page;

import static org.assertj.core.api.Assertions.assertThat;

import com.microsoft.playwright.Page;
import dev.stepline.testing.Cli;
import dev.stepline.testing.TraceFile;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;

@Timeout(120)
class InstructionPageTest {
  @Test
  void theChosenKernelShowsItsInstructions(@TempDir Path folder) throws IOException {
    try (Chromium chromium = new Chromium()) {
      String name = "<img src=x onerror=alert(1)>";
      Path trace =
          new TraceFile()
              .range("vllm_step_0", 0, 1000)
              .kernel(name, 1, 10, 100)
              .kernel("untraced", 5, 200, 50)
              .writeTo(folder.resolve("trace.json"));
      Path kernel =
          Files.writeString(
              folder.resolve("kernel-1.trace"),
              "-kernel name = "
                  + name
                  + "\n-grid dim = (2,1,1)\n-block dim = (128,1,1)\n0 0 0 0 0010 ffffffff 1 R4 LDG.E 1 R2 4 1 0x1000 128\n0 0 0 0 0020 ffffffff 0 EXIT 0 0\n");
      Cli.run("run", trace, kernel, "--out", folder.resolve("run")).succeeded();

      Page page = chromium.open(folder.resolve("run/report.html").toUri().toString());
      assertThat(page.innerText("#instructions")).contains(name, "32.0 (4.0)", "10.0%");
      assertThat(page.locator("#kernel-instructions").count()).isZero();
      page.locator("#step-kernels a").first().click();
      assertThat(Chromium.settled(page).innerText("#kernel-instructions"))
          .contains("LDG\u00a050.0%", "128");
      chromium.endTest();
    }
  }
}
