package dev.stepline.page;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import com.microsoft.playwright.Page;
import dev.stepline.load.ScriptedServer;
import dev.stepline.testing.Cli;
import dev.stepline.testing.Servers;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;

/** Stored load tests side by side: the command, and the front on the page. */
@Timeout(120)
class LoadPageTest {
  private static final String HOSTILE = "<img src=x onerror=alert(1)>";

  @TempDir static Path folder;

  /** One server trades latency for throughput, and the other is slower under both loads. */
  @BeforeAll
  static void bench() throws IOException {
    Path scenario =
        Files.writeString(
            folder.resolve("sweep.yaml"),
            """
        max_tokens: 5
        warm_up: 0
        phases:
          - {name: one, requests: 1, concurrency: 1}
          - {name: eight, requests: 8, concurrency: 8}
        """);
    for (String name : List.of("quick", "slow")) {
      try (var server =
          new ScriptedServer(
              exchange ->
                  exchange.stream(
                      name.equals("slow") ? 900 : exchange.number < 1 ? 200 : 500, 1, 1))) {
        Cli.run(
                "analyze",
                "--scenario",
                scenario,
                "--model",
                "m",
                "--base-url",
                server.url(),
                "--label",
                name.equals("slow") ? HOSTILE : name,
                "--extra-body",
                name.equals("slow") ? "{\"stream_options\": null}" : "{}",
                "--sla",
                "ttft=30s",
                "--bootstrap",
                Servers.kafka(),
                "--out",
                folder.resolve(name))
            .succeeded();
      }
    }
  }

  @Test
  void paretoNamesTheFrontAndTheBetterBackEnd() {
    JsonNode result =
        Cli.run(
                "pareto",
                folder.resolve("quick"),
                folder.resolve("slow"),
                folder.resolve("quick"),
                "--json")
            .json();
    assertThat(result.get("phases").findValuesAsText("on_pareto_front"))
        .containsExactly("true", "true", "false", "false");
    assertThat(result.get("findings").findValuesAsText("rule"))
        .containsExactly("backends", "pareto-front", "load-scaling", "load-scaling");
    assertThat(result.at("/findings/0/summary").asText())
        .contains("quick at concurrency 1;", "quick at concurrency 8");
    assertThat(result.get("notices").toString())
        .contains("slow has estimated token counts")
        .doesNotContain("quick has");
    Cli.run("pareto", folder.resolve("quick"), "--out", folder.resolve("quick"), "--force")
        .refused("one of the tests");
  }

  @Test
  void thePageDrawsTheFrontAndKeepsLabelsAsText() {
    assertThat(
            Cli.run(
                    "pareto",
                    folder.resolve("quick"),
                    folder.resolve("slow"),
                    "--out",
                    folder.resolve("both"))
                .succeeded()
                .out())
        .containsPattern("quick +eight .* yes")
        .contains("report.html");
    try (Chromium chromium = new Chromium()) {
      Page both = chromium.open(folder.resolve("both/report.html").toUri().toString());
      assertThat(
              List.of(
                  both.locator("circle.on-front").count(),
                  both.locator("circle.beaten").count(),
                  both.locator("img").count()))
          .containsExactly(2, 2, 0);
      assertThat(both.locator("#load").innerText()).contains(HOSTILE, "Median latency");
      Page one = chromium.open(folder.resolve("quick/report.html").toUri().toString());
      assertThat(one.locator("#load").innerText())
          .contains("first token p95 at most 30000 ms", "eight");
      assertThat(one.locator("#period").isHidden()).isTrue();
      chromium.endTest();
    }
  }
}
