package dev.stepline.load;

import static dev.stepline.load.Bench.json;
import static dev.stepline.load.Bench.rows;
import static dev.stepline.load.Bench.run;
import static dev.stepline.load.Bench.values;
import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import dev.stepline.testing.Cli;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class AnalyzeTest {

  @TempDir Path folder;

  /** Each reply is one chunk, to keep the scenarios short. */
  private static ScriptedServer terse() throws IOException {
    return new ScriptedServer(exchange -> exchange.stream(0, 0, exchange.maxTokens()));
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      value = {
        "chatbot|50 10 256, 125 25 256, 250 50 256|first_token 1500.0, failures 1.0",
        "rag|30 4 512, 30 4 512, 20 2 512|first_token 5000.0, failures 1.0",
        "batch|200 1 128, 200 8 128, 200 32 128, 200 64 128|throughput 1000.0, failures 1.0",
        "code|100 8 50, 50 4 512|first_token 2000.0, failures 1.0, first_token 300.0"
      })
  void eachScenarioRunsItsPhasesAndJudgesItsSla(String name, String phases, String sla)
      throws Exception {
    try (var server = terse()) {
      Cli cli = run(server, "analyze --json --scenario " + name);
      JsonNode result = Cli.JSON.readTree(cli.out());

      assertThat(
              String.join(
                  ", ", rows(result.get("phases"), "requests", "concurrency", "max_tokens")))
          .isEqualTo(phases);
      assertThat(String.join(", ", rows(result.get("sla"), "measure", "limit"))).isEqualTo(sla);
      assertThat(values(result, "scenario", "failed", "passed"))
          .containsExactly(name, "0", String.valueOf(cli.status() == 0));
      assertThat(result.get("findings").isArray()).isTrue();
    }
  }

  @Test
  void contextsHaveTheirSizeAsTheServerCountsIt() throws Exception {
    try (var server = terse()) {
      JsonNode result = json(0, server, "analyze --scenario rag --phase 4k --sla ttft=1min");

      assertThat(result.get("prompt_tokens").asDouble() / 30).isBetween(4080.0, 4112.0);
      assertThat(values(result, "phases/0/warm_up_requests")).containsExactly("3");
    }
  }

  @Test
  void aUsersScenarioHasConversationsFilesAndLimitsOfItsOwn() throws Exception {
    Files.writeString(folder.resolve("asks.txt"), "why?\n");
    Path file =
        Files.writeString(
            folder.resolve("support.yaml"),
            "\uFEFF"
                + """
        Max-Tokens: 2
        warm_up: 0
        phases:
          - {name: talk, requests: 3, concurrency: 1, turns: 3, prompt_file: asks.txt}
          - name: burst
            requests: 4
            rate: 200
            max_tokens: 5
            sla:
              ttft_p50: 10 ms
        """
                    .replace("\n", "\r\n"));
    try (var server = new ScriptedServer(exchange -> exchange.stream(20, 0, 1))) {
      JsonNode result = json(1, server, "analyze", "--scenario", file);

      assertThat(values(result, "scenario", "output_tokens", "passed"))
          .containsExactly("support", "26", "false");
      assertThat(rows(result.get("sla"), "criterion", "met"))
          .containsExactly("first token p50 at most 10 ms false", "failures at most 1% true");
      assertThat(server.seen().get(2).body.findValuesAsText("content"))
          .hasSize(5)
          .startsWith("why?", " word word");
    }
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      value = {
        "''|a scenario takes 'name: value' lines",
        "name: x|it needs 'phases'",
        "phases: []|the number of phases must be",
        "'phases:\n  - {requests: 1\n'|line 3: not YAML",
        "'requests: 1\nrequests: 2'|line 2: not YAML: found duplicate key",
        "phases: [{requests: 1, concurency: 1}]|phase 1: a phase has no 'concurency'",
        "phases: [{requests: 1.5, concurrency: 1}]|phase 1: requests is '1.5', not a whole number",
        "phases: [{concurrency: 1}]|phase 1: it needs 'requests'",
        "phases: [{requests: 1}]|phase 1: a phase needs a concurrency or a rate",
        "sla: {failures: 0.01}|the SLA's failures is '0.01', not a percentage"
      })
  void aBadScenarioIsNamedWithItsFault(String text, String said) throws Exception {
    Path file = Files.writeString(folder.resolve("bad.yaml"), text);
    try (var server = terse()) {
      run(server, "analyze", "--scenario", file).refused(file + ": " + said);
    }
  }

  @Test
  void aSearchFindsTheMostThatTheServerAdmits() throws Exception {
    try (var server =
        new ScriptedServer(
            exchange -> {
              if (exchange.inFlight > 5) {
                exchange.refuse(429, "full");
              } else {
                exchange.stream(exchange.number < 3 ? 0 : 200, 0, 1);
              }
            })) {
      JsonNode result =
          json(
              0,
              server,
              "bench --search --concurrency 4 --requests 1 --max-tokens 1 --sla ttft=1min");

      assertThat(rows(result.get("phases"), "concurrency")).containsExactly("4", "8", "6", "5");
      assertThat(values(result, "search/highest_load", "search/found_limit", "passed"))
          .containsExactly("5.0", "true", "true");
    }
  }

  @Test
  void aSearchGoesAlongTheRate() throws Exception {
    // Below 0.2 a second a trial is one request, which is sent at once.
    try (var server =
        new ScriptedServer(
            exchange -> {
              if (exchange.number == 2 || exchange.number == 4) {
                exchange.refuse(429, "full");
              } else {
                exchange.stream(0, 0, 1);
              }
            })) {
      JsonNode result =
          json(
              0,
              server,
              "bench --search --rate 0.04 --requests 1 --max-tokens 1 --warm-up 0 --sla ttft=1min");
      assertThat(rows(result.get("phases"), "name", "failed"))
          .containsExactly(
              "rate 0.04 0",
              "rate 0.08 0",
              "rate 0.16 1",
              "rate 0.12 0",
              "rate 0.14 1",
              "rate 0.13 0");
      assertThat(values(result, "search/highest_load", "search/found_limit", "passed"))
          .containsExactly("0.13", "true", "true");
    }
  }

  @Test
  void aSearchSaysWhenItFoundNoLimitOrNoPass() throws Exception {
    try (var server = new ScriptedServer(exchange -> exchange.stream(5, 0, 1))) {
      String search = "bench --search-max 2 --requests 1 --max-tokens 1 --sla ";

      assertThat(run(server, search + "ttft=1min").succeeded().out())
          .contains("is concurrency 2", "nothing higher was tried");
      assertThat(run(server, search + "ttft=1ms").out())
          .contains("FAIL: no load that was tried met the SLA");
    }
  }
}
