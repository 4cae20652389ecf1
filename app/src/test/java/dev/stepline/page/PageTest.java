package dev.stepline.page;

import static dev.stepline.page.Chromium.settled;
import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import com.microsoft.playwright.Page;
import com.microsoft.playwright.Route;
import com.microsoft.playwright.options.BoundingBox;
import com.microsoft.playwright.options.ColorScheme;
import dev.stepline.connectors.folder.RunFolder;
import dev.stepline.connectors.report.Report;
import dev.stepline.connectors.storage.S3Options;
import dev.stepline.connectors.storage.Storage;
import dev.stepline.connectors.web.Api;
import dev.stepline.schemas.avro.Finding;
import dev.stepline.schemas.avro.FindingState;
import dev.stepline.testing.Cli;
import dev.stepline.testing.Servers;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Base64;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** The page in Chromium, served and as report.html. */
@Timeout(120)
class PageTest {
  private static final long STALL = 4321;
  private static final MadeUpRun RUN =
      new MadeUpRun("run", 9000, 2)
          .stalling(step -> step == STALL)
          .capturing(step -> step / 4 == 1100 || step == 200, 10);

  /** Takes the place of Perfetto's page: it answers PING, and keeps the trace that it is sent. */
  private static final String PERFETTO_STAND_IN =
      """
      <script>onmessage = ({ data, source }) => data === "PING" ? source.postMessage("PONG", "*")
        : window.trace = btoa(String.fromCharCode(...new Uint8Array(data.perfetto.buffer)))</script>""";

  @TempDir static Path folder;
  private static Storage root;
  private static ServedRuns served;
  private static Chromium chromium;
  private static volatile List<Finding> heard = List.of();

  enum Source {
    SERVED,
    OFFLINE;

    String url(String run) {
      return (this == SERVED ? served.url() : folder.resolve(run).resolve(RunFolder.REPORT).toUri())
          + "#run="
          + run;
    }
  }

  @BeforeAll
  static void start() throws IOException {
    root = Storage.at(folder.toString(), S3Options.DEFAULTS);
    RUN.with(RUN.finding("old", 10, 20).setState(FindingState.CLOSED))
        .with(RUN.finding("muted", 30, 40).setSilenced(true))
        .with(RUN.finding("slow", 4300, 4500))
        .storeIn(root);
    served = new ServedRuns(new Api(root, () -> heard), null);
  }

  /** Here, so that each test skips without it. */
  @BeforeEach
  void launch() {
    chromium = chromium == null ? new Chromium() : chromium;
  }

  @AfterEach
  void noScriptFailed() {
    if (chromium != null) {
      chromium.endTest();
    }
  }

  @AfterAll
  static void stop() {
    served.close();
    if (chromium != null) {
      chromium.close();
    }
  }

  @ParameterizedTest
  @EnumSource
  void aFindingLeadsToItsStepsAndKernelAndEveryViewHasALink(Source source) {
    Page page = chromium.open(source.url("run"));
    assertThat(page.innerText("header")).contains(MadeUpRun.HOSTILE, "SIMULATED");
    assertThat(page.innerText(".finding"))
        .contains(
            "Slower kernel",
            "likely cause",
            "1.5 s lost",
            "4300 to 4500",
            "15:00:42",
            "UTC+01:00",
            "Advice on slow",
            MadeUpRun.HOSTILE);
    assertThat(page.locator(".finding.subdued").allInnerTexts())
        .hasSize(2)
        .anyMatch(text -> text.contains("silenced"));
    assertThat(page.textContent("#findings"))
        .contains("kv-pressure, because the engine gave no metrics");
    assertThat(page.innerText("#chart-readout")).contains("900 ms (step 4321, rank 1)");
    String whole = page.innerText("#range");

    page.click(".finding h3 a");
    assertThat(settled(page).innerText("#range")).contains("15:00:3").isNotEqualTo(whole);
    assertThat(page.innerText(".finding.chosen"))
        .containsSubsequence("Captured", "4400", "4403", "Reference", "3.25 ms");
    page.click(".finding.chosen a:text('4402')");
    long correctedUs = Math.round((RUN.periodNs(4402, 0) - MadeUpRun.OVERHEAD_NS) / 1e3);
    assertThat(settled(page).innerText("#step-ranks"))
        .contains("2." + "%03d".formatted(correctedUs - 2000), "matched, n=12");

    Page pasted = chromium.open(page.url());
    assertThat(pasted.innerText("#step-title")).isEqualTo("Step 4402");
    assertThat(pasted.innerText("#range")).isEqualTo(page.innerText("#range"));
    assertThat(pasted.innerText("#step-kernels tr.chosen")).contains(MadeUpRun.HOSTILE);
    assertThat(pasted.locator("img").count()).isZero();

    page.goBack();
    page.goBack();
    assertThat(settled(page).innerText("#range")).isEqualTo(whole);
    page.goForward();
    assertThat(settled(page).locator(".finding.chosen").count()).isEqualTo(1);
    assertThat(chromium.requests())
        .allMatch(url -> url.startsWith(source.url("run").split("#")[0]));
  }

  @ParameterizedTest
  @EnumSource
  void theKeyboardAloneReachesAStallAClockTimeAndAKernel(Source source) {
    Page page = chromium.open(source.url("run"));
    press(page, "#chart", "ArrowRight");
    assertThat(page.innerText("#chart-readout"))
        .contains("step 4321", "rank 1 throttled: power cap");
    press(page, "#chart", "+", "Enter");
    assertThat(page.innerText("#step"))
        .contains("Step 4321", "900.000", "No kernels were captured");
    assertThat(page.evaluate("document.activeElement.id")).isEqualTo("step-title");

    page.fill("#go-to", "15:00:20");
    press(page, "#go-to", "Enter");
    assertThat(page.innerText("#range")).isEqualTo("2026-01-01 15:00:05 to 15:00:35 UTC+01:00");
    page.selectOption("#zone", "utc");
    page.selectOption("#kind", "mixed");
    assertThat(settled(page).innerText("#range")).isEqualTo("2026-01-01 14:00:05 to 14:00:35 UTC");
    assertThat(page.innerText("#page")).isEqualTo("1 to 20 of 600");
    page.fill("#go-to", "9:30");
    press(page, "#go-to", "Enter");
    assertThat(page.innerText("#toast")).contains("goes from 2026-01-01 14:00:00 to 14:01:29 UTC");

    page.fill("#go-to", "4400");
    press(page, "#go-to", "Enter");
    press(page, "#timeline", "]", "ArrowRight", "ArrowRight", "Enter");
    assertThat(page.innerText("#timeline-readout"))
        .contains("gemm", "Measured", "stream 7", "100 µs");
    assertThat(page.innerText("#step")).contains("Step 4401");
    assertThat(page.innerText("#step-kernels tr.chosen"))
        .containsSubsequence("gemm", "18", "1.800");
  }

  static void press(Page page, String control, String... keys) {
    page.focus(control);
    for (String key : keys) {
      page.keyboard().press(key);
      settled(page);
    }
  }

  @Test
  void aStallIsDrawnInBothColourSchemesAndDraggingZooms() {
    Page page = chromium.open(Source.OFFLINE.url("run"));
    String redPixels =
        """
        () => {
          const canvas = document.getElementById("chart");
          const [red, green, blue] = getComputedStyle(canvas).getPropertyValue("--critical").match(/\\w\\w/g).map((hex) => parseInt(hex, 16));
          const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, 120);
          return data.filter((value, at) => at % 4 === 0 && value === red && data[at + 1] === green && data[at + 2] === blue).length;
        }""";
    String background = "getComputedStyle(document.body).backgroundColor";
    Object light = page.evaluate(background);
    assertThat((Integer) page.evaluate(redPixels)).isPositive();
    page.emulateMedia(new Page.EmulateMediaOptions().setColorScheme(ColorScheme.DARK));
    page.waitForFunction(redPixels);
    assertThat(page.evaluate(background)).isNotEqualTo(light);

    BoundingBox chart = page.locator("#chart").boundingBox();
    page.mouse().move(chart.x + 100, chart.y + 100);
    page.mouse().down();
    page.mouse().move(chart.x + 300, chart.y + 100);
    page.mouse().up();
    assertThat(settled(page).url()).contains("from=2026-01-01T14:00:0");
    assertThat((Integer) page.evaluate(redPixels)).isZero();
    page.setViewportSize(380, 800);
    assertThat(settled(page).evaluate("document.documentElement.scrollWidth <= innerWidth"))
        .isEqualTo(true);
  }

  @Test
  void aReportGivesTheSameAnswersAsTheApi() {
    String answers =
        """
        async () => JSON.stringify([
          await source.chart("run", { buckets: 97 }),
          await source.chart("run", { buckets: 50, first_step: 4000, last_step: 4444, rank: 1, kind: "decode" }),
          await source.steps("run", { order: "slowest", offset: 5, limit: 30 }),
          await source.steps("run", { only: "captured", offset: 1, limit: 5 }),
          await source.step("run", 4401),
        ], (key, value) => /^(left_out|unreadable)_/.test(key) ? undefined
          // In milliseconds, since a double rounds Unix nanoseconds.
          : value > 1e18 ? Math.round(value / 1e6) : value, 1)""";
    assertThat(chromium.open(Source.OFFLINE.url("run")).evaluate(answers))
        .isEqualTo(chromium.open(Source.SERVED.url("run")).evaluate(answers));
  }

  @ParameterizedTest
  @EnumSource
  void aStepOpensInPerfettoOnAClickAndCanBeSaved(Source source) throws Exception {
    Page page = chromium.open(source.url("run") + "&step=4401");
    page.context()
        .route(
            "https://ui.perfetto.dev/**",
            route ->
                route.fulfill(
                    new Route.FulfillOptions()
                        .setContentType("text/html")
                        .setBody(PERFETTO_STAND_IN)));
    Page perfetto = page.waitForPopup(() -> page.click("#step-perfetto"));
    byte[] sent =
        Base64.getDecoder().decode((String) perfetto.waitForFunction("window.trace").jsonValue());
    assertThat(Files.readAllBytes(page.waitForDownload(() -> page.click("#step-download")).path()))
        .isEqualTo(sent);
    assertThat(fromFirst(ServedRuns.slicesIn(sent)))
        .hasSize(44)
        .isEqualTo(fromFirst(served.slices("/run/perfetto?first_step=4401&last_step=4401")));
  }

  /** Each slice's name, thread and length, and its start on its own thread's first. */
  static List<String> fromFirst(List<JsonNode> slices) {
    Map<Integer, Double> firstUs = new HashMap<>();
    return slices.stream()
        .map(
            slice -> {
              double startUs = slice.get("ts").asDouble();
              long offsetNs =
                  Math.round(
                      1000
                          * (startUs
                              - firstUs.computeIfAbsent(slice.get("pid").asInt(), pid -> startUs)));
              return List.of(
                      slice.get("name"),
                      slice.get("cat"),
                      slice.get("tid"),
                      slice.path("args"),
                      slice.get("dur").asDouble(),
                      offsetNs)
                  .toString();
            })
        .toList();
  }

  @Test
  void aLiveRunGrowsByItselfAndShowsFindingsThatAreNotStored() {
    MadeUpRun live = new MadeUpRun("live", 3000, 1);
    heard = List.of(live.finding("early", 500, 600).build());
    Page page = chromium.newTab();
    page.clock().install();
    page.navigate(served.url());
    page.click("#runs tr:has-text('live') a");
    assertThat(settled(page).innerText("#run"))
        .contains("Nothing of this run is stored yet", "Summary of early");

    live.storeSegmentsIn(root, 1000, 0, 1);
    heard = List.of(live.finding("late", 2100, 2200).build());
    page.clock().fastForward(5000);
    page.waitForSelector("#page:text('of 2,000')");
    page.click(".finding:has-text('Summary of late') h3 a");
    assertThat(settled(page).innerText("#chart-notes")).contains("not stored yet");
  }

  @Test
  void signingInKeepsTheLinkAndPutsTheTokenNowhere() throws IOException {
    String token = "a-token-for-this-test";
    try (ServedRuns guarded = new ServedRuns(new Api(root, List::of), token)) {
      Page page = chromium.open(guarded.url() + "#run=run&finding=slow");
      assertThat(page.textContent("main")).doesNotContain("Summary of");
      page.fill("#token", "not-the-token-of-this-test");
      page.keyboard().press("Enter");
      page.waitForSelector("#toast:text('not this service')");
      page.fill("#token", token);
      page.keyboard().press("Enter");
      page.waitForSelector(".finding.chosen");
      page.reload();
      assertThat(settled(page).innerText(".finding.chosen")).contains("Summary of slow");
      assertThat(chromium.requests()).noneMatch(url -> url.contains(token));
      assertThat(page.context().cookies())
          .singleElement()
          .satisfies(cookie -> assertThat(cookie.value).doesNotContain(token));
      page.click("#sign-out");
      page.waitForSelector("#token");
      assertThat(page.context().cookies()).isEmpty();
    }
  }

  @Test
  void aReportSaysWhatItLeavesOutAndKeepsTheStall() throws IOException {
    MadeUpRun large =
        new MadeUpRun("large", 3000, 1)
            .stalling(step -> step == 2500)
            .capturing(step -> step >= 1000, 10);
    Storage stored = large.with(large.finding("slow", 2900, 2950)).storeIn(root);
    try (OutputStream out =
        Files.newOutputStream(folder.resolve("large").resolve(RunFolder.REPORT))) {
      Report.write(RunFolder.read(stored), stored, 1000, out);
    }
    Page page = chromium.open(Source.OFFLINE.url("large"));
    assertThat(page.innerText("#notices"))
        .contains("an outline of the run's 3,000 steps", "of 2,000 captured steps");
    assertThat(page.innerText("#chart-readout")).contains("900 ms");
    assertThat(page.innerText("#step")).contains("Step 2500", "gemm");
    page.click(".finding h3 a");
    assertThat(settled(page).innerText("#step")).contains("Step 2900", "gemm");
  }

  @Test
  void filesWithNoClockOrNoStepsAreShown() throws IOException {
    Path table =
        Files.writeString(
            folder.resolve("steps.csv"),
            IntStream.range(0, 300)
                .mapToObj(row -> 10 * row + "," + (row == 77 ? 50_000_000 : 5_000_000))
                .collect(Collectors.joining("\n", "step,wall_ns\n", "")));

    Cli.run("run", table, "--out", folder.resolve("table"), "--bootstrap", Servers.kafka())
        .succeeded();
    new MadeUpRun("trace", 0, 1).storeIn(root);
    for (Source source : Source.values()) {
      Function<String, Page> open =
          run ->
              chromium.open(
                  source == Source.SERVED ? source.url(run) : source.url(run).split("#")[0]);
      Page page = open.apply("table");
      assertThat(page.innerText("#period")).contains("steps 0 to 2990", "no clock", "50 ms");
      page.click("#step-table a");
      settled(page).click("#step-next");
      assertThat(settled(page).innerText("#step-title")).isEqualTo("Step 780");
      assertThat(open.apply("trace").innerText("#run"))
          .contains("No steps", "1 kernel, 1 unattributed", MadeUpRun.HOSTILE);
    }
  }
}
