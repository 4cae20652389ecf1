package dev.stepline.load;

import static dev.stepline.load.Bench.json;
import static dev.stepline.load.Bench.ms;
import static dev.stepline.load.Bench.rows;
import static dev.stepline.load.Bench.run;
import static dev.stepline.load.Bench.values;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import dev.stepline.testing.Cli;
import java.util.concurrent.CountDownLatch;
import org.junit.jupiter.api.Test;

/**
 * Known delays over real sockets. The bounds leave room for a busy machine, and still exclude the
 * mistake that each test is about; ReplyTest and LoadFiguresTest have the exact figures.
 */
class BenchFiguresTest {

  @Test
  void fourTokensEvery40MsAreTenMsATokenAndTheRoleIsNoToken() throws Exception {
    try (var server = new ScriptedServer(exchange -> exchange.stream(200, 40, 4))) {
      JsonNode result =
          json(
              0,
              server,
              "bench --concurrency 3 --requests 6 --max-tokens 64 --warm-up 1 --sla latency=30s");

      assertThat(
              values(
                  result,
                  "requests",
                  "failed",
                  "output_tokens",
                  "tokens_estimated",
                  "good_requests",
                  "chunk_gap/count",
                  "passed"))
          .containsExactly("6", "0", "384", "false", "6", "90", "true");
      assertThat(result.get("prompt_tokens").asInt())
          .isEqualTo(server.seen().stream().skip(1).mapToInt(Exchange::promptTokens).sum());
      assertThat(ms(result, "/first_token/p50_ns")).isBetween(200.0, 600.0);
      assertThat(ms(result, "/time_per_token/p50_ns")).isBetween(6.0, 14.0);
      assertThat(ms(result, "/chunk_gap/p50_ns")).isBetween(30.0, 50.0);
      assertThat(ms(result, "/latency/p50_ns")).isBetween(800.0, 1400.0);
      // Two rounds of 800 ms.
      assertThat(result.get("output_tokens_per_second").asDouble()).isBetween(130.0, 240.0);
      assertThat(server.seen().stream().mapToInt(exchange -> exchange.inFlight).max()).hasValue(3);
      assertThat(server.connections()).isEqualTo(3);
    }
  }

  @Test
  void theClientsOwnQueueShowsInTheLatencyAndInTheRateSent() throws Exception {
    try (var server = new ScriptedServer(exchange -> exchange.stream(500, 0, 1))) {
      JsonNode result =
          json(
              0,
              server,
              "bench --rate 10 --arrivals even --concurrency 1 --requests 4 --max-tokens 1 --warm-up 0");

      assertThat(ms(result, "/latency/max_ns")).isGreaterThanOrEqualTo(4 * 500 - 300);
      assertThat(ms(result, "/client_wait/max_ns")).isGreaterThanOrEqualTo(3 * 500 - 300);
      assertThat(result.get("asked_per_second").asDouble()).isEqualTo(10);
      assertThat(result.get("sent_per_second").asDouble()).isBetween(1.0, 2.0);
      assertThat(result.get("notices").toString()).contains("concurrency limit of 1");
    }
  }

  @Test
  void arrivalsGoOnWhileNothingIsAnswered() throws Exception {
    CountDownLatch all = new CountDownLatch(12);
    try (var server =
        new ScriptedServer(
            exchange -> {
              all.countDown();
              all.await();
              exchange.stream(0, 0, 1);
            })) {
      String out =
          run(server, "bench --rate 100 --requests 12 --max-tokens 2 --warm-up 0 --timeout 20s")
              .succeeded()
              .out();

      assertThat(out)
          .contains("12 requests, 0 failed", "100.0 requests/s asked", "Wait in the client");
    }
  }

  @Test
  void reasoningThatComesAByteAtATimeIsTheFirstToken() throws Exception {
    try (var server =
        new ScriptedServer(
            exchange -> {
              for (byte next :
                  "data: {\"choices\":[{\"delta\":{\"reasoning_content\":\"\u00e9\"}}]}\r\n\r\n"
                      .getBytes(UTF_8)) {
                exchange.bytes(new byte[] {next});
              }
              exchange.waitUntil(600);
              exchange.text("so");
              exchange.finish(2);
            })) {
      JsonNode result = json(0, server, "bench --requests 1 --max-tokens 2 --warm-up 0");

      assertThat(values(result, "output_tokens", "chunk_gap/count")).containsExactly("2", "1");
      assertThat(ms(result, "/latency/p50_ns") - ms(result, "/first_token/p50_ns"))
          .isGreaterThan(200);
    }
  }

  private static void failInTurn(Exchange exchange) throws Exception {
    switch (exchange.number) {
      case 2, 3 -> exchange.refuse(429, "slow down");
      case 4 -> exchange.refuse(503, "loading");
      case 5 -> exchange.refuse(400, "too long");
      case 6 -> exchange.whole(200, "<html>Sign in</html>");
      case 7 -> exchange.hangUp();
      case 8 -> exchange.waitUntil(60_000);
      case 9, 10, 11 -> {
        exchange.text("so");
        if (exchange.number == 9) {
          exchange.event("{\"error\":{\"message\":\"out of memory\"}}");
          exchange.done();
        } else if (exchange.number == 10) {
          exchange.endBody();
        } else {
          exchange.hangUp();
        }
      }
      default -> exchange.stream(100, 0, 1);
    }
  }

  @Test
  void everyFailureHasItsCauseAndNoneIsAFastRequest() throws Exception {
    try (var server = new ScriptedServer(BenchFiguresTest::failInTurn)) {
      JsonNode result =
          json(
              1,
              server,
              "bench --requests 13 --max-tokens 5 --warm-up 0 --timeout 2s --sla latency=1min");

      assertThat(rows(result.get("failures"), "cause", "count"))
          .containsExactly(
              "connection 1",
              "timeout 1",
              "rate_limited 2",
              "refused 1",
              "server_error 1",
              "stream_error 1",
              "cut 2",
              "bad_reply 1");
      assertThat(result.get("failures").toString())
          .contains("HTTP 429: slow down", "out of memory");
      assertThat(values(result, "requests", "failed", "output_tokens", "latency/count"))
          .containsExactly("13", "10", "15", "3");
      assertThat(ms(result, "/latency/p50_ns")).isGreaterThanOrEqualTo(100);
      assertThat(rows(result.get("sla"), "measure", "met"))
          .containsExactly("latency true", "failures false");
      assertThat(server.seen()).as("nothing is sent twice").hasSize(13);
    }
  }

  @Test
  void withNoSuccessThereAreNoTimes() throws Exception {
    try (var server = new ScriptedServer(exchange -> exchange.refuse(500, "broken"))) {
      assertThat(
              values(
                  json(1, server, "bench --requests 2"),
                  "failed",
                  "latency",
                  "decode_tokens_per_second"))
          .containsExactly("2", "null", "null");
      assertThat(run(server, "bench --requests 2").out())
          .contains("2 failed", "HTTP 500: broken")
          .doesNotContain("Latency");
    }
  }

  @Test
  void anEstimateIsLabelled() throws Exception {
    try (var server = ScriptedServer.quick()) {
      Cli cli =
          run(server, "bench --requests 2 --max-tokens 8 --extra-body {\"stream_options\":null}");

      assertThat(cli.succeeded().out()).contains("16 output (estimated)", "tokens/s (estimated)");
      assertThat(cli.err()).contains("estimates for 2 requests");
    }
  }

  @Test
  void aFloodThatKeepsTheClientBehindIsSaidToBeTheClientsLimit() throws Exception {
    byte[] flood =
        "data: {\"choices\":[{\"delta\":{\"content\":\"a\"}}]}\n\n".repeat(2000).getBytes(UTF_8);
    try (var server =
        new ScriptedServer(
            exchange -> {
              long endNs = System.nanoTime() + 1_000_000_000L;
              while (System.nanoTime() < endNs) {
                exchange.bytes(flood);
              }
              exchange.finish(1);
            })) {
      JsonNode result = json(0, server, "bench --requests 4 --concurrency 4 --warm-up 0");

      assertThat(result.get("client_bound").asBoolean()).as("%s", result).isTrue();
      assertThat(result.get("notices").toString()).contains("The client is a bottleneck");
    }
  }
}
