package dev.stepline.page;

import static dev.stepline.page.Chromium.settled;
import static dev.stepline.page.PageTest.fromFirst;
import static dev.stepline.page.PageTest.press;
import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import com.microsoft.playwright.Page;
import com.microsoft.playwright.options.BoundingBox;
import dev.stepline.connectors.folder.RunFolder;
import dev.stepline.connectors.storage.S3Options;
import dev.stepline.connectors.storage.Storage;
import dev.stepline.connectors.web.Api;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Layers in the API, in traces for Perfetto and on the page, served and as report.html. */
@Timeout(120)
class LayerPageTest {
  /**
   * Steps 100 to 139 have four layers, but 101 has none and 102 has two passes of two. Kernels
   * start every 100 µs and last 20, or 80 in a mixed step. From step 130, layer 2's last 30.
   */
  private static final MadeUpRun RUN =
      new MadeUpRun("run", 200, 2)
          .capturing(step -> step >= 100 && step < 140, 10)
          .layered(step -> step == 101 ? 0 : step == 102 ? 2 : 4)
          .lasting(
              (step, kernel) ->
                  step % 10 == 9 ? 80 : step >= 130 && (kernel == 5 || kernel == 6) ? 30 : 20);

  /** Layer 0 runs 10 µs into layer 1, and layer 2 runs beside most of layer 3. */
  private static final MadeUpRun OVERLAPPING =
      new MadeUpRun("overlapping", 3, 1)
          .capturing(step -> step == 1, 10)
          .layered(step -> 4)
          .lasting((step, kernel) -> kernel == 2 ? 110 : kernel == 6 ? 250 : 100);

  @TempDir static Path folder;
  private static Storage root;
  private static ServedRuns served;
  private static Chromium chromium;

  @BeforeAll
  static void start() throws IOException {
    root = Storage.at(folder.toString(), S3Options.DEFAULTS);
    RUN.storeIn(root);
    OVERLAPPING.storeIn(root);
    new MadeUpRun("long", 2400, 1)
        .capturing(step -> true, 10)
        .layered(step -> 2)
        .lasting((step, kernel) -> step == 1200 && kernel == 3 ? 100 : 10)
        .storeIn(root);
    served = new ServedRuns(new Api(root, List::of), null);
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

  private static Page open(boolean isServed, String run, String view) {
    chromium = chromium == null ? new Chromium() : chromium;
    Object address =
        isServed ? served.url() : folder.resolve(run).resolve(RunFolder.REPORT).toUri();
    return chromium.open(address + "#run=" + run + view);
  }

  @Test
  void theApiListsOneRanksLayersAndCountsWhatItLeavesOut() throws Exception {
    JsonNode all = served.settled("/run/layers?limit=3");
    assertThat(List.of("rank", "captured", "total", "other_counts"))
        .map(field -> all.get(field).asInt())
        .containsExactly(0, 40, 38, 1);
    assertThat(all.get("steps").findValuesAsText("step")).containsExactly("100", "120", "139");
    assertThat(all.at("/layouts/0/1").asText()).isEqualTo(MadeUpRun.HOSTILE);

    JsonNode slow = served.settled("/run/layers?rank=1&kind=decode&first_step=129").at("/steps/0");
    assertThat(slow.get("rank").asInt()).isEqualTo(1);
    assertThat(slow.get("kernel_ns")).hasToString("[40000,40000,60000,40000]");
    assertThat(slow.get("wall_ns")).hasToString("[120000,120000,130000,120000]");

    JsonNode twice = served.settled("/run/layers?first_step=102&last_step=102").at("/steps/0");
    assertThat(twice.get("passes").asInt()).isEqualTo(2);
    assertThat(twice.get("kernel_ns")).hasToString("[80000,80000]");
    assertThat(served.get("/run/steps/102").at("/ranks/0/layers/index")).hasToString("[0,1,0,1]");
    assertThat(served.get("/run/steps/101").at("/ranks/0/layers").isNull()).isTrue();
    assertThat(served.answer(400, "/run/layers?limit=1").get("error").asText()).contains("from 2");
  }

  @Test
  void withLittleMemoryAnOutlineHasTheLayersOfSomeSteps() throws Exception {
    try (ServedRuns small =
        new ServedRuns(new Api(root, List::of, 500_000, Duration.ofMinutes(1)), null)) {
      JsonNode outline = small.settled("/long/layers");
      assertThat(outline.get("exact").asBoolean()).isFalse();
      assertThat(outline.get("captured").isNull()).isTrue();
      assertThat(outline.get("steps").findValuesAsText("step")).hasSize(75).endsWith("2368");
    }
  }

  @Test
  void layersThatOverlapByALittleShareALaneInMeasuredAndCorrectedTime() throws Exception {
    List<JsonNode> slices = served.slices("/overlapping/perfetto");
    List<JsonNode> steps =
        slices.stream().filter(slice -> slice.get("name").asText().equals("step 1")).toList();
    assertThat(steps).hasSize(2);
    for (JsonNode step : steps) {
      List<JsonNode> layers =
          slices.stream()
              .filter(slice -> slice.get("cat").asText().equals("layer"))
              .filter(slice -> slice.get("pid").equals(step.get("pid")))
              .toList();
      double endUs = step.get("ts").asDouble() + step.get("dur").asDouble();
      int besideSteps = step.get("tid").asInt() + 1;
      assertThat(layers.get(2).get("name").asText()).isEqualTo("layer 2: MoE");
      assertThat(layers)
          .map(layer -> Math.round(endUs - layer.get("ts").asDouble()))
          .containsExactly(900L, 700L, 500L, 300L);
      assertThat(layers).map(layer -> layer.get("dur").asInt()).containsExactly(200, 200, 350, 200);
      assertThat(layers.get(0).at("/args/wall_ns").asInt()).isEqualTo(210_000);
      assertThat(layers)
          .map(layer -> layer.get("tid").asInt() == besideSteps)
          .containsExactly(true, true, true, false);
    }
  }

  @Test
  void aReportGivesTheSameLayersAndTraceAsTheApi() throws Exception {
    String answers =
        """
        async () => JSON.stringify([
          await source.layers("run", { limit: 7 }),
          await source.layers("run", { limit: 99, rank: 1, kind: "mixed", last_step: 130 }),
          await source.layers("run", { limit: 99, first_step: 101, last_step: 103 }),
          await source.layers("run", { limit: 99, to_ns: 1767276000500000000 }),
          await source.step("run", 102),
        ], (key, value) => /^(left_out|unreadable)_/.test(key) ? undefined
          : value > 1e18 ? Math.round(value / 1e6) : value, 1)""";
    assertThat(open(false, "run", "").evaluate(answers))
        .isEqualTo(open(true, "run", "").evaluate(answers));
    Page page = open(false, "overlapping", "");
    byte[] saved =
        Files.readAllBytes(page.waitForDownload(() -> page.click("#step-download")).path());
    assertThat(fromFirst(ServedRuns.slicesIn(saved)))
        .isEqualTo(fromFirst(served.slices("/overlapping/perfetto?first_step=1&last_step=1")));
  }

  @ParameterizedTest
  @ValueSource(booleans = {true, false})
  void theMapTellsWhichLayerGotSlowerAndLeadsToIt(boolean isServed) {
    Page page = open(isServed, "run", "&rank=1");
    assertThat(page.innerText("#layers"))
        .contains(
            "4 layers · 38 captured steps · rank 1",
            "Furthest above its median: layer 2: MoE · step 130",
            "+50% on 40 µs, the median of 34 decode steps",
            "1 captured step with no layers",
            "1 step with another number of layers",
            MadeUpRun.HOSTILE);
    assertThat(page.locator("img").count()).isZero();

    press(page, "#layer-map", "ArrowRight", "ArrowRight");
    assertThat(page.innerText("#layer-tip"))
        .contains("layer 2: MoE · step 131", "60 µs in kernels");
    press(page, "#layer-map", "Enter");
    assertThat(page.url()).endsWith("step=131&layer=2");
    press(page, "#timeline", "ArrowRight", "ArrowRight", "ArrowRight");
    assertThat(page.innerText("#timeline-readout"))
        .contains("layer 2: MoE", "Measured", "130 µs from", "60 µs in kernels");
    press(
        page,
        "#timeline",
        "ArrowDown",
        "ArrowDown",
        "ArrowDown",
        "ArrowDown",
        "ArrowRight",
        "Enter");
    assertThat(page.innerText("#timeline-readout")).contains("layer 1", "Corrected");
    assertThat(page.url()).contains("window=", "layer=1");

    page.selectOption("#layer_scale", "absolute");
    page.selectOption("#layer_time", "wall");
    assertThat(chromium.open(settled(page).url()).innerText("#layer-readout"))
        .contains("Longest: layer 0: MoE · step 109", "180 µs of wall", "+0%", "4 mixed steps");
  }

  @Test
  void manyStepsAreMergedAndDraggingZoomsToSingleOnes() {
    Page page = open(false, "long", "");
    assertThat(page.innerText("#layer-notes"))
        .contains("2,000 of 2,400 steps", "Each column is the mean of up to", "several passes");
    assertThat(page.innerText("#layer-readout"))
        .contains("layer 1", "slowest in step 1200", "+225%");
    page.locator("#layer-map").scrollIntoViewIfNeeded();
    BoundingBox map = page.locator("#layer-map").boundingBox();
    page.mouse().move(map.x + 400, map.y + 15);
    assertThat(page.innerText("#layer-tip")).contains("layer 0: MoE · steps ");
    page.mouse().down();
    page.mouse().move(map.x + 420, map.y + 15);
    page.mouse().up();
    assertThat(settled(page).innerText("#layer-notes")).doesNotContain("Each column", "evenly");
    page.setViewportSize(380, 800);
    assertThat(settled(page).evaluate("document.documentElement.scrollWidth <= innerWidth"))
        .isEqualTo(true);
  }

  @Test
  void itSaysWhyThereIsNoMapOrNoMedian() {
    assertThat(open(true, "run", "&last_step=50").innerText("#layers"))
        .contains("No map", "none were captured");
    assertThat(open(true, "run", "&first_step=101&last_step=101").innerText("#layers"))
        .contains("No map", "no layers were found beyond doubt");
    assertThat(open(true, "overlapping", "").innerText("#layer-readout"))
        .contains("Longest: layer 2", "no median, with 1 decode step");
  }
}
